//! Chooses a shuffle's reducers, once the sizes of its runs are known.

use super::Reducers;
use super::blocks::Selection;
use super::writer::{Contents, SMALL_ROWS};
use crate::Task;
use crate::storage::Size;

/// A run, by its task and its place in that task's output.
type Placed<'a> = ((usize, usize), &'a Contents);

/// Reducers that take whole runs, if there is little data or the runs' keys do not overlap.
pub(super) fn whole_runs(
    runs: &[Placed],
    reducers: &Reducers,
    keeps_order: bool,
    task: &Task,
) -> Option<Vec<Selection>> {
    let total: Size = runs.iter().map(|(_, run)| run.size()).sum();
    let rows = match reducers {
        Reducers::One => return Some(vec![Selection::All]),
        Reducers::Fixed(_) => return None,
        Reducers::Adaptive { .. } if total.rows <= SMALL_ROWS && total.bytes <= task.share() / 2 => {
            return Some(vec![Selection::All]);
        }
        Reducers::Adaptive { rows, .. } => *rows,
    };
    let mut ranged: Vec<_> =
        runs.iter().map(|(place, run)| Some((run.key_range.clone()?, *place, run.size()))).collect::<Option<_>>()?;
    ranged.sort_by_key(|(range, ..)| (*range.start(), *range.end()));
    if ranged.windows(2).any(|pair| pair[0].0.end() > pair[1].0.start()) {
        return None;
    }
    // Runs that share a key at their edge must meet.
    let touches = |run: usize| ranged[run - 1].0.end() == ranged[run].0.start();
    let stretches = coalesce(&Vec::from_iter(ranged.iter().map(|(.., size)| *size)), rows, touches, task);
    let select = |stretch: std::ops::Range<usize>| {
        let mut places = Vec::from_iter(ranged[stretch].iter().map(|(_, place, _)| *place));
        if keeps_order {
            places.sort_unstable();
        }
        Selection::Runs(places)
    };
    Some(stretches.into_iter().map(select).collect())
}

/// Reducers for runs that are all split.
pub(super) fn buckets(runs: &[Placed], reducers: &Reducers, task: &Task) -> Vec<Selection> {
    let rows = match reducers {
        Reducers::One => return vec![Selection::All],
        Reducers::Fixed(fixed) => {
            return (0..fixed.partitions).map(|bucket| Selection::Buckets(bucket..bucket + 1)).collect();
        }
        Reducers::Adaptive { rows, .. } => *rows,
    };
    let mut sizes = Vec::new();
    for (&bucket, &size) in runs.iter().flat_map(|(_, run)| run.buckets.iter().flatten().zip(&run.sizes)) {
        sizes.resize(sizes.len().max(bucket + 1), Size::default());
        sizes[bucket] += size;
    }
    let mut stretches = coalesce(&sizes, rows, |_| false, task);
    // A task that is run again may fill a bucket that was empty.
    stretches.last_mut().into_iter().for_each(|last| last.end = usize::MAX);
    stretches.into_iter().map(Selection::Buckets).collect()
}

/// Cuts a list into stretches of about `most_rows`, small enough that every thread has some and each fits in memory.
fn coalesce(
    sizes: &[Size],
    most_rows: usize,
    joins_previous: impl Fn(usize) -> bool,
    task: &Task,
) -> Vec<std::ops::Range<usize>> {
    let total: Size = sizes.iter().copied().sum();
    let most_rows = (total.rows / (4 * task.threads())).max(SMALL_ROWS / 4).min(most_rows);
    let (mut stretches, mut taken) = (Vec::<std::ops::Range<usize>>::new(), Size::default());
    for (index, &size) in sizes.iter().enumerate() {
        let has_room = taken.rows + size.rows <= most_rows && taken.bytes + size.bytes <= task.share() / 4;
        match stretches.last_mut().filter(|_| has_room || taken.rows == 0 || size.rows == 0 || joins_previous(index)) {
            Some(last) => last.end += 1,
            None => {
                stretches.push(index..index + 1);
                taken = Size::default();
            }
        }
        taken += size;
    }
    stretches
}

//! Sorts within one task: at once if the rows fit its share of memory, and otherwise as runs that are then merged.

use std::sync::Arc;

use super::Order;
use crate::error::transient;
use crate::storage::{Kept, Policy};
use crate::{Chunks, Data, Result, Task};

/// How many runs are merged at once. Each has a few chunks in memory.
const FAN_IN: usize = 8;
/// A merge tops each run up to this many rows, and so emits about half of what it sorts.
const ROWS_AHEAD: usize = 8192;

pub(super) fn sort<T: Data>(order: Arc<dyn Order<T>>, input: Chunks<T>, task: &Task) -> Result<Chunks<T>> {
    let (policy, mut input): (Policy<T>, _) = (order.codec().into(), input.peekable());
    let (mut runs, mut reserved) = (Vec::new(), task.reserve(0)?);
    while input.peek().is_some() {
        let (mut elements, mut bytes) = (Vec::new(), 0);
        while bytes <= task.share() / 2
            && let Some(mut chunk) = input.next().transpose()?
        {
            bytes += (policy.measure.bytes)(&chunk);
            elements.append(&mut chunk);
        }
        reserved.resize(bytes)?;
        let sorted = order.sort(elements, usize::MAX)?;
        if runs.is_empty() && input.peek().is_none() {
            return Ok(Box::new(sorted.inspect(move |_| _ = &reserved)));
        }
        runs.push(Kept::all(sorted, &policy, task)?);
    }
    while runs.len() > FAN_IN {
        let (mut shorter, mut longer) = (runs.into_iter().peekable(), Vec::new());
        while shorter.peek().is_some() {
            longer.push(Kept::all(merge(order.clone(), shorter.by_ref().take(FAN_IN), task), &policy, task)?);
        }
        runs = longer;
    }
    Ok(merge(order, runs.into_iter(), task))
}

/// A run, with the rows of it that are in memory.
struct Cursor<T> {
    loaded: Vec<T>,
    rows: usize,
    rest: Option<Chunks<T>>,
}

fn merge<T: Data>(order: Arc<dyn Order<T>>, runs: impl Iterator<Item = Kept<T>>, task: &Task) -> Chunks<T> {
    let cursor = |run: Kept<T>| {
        let rest = run.into_chunks(task, Some(Box::new(|_| Err(transient("a sorted run was lost")))));
        Cursor { loaded: Vec::new(), rows: 0, rest: Some(rest) }
    };
    let mut cursors: Vec<_> = runs.map(cursor).collect();
    Box::new(std::iter::from_fn(move || next_merged(&*order, &mut cursors).transpose()))
}

/// Sorts what is loaded, and gives the rows up to the first that is the last loaded one of an unfinished run.
fn next_merged<T: Data>(order: &dyn Order<T>, cursors: &mut [Cursor<T>]) -> Result<Option<Vec<T>>> {
    let measure = order.codec().measure;
    let (mut elements, mut ends) = (Vec::new(), Vec::new());
    for cursor in cursors.iter_mut() {
        while let Some(rest) = cursor.rest.as_mut().filter(|_| cursor.rows < ROWS_AHEAD) {
            match rest.next().transpose()? {
                Some(mut chunk) => {
                    cursor.rows += measure.rows_of(&chunk);
                    cursor.loaded.append(&mut chunk);
                }
                None => cursor.rest = None,
            }
        }
        elements.extend_from_slice(&cursor.loaded);
        ends.push(ends.last().unwrap_or(&0) + cursor.rows);
    }
    if elements.is_empty() {
        return Ok(None);
    }
    let (mut rows, mut taken, mut count) = (order.arrange(&elements)?, vec![0; cursors.len()], 0);
    for &row in &rows {
        let run = ends.partition_point(|end| *end <= row as usize);
        (taken[run], count) = (taken[run] + 1, count + 1);
        if taken[run] == cursors[run].rows && cursors[run].rest.is_some() {
            break;
        }
    }
    rows.truncate(count);
    for (cursor, mut taken) in cursors.iter_mut().zip(taken) {
        cursor.rows -= taken;
        cursor.loaded = measure.skip_rows(std::mem::take(&mut cursor.loaded), &mut taken);
    }
    order.take(&elements, &rows).map(Some)
}

//! Joins: tag each side, `union`, `groupByKey`, `flatMapValues`.
//!
//! Grouping a tagged union is a co-group, and a join needs only one side of each group in memory. A [`CoGroup`]
//! promises that, which lets the same four steps run in either of two ways:
//!
//! - [`streamed`]: each half of the union is a stage of its own. `groupByKey` groups the first half once and
//!   broadcasts it, then passes the second half straight on, unshuffled, inside its own pipeline.
//! - [`partitioned`]: `groupByKey` shuffles the whole union by key, and groups each bucket's share of the first half.
//!   A streamed join turns into this if its groups would not fit in memory or, on a cluster, if they have marks.
//!
//! Either way a partition of `groupByKey` is some groups followed by streamed rows, once or more, and `flatMapValues`
//! cannot tell which way it was.

mod partitioned;
mod streamed;
mod tag;

use std::sync::Arc;

use parking_lot::Mutex;
pub use partitioned::Pass;
pub use streamed::GroupedRows;
use streamed::StreamedGroups;
use tag::{Tagged, tag, tagged_codec, union};

use crate::{
    Broadcast, Buckets, Chunks, Codec, Data, Measure, Pieces, Rdd, Reducers, Reservation, Result, Step, Task, lazily,
};

/// Which way a join runs. The answer is the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JoinStrategy {
    /// Group one side once and stream the other through it, if that side fits in memory.
    #[default]
    Streamed,
    /// Shuffle both sides by key.
    Partitioned,
}

/// The tag that tells a join's inputs apart in their union.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The side that is held in memory by key.
    Grouped,
    /// The side that passes through.
    Streamed,
}

/// What a join does with the groups of a tagged union.
pub trait CoGroup: Send + Sync + 'static {
    /// Some rows of either side.
    type In: Data;
    /// One side by key, with marks for the rows that found a partner. Setting a mark twice must do no harm.
    type Groups: Send + Sync + 'static;
    /// What is still worth knowing everywhere of a side that is too large to broadcast.
    type Summary: Send + Sync + 'static;
    /// The output's elements.
    type Out: Send + 'static;

    /// How rows spill.
    const CODEC: Codec<Self::In>;

    /// The partitions of a partitioned join.
    fn reducers(&self) -> Reducers;

    /// Whether some of the output is known only after all the streamed rows, as an outer join's is.
    fn has_unmatched(&self) -> bool;

    /// Whether streamed rows can give any output with these groups. If not, they are never computed.
    fn needs_streamed(&self, groups: &Self::Groups) -> bool;

    /// Whether the rows of one key can be grouped and probed a slice at a time, in several [`Pass`]es.
    fn can_slice(&self) -> bool;

    /// Splits by a hash of the key, alike for both sides.
    fn split(&self, side: Side, elements: Vec<Self::In>, buckets: Buckets) -> Result<Pieces<Self::In>>;

    /// Groups all of the grouped side, or some of its keys.
    fn group(&self, side: Vec<Self::In>, task: &Task) -> Result<Self::Groups>;

    /// The memory that groups hold.
    fn bytes(&self, groups: &Self::Groups) -> usize;

    /// Looks over a grouped side of `rows` that is too large to group at once. `read` may be called more than once.
    fn summarise(
        &self,
        rows: usize,
        read: &dyn Fn() -> Chunks<Self::In>,
        most_bytes: usize,
        task: &Task,
    ) -> Result<Self::Summary>;

    /// The output for some of the streamed side.
    fn probe(
        self: Arc<Self>,
        groups: Arc<Self::Groups>,
        streamed: Chunks<Self::In>,
        pass: Option<Pass>,
        task: &Task,
    ) -> Result<Chunks<Self::Out>>;

    /// Part `part` of `parts` of the output that depends on the marks.
    fn unmatched(self: Arc<Self>, groups: Arc<Self::Groups>, part: usize, parts: usize) -> Chunks<Self::Out>;
}

/// About what groups take for each row, beyond the row itself.
const INDEX_BYTES_PER_ROW: usize = 20;

/// An element of `groupByKey`. All but streamed rows have a chunk to themselves.
enum Grouped<C: CoGroup> {
    Head(Head<C>),
    Streamed(C::In),
    /// Comes before a later head, so that its groups are not built while these are still held.
    End,
}

/// The groups for the streamed rows that follow.
struct Head<C: CoGroup> {
    groups: Arc<C::Groups>,
    rows: usize,
    unmatched_part: Option<(usize, usize)>,
    pass: Option<Pass>,
    reserved: Option<Reservation>,
}

fn group_by_key<C: CoGroup>(detail: impl ToString) -> Step<Grouped<C>> {
    let rows = |element: &Grouped<C>| match element {
        Grouped::Head(head) => head.rows,
        Grouped::Streamed(element) => (C::CODEC.measure.rows)(element),
        Grouped::End => 0,
    };
    Step::new("groupByKey").detail(detail).measure(Measure { rows, ..Measure::SHALLOW })
}

/// The streamed rows of a tagged chunk.
fn streamed_rows<C: CoGroup>(chunk: Vec<Tagged<C>>) -> Vec<Grouped<C>> {
    chunk.into_iter().filter(|(side, _)| *side == Side::Streamed).map(|(_, rows)| Grouped::Streamed(rows)).collect()
}

/// The first half of a join. It comes first so that the other half can be built to read its [`rows`](Self::rows).
pub struct GroupedSide<C: CoGroup> {
    cogroup: Arc<C>,
    keys: String,
    tagged: Rdd<Tagged<C>>,
    rows: Option<Broadcast<GroupedRows<C>>>,
}

impl<C: CoGroup> GroupedSide<C> {
    /// Starts a join that groups `side`. `keys` describes the keys.
    pub fn new(side: &Rdd<C::In>, cogroup: C, keys: String, strategy: JoinStrategy) -> Self {
        let (cogroup, tagged) = (Arc::new(cogroup), tag::<C>(side, Side::Grouped));
        let rows = (strategy == JoinStrategy::Streamed).then(|| {
            let (cogroup, step) = (cogroup.clone(), Step::new("groupByKey").detail(&keys));
            let half = union::<C>("the grouped half", vec![tagged.clone()]);
            let shape = side.context().shape();
            let group = move |side, task: &Task| GroupedRows::new(&*cogroup, side, shape, task);
            half.broadcast_everywhere(step, tagged_codec::<C>(), shape.map_or(0, |it| it.broadcast_bytes), group)
        });
        Self { cogroup, keys, tagged, rows }
    }

    /// All of the side, unless the join is partitioned from the start.
    pub fn rows(&self) -> Option<&Broadcast<GroupedRows<C>>> {
        self.rows.as_ref()
    }

    /// Finishes the join. `step` describes its `flatMapValues`. Only groups without marks can serve a second join.
    pub fn join(&self, streamed: &Rdd<C::In>, step: Step<C::Out>) -> Rdd<C::Out> {
        let (cogroup, keys, streamed) = (self.cogroup.clone(), self.keys.clone(), tag::<C>(streamed, Side::Streamed));
        let grouped = match self.rows.clone() {
            Some(rows) => StreamedGroups::rdd(cogroup.clone(), keys, rows, streamed),
            None => partitioned::rdd(cogroup.clone(), &keys, self.tagged.clone(), streamed),
        };
        grouped.transform_placed(step, grouped.partitioning().cloned(), move |_, chunks, task| {
            let (cogroup, task, chunks) = (cogroup.clone(), task.clone(), Arc::new(Mutex::new(chunks)));
            let next_head = std::iter::from_fn(move || {
                let head = chunks.lock().next()?;
                let (cogroup, task, chunks) = (cogroup.clone(), task.clone(), chunks.clone());
                Some(lazily(move || flat_map_values(cogroup, head?, chunks, &task)))
            });
            Ok(Box::new(next_head.flatten()))
        })
    }
}

/// The output for one head and the streamed rows up to the next.
fn flat_map_values<C: CoGroup>(
    cogroup: Arc<C>,
    mut head: Vec<Grouped<C>>,
    rest: Arc<Mutex<Chunks<Grouped<C>>>>,
    task: &Task,
) -> Result<Chunks<C::Out>> {
    let Some(Grouped::Head(Head { groups, unmatched_part, pass, reserved, .. })) = head.pop() else {
        unreachable!("the groups come first")
    };
    let streamed = std::iter::from_fn(move || {
        let chunk = rest.lock().next()?;
        let rows = |element| if let Grouped::Streamed(rows) = element { Some(rows) } else { None };
        let is_end = matches!(chunk.as_deref(), Ok([Grouped::End]));
        (!is_end).then(|| Ok(chunk?.into_iter().filter_map(rows).collect()))
    });
    let matched = cogroup.clone().probe(groups.clone(), Box::new(streamed.fuse()), pass, task)?;
    let unmatched = lazily(move || {
        let unmatched = unmatched_part.map(|(part, parts)| cogroup.unmatched(groups, part, parts));
        Ok(Box::new(unmatched.into_iter().flatten().inspect(move |_| _ = &reserved)))
    });
    Ok(Box::new(matched.chain(unmatched)))
}

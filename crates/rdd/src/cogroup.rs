//! Joins: tag each side, `union`, `groupByKey`, `flatMapValues`.
//!
//! Grouping a tagged union is a co-group, and a join needs only one side of each group in memory. A [`CoGroup`]
//! promises that, which lets the same four steps run in either of two ways:
//!
//! - **Streamed.** Each half of the union is a stage of its own. `groupByKey` groups the first half once and
//!   broadcasts it, then passes the second half straight on, unshuffled, inside its own pipeline.
//! - **Partitioned.** `groupByKey` shuffles the whole union by key, and groups each partition's share of the first half.
//!
//! Either way a partition of `groupByKey` is some groups followed by streamed rows, and `flatMapValues` cannot tell.

use std::sync::Arc;

use crate::lineage::{Dependency, Layout};
use crate::rdd::Operator;
use crate::{
    Broadcast, Chunks, Data, DependencyKind, Measure, Partitioning, Pieces, Rdd, Result, Step, Task, one_chunk,
};

/// Which way a join runs. The answer is the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JoinStrategy {
    #[default]
    Streamed,
    Partitioned,
}

/// The tag that tells a join's inputs apart in their union.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Grouped,
    Streamed,
}

/// What a join does with the groups of a tagged union.
pub trait CoGroup: Send + Sync + 'static {
    type In: Data;
    /// One side by key, with marks for the rows that found a partner. Setting a mark twice must do no harm.
    type Groups: Send + Sync + 'static;
    type Out: Send + 'static;

    const MEASURE: Measure<Self::In>;

    /// Whether some of the output is known only after all the streamed rows, as an outer join's is.
    fn has_unmatched(&self) -> bool;

    /// Whether streamed rows can give any output with these groups. If not, they are never computed.
    fn needs_streamed(&self, groups: &Self::Groups) -> bool;

    /// Splits by a hash of the key, alike for both sides.
    fn split(&self, side: Side, element: Self::In, partitions: usize) -> Result<Pieces<Self::In>>;

    fn group(&self, side: Vec<Self::In>, task: &Task) -> Result<Self::Groups>;

    /// The output for one partition of the streamed side.
    fn probe(
        self: Arc<Self>,
        groups: Arc<Self::Groups>,
        streamed: Chunks<Self::In>,
        task: &Task,
    ) -> Result<Chunks<Self::Out>>;

    /// Part `part` of `parts` of the output that depends on the marks. It must not look at them until it is polled.
    fn unmatched(self: Arc<Self>, groups: Arc<Self::Groups>, part: usize, parts: usize) -> Chunks<Self::Out>;
}

type Tagged<C> = (Side, <C as CoGroup>::In);

/// An element of `groupByKey`. Each partition has its `Groups` first, in a chunk of their own.
enum Grouped<C: CoGroup> {
    Groups { groups: Arc<C::Groups>, rows: usize, unmatched_part: Option<(usize, usize)> },
    Streamed(C::In),
}

/// The first half of a join. It comes first so that the other half can be built to read its [`groups`](Self::groups).
pub struct GroupedSide<C: CoGroup> {
    cogroup: Arc<C>,
    keys: String,
    tagged: Rdd<Tagged<C>>,
    groups: Option<Broadcast<C::Groups>>,
}

impl<C: CoGroup> GroupedSide<C> {
    /// Starts a join that groups `side`. `keys` describes the keys.
    pub fn new(side: &Rdd<C::In>, cogroup: C, keys: String, strategy: JoinStrategy) -> Self {
        let (cogroup, tagged) = (Arc::new(cogroup), tag::<C>(side, Side::Grouped));
        let groups = (strategy == JoinStrategy::Streamed).then(|| {
            let (cogroup, step) = (cogroup.clone(), Step::new("groupByKey").detail(&keys));
            union::<C>("the grouped half", vec![tagged.clone()]).broadcast(step, move |side, task| {
                cogroup.group(side.into_iter().map(|(_, rows)| rows).collect(), task)
            })
        });
        Self { cogroup, keys, tagged, groups }
    }

    /// All the groups, if the join is streamed.
    pub fn groups(&self) -> Option<&Broadcast<C::Groups>> {
        self.groups.as_ref()
    }

    /// Finishes the join. `step` describes its `flatMapValues`.
    pub fn join(self, streamed: &Rdd<C::In>, step: Step<C::Out>) -> Rdd<C::Out> {
        let cogroup = self.cogroup.clone();
        self.group_by_key(tag::<C>(streamed, Side::Streamed)).transform(step, move |_, mut chunks, task| {
            let first = chunks.next().transpose()?.and_then(|mut chunk| chunk.pop());
            let Some(Grouped::Groups { groups, unmatched_part, .. }) = first else {
                unreachable!("the groups come first")
            };
            let streamed = |element| if let Grouped::Streamed(rows) = element { Some(rows) } else { None };
            let streamed = chunks.map(move |chunk| Ok(chunk?.into_iter().filter_map(streamed).collect()));
            let matched = cogroup.clone().probe(groups.clone(), Box::new(streamed), task)?;
            let unmatched = unmatched_part.map(|(part, parts)| cogroup.clone().unmatched(groups, part, parts));
            Ok(Box::new(matched.chain(unmatched.into_iter().flatten())))
        })
    }

    fn group_by_key(self, streamed: Rdd<Tagged<C>>) -> Rdd<Grouped<C>> {
        let Self { cogroup, keys, tagged, groups } = self;
        let rows = |element: &Grouped<C>| match element {
            Grouped::Groups { rows, .. } => *rows,
            Grouped::Streamed(element) => (C::MEASURE.rows)(element),
        };
        let step = Step::new("groupByKey").measure(Measure { rows, bytes: |_| 0 });
        let Some(groups) = groups else {
            let both = union::<C>("both sides", vec![tagged, streamed]);
            return partitioned(&both, step.detail(format_args!("partitioned: {keys}")), cogroup, keys);
        };
        let (step, streamed) =
            (step.detail("streamed").reading(&groups), union::<C>("the streamed half", vec![streamed]));
        Rdd::new(tagged.context(), step, None, StreamedGroups { cogroup, groups, streamed })
    }
}

fn tagged_measure<C: CoGroup>() -> Measure<Tagged<C>> {
    Measure { rows: |(_, element)| (C::MEASURE.rows)(element), bytes: |(_, element)| (C::MEASURE.bytes)(element) }
}

fn tag<C: CoGroup>(input: &Rdd<C::In>, side: Side) -> Rdd<Tagged<C>> {
    let detail = if side == Side::Grouped { "tag as grouped" } else { "tag as streamed" };
    let step = Step::new("mapValues").detail(detail).measure(tagged_measure::<C>());
    input.map_chunks(step, move |chunk| chunk.into_iter().map(|element| (side, element)).collect())
}

fn union<C: CoGroup>(detail: &str, halves: Vec<Rdd<Tagged<C>>>) -> Rdd<Tagged<C>> {
    let context = halves[0].context().clone();
    context.union(Step::new("union").detail(detail).measure(tagged_measure::<C>()), halves)
}

fn streamed_chunk<C: CoGroup>(chunk: Vec<Tagged<C>>) -> Vec<Grouped<C>> {
    chunk.into_iter().map(|(_, element)| Grouped::Streamed(element)).collect()
}

/// `groupByKey` as a shuffle of both sides.
fn partitioned<C: CoGroup>(
    both: &Rdd<Tagged<C>>,
    step: Step<Grouped<C>>,
    cogroup: Arc<C>,
    keys: String,
) -> Rdd<Grouped<C>> {
    let (partitions, splitter) = (4 * both.context().threads(), cogroup.clone());
    let split = move |chunk: Vec<Tagged<C>>| {
        let mut pieces = Vec::new();
        for (side, element) in chunk {
            let tag = |piece: Vec<C::In>| piece.into_iter().map(|element| (side, element)).collect();
            pieces.extend(splitter.split(side, element, partitions)?.into_iter().map(|(to, piece)| (to, tag(piece))));
        }
        Ok(pieces)
    };
    both.repartition(step, Some(Partitioning { scheme: keys, partitions }), split, move |pieces, task| {
        let is_grouped = |piece: &Vec<Tagged<C>>| matches!(piece.first(), Some((Side::Grouped, _)));
        let (grouped, streamed): (Vec<_>, Vec<_>) = pieces.into_iter().partition(is_grouped);
        let grouped: Vec<C::In> = grouped.into_iter().flatten().map(|(_, element)| element).collect();
        let (rows, unmatched_part) = (C::MEASURE.rows_of(&grouped), cogroup.has_unmatched().then_some((0, 1)));
        let groups = Grouped::Groups { groups: Arc::new(cogroup.group(grouped, task)?), rows, unmatched_part };
        Ok(Box::new(one_chunk(vec![groups]).chain(streamed.into_iter().map(|piece| Ok(streamed_chunk::<C>(piece))))))
    })
}

/// `groupByKey` with the groups broadcast. Its partitions are the streamed side's, then a wave for the unmatched rows.
struct StreamedGroups<C: CoGroup> {
    cogroup: Arc<C>,
    groups: Broadcast<C::Groups>,
    streamed: Rdd<Tagged<C>>,
}

impl<C: CoGroup> StreamedGroups<C> {
    fn streamed(&self) -> Option<&Rdd<Tagged<C>>> {
        self.groups.ready().is_none_or(|groups| self.cogroup.needs_streamed(groups)).then_some(&self.streamed)
    }

    fn unmatched_parts(&self) -> usize {
        if self.cogroup.has_unmatched() { self.streamed.context().threads() } else { 0 }
    }
}

impl<C: CoGroup> Operator<Grouped<C>> for StreamedGroups<C> {
    fn parents(&self) -> Vec<Dependency> {
        self.streamed().map(|streamed| streamed.dependency(DependencyKind::Narrow)).into_iter().collect()
    }

    fn resolve(&self, _: &Task) -> Result<Layout> {
        let probing = self.streamed().map_or_else(|| Layout::of(0), |streamed| streamed.layout().clone());
        Ok(if self.cogroup.has_unmatched() { probing.then(self.unmatched_parts()) } else { probing })
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<Grouped<C>>> {
        let probing = self.streamed().map_or(0, |streamed| streamed.layout().partitions());
        let unmatched_part = partition.checked_sub(probing).map(|part| (part, self.unmatched_parts()));
        let groups = one_chunk(vec![Grouped::Groups { groups: self.groups.value().clone(), rows: 0, unmatched_part }]);
        if unmatched_part.is_some() {
            return Ok(groups);
        }
        Ok(Box::new(
            groups.chain(self.streamed.read(partition, &task.job)?.map(|chunk| chunk.map(streamed_chunk::<C>))),
        ))
    }
}

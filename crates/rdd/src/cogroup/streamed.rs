//! `groupByKey` with the groups broadcast, and the streamed side left where it is.

use std::sync::{Arc, OnceLock};

use super::tag::{Tagged, tagged_codec, union, untag};
use super::{CoGroup, Grouped, Head, INDEX_BYTES_PER_ROW, group_by_key, partitioned, streamed_rows};
use crate::lineage::{Dependency, Layout};
use crate::rdd::Operator;
use crate::{Broadcast, Chunks, DependencyKind, Gathered, Rdd, Reservation, Result, Shape, Step, Task, one_chunk};

/// The grouped side of a join, once all of it is known.
pub enum GroupedRows<C: CoGroup> {
    /// It fits in memory.
    Groups(Arc<C::Groups>, Reservation),
    /// The join is partitioned after all. A side that stays on a cluster has no summary.
    TooLarge(Option<C::Summary>, Arc<Gathered<Tagged<C>>>),
}

impl<C: CoGroup> GroupedRows<C> {
    pub(super) fn new(cogroup: &C, side: Gathered<Tagged<C>>, cluster: Option<Shape>, task: &Task) -> Result<Self> {
        if side.is_elsewhere() {
            return Ok(Self::TooLarge(None, Arc::new(side)));
        }
        let mut reserved = task.reserve(0)?;
        let is_partitioned = match cluster {
            // Every process must decide alike, whatever memory it has. None sees the marks that another sets.
            Some(_) => cogroup.has_unmatched(),
            // One row is a scalar subquery, which no partitioning would make smaller.
            None => side.rows() > 1 && !reserved.try_for_broadcast(side.bytes() + INDEX_BYTES_PER_ROW * side.rows())?,
        };
        if is_partitioned {
            let side = Arc::new(side);
            let read = || {
                let (side, task) = (side.clone(), task.clone());
                let chunks = (0..side.partitions()).flat_map(move |partition| side.read(partition, &task));
                Box::new(chunks.map(|chunk| chunk.map(untag))) as Chunks<C::In>
            };
            let most_bytes = cluster.map_or(task.share(), |shape| shape.task_memory / 4) / 2;
            return Ok(Self::TooLarge(Some(cogroup.summarise(side.rows(), &read, most_bytes, task)?), side));
        }
        let groups = cogroup.group(untag(side.into_vec(task)?), task)?;
        reserved.set(cogroup.bytes(&groups));
        Ok(Self::Groups(Arc::new(groups), reserved))
    }
}

/// Its partitions are the streamed side's, then a wave for the unmatched rows.
pub(super) struct StreamedGroups<C: CoGroup> {
    cogroup: Arc<C>,
    keys: String,
    rows: Broadcast<GroupedRows<C>>,
    streamed: Rdd<Tagged<C>>,
    half: Rdd<Tagged<C>>,
    fallback: OnceLock<Rdd<Grouped<C>>>,
}

impl<C: CoGroup> StreamedGroups<C> {
    pub fn rdd(
        cogroup: Arc<C>,
        keys: String,
        rows: Broadcast<GroupedRows<C>>,
        streamed: Rdd<Tagged<C>>,
    ) -> Rdd<Grouped<C>> {
        let (step, context) = (group_by_key("streamed").reading(&rows), streamed.context().clone());
        let half = union::<C>("the streamed half", vec![streamed.clone()]);
        let groups = Self { cogroup, keys, rows, streamed, half, fallback: OnceLock::new() };
        if context.is_on_cluster() {
            // Its shuffle gets the same number in every process only if it is made now.
            groups.partitioned();
        }
        Rdd::new(&context, step, None, groups)
    }

    /// The partitioned join, if the groups have turned out not to fit.
    fn fallback(&self) -> Option<&Rdd<Grouped<C>>> {
        matches!(**self.rows.ready()?, GroupedRows::TooLarge(..)).then(|| self.partitioned())
    }

    fn partitioned(&self) -> &Rdd<Grouped<C>> {
        self.fallback.get_or_init(|| {
            let (rows, codec) = (self.rows.clone(), tagged_codec::<C>());
            let step = Step::new("cached").detail("the grouped half, not broadcast").measure(codec.measure);
            let grouped = self.streamed.context().gathered(step, Vec::new(), codec, move |_| match &**rows.value() {
                GroupedRows::TooLarge(_, side) => Ok(side.clone()),
                GroupedRows::Groups(..) => unreachable!("the join is streamed"),
            });
            partitioned::rdd(self.cogroup.clone(), &self.keys, grouped, self.streamed.clone())
        })
    }

    fn half(&self) -> Option<&Rdd<Tagged<C>>> {
        match self.rows.ready().map(|rows| &**rows) {
            Some(GroupedRows::Groups(groups, _)) if !self.cogroup.needs_streamed(groups) => None,
            _ => Some(&self.half),
        }
    }

    fn unmatched_parts(&self) -> usize {
        if self.cogroup.has_unmatched() { self.streamed.context().threads() } else { 0 }
    }
}

impl<C: CoGroup> Operator<Grouped<C>> for StreamedGroups<C> {
    fn parents(&self) -> Vec<Dependency> {
        match self.fallback() {
            Some(partitioned) => vec![partitioned.dependency(DependencyKind::Narrow)],
            None => Vec::from_iter(self.half().map(|half| half.dependency(DependencyKind::Narrow))),
        }
    }

    fn resolve(&self, _: &Task) -> Result<Layout> {
        if let Some(partitioned) = self.fallback() {
            return Ok(partitioned.layout().clone());
        }
        let probing = self.half().map_or_else(|| Layout::of(0), |half| half.layout().clone());
        Ok(if self.cogroup.has_unmatched() { probing.then(self.unmatched_parts()) } else { probing })
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<Grouped<C>>> {
        let GroupedRows::Groups(groups, _) = &**self.rows.value() else {
            return self.fallback().expect("the side is too large").read(partition, &task.job);
        };
        let probing = self.half().map_or(0, |half| half.layout().partitions());
        let unmatched_part = partition.checked_sub(probing).map(|part| (part, self.unmatched_parts()));
        let head = Head { groups: groups.clone(), rows: 0, unmatched_part, pass: None, reserved: None };
        let head = one_chunk(vec![Grouped::Head(head)]);
        if unmatched_part.is_some() {
            return Ok(head);
        }
        Ok(Box::new(head.chain(self.half.read(partition, &task.job)?.map(|chunk| chunk.map(streamed_rows::<C>)))))
    }
}

//! `groupByKey` with the groups broadcast, and the streamed side left where it is.

use std::sync::{Arc, OnceLock};

use super::tag::{Tagged, tagged_codec, union, untag};
use super::{CoGroup, Grouped, Head, INDEX_BYTES_PER_ROW, group_by_key, partitioned, streamed_rows};
use crate::lineage::{Dependency, Layout};
use crate::rdd::Operator;
use crate::{Broadcast, Chunks, DependencyKind, Gathered, Rdd, Reservation, Result, Step, Task, one_chunk};

/// The grouped side of a join, once all of it is known.
pub enum GroupedRows<C: CoGroup> {
    /// It fits in memory.
    Groups(Arc<C::Groups>, Reservation),
    /// It does not, so the join is partitioned after all.
    TooLarge(C::Summary, Arc<Gathered<Tagged<C>>>),
}

impl<C: CoGroup> GroupedRows<C> {
    pub(super) fn new(cogroup: &C, side: Gathered<Tagged<C>>, task: &Task) -> Result<Self> {
        let mut reserved = task.reserve(0)?;
        // One row is a scalar subquery, which no partitioning would make smaller.
        if side.rows() > 1 && !reserved.try_for_broadcast(side.bytes() + INDEX_BYTES_PER_ROW * side.rows())? {
            let side = Arc::new(side);
            let read = || {
                let (side, task) = (side.clone(), task.clone());
                let chunks = (0..side.partitions()).flat_map(move |partition| side.read(partition, &task));
                Box::new(chunks.map(|chunk| chunk.map(untag))) as Chunks<C::In>
            };
            return Ok(Self::TooLarge(cogroup.summarise(side.rows(), &read, task)?, side));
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
        Rdd::new(&context, step, None, Self { cogroup, keys, rows, streamed, half, fallback: OnceLock::new() })
    }

    /// The partitioned join, if the groups have turned out not to fit.
    fn fallback(&self) -> Option<&Rdd<Grouped<C>>> {
        let GroupedRows::TooLarge(_, side) = &**self.rows.ready()? else { return None };
        Some(self.fallback.get_or_init(|| {
            let step = Step::new("cached").detail("the grouped half, too large to broadcast");
            let (side, partitions) = (side.clone(), side.partitions());
            let grouped = self.streamed.context().source(
                step.measure(tagged_codec::<C>().measure),
                move || Ok((0..partitions).collect()),
                move |&partition, task| Ok(side.read(partition, task)),
            );
            partitioned::rdd(self.cogroup.clone(), &self.keys, grouped, self.streamed.clone())
        }))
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

//! A shuffle on a cluster: the same map side and the same merge, with the cluster moving the blocks between them.

use std::sync::{Arc, OnceLock};

use super::blocks::{Outputs, Selection};
use super::writer::Writer;
use super::{Combiner, MapSide, Shuffled, reduce};
use crate::cluster::{Outlet, Output};
use crate::lineage::{Dependency, Label, Layout};
use crate::rdd::Operator;
use crate::{Chunks, Result, Task, lazily};

/// A large cluster needs more buckets than one machine does, to give its reducers even shares.
pub(super) const BUCKETS_PER_CORE: usize = 4;

impl<C: Combiner> MapSide<C> {
    pub(super) fn outlet(self: &Arc<Self>, label: &Label) -> Option<Arc<Outlet>> {
        let own = self.clone();
        self.parent.context().outlet(self.parent.lineage(), label, move |mut partitions, task, outbox| {
            let runs = own.split_late(own.run(&mut partitions, task)?, task)?;
            let outputs = Outputs::new(vec![runs], own.splitter.clone(), None);
            (0..own.buckets.map_or(1, |buckets| buckets.count)).try_for_each(|bucket| {
                let blocks = outputs.select(&Selection::Buckets(bucket..bucket + 1));
                outbox.send(bucket, blocks.read(task), own.splitter.codec, usize::MAX)
            })
        })
    }

    /// The result for the keys of some blocks that have arrived.
    fn merge(self: &Arc<Self>, mut blocks: Chunks<C::Block>, task: &Task) -> Chunks<C::Out> {
        let (own, task) = (self.clone(), task.clone());
        lazily(move || {
            let mut writer = Writer::new(&own.splitter, None, &task)?;
            blocks.try_for_each(|blocks| writer.push(None, blocks?))?;
            let outputs = Outputs::new(vec![writer.finish()?], own.splitter.clone(), None);
            reduce(own.combiner.clone(), outputs.select(&Selection::All), &task)
        })
    }
}

pub(super) struct Shipped<C: Combiner> {
    /// What runs if all of the input is the driver's.
    local: Shuffled<C>,
    outlet: Arc<Outlet>,
    /// The map side's output, if it was small enough to come to the driver.
    arrived: OnceLock<Output>,
}

impl<C: Combiner> Shipped<C> {
    pub fn new(local: Shuffled<C>, outlet: Arc<Outlet>) -> Self {
        Self { local, outlet, arrived: OnceLock::new() }
    }
}

impl<C: Combiner> Operator<C::Out> for Shipped<C> {
    fn parents(&self) -> Vec<Dependency> {
        self.local.parents()
    }

    fn resolve(&self, task: &Task) -> Result<Layout> {
        if !self.outlet.needs_cluster() {
            return self.local.resolve(task);
        }
        let (layout, arrived) = self.outlet.shuffle(task)?;
        arrived.into_iter().for_each(|output| _ = self.arrived.set(output));
        Ok(layout)
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<C::Out>> {
        let (map_side, codec) = (&self.local.map_side, self.local.map_side.splitter.codec);
        let groups = match (self.outlet.executor(), self.arrived.get()) {
            (Some(executor), _) => executor.inbox.read(codec, map_side.combiner.merges_by_bucket()),
            (None, Some(output)) => {
                let parts = Vec::from_iter((0..output.partitions()).map(|part| output.read(part, codec, task)));
                vec![Box::new(parts.into_iter().flatten()) as _]
            }
            (None, None) => return self.local.compute(partition, task),
        };
        Ok(Box::new(
            Vec::from_iter(groups.into_iter().map(|blocks| map_side.merge(blocks, task))).into_iter().flatten(),
        ))
    }
}

//! The one shuffle: combine locally, deal the blocks to reducers by key, merge them.
//!
//! One partition is often too small to reduce much, so each task folds several into a single state. What it sends is
//! stored as it is, with nothing encoded until it spills. Reducers are chosen once the sizes are known ([`route`]),
//! and one whose blocks are more than a task's share of memory splits them again under a new seed.

mod blocks;
mod partitioner;
mod repartition;
mod route;
mod shipped;
mod writer;

use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

pub use blocks::Blocks;
use blocks::{Outputs, Selection};
pub use partitioner::{Buckets, HashPartitioner, Partitioner, Partitioning, Pieces};
pub(crate) use partitioner::{hash_of, split_by};
use shipped::{BUCKETS_PER_CORE, Shipped};
use writer::{Run, Splitter, Writer};

use crate::lineage::{Dependency, Layout};
use crate::metrics::Meter;
use crate::rdd::Operator;
use crate::scheduler::Dealing;
use crate::{Chunks, Codec, Data, DependencyKind, Rdd, Result, Step, Task, lazily};

/// The functions of a `combineByKey`. Closures over Rust values and SQL's columnar aggregates both implement it.
pub trait Combiner: Send + Sync + 'static {
    /// The input's elements.
    type In: Send + 'static;
    /// What one task has combined so far.
    type State;
    /// Combined values on their way to a reducer.
    type Block: Data;
    /// The output's elements.
    type Out: Send + 'static;

    /// How blocks spill.
    fn codec(&self) -> Codec<Self::Block>;

    /// How many reducers there are.
    fn reducers(&self) -> Reducers;

    /// Whether blocks must reach a reducer in the input's order.
    fn keeps_order(&self) -> bool;

    /// Whether a reducer's blocks can be merged a hash bucket at a time.
    fn merges_by_bucket(&self) -> bool;

    /// A state with nothing in it.
    fn create(&self) -> Result<Self::State>;

    /// Adds a chunk to the state. It may send off some blocks early, when the state does not reduce.
    fn merge_values(&self, state: &mut Self::State, chunk: Vec<Self::In>) -> Result<Vec<Self::Block>>;

    /// Says that the next chunk is from another partition. It may send off blocks too.
    fn end_partition(&self, _state: &mut Self::State) -> Result<Vec<Self::Block>> {
        Ok(Vec::new())
    }

    /// The memory that a state holds. One that outgrows the task's share is flushed.
    fn state_bytes(&self, state: &Self::State) -> usize;

    /// The blocks for what is still in the state.
    fn flush(&self, state: Self::State) -> Result<Vec<Self::Block>>;

    /// The least and greatest key of some blocks, if known. Blocks that overlap no others are never split.
    fn key_range(&self, _blocks: &[Self::Block]) -> Option<RangeInclusive<i64>> {
        None
    }

    /// Sends equal keys to the same bucket, in their order. The pieces should come by ascending bucket.
    fn split(&self, blocks: Vec<Self::Block>, buckets: Buckets) -> Result<Pieces<Self::Block>>;

    /// The result for the keys of some blocks.
    fn merge_combiners(self: Arc<Self>, blocks: Blocks<Self::Block>, task: &Task) -> Result<Chunks<Self::Out>>;
}

/// The partitions of a shuffle's output.
#[derive(Clone)]
pub enum Reducers {
    /// All the blocks meet in one.
    One,
    /// One for each partition of a partitioner.
    Fixed(Partitioning),
    /// As many as the real size calls for, each with neighbouring buckets.
    Adaptive {
        /// How many buckets blocks are split into.
        buckets: usize,
        /// The most rows that a reducer should have.
        rows: usize,
    },
}

impl<T: Send + 'static> Rdd<T> {
    /// Folds the elements through `combiner`. Nothing moves if they are already placed as its reducers would have them.
    pub fn combine<C: Combiner<In = T>>(&self, step: Step<C::Out>, combiner: C) -> Rdd<C::Out> {
        let (buckets, partitioning) = match combiner.reducers() {
            Reducers::One => (None, None),
            Reducers::Fixed(partitioning) if self.partitioning() == Some(&partitioning) => (None, Some(partitioning)),
            Reducers::Fixed(partitioning) => (Some(partitioning.partitions), Some(partitioning)),
            Reducers::Adaptive { buckets, .. } => {
                (Some(buckets.max(self.context().shape().map_or(0, |shape| BUCKETS_PER_CORE * shape.cores))), None)
            }
        };
        let (combiner, is_in_place) = (Arc::new(combiner), buckets.is_none() && partitioning.is_some());
        let (codec, splitting) = (combiner.codec(), combiner.clone());
        let splitter = Splitter { codec, split: Arc::new(move |blocks, buckets| splitting.split(blocks, buckets)) };
        let (buckets, is_repeatable) =
            (buckets.map(Buckets::new), step.label.is_repeatable && self.label().is_repeatable);
        let map_side = Arc::new(MapSide { parent: self.clone(), combiner, splitter, buckets, is_repeatable });
        if is_in_place {
            return Rdd::new(self.context(), step, partitioning, InPlace(map_side));
        }
        let shuffled = Shuffled { map_side, routed: OnceLock::new() };
        match shuffled.map_side.outlet(&step.label) {
            Some(outlet) => Rdd::new(self.context(), step, None, Shipped::new(shuffled, outlet)),
            None => Rdd::new(self.context(), step, partitioning, shuffled),
        }
    }
}

/// The partitions that a task claimed, and what it made of them.
type MapTask<B> = (Vec<usize>, Vec<Run<B>>);

struct MapSide<C: Combiner> {
    parent: Rdd<C::In>,
    combiner: Arc<C>,
    splitter: Splitter<C::Block>,
    buckets: Option<Buckets>,
    is_repeatable: bool,
}

impl<C: Combiner> MapSide<C> {
    /// Combines some partitions of the parent in one state.
    fn run(&self, partitions: &mut dyn Iterator<Item = usize>, task: &Task) -> Result<Vec<Run<C::Block>>> {
        let (combiner, mut reservation) = (&*self.combiner, task.reserve(0)?);
        let mut writer = Writer::new(&self.splitter, self.buckets, task)?;
        let mut send = |blocks: Vec<C::Block>| writer.push(combiner.key_range(&blocks), blocks);
        Meter::new(&task.metrics).time(|| {
            let mut state = combiner.create()?;
            for partition in partitions {
                for chunk in self.parent.read(partition, &task.job)? {
                    send(combiner.merge_values(&mut state, chunk?)?)?;
                    let mut bytes = combiner.state_bytes(&state);
                    if bytes > task.share() / 2 {
                        send(combiner.flush(std::mem::replace(&mut state, combiner.create()?))?)?;
                        bytes = 0;
                    }
                    reservation.resize(bytes)?;
                }
                send(combiner.end_partition(&mut state)?)?;
            }
            send(combiner.flush(state)?)
        })?;
        Meter::new(&task.metrics).time(|| writer.finish())
    }

    /// The blocks of some tasks. `split` says whether all of them must be in buckets.
    fn outputs(self: &Arc<Self>, tasks: Vec<MapTask<C::Block>>, split: bool) -> Arc<Outputs<C::Block>> {
        let ((claims, runs), map_side): ((Vec<_>, _), _) = (tasks.into_iter().unzip(), self.clone());
        let recompute = move |output: usize, task: &Task| {
            let runs = map_side.run(&mut claims[output].iter().copied(), task)?;
            if split { map_side.split_late(runs, task) } else { Ok(runs) }
        };
        Outputs::new(runs, self.splitter.clone(), self.is_repeatable.then(|| Box::new(recompute) as _))
    }

    fn split_late(&self, runs: Vec<Run<C::Block>>, task: &Task) -> Result<Vec<Run<C::Block>>> {
        let Some(buckets) = self.buckets else { return Ok(runs) };
        Meter::new(&task.metrics).time(|| Run::all_split(runs, &self.splitter, buckets, task))
    }
}

/// Merges a reducer's blocks, in as many steps as keep its table within the task's share.
fn reduce<C: Combiner>(combiner: Arc<C>, blocks: Blocks<C::Block>, task: &Task) -> Result<Chunks<C::Out>> {
    if combiner.merges_by_bucket()
        && blocks.bytes() > task.share() / 2
        && let Some(buckets) = blocks.split_again(task)?
    {
        let task = task.clone();
        return Ok(Box::new(buckets.into_iter().flat_map(move |bucket| {
            let (combiner, task) = (combiner.clone(), task.clone());
            lazily(move || reduce(combiner, bucket, &task))
        })));
    }
    combiner.merge_combiners(blocks, task)
}

struct Shuffled<C: Combiner> {
    map_side: Arc<MapSide<C>>,
    routed: OnceLock<Routed<C::Block>>,
}

struct Routed<B> {
    outputs: Arc<Outputs<B>>,
    reducers: Vec<Selection>,
}

impl<C: Combiner> Operator<C::Out> for Shuffled<C> {
    fn parents(&self) -> Vec<Dependency> {
        vec![self.map_side.parent.dependency(DependencyKind::Shuffle)]
    }

    fn resolve(&self, task: &Task) -> Result<Layout> {
        let (map_side, combiner) = (&self.map_side, &self.map_side.combiner);
        let dealing = if combiner.keeps_order() { Dealing::InStretches } else { Dealing::OnDemand };
        let mut tasks = map_side.parent.run_stage(&task.job, dealing, |claims, job| {
            let runs = map_side.run(claims, &task.within(job))?;
            Ok((claims.claimed.clone(), runs))
        })?;
        let whole = route::whole_runs(&all_runs(&tasks), &combiner.reducers(), combiner.keeps_order(), task);
        if whole.is_none() {
            tasks = task.map_parallel(tasks, |(claimed, runs)| Ok((claimed, map_side.split_late(runs, task)?)))?;
        }
        let is_split = whole.is_none();
        let reducers = whole.unwrap_or_else(|| route::buckets(&all_runs(&tasks), &combiner.reducers(), task));
        Ok(Layout::of(
            self.routed.get_or_init(|| Routed { outputs: map_side.outputs(tasks, is_split), reducers }).reducers.len(),
        ))
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<C::Out>> {
        let Routed { outputs, reducers } = self.routed.get().expect("the RDD is resolved");
        reduce(self.map_side.combiner.clone(), outputs.select(&reducers[partition]), task)
    }
}

/// Each run's place among the tasks' runs, with what it holds.
fn all_runs<B>(tasks: &[MapTask<B>]) -> Vec<((usize, usize), &writer::Contents)> {
    let of_task = |output, runs| (0..).zip(runs).map(move |(run, each): (_, &Run<B>)| ((output, run), &each.contents));
    (0..).zip(tasks).flat_map(|(output, (_, runs))| of_task(output, runs)).collect()
}

/// Runs both sides of a combiner within each partition, whose keys occur in no other.
struct InPlace<C: Combiner>(Arc<MapSide<C>>);

impl<C: Combiner> Operator<C::Out> for InPlace<C> {
    fn parents(&self) -> Vec<Dependency> {
        vec![self.0.parent.dependency(DependencyKind::Narrow)]
    }

    fn resolve(&self, _: &Task) -> Result<Layout> {
        Ok(self.0.parent.layout().clone())
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<C::Out>> {
        let runs = self.0.run(&mut std::iter::once(partition), task)?;
        reduce(
            self.0.combiner.clone(),
            self.0.outputs(vec![(vec![partition], runs)], false).select(&Selection::All),
            task,
        )
    }
}

//! The one shuffle: combine locally, route the blocks, merge them.
//!
//! One partition is often too small to reduce much, so each task claims partitions into a single state. Blocks are
//! handed over as they are, with nothing encoded or copied.

use std::sync::{Arc, OnceLock};

use crate::lineage::{Dependency, Layout};
use crate::metrics::Meter;
use crate::rdd::Operator;
use crate::{Chunks, Data, DependencyKind, Partitioning, Rdd, Reservation, Result, Step, Task};

/// The functions of a `combineByKey`. Closures over Rust values and SQL's columnar aggregates both implement it.
pub trait Combiner: Send + Sync + 'static {
    type In: Send + 'static;
    /// What one task has combined so far.
    type State;
    /// Combined values on their way to a reducer.
    type Block: Data;
    type Out: Send + 'static;

    /// Whether blocks must reach a reducer in the input's order. Then each partition has a state of its own.
    fn keeps_order(&self) -> bool {
        false
    }

    fn create(&self) -> Result<Self::State>;

    /// Adds a chunk to the state. It may send off some blocks early, when the state is large or does not reduce.
    fn merge_values(&self, state: &mut Self::State, chunk: Vec<Self::In>) -> Result<Vec<Self::Block>>;

    /// Says that the next chunk is from another partition. It may send off blocks too.
    fn end_partition(&self, _state: &mut Self::State) -> Result<Vec<Self::Block>> {
        Ok(Vec::new())
    }

    /// The blocks for what is still in the state.
    fn flush(&self, state: Self::State) -> Result<Vec<Self::Block>>;

    /// Deals all the blocks to reducers, as many as their real size calls for. Equal keys must meet in one.
    fn route(&self, blocks: Vec<Self::Block>, task: &Task) -> Result<Vec<Vec<Self::Block>>>;

    /// One partition of the result, from one reducer's blocks.
    fn merge_combiners(self: Arc<Self>, blocks: Vec<Self::Block>, task: &Task) -> Result<Chunks<Self::Out>>;

    fn state_bytes(&self, state: &Self::State) -> usize;

    fn block_bytes(&self, block: &Self::Block) -> usize;
}

impl<T: Send + 'static> Rdd<T> {
    /// Shuffles through `combiner`. Give the `partitioning` if its routing follows one.
    pub fn combine<C: Combiner<In = T>>(
        &self,
        step: Step<C::Out>,
        partitioning: Option<Partitioning>,
        combiner: C,
    ) -> Rdd<C::Out> {
        let shuffled = Shuffled { parent: self.clone(), combiner: Arc::new(combiner), reducers: OnceLock::new() };
        Rdd::new(self.context(), step, partitioning, shuffled)
    }
}

struct Shuffled<C: Combiner> {
    parent: Rdd<C::In>,
    combiner: Arc<C>,
    reducers: OnceLock<Reducers<C::Block>>,
}

struct Reducers<B> {
    blocks: Vec<Vec<B>>,
    _reserved: Vec<Reservation>,
}

/// Combines some partitions of `parent` in one state.
pub(crate) fn map_side<C: Combiner>(
    parent: &Rdd<C::In>,
    combiner: &C,
    partitions: impl IntoIterator<Item = usize>,
    task: &Task,
) -> Result<(Vec<C::Block>, Reservation)> {
    let (mut blocks, mut for_blocks, mut for_state) = (Vec::new(), task.reserve(0)?, task.reserve(0)?);
    let mut send = |new: Vec<C::Block>| {
        let bytes = new.iter().map(|block| combiner.block_bytes(block)).sum();
        blocks.extend(new);
        for_blocks.grow(bytes)
    };
    Meter::new(&task.metrics).time(|| {
        let mut state = combiner.create()?;
        for partition in partitions {
            for chunk in parent.read(partition, &task.job)? {
                let early = combiner.merge_values(&mut state, chunk?)?;
                for_state.resize(combiner.state_bytes(&state))?;
                send(early)?;
            }
            send(combiner.end_partition(&mut state)?)?;
        }
        drop(for_state);
        send(combiner.flush(state)?)
    })?;
    Ok((blocks, for_blocks))
}

impl<C: Combiner> Operator<C::Out> for Shuffled<C> {
    fn parents(&self) -> Vec<Dependency> {
        vec![self.parent.dependency(DependencyKind::Shuffle)]
    }

    fn resolve(&self, task: &Task) -> Result<Layout> {
        let layout = self.parent.layout();
        let outputs = if self.combiner.keeps_order() {
            task.job.run_each(layout, |partition| map_side(&self.parent, &*self.combiner, [partition], task))?
        } else {
            task.job.run_claiming(layout, |claims| map_side(&self.parent, &*self.combiner, claims, task))?
        };
        let (blocks, _reserved): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
        let blocks =
            Meter::new(&task.metrics).time(|| self.combiner.route(blocks.into_iter().flatten().collect(), task))?;
        Ok(Layout::of(self.reducers.get_or_init(|| Reducers { blocks, _reserved }).blocks.len()))
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<C::Out>> {
        let reducers = self.reducers.get().expect("the RDD is resolved");
        self.combiner.clone().merge_combiners(reducers.blocks[partition].clone(), task)
    }
}

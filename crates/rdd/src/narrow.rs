//! Sources, and the transformations whose partitions each read one partition of a parent.
//!
//! A narrow step wraps its parent's iterator. That is all there is to fusion: a chunk passes through every step of
//! a stage while it is still in the cache.

use std::sync::{Arc, OnceLock};

use crate::cluster::Home;
use crate::lineage::{Dependency, Layout};
use crate::rdd::Operator;
use crate::{Chunks, Context, DependencyKind, Partitioning, Rdd, Result, Step, Task, lazily};

impl Context {
    /// An RDD with a partition for each of `splits`, which is called after the step's broadcasts are ready.
    pub fn source<S: Send + Sync + 'static, T: Send + 'static>(
        &self,
        step: Step<T>,
        splits: impl Fn() -> Result<Vec<S>> + Send + Sync + 'static,
        read: impl Fn(&S, &Task) -> Result<Chunks<T>> + Send + Sync + 'static,
    ) -> Rdd<T> {
        let on_cluster = (step.label.is_portable && self.is_on_cluster()).then_some(step.label.expected_rows);
        let source = Source { list: Box::new(splits), read: Box::new(read), splits: OnceLock::new(), on_cluster };
        Rdd::new(self, step, None, source)
    }

    /// The partitions of each input in turn. Inputs that are all partitioned alike are united partition by partition.
    pub fn union_with<T: Send + 'static>(&self, step: Step<T>, inputs: Vec<Rdd<T>>) -> Rdd<T> {
        let shared = inputs.first().and_then(Rdd::partitioning).cloned();
        let shared = shared.filter(|shared| inputs.iter().all(|input| input.partitioning() == Some(shared)));
        let is_aligned = shared.is_some() && inputs.len() > 1;
        Rdd::new(self, step, shared, Union { inputs, is_aligned, ends: OnceLock::new() })
    }
}

impl<T: Send + 'static> Rdd<T> {
    /// The narrow transformation that the others derive from: `f` turns a partition's chunks into other chunks.
    pub fn transform<U: Send + 'static>(
        &self,
        step: Step<U>,
        f: impl Fn(usize, Chunks<T>, &Task) -> Result<Chunks<U>> + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.transform_placed(step, None, f)
    }

    /// [`Rdd::transform`] by a function that leaves keys where `partitioning` has them.
    pub(crate) fn transform_placed<U: Send + 'static>(
        &self,
        step: Step<U>,
        partitioning: Option<Partitioning>,
        f: impl Fn(usize, Chunks<T>, &Task) -> Result<Chunks<U>> + Send + Sync + 'static,
    ) -> Rdd<U> {
        Rdd::new(self.context(), step, partitioning, MapPartitions { parent: self.clone(), f: Box::new(f) })
    }

    pub(crate) fn map_chunks<U: Send + 'static>(
        &self,
        step: Step<U>,
        partitioning: Option<Partitioning>,
        f: impl Fn(Vec<T>) -> Result<Vec<U>> + Send + Sync + 'static,
    ) -> Rdd<U> {
        let f = Arc::new(f);
        self.transform_placed(step, partitioning, move |_, chunks, _| {
            let f = f.clone();
            Ok(Box::new(chunks.map(move |chunk| f(chunk?))))
        })
    }
}

type ReadSplit<S, T> = dyn Fn(&S, &Task) -> Result<Chunks<T>> + Send + Sync;

struct Source<S, T> {
    list: Box<dyn Fn() -> Result<Vec<S>> + Send + Sync>,
    read: Box<ReadSplit<S, T>>,
    splits: OnceLock<Vec<S>>,
    /// About how many rows it has, if executors read them.
    on_cluster: Option<u64>,
}

impl<S: Send + Sync + 'static, T: 'static> Operator<T> for Source<S, T> {
    fn parents(&self) -> Vec<Dependency> {
        Vec::new()
    }

    fn resolve(&self, task: &Task) -> Result<Layout> {
        let splits = task.job.with_retries(|_| (self.list)())?;
        let count = self.splits.get_or_init(|| splits).len();
        Ok(self.on_cluster.map_or_else(|| Layout::of(count), |rows| Layout::at(count, Home::Anywhere { rows })))
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<T>> {
        (self.read)(&self.splits.get().expect("the RDD is resolved")[partition], task)
    }
}

type Transform<T, U> = dyn Fn(usize, Chunks<T>, &Task) -> Result<Chunks<U>> + Send + Sync;

struct MapPartitions<T, U> {
    parent: Rdd<T>,
    f: Box<Transform<T, U>>,
}

impl<T: Send + 'static, U: 'static> Operator<U> for MapPartitions<T, U> {
    fn parents(&self) -> Vec<Dependency> {
        vec![self.parent.dependency(DependencyKind::Narrow)]
    }

    fn resolve(&self, _: &Task) -> Result<Layout> {
        Ok(self.parent.layout().clone())
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<U>> {
        (self.f)(partition, self.parent.read(partition, &task.job)?, task)
    }
}

struct Union<T> {
    inputs: Vec<Rdd<T>>,
    is_aligned: bool,
    /// Where each input's partitions end.
    ends: OnceLock<Vec<usize>>,
}

impl<T: Send + 'static> Operator<T> for Union<T> {
    fn parents(&self) -> Vec<Dependency> {
        self.inputs.iter().map(|input| input.dependency(DependencyKind::Narrow)).collect()
    }

    fn resolve(&self, _: &Task) -> Result<Layout> {
        if self.is_aligned {
            return Ok(self.inputs[0].layout().clone());
        }
        let (mut layout, mut ends) = (Layout::default(), Vec::new());
        for input in &self.inputs {
            layout = layout.beside(input.layout());
            ends.push(layout.partitions());
        }
        self.ends.get_or_init(|| ends);
        Ok(layout)
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<T>> {
        let Some(ends) = self.ends.get() else {
            let job = task.job.clone();
            return Ok(Box::new(self.inputs.clone().into_iter().flat_map(move |input| {
                let job = job.clone();
                lazily(move || input.read(partition, &job))
            })));
        };
        let index = ends.partition_point(|end| *end <= partition);
        let input = &self.inputs[index];
        input.read(partition + input.layout().partitions() - ends[index], &task.job)
    }
}

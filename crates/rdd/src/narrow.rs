//! Sources, and the transformations whose partitions each read one partition of a parent.
//!
//! A narrow step wraps its parent's iterator. That is all there is to fusion: a chunk passes through every step of
//! a stage while it is still in the cache.

use std::sync::{Arc, OnceLock};

use crate::lineage::{Dependency, Layout};
use crate::rdd::Operator;
use crate::{Chunks, Context, Data, DependencyKind, Rdd, Result, Step, Task};

/// The elements in each chunk of a [`Context::parallelize`].
const CHUNK_ELEMENTS: usize = 4096;

impl Context {
    /// An RDD with a partition for each of `splits`, which is called after the step's broadcasts are ready.
    pub fn source<S: Send + Sync + 'static, T: Send + 'static>(
        &self,
        step: Step<T>,
        splits: impl Fn() -> Result<Vec<S>> + Send + Sync + 'static,
        read: impl Fn(&S) -> Result<Chunks<T>> + Send + Sync + 'static,
    ) -> Rdd<T> {
        Rdd::new(self, step, None, Source { list: Box::new(splits), read: Box::new(read), splits: OnceLock::new() })
    }

    /// The elements of a vector, in so many partitions of about equal size.
    pub fn parallelize<T: Data>(&self, elements: Vec<T>, partitions: usize) -> Rdd<T> {
        let (len, partitions, elements) = (elements.len(), partitions.max(1), Arc::new(elements));
        let range = move |partition| len * partition / partitions..len * (partition + 1) / partitions;
        self.source(
            Step::new("parallelize"),
            move || Ok((0..partitions).map(range).collect()),
            move |range| {
                let (elements, end) = (elements.clone(), range.end);
                let chunk = move |start: usize| Ok(elements[start..end.min(start + CHUNK_ELEMENTS)].to_vec());
                Ok(Box::new(range.clone().step_by(CHUNK_ELEMENTS).map(chunk)))
            },
        )
    }

    /// The partitions of each input in turn.
    pub fn union<T: Send + 'static>(&self, step: Step<T>, inputs: Vec<Rdd<T>>) -> Rdd<T> {
        Rdd::new(self, step, None, Union(inputs))
    }
}

impl<T: Send + 'static> Rdd<T> {
    /// The narrow transformation that the others derive from: `f` turns a partition's chunks into other chunks.
    pub fn transform<U: Send + 'static>(
        &self,
        step: Step<U>,
        f: impl Fn(usize, Chunks<T>, &Task) -> Result<Chunks<U>> + Send + Sync + 'static,
    ) -> Rdd<U> {
        Rdd::new(self.context(), step, None, MapPartitions { parent: self.clone(), f: Box::new(f) })
    }

    /// Transforms each partition's chunks, knowing the partition's number.
    pub fn map_partitions_with_index<U: Send + 'static>(
        &self,
        f: impl Fn(usize, Chunks<T>) -> Chunks<U> + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.transform(Step::new("mapPartitionsWithIndex"), move |partition, chunks, _| Ok(f(partition, chunks)))
    }

    pub fn map<U: Send + 'static>(&self, f: impl Fn(T) -> U + Send + Sync + 'static) -> Rdd<U> {
        self.map_chunks(Step::new("map"), move |chunk| chunk.into_iter().map(&f).collect())
    }

    pub fn flat_map<I>(&self, f: impl Fn(T) -> I + Send + Sync + 'static) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send + 'static>,
    {
        self.map_chunks(Step::new("flatMap"), move |chunk| chunk.into_iter().flat_map(&f).collect())
    }

    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.map_chunks(Step::new("filter").measure(self.measure()), move |chunk| {
            chunk.into_iter().filter(&keep).collect()
        })
    }

    /// The elements of this RDD, then those of `other`.
    pub fn union(&self, other: &Self) -> Self {
        self.context().union(Step::new("union").measure(self.measure()), vec![self.clone(), other.clone()])
    }

    pub(crate) fn map_chunks<U: Send + 'static>(
        &self,
        step: Step<U>,
        f: impl Fn(Vec<T>) -> Vec<U> + Send + Sync + 'static,
    ) -> Rdd<U> {
        let f = Arc::new(f);
        self.transform(step, move |_, chunks, _| {
            let f = f.clone();
            Ok(Box::new(chunks.map(move |chunk| chunk.map(&*f))))
        })
    }
}

type ReadSplit<S, T> = dyn Fn(&S) -> Result<Chunks<T>> + Send + Sync;

struct Source<S, T> {
    list: Box<dyn Fn() -> Result<Vec<S>> + Send + Sync>,
    read: Box<ReadSplit<S, T>>,
    splits: OnceLock<Vec<S>>,
}

impl<S: Send + Sync + 'static, T: 'static> Operator<T> for Source<S, T> {
    fn parents(&self) -> Vec<Dependency> {
        Vec::new()
    }

    fn resolve(&self, _: &Task) -> Result<Layout> {
        let splits = (self.list)()?;
        Ok(Layout::of(self.splits.get_or_init(|| splits).len()))
    }

    fn compute(&self, partition: usize, _: &Task) -> Result<Chunks<T>> {
        (self.read)(&self.splits.get().expect("the RDD is resolved")[partition])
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

struct Union<T>(Vec<Rdd<T>>);

impl<T: Send + 'static> Operator<T> for Union<T> {
    fn parents(&self) -> Vec<Dependency> {
        self.0.iter().map(|input| input.dependency(DependencyKind::Narrow)).collect()
    }

    fn resolve(&self, _: &Task) -> Result<Layout> {
        Ok(self.0.iter().map(Rdd::layout).fold(Layout::default(), Layout::beside))
    }

    fn compute(&self, mut partition: usize, task: &Task) -> Result<Chunks<T>> {
        for input in &self.0 {
            match partition.checked_sub(input.layout().partitions()) {
                Some(later) => partition = later,
                None => return input.read(partition, &task.job),
            }
        }
        unreachable!("every partition of a union belongs to an input")
    }
}

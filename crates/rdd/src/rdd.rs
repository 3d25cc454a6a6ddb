//! The handle to a dataset, and the reading of one partition: from the cache, or else by computing it.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::context::Job;
use crate::lineage::{Dependency, Label, Layout, Lineage};
use crate::metrics::Meter;
use crate::{Cancellation, Context, DependencyKind, Error, Measure, Partitioning, Reservation, Result, Step, Task};

/// The elements of a partition, a chunk at a time. Dispatch, metrics and cancellation cost once a chunk.
pub type Chunks<T> = Box<dyn Iterator<Item = Result<Vec<T>>> + Send>;

/// A partition whose elements are all at hand.
pub fn one_chunk<T: Send + 'static>(elements: Vec<T>) -> Chunks<T> {
    Box::new(std::iter::once(Ok(elements)))
}

/// Elements that can be kept for several readers, as a shuffle or a cache keeps them.
pub trait Data: Clone + Send + Sync + 'static {}

impl<T: Clone + Send + Sync + 'static> Data for T {}

/// One kind of RDD.
pub(crate) trait Operator<T>: Send + Sync + 'static {
    fn parents(&self) -> Vec<Dependency>;

    /// Settles the partitions, once, after the parents are prepared. It runs on the thread that drives the job.
    fn resolve(&self, task: &Task) -> Result<Layout>;

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<T>>;
}

/// A lazy, partitioned collection that remembers how it is computed. Clones are handles to the same one.
pub struct Rdd<T>(Arc<Node<T>>);

impl<T> Clone for Rdd<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

struct Node<T> {
    context: Context,
    step: Step<T>,
    partitioning: Option<Partitioning>,
    operator: Box<dyn Operator<T>>,
    /// Makes two jobs that share the node prepare it once. Only their callers' threads wait for it.
    preparing: Mutex<()>,
    layout: OnceLock<Layout>,
    cache: OnceLock<Box<dyn Cache<T>>>,
}

impl<T: Send + 'static> Rdd<T> {
    pub(crate) fn new(
        context: &Context,
        step: Step<T>,
        partitioning: Option<Partitioning>,
        operator: impl Operator<T>,
    ) -> Self {
        let (context, operator) = (context.clone(), Box::new(operator));
        let (preparing, layout, cache) = Default::default();
        Self(Arc::new(Node { context, step, partitioning, operator, preparing, layout, cache }))
    }

    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// How the elements are spread over the partitions, if that is known.
    pub fn partitioning(&self) -> Option<&Partitioning> {
        self.0.partitioning.as_ref()
    }

    /// Keeps the elements in memory once a job has computed them. Children made earlier read them too.
    pub fn cache(&self) -> Self
    where
        T: Data,
    {
        self.0.cache.get_or_init(|| Box::new(MemoryCache(OnceLock::new())));
        self.clone()
    }

    /// All the elements, in the order of their partitions.
    pub fn collect(&self) -> Result<Vec<T>, Error> {
        let mut elements = Vec::new();
        for chunk in self.stream(Cancellation::default())? {
            elements.append(&mut chunk?);
        }
        Ok(elements)
    }

    pub(crate) fn measure(&self) -> Measure<T> {
        self.0.step.measure
    }

    pub(crate) fn lineage(&self) -> Arc<dyn Lineage> {
        self.0.clone()
    }

    pub(crate) fn dependency(&self, kind: DependencyKind) -> Dependency {
        Dependency { kind, parent: self.lineage() }
    }

    pub(crate) fn layout(&self) -> &Layout {
        self.0.layout.get().expect("the scheduler prepares parents first")
    }

    pub(crate) fn read(&self, partition: usize, job: &Job) -> Result<Chunks<T>> {
        match self.0.cache.get().and_then(|cache| cache.read(partition)) {
            Some(chunks) => Ok(chunks),
            None => self.0.compute(partition, job),
        }
    }
}

impl<T: Send + 'static> Node<T> {
    fn compute(&self, partition: usize, job: &Job) -> Result<Chunks<T>> {
        let (task, measure) = (self.step.label.task(job, false), self.step.measure);
        let mut meter = Meter::new(&task.metrics);
        let mut chunks = meter.time(|| self.operator.compute(partition, &task))?;
        Ok(Box::new(std::iter::from_fn(move || {
            let chunk = task.check_cancelled().and_then(|()| meter.time(|| chunks.next()).transpose()).transpose()?;
            meter.rows += chunk.as_deref().map_or(0, |chunk| measure.rows_of(chunk));
            Some(chunk)
        })))
    }
}

impl<T: Send + 'static> Lineage for Node<T> {
    fn label(&self) -> &Label {
        &self.step.label
    }

    fn dependencies(&self) -> Vec<Dependency> {
        [self.step.label.broadcasts.clone(), self.operator.parents()].concat()
    }

    fn is_cached(&self) -> bool {
        self.cache.get().is_some()
    }

    fn is_materialised(&self) -> bool {
        self.cache.get().is_some_and(|cache| cache.is_filled())
    }

    fn prepare(&self, job: &Job) -> Result<()> {
        let (_alone, task) = (self.preparing.lock(), self.step.label.task(job, true));
        let layout = match self.layout.get() {
            Some(layout) => layout,
            None => self.operator.resolve(&task).map(|layout| self.layout.get_or_init(|| layout))?,
        };
        if let Some(cache) = self.cache.get().filter(|cache| !cache.is_filled()) {
            cache.fill(
                job.run_each(layout, |partition| Held::all(self.compute(partition, job)?, self.step.measure, &task))?,
            );
        }
        Ok(())
    }
}

/// Chunks in memory, with the budget that they take.
pub(crate) struct Held<T> {
    pub chunks: Vec<Vec<T>>,
    pub reservation: Reservation,
}

impl<T> Held<T> {
    pub fn all(chunks: impl Iterator<Item = Result<Vec<T>>>, measure: Measure<T>, task: &Task) -> Result<Self> {
        let mut reservation = task.reserve(0)?;
        let keep =
            |chunk: Result<Vec<T>>| chunk.and_then(|chunk| reservation.grow(measure.bytes_of(&chunk)).map(|()| chunk));
        Ok(Self { chunks: chunks.map(keep).collect::<Result<_>>()?, reservation })
    }

    /// A copy of each chunk, made when it is asked for.
    pub fn replay(self: &Arc<Self>) -> Chunks<T>
    where
        T: Data,
    {
        let held = self.clone();
        Box::new((0..held.chunks.len()).map(move |index| Ok(held.chunks[index].clone())))
    }
}

/// Hides from [`Node`] that only cached elements need to be [`Data`].
trait Cache<T>: Send + Sync {
    fn is_filled(&self) -> bool;
    fn fill(&self, partitions: Vec<Held<T>>);
    fn read(&self, partition: usize) -> Option<Chunks<T>>;
}

struct MemoryCache<T>(OnceLock<Vec<Arc<Held<T>>>>);

impl<T: Data> Cache<T> for MemoryCache<T> {
    fn is_filled(&self) -> bool {
        self.0.get().is_some()
    }

    fn fill(&self, partitions: Vec<Held<T>>) {
        self.0.get_or_init(|| partitions.into_iter().map(Arc::new).collect());
    }

    fn read(&self, partition: usize) -> Option<Chunks<T>> {
        Some(self.0.get()?[partition].replay())
    }
}

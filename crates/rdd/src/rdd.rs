//! The handle to a dataset, and the reading of one partition: from what is persisted, or else by computing it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};

use crate::context::Job;
use crate::error::transient;
use crate::lineage::{Deep, Dependency, Label, Layout, Lineage, deeper};
use crate::metrics::Meter;
use crate::persist::Persistence;
use crate::{Context, DependencyKind, Error, Measure, Partitioning, Result, Step, Task};

/// The elements of a partition, a chunk at a time. Dispatch, metrics and cancellation cost once a chunk.
pub type Chunks<T> = Box<dyn Iterator<Item = Result<Vec<T>>> + Send>;

/// A partition whose elements are all at hand.
pub fn one_chunk<T: Send + 'static>(elements: Vec<T>) -> Chunks<T> {
    Box::new(std::iter::once(Ok(elements)))
}

/// The chunks that `open` gives, which is not called until the first is asked for.
pub fn lazily<T: Send + 'static>(open: impl FnOnce() -> Result<Chunks<T>> + Send + 'static) -> Chunks<T> {
    let failed = |failure| Box::new(std::iter::once(Err(failure))) as Chunks<T>;
    Box::new(std::iter::once_with(open).flat_map(move |chunks| chunks.unwrap_or_else(failed)))
}

/// Elements that can be kept for several readers, as a cache keeps them.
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
///
/// ```
/// # use rddql_rdd::{Config, Context};
/// let context = Context::new(Config::default())?;
/// let words = context.parallelize(vec!["to", "be", "or", "not", "to", "be"], 2).map(str::to_owned);
/// let counts = words.map(|word| (word, 1)).reduce_by_key(|a, b| a + b).sort_by_key();
/// assert_eq!(counts.first()?, ("be".to_owned(), 2));
/// # Ok::<(), rddql_rdd::Error>(())
/// ```
pub struct Rdd<T>(pub(crate) Arc<Node<T>>);

impl<T> Clone for Rdd<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

pub(crate) struct Node<T> {
    pub id: usize,
    context: Context,
    label: Deep<Label>,
    measure: Measure<T>,
    partitioning: Option<Partitioning>,
    /// A checkpoint removes it, and with it the lineage.
    pub operator: Deep<RwLock<Option<Arc<dyn Operator<T>>>>>,
    pub persistence: RwLock<Option<Arc<dyn Persistence<T>>>>,
    /// Makes two jobs that share the node prepare it once. Only their callers' threads wait for it.
    pub preparing: Mutex<()>,
    layout: OnceLock<Layout>,
}

impl<T: Send + 'static> Rdd<T> {
    pub(crate) fn new(
        context: &Context,
        step: Step<T>,
        partitioning: Option<Partitioning>,
        operator: impl Operator<T>,
    ) -> Self {
        static CREATED: AtomicUsize = AtomicUsize::new(0);
        let (persistence, preparing, layout) = Default::default();
        Self(Arc::new(Node {
            id: CREATED.fetch_add(1, Relaxed),
            context: context.clone(),
            label: Deep::new(step.label.after(&operator.parents())),
            measure: step.measure,
            partitioning,
            operator: Deep::new(RwLock::new(Some(Arc::new(operator)))),
            persistence,
            preparing,
            layout,
        }))
    }

    /// The context that the RDD's jobs run in.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// How the elements are spread over the partitions, if that is known.
    pub fn partitioning(&self) -> Option<&Partitioning> {
        self.0.partitioning.as_ref()
    }

    pub(crate) fn measure(&self) -> Measure<T> {
        self.0.measure
    }

    pub(crate) fn label(&self) -> &Label {
        &self.0.label
    }

    pub(crate) fn lineage(&self) -> Arc<dyn Lineage> {
        Arc::new(self.clone())
    }

    pub(crate) fn dependency(&self, kind: DependencyKind) -> Dependency {
        Dependency { kind, parent: self.lineage() }
    }

    pub(crate) fn layout(&self) -> &Layout {
        self.0.layout.get().expect("the scheduler prepares parents first")
    }

    pub(crate) fn read(&self, partition: usize, job: &Job) -> Result<Chunks<T>> {
        let persistence = self.0.persistence.read().clone();
        match persistence.and_then(|kept| kept.read(self, partition, &self.label().task(job, false))) {
            Some(chunks) => Ok(chunks),
            None => self.compute(partition, job),
        }
    }

    pub(crate) fn compute(&self, partition: usize, job: &Job) -> Result<Chunks<T>> {
        let (task, measure) = (self.label().task(job, false), self.measure());
        let operator = self.0.operator.read().clone().ok_or(Error::Lost)?;
        let (mut meter, may_fail) = (Meter::new(&task.metrics), job.may_fail && self.label().is_repeatable);
        let mut chunks = Deep::new(meter.time(|| deeper(|| operator.compute(partition, &task)))?);
        let mut next = move || {
            task.check_cancelled()?;
            if may_fail && task.job.context.0.faults.strikes() {
                return Err(transient("an injected fault"));
            }
            let chunk = meter.time(|| deeper(|| chunks.next())).transpose()?;
            match &chunk {
                Some(chunk) => meter.rows += measure.rows_of(chunk),
                None => _ = task.metrics.finished.fetch_add(1, Relaxed),
            }
            Ok(chunk)
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose()).fuse()))
    }
}

impl<T: Send + 'static> Lineage for Rdd<T> {
    fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    fn label(&self) -> &Label {
        &self.0.label
    }

    fn dependencies(&self) -> Vec<Dependency> {
        let operator = self.0.operator.read().clone();
        operator.map_or_else(Vec::new, |operator| [self.0.label.broadcasts.clone(), operator.parents()].concat())
    }

    fn is_cached(&self) -> bool {
        self.0.persistence.read().is_some()
    }

    fn is_materialised(&self) -> bool {
        self.0.persistence.read().as_ref().is_some_and(|kept| kept.is_filled())
    }

    fn layout(&self) -> Option<&Layout> {
        self.0.layout.get()
    }

    fn adopt(&self, partitions: usize) {
        self.0.layout.get_or_init(|| Layout::of(partitions));
    }

    fn prepare(&self, job: &Job) -> Result<()> {
        let (_alone, task) = (self.0.preparing.lock(), self.0.label.task(job, true));
        let (operator, persistence) = (self.0.operator.read().clone(), self.0.persistence.read().clone());
        if let (None, Some(operator)) = (self.0.layout.get(), operator) {
            let layout = operator.resolve(&task)?;
            task.metrics.partitions.store(self.0.layout.get_or_init(|| layout).partitions(), Relaxed);
        }
        persistence.filter(|kept| !kept.is_filled()).map_or(Ok(()), |kept| kept.fill(self, &task))
    }
}

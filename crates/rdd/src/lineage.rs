//! The graph that the scheduler walks, with the types of the elements erased.

use std::ops::Range;
use std::sync::Arc;

use crate::context::Job;
use crate::metrics::Metrics;
use crate::{Broadcast, Result, Task};

/// One node of a lineage: an RDD or a broadcast.
pub(crate) trait Lineage: Send + Sync {
    fn label(&self) -> &Label;

    /// What must be prepared first, in order. Preparing one may remove those after it.
    fn dependencies(&self) -> Vec<Dependency>;

    /// Whether the node keeps its output, and so ends a stage.
    fn is_cached(&self) -> bool;

    /// Whether the node has its output at hand, and needs its dependencies no more.
    fn is_materialised(&self) -> bool;

    /// Runs the stage that feeds the node, if there is one, and settles its partitions. The second call does nothing.
    fn prepare(&self, job: &Job) -> Result<()>;
}

/// An address that tells nodes apart while they are alive.
pub(crate) fn identity(node: &Arc<dyn Lineage>) -> *const () {
    Arc::as_ptr(node).cast()
}

#[derive(Clone)]
pub(crate) struct Dependency {
    pub kind: DependencyKind,
    pub parent: Arc<dyn Lineage>,
}

/// How a node reads its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DependencyKind {
    /// A partition reads one of the parent's, in the same task.
    Narrow,
    /// A partition reads a part of each of the parent's, once they have all run.
    Shuffle,
    /// Every partition reads one value that all of the parent was reduced to.
    Broadcast,
}

/// The partitions of a prepared RDD, in waves. None of a wave starts until all of the one before have finished.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    /// Where each wave ends.
    ends: Vec<usize>,
}

impl Layout {
    pub fn of(partitions: usize) -> Self {
        Self { ends: vec![partitions] }
    }

    pub fn partitions(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn waves(&self) -> impl Iterator<Item = Range<usize>> {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| start..end).filter(|wave| !wave.is_empty())
    }

    /// Adds partitions that wait for all those so far.
    pub fn then(mut self, partitions: usize) -> Self {
        self.ends.push(self.partitions() + partitions);
        self
    }

    /// Adds the partitions of an independent RDD, whose first wave joins the last one here.
    pub fn beside(mut self, other: &Self) -> Self {
        let offset = self.ends.pop_if(|_| !other.ends.is_empty()).unwrap_or(0);
        self.ends.extend(other.ends.iter().map(|end| offset + end));
        self
    }
}

/// How much one element of an RDD stands for. A batch of SQL rows is one element, but many rows.
pub struct Measure<T> {
    pub rows: fn(&T) -> usize,
    pub bytes: fn(&T) -> usize,
}

impl<T> Measure<T> {
    pub(crate) fn rows_of(&self, chunk: &[T]) -> usize {
        chunk.iter().map(self.rows).sum()
    }

    pub(crate) fn bytes_of(&self, chunk: &[T]) -> usize {
        chunk.iter().map(self.bytes).sum()
    }
}

impl<T> Clone for Measure<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Measure<T> {}

type Counters = Box<dyn Fn() -> Vec<(&'static str, u64)> + Send + Sync>;

/// What a node is called and has done, and the broadcasts that its code reads.
pub(crate) struct Label {
    pub detail: String,
    pub metrics: Arc<Metrics>,
    pub counters: Option<Counters>,
    pub broadcasts: Vec<Dependency>,
}

impl Label {
    pub fn task(&self, job: &Job, runs_alone: bool) -> Task {
        Task { job: job.clone(), metrics: self.metrics.clone(), runs_alone }
    }
}

/// Describes a new node whose elements are `T`.
pub struct Step<T> {
    pub(crate) label: Label,
    pub(crate) measure: Measure<T>,
}

impl<T> Step<T> {
    /// A step under Spark's name for the operation, whose elements are one row each.
    pub fn new(name: &'static str) -> Self {
        let metrics = Arc::new(Metrics { name, ..Metrics::default() });
        let label = Label { detail: String::new(), metrics, counters: None, broadcasts: Vec::new() };
        Self { label, measure: Measure { rows: |_| 1, bytes: |_| size_of::<T>() } }
    }

    /// Says what this use of the operation does.
    #[must_use]
    pub fn detail(mut self, detail: impl ToString) -> Self {
        self.label.detail = detail.to_string();
        self
    }

    #[must_use]
    pub fn measure(self, measure: Measure<T>) -> Self {
        Self { measure, ..self }
    }

    /// Declares that the step's code reads `broadcast`, so that it is computed first.
    #[must_use]
    pub fn reading<V: Send + Sync + 'static>(mut self, broadcast: &Broadcast<V>) -> Self {
        self.label.broadcasts.push(broadcast.dependency());
        self
    }

    /// Adds figures of the step's own to its report.
    #[must_use]
    pub fn counters(mut self, read: impl Fn() -> Vec<(&'static str, u64)> + Send + Sync + 'static) -> Self {
        self.label.counters = Some(Box::new(read));
        self
    }
}

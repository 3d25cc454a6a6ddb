//! The graph that the scheduler walks, with the types of the elements erased.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::cluster::Home;
use crate::context::Job;
use crate::metrics::Metrics;
use crate::{Broadcast, Measure, Result, Task};

/// One node of a lineage: an RDD or a broadcast.
pub(crate) trait Lineage: Send + Sync {
    /// An address that tells nodes apart while they are alive.
    fn identity(&self) -> usize;

    fn label(&self) -> &Label;

    /// What must be prepared first, in order. Preparing a broadcast may change those after it.
    fn dependencies(&self) -> Vec<Dependency>;

    /// Whether the node keeps its output, and so ends a stage.
    fn is_cached(&self) -> bool;

    /// Whether the node has its output at hand, and needs its dependencies no more.
    fn is_materialised(&self) -> bool;

    /// Runs the stage that feeds the node, if there is one, and settles its partitions. The second call does nothing.
    fn prepare(&self, job: &Job) -> Result<()>;

    /// The partitions, if the node is an RDD and is prepared.
    fn layout(&self) -> Option<&Layout> {
        None
    }

    /// Takes another process's word for how many partitions there are, in place of being prepared.
    fn adopt(&self, _partitions: usize) {}
}

#[derive(Clone)]
pub(crate) struct Dependency {
    pub kind: DependencyKind,
    pub parent: Arc<dyn Lineage>,
}

/// How a node reads its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DependencyKind {
    /// A partition reads one of the parent's, in the same task.
    Narrow,
    /// A partition reads a part of each of the parent's, once they have all run.
    Shuffle,
    /// Every partition reads one value that all of the parent was reduced to.
    Broadcast,
    /// A partition reads what a task of the parent's stage has left on a cluster.
    Cache,
}

/// The partitions of a prepared RDD, in waves. None of a wave starts until all of the one before have finished.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    /// Where each wave ends.
    ends: Vec<usize>,
    /// Those that run on a cluster, in order.
    pub homes: Vec<(Range<usize>, Arc<Home>)>,
}

impl Layout {
    pub fn of(partitions: usize) -> Self {
        Self { ends: vec![partitions], homes: Vec::new() }
    }

    pub fn at(partitions: usize, home: Home) -> Self {
        let homes = Vec::from_iter((partitions > 0).then(|| (0..partitions, Arc::new(home))));
        Self { ends: vec![partitions], homes }
    }

    /// So many partitions, with a new wave from each of `starts`.
    pub fn cut(partitions: usize, starts: impl Iterator<Item = usize>) -> Self {
        let mut ends: Vec<usize> = starts.chain([partitions]).collect();
        ends.sort_unstable();
        Self { ends, homes: Vec::new() }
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
        self.homes.extend(other.homes.iter().map(|(own, home)| (offset + own.start..offset + own.end, home.clone())));
        self
    }
}

type Counters = Box<dyn Fn() -> Vec<(&'static str, u64)> + Send + Sync>;

/// What a node is called and has done, and the broadcasts that its code reads.
pub(crate) struct Label {
    pub detail: String,
    /// What the user calls it.
    pub name: Mutex<Option<String>>,
    pub metrics: Arc<Metrics>,
    pub counters: Option<Counters>,
    pub broadcasts: Vec<Dependency>,
    pub expected_rows: u64,
    /// Whether computing a partition again gives the same rows in the same order.
    pub is_repeatable: bool,
    /// Whether it is a source that any process of a cluster can read.
    pub is_portable: bool,
    /// If it is a broadcast that executors read, the number by which they know it.
    pub outlet: Option<usize>,
}

impl Label {
    /// The label of a node that reads `parents`.
    pub fn after(mut self, parents: &[Dependency]) -> Self {
        // A shuffle or a broadcast keeps its one run of an input that is not repeatable, or else fails.
        let is_steady =
            |parent: &Dependency| parent.kind != DependencyKind::Narrow || parent.parent.label().is_repeatable;
        self.is_repeatable &= parents.iter().all(is_steady);
        self
    }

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
        let (detail, name, counters, broadcasts, expected_rows, is_portable, outlet) = Default::default();
        let is_repeatable = true;
        let label =
            Label { detail, name, metrics, counters, broadcasts, expected_rows, is_repeatable, is_portable, outlet };
        Self { label, measure: Measure::SHALLOW }
    }

    /// Says what this use of the operation does.
    #[must_use]
    pub fn detail(mut self, detail: impl ToString) -> Self {
        self.label.detail = detail.to_string();
        self
    }

    /// Says whether the step gives the same rows each time. If not, what is kept of them is never computed again.
    #[must_use]
    pub fn repeatable(mut self, is_repeatable: bool) -> Self {
        self.label.is_repeatable = is_repeatable;
        self
    }

    /// Says about how many rows a source reads, which weighs its stage in a job's progress.
    #[must_use]
    pub fn expecting(mut self, rows: u64) -> Self {
        self.label.expected_rows = rows;
        self
    }

    /// Says whether any process of a cluster can list and read a source's splits. If not, only the driver does.
    #[must_use]
    pub fn portable(mut self, is_portable: bool) -> Self {
        self.label.is_portable = is_portable;
        self
    }

    /// Says how to count the step's elements.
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

/// Runs one level of a recursion over a lineage, however deep that is, on more stack if little is left.
pub(crate) fn deeper<R>(level: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(1 << 20, 16 << 20, level)
}

/// A value that owns a lineage, and is dropped on enough stack for the next level.
pub(crate) struct Deep<T>(Option<T>);

impl<T> Deep<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T> std::ops::Deref for Deep<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is emptied only when dropped")
    }
}

impl<T> std::ops::DerefMut for Deep<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("it is emptied only when dropped")
    }
}

impl<T> Drop for Deep<T> {
    fn drop(&mut self) {
        deeper(|| self.0 = None);
    }
}

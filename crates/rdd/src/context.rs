//! The threads, memory and disk that jobs share, and a task's view of them.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use crate::cluster::Site;
use crate::faults::{Faults, Injector};
use crate::memory::{Budget, Reservation};
use crate::metrics::Metrics;
use crate::storage::SpillFolder;
use crate::{Error, Result};

/// The resources of a [`Context`].
#[derive(Clone, Debug)]
pub struct Config {
    /// How many threads run tasks. The default is one for each core.
    pub threads: usize,
    /// The bytes that all jobs together may keep in memory. The default is no limit.
    pub memory_limit: usize,
    /// Where the rest is spilled. The default is the system's temporary folder.
    pub temp_dir: PathBuf,
    /// Faults to inject, for testing that a job survives them.
    pub faults: Option<Faults>,
}

impl Default for Config {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Self { threads, memory_limit: usize::MAX, temp_dir: std::env::temp_dir(), faults: None }
    }
}

/// A pool of threads, a memory budget and a folder to spill to: where RDDs come from. Clones share all three.
#[derive(Clone)]
pub struct Context(pub(crate) Arc<Resources>, pub(crate) Option<Arc<Site>>);

pub(crate) struct Resources {
    pub pool: rayon::ThreadPool,
    pub budget: Arc<Budget>,
    pub spill: Arc<SpillFolder>,
    pub faults: Injector,
    /// How often lost shuffle output has come back in other blocks, so that its readers may give another order.
    pub reorderings: AtomicU64,
}

impl Context {
    /// Starts the threads.
    pub fn new(config: Config) -> Result<Self, Error> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(config.threads).stack_size(STACK_BYTES);
        let pool = pool.thread_name(|index| format!("rddql-{index}")).build()?;
        let resources = Resources {
            budget: Arc::new(Budget::new(config.memory_limit, pool.current_num_threads())),
            pool,
            spill: Arc::new(SpillFolder::new(config.temp_dir)),
            faults: Injector::new(config.faults),
            reorderings: AtomicU64::new(0),
        };
        Ok(Self(Arc::new(resources), None))
    }

    /// How many threads run tasks.
    pub fn threads(&self) -> usize {
        self.0.pool.current_num_threads()
    }

    /// The folder for what does not fit in memory.
    pub fn temp_dir(&self) -> &std::path::Path {
        &self.0.spill.path
    }

    /// The bytes of the budget that are in use now.
    pub fn memory_used(&self) -> usize {
        self.0.budget.used()
    }

    /// The bytes that have been spilled to disk so far.
    pub fn bytes_spilled(&self) -> u64 {
        self.0.spill.bytes_written()
    }

    pub(crate) fn reorderings(&self) -> u64 {
        self.0.reorderings.load(Relaxed)
    }
}

/// Only the pages that a task touches cost anything.
const STACK_BYTES: usize = 64 << 20;

/// Stops the jobs that it was given to, from any thread.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// Asks the jobs to stop. Each fails with [`Error::Cancelled`] once its tasks have finished their chunks.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Whether [`Cancellation::cancel`] was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// One run of an action.
#[derive(Clone)]
pub(crate) struct Job {
    pub context: Context,
    /// The caller's, then one for each stage that may stop its tasks early.
    pub cancellations: Arc<[Cancellation]>,
    /// Whether it runs inside a task of another job, and so on that task's thread alone.
    pub is_inline: bool,
    /// Whether faults may be injected. A retry is spared, so that it ends.
    pub may_fail: bool,
}

impl Job {
    pub fn new(context: &Context, cancellation: Cancellation) -> Self {
        Self { context: context.clone(), cancellations: [cancellation].into(), is_inline: false, may_fail: true }
    }

    /// A part of this job that can also be stopped alone.
    pub fn stoppable(&self, stop: &Cancellation) -> Self {
        Self { cancellations: self.cancellations.iter().chain([stop]).cloned().collect(), ..self.clone() }
    }

    pub fn threads(&self) -> usize {
        if self.is_inline { 1 } else { self.context.threads() }
    }

    pub fn check(&self) -> Result<()> {
        if self.cancellations.iter().any(Cancellation::is_cancelled) { Err(Error::Cancelled.into()) } else { Ok(()) }
    }
}

/// What one step's code may ask of the job that runs it.
#[derive(Clone)]
pub struct Task {
    pub(crate) job: Job,
    pub(crate) metrics: Arc<Metrics>,
    /// Whether the work is all that its stage has to do, so that the other threads are free to help.
    pub(crate) runs_alone: bool,
}

impl Task {
    /// Fails if the job was cancelled. This happens between chunks anyway; call it in a loop that yields none.
    pub fn check_cancelled(&self) -> Result<()> {
        self.job.check()
    }

    /// Takes `bytes` from the budget until the reservation is dropped.
    pub fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let mut reservation = Reservation::new(&self.job.context.0.budget, &self.metrics, false);
        reservation.resize(bytes)?;
        Ok(reservation)
    }

    /// The bytes of working state that the task should keep within.
    pub fn share(&self) -> usize {
        self.job.context.0.budget.share()
    }

    /// How many threads [`Task::map_parallel`] may use.
    pub fn threads(&self) -> usize {
        if self.runs_alone { self.job.threads() } else { 1 }
    }

    /// `work` of each item, in order, on the threads that are free.
    pub fn map_parallel<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<R> + Send + Sync,
    ) -> Result<Vec<R>> {
        let (items, checked) = (Vec::from_iter(items), |item| self.check_cancelled().and_then(|()| work(item)));
        if self.threads() == 1 || items.len() <= 1 {
            return items.into_iter().map(checked).collect();
        }
        let timed = |item| self.metrics.span(|| checked(item));
        self.job.context.0.pool.install(|| items.into_par_iter().with_max_len(1).map(timed).collect())
    }

    /// The same step, as one of the tasks of `job`.
    pub(crate) fn within(&self, job: &Job) -> Self {
        Self { job: job.clone(), metrics: self.metrics.clone(), runs_alone: false }
    }

    /// The same step, computing again what was lost.
    pub(crate) fn recovering(&self) -> Self {
        self.within(&Job { may_fail: false, ..self.job.clone() })
    }
}

//! The threads and the memory budget that jobs share, and a task's view of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use crate::memory::{Budget, Reservation};
use crate::metrics::Metrics;
use crate::{Error, Result};

/// A pool of threads and a memory budget. Clones share both.
#[derive(Clone)]
pub struct Context {
    pub(crate) pool: Arc<rayon::ThreadPool>,
    budget: Arc<Budget>,
}

impl Context {
    /// A context with so many threads, whose jobs together reserve at most `memory_limit` bytes.
    pub fn new(threads: usize, memory_limit: usize) -> Result<Self, Error> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
        let pool = pool.thread_name(|index| format!("rddql-{index}")).build()?;
        Ok(Self { pool: Arc::new(pool), budget: Arc::new(Budget::new(memory_limit)) })
    }

    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// The bytes that are reserved now.
    pub fn memory_used(&self) -> usize {
        self.budget.used()
    }
}

/// A fused pipeline nests one call for each of its steps. Only the pages that it touches cost anything.
const STACK_BYTES: usize = 64 << 20;

/// Stops the jobs that it was given to, from any thread.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// One run of an action.
#[derive(Clone)]
pub(crate) struct Job {
    pub context: Context,
    /// The caller's, then one for each stream that may stop its tasks early.
    pub cancellations: Arc<[Cancellation]>,
}

impl Job {
    /// A part of this job that can also be stopped alone.
    pub fn stoppable(&self, stop: &Cancellation) -> Self {
        Self { cancellations: self.cancellations.iter().chain([stop]).cloned().collect(), ..self.clone() }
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
        let mut reservation = Reservation::new(self.job.context.budget.clone(), self.metrics.clone());
        reservation.resize(bytes)?;
        Ok(reservation)
    }

    /// How many threads [`Task::map_parallel`] may use.
    pub fn threads(&self) -> usize {
        if self.runs_alone { self.job.context.threads() } else { 1 }
    }

    /// `work` of each item, in order, on the threads that are free.
    pub fn map_parallel<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<R> + Send + Sync,
    ) -> Result<Vec<R>> {
        let (items, checked) = (Vec::from_iter(items), |item| self.check_cancelled().and_then(|()| work(item)));
        if self.threads() == 1 || items.len() == 1 {
            return items.into_iter().map(checked).collect();
        }
        self.job.context.pool.install(|| items.into_par_iter().with_max_len(1).map(checked).collect())
    }
}

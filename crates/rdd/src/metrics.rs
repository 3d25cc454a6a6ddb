//! What each step of a lineage did: its rows, its own time, its memory, and the tasks that ran it.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Metrics {
    pub name: &'static str,
    pub rows: AtomicUsize,
    pub nanos: AtomicU64,
    pub bytes: AtomicUsize,
    pub peak_bytes: AtomicUsize,
    pub spilled_bytes: AtomicUsize,
    /// How many partitions the step has, once that is settled, and how many have been read to their end.
    pub partitions: AtomicUsize,
    pub finished: AtomicUsize,
    /// Kept only for the last step of a stage.
    pub tasks: Mutex<Vec<TaskSpan>>,
}

/// A stretch of time for which one thread worked on a stage.
#[derive(Clone, Copy, Debug)]
pub struct TaskSpan {
    /// The thread's number in the pool, or `None` for the thread that called the action.
    pub thread: Option<usize>,
    /// When it began.
    pub start: Instant,
    /// How long it lasted.
    pub duration: Duration,
}

/// A long job's timeline is cut short, so that it does not grow without bound.
const MOST_SPANS: usize = 10_000;

impl Metrics {
    /// Runs `work`, and adds it to the stage's timeline.
    pub fn span<R>(&self, work: impl FnOnce() -> R) -> R {
        let (start, result) = (Instant::now(), work());
        let mut tasks = self.tasks.lock();
        if tasks.len() < MOST_SPANS {
            tasks.push(TaskSpan { thread: rayon::current_thread_index(), start, duration: start.elapsed() });
        }
        result
    }
}

thread_local! {
    /// The time that the step now running has spent inside the steps that it pulls from.
    static UPSTREAM: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// One task's share of a step's [`Metrics`]. It adds them when dropped, so that threads do not contend for each chunk.
pub(crate) struct Meter {
    metrics: Arc<Metrics>,
    pub rows: usize,
    own_time: Duration,
}

impl Meter {
    pub fn new(metrics: &Arc<Metrics>) -> Self {
        Self { metrics: metrics.clone(), rows: 0, own_time: Duration::ZERO }
    }

    /// Runs `work`, and counts its time less that of the steps which it calls.
    pub fn time<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let (of_caller, start) = (UPSTREAM.take(), Instant::now());
        let result = work();
        let elapsed = start.elapsed();
        self.own_time += elapsed.saturating_sub(UPSTREAM.replace(of_caller + elapsed));
        result
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.metrics.rows.fetch_add(self.rows, Relaxed);
        self.metrics.nanos.fetch_add(self.own_time.as_nanos() as u64, Relaxed);
    }
}

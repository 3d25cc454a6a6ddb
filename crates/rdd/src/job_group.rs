//! Cancelling and watching jobs that are started deep inside other code, as Spark's job groups do.

use std::cell::RefCell;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::lineage::Lineage;
use crate::{Cancellation, Error, Stages};

/// The jobs that a thread starts inside [`JobGroup::run`]. Clones are the same group, and may go to other threads.
///
/// ```
/// # use rddql_rdd::{Config, Context, Error, JobGroup};
/// let (context, group) = (Context::new(Config::default())?, JobGroup::default());
/// group.cancel();
/// assert!(matches!(group.run(|| context.parallelize(vec![1, 2], 2).count()), Err(Error::Cancelled)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
pub struct JobGroup {
    pub(crate) cancellation: Cancellation,
    latest: Arc<Mutex<Option<Arc<dyn Lineage>>>>,
}

thread_local! {
    static CURRENT: RefCell<Option<JobGroup>> = const { RefCell::new(None) };
}

/// Puts back the enclosing group and lets go of the latest lineage, after a panic too.
struct Enclosing(Option<JobGroup>);

impl Drop for Enclosing {
    fn drop(&mut self) {
        CURRENT.replace(self.0.take()).iter().for_each(|ended| *ended.latest.lock() = None);
    }
}

impl JobGroup {
    /// Calls `work`. Each job that it starts on this thread belongs to the group for as long as that job runs.
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        let _enclosing = Enclosing(CURRENT.replace(Some(self.clone())));
        work()
    }

    /// Stops the group's jobs, and any that it starts later.
    pub fn cancel(&self) {
        self.cancellation.cancel();
    }

    /// About how much of its latest job is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        let latest = self.latest.lock().clone();
        latest.map_or(0.0, |last| Stages::ending_with(&last).progress())
    }

    /// Fails if this thread works for a group that was cancelled. It is for long work outside any job.
    pub fn check_current() -> Result<(), Error> {
        let is_cancelled = CURRENT.with_borrow(|group| group.as_ref().is_some_and(|it| it.cancellation.is_cancelled()));
        if is_cancelled { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Adds the job that ends with `last` to this thread's group, if it has one.
    pub(crate) fn join(last: Arc<dyn Lineage>) -> Option<Self> {
        CURRENT.with_borrow(Clone::clone).inspect(|group| *group.latest.lock() = Some(last))
    }
}

//! This crate borrows the threads on which it opens many files at once.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use itertools::Itertools;
use rddql_expr::Result;

/// Fails once the work has been cancelled.
pub type Pulse<'a> = &'a dyn Fn() -> Result<()>;

/// Work on one of several numbered items.
pub type Chore = Arc<dyn Fn(usize, Pulse) -> Result<()> + Send + Sync>;

/// What opening files needs from the engine around it.
pub trait Host {
    /// Does a chore for each number below `count`, on any threads.
    fn run(&self, count: usize, chore: Chore) -> Result<()>;

    fn temp_dir(&self) -> PathBuf;
}

impl dyn Host + '_ {
    /// `work` of each item, in order.
    pub(crate) fn map<T: Send + Sync + 'static, R: Send + 'static>(
        &self,
        items: Vec<T>,
        work: impl Fn(&T, Pulse) -> Result<R> + Send + Sync + 'static,
    ) -> Result<Vec<R>> {
        let (sender, results) = mpsc::channel();
        let count = items.len();
        self.run(
            count,
            Arc::new(move |index, pulse| work(&items[index], pulse).map(|result| _ = sender.send((index, result)))),
        )?;
        Ok(results
            .try_iter()
            .sorted_by_key(|(index, _)| *index)
            .dedup_by(|a, b| a.0 == b.0)
            .map(|(_, result)| result)
            .collect())
    }
}

/// Does all chores on the calling thread.
pub struct OneThread;

impl Host for OneThread {
    fn run(&self, count: usize, chore: Chore) -> Result<()> {
        (0..count).try_for_each(|index| chore(index, &|| Ok(())))
    }

    fn temp_dir(&self) -> PathBuf {
        std::env::temp_dir()
    }
}

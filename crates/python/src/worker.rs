//! The engine's work, done on another thread while the caller waits without the GIL.
//!
//! Python runs signal handlers only when its main thread asks. So that thread does nothing but wait and ask, and an
//! exception from a handler, such as `KeyboardInterrupt`, cancels the work.

use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use pyo3::prelude::*;
use rddql::rdd::{JobGroup, catching_panics};
use rddql::{Error, Result};

use crate::errors::raised;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;
const ITEMS_AHEAD: usize = 8;

/// The items that a thread makes, a few ahead of their reader. Dropping it cancels the rest.
pub struct Worker<T> {
    items: Receiver<Result<T>>,
    group: JobGroup,
}

impl<T: Send + 'static> Worker<T> {
    pub fn start<I>(work: impl FnOnce() -> Result<I> + Send + 'static) -> PyResult<Self>
    where
        I: IntoIterator<Item = Result<T>>,
    {
        let ((sender, items), group) = (sync_channel(ITEMS_AHEAD), JobGroup::default());
        let own = group.clone();
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let send_all = || match own.run(work) {
                Ok(items) => own.run(|| items.into_iter().all(|item| sender.send(item).is_ok())),
                Err(error) => sender.send(Err(error)).is_ok(),
            };
            if let Err(panic) = catching_panics(|| Ok(send_all())) {
                _ = sender.send(Err(Error::internal(panic)));
            }
        })?;
        Ok(Self { items, group })
    }

    /// The next item, or what a signal handler has raised. Then the work has stopped, and cleaned up after itself.
    pub fn next(&mut self, py: Python) -> PyResult<Option<Result<T>>> {
        self.wait(py).or_else(|signal| {
            self.group.cancel();
            while self.wait(py)?.is_some() {}
            Err(signal)
        })
    }

    fn wait(&mut self, py: Python) -> PyResult<Option<Result<T>>> {
        loop {
            py.check_signals()?;
            match receive(py, &mut self.items) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return Ok(received.ok()),
            }
        }
    }
}

fn receive<T: Send>(py: Python, items: &mut Receiver<T>) -> Result<T, RecvTimeoutError> {
    py.detach(move || items.recv_timeout(SIGNAL_INTERVAL))
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.group.cancel();
    }
}

/// The outcome of `work`, unless a signal handler raises first.
pub fn attempt<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<Result<T>> {
    Ok(Worker::start(|| Ok([work()]))?.next(py)?.expect("the work gives an outcome"))
}

pub fn run<T: Send + 'static>(py: Python, work: impl FnOnce() -> Result<T> + Send + 'static) -> PyResult<T> {
    attempt(py, work)?.map_err(raised)
}

//! How jobs fail.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Any error, as a task raises it. An action hands it back as an [`Error`].
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The result of work inside a task.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a job failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the job was cancelled")]
    Cancelled,
    #[error("{step} needs more memory than the limit of {limit} bytes leaves")]
    OutOfMemory { step: &'static str, limit: usize },
    #[error("a task panicked: {0}")]
    Panicked(String),
    /// A task that waited for a job could hold the last thread that the job needs.
    #[error("an action cannot run inside a task")]
    NestedAction,
    #[error("cannot start the worker threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    /// What a task's own code raised.
    #[error(transparent)]
    Task(Failure),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.downcast().map_or_else(Self::Task, |own| *own)
    }
}

/// Runs `work`, and turns a panic into an error so that the context stays usable.
pub(crate) fn catching_panics<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    let message = |panic: &(dyn Any + Send)| {
        let literal = panic.downcast_ref::<&str>().map(ToString::to_string);
        literal.or_else(|| panic.downcast_ref::<String>().cloned()).unwrap_or_default()
    };
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::Panicked(message(&*panic)).into()))
}

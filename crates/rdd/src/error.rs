//! How jobs fail.

use std::any::Any;
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

/// Any error, as a task raises it. An action hands it back as an [`Error`].
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The result of work inside a task.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a job failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The caller stopped the job.
    #[error("the job was cancelled")]
    Cancelled,
    /// Something that cannot be split, such as the values of one key, is larger than the budget.
    #[error("{step} needs more memory than the limit of {} leaves", bytesize::ByteSize(*limit as u64).display().si())]
    OutOfMemory {
        /// The operation that asked.
        step: &'static str,
        /// The budget in bytes.
        limit: usize,
    },
    /// What does not fit in memory could not be written to disk.
    #[error("cannot spill to {}: {cause}; choose another folder with --temp-dir", folder.display())]
    Spill {
        /// The temporary folder.
        folder: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// Spilled data is missing or damaged, and its lineage cannot give the same rows again.
    #[error("spilled data was lost or damaged, and cannot be computed again")]
    Lost,
    /// A task's code panicked, with this message.
    #[error("a task panicked: {0}")]
    Panicked(String),
    /// A task started a job. If it waited for that, it could hold the last thread that the job needs.
    #[error("an action cannot run inside a task")]
    NestedAction,
    /// An action that needs an element found none.
    #[error("the RDD is empty")]
    Empty,
    /// An operation was given arguments that it cannot work with.
    #[error("{0}")]
    Invalid(String),
    /// The operating system refused to start the pool.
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

/// Whether another attempt may get past a failure: some cause of it is an I/O error of a passing kind.
pub(crate) fn is_transient(failure: &Failure) -> bool {
    use ErrorKind::*;
    let first: &(dyn std::error::Error + 'static) = &**failure;
    std::iter::successors(Some(first), |error| error.source())
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .any(|error| {
            matches!(
                error.kind(),
                Interrupted | TimedOut | ConnectionReset | ConnectionAborted | StaleNetworkFileHandle | ResourceBusy
            )
        })
}

/// A failure that makes its task start again.
pub(crate) fn transient(what: &'static str) -> Failure {
    io::Error::new(ErrorKind::Interrupted, what).into()
}

/// Runs `work`, and turns a panic into an error so that the context stays usable.
pub fn catching_panics<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    let message = |panic: &(dyn Any + Send)| {
        let literal = panic.downcast_ref::<&str>().map(ToString::to_string);
        literal.or_else(|| panic.downcast_ref::<String>().cloned()).unwrap_or_default()
    };
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::Panicked(message(&*panic)).into()))
}

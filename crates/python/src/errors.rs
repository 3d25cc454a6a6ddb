//! The engine's errors as the exceptions of `rddql.errors`, with the shell's text.

use std::fmt;

use pyo3::{PyErr, Python, import_exception};
use rddql::{Error, Report};

import_exception!(rddql.errors, SqlError);
import_exception!(rddql.errors, NotSupportedError);
import_exception!(rddql.errors, DataError);
import_exception!(rddql.errors, FileError);
import_exception!(rddql.errors, OutOfMemoryError);
import_exception!(rddql.errors, ExecutionError);

/// The exception for an error, which quotes the part of `sql` that it points at.
pub fn quoting(error: Error, sql: &str) -> PyErr {
    let text = Report::new(&error).quoting("query", sql, 1).to_string();
    match error {
        Error::Invalid { .. } => SqlError::new_err(text),
        Error::Unsupported { .. } => NotSupportedError::new_err(text),
        Error::Data(_) => DataError::new_err(text),
        Error::File { .. } | Error::Io { .. } => FileError::new_err(text),
        Error::OutOfMemory(_) => OutOfMemoryError::new_err(text),
        Error::Task(failure) => {
            failure.downcast::<Raised>().map_or_else(|_| ExecutionError::new_err(text), |it| it.error)
        }
        _ => ExecutionError::new_err(text),
    }
}

pub fn raised(error: Error) -> PyErr {
    quoting(error, "")
}

/// An exception on its way through the engine, which Python gets back as it was.
#[derive(Debug)]
pub struct Raised {
    error: PyErr,
    text: String,
}

impl Raised {
    pub fn new(py: Python, error: PyErr) -> Self {
        Self { text: error.value(py).to_string(), error }
    }
}

impl fmt::Display for Raised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Raised {}

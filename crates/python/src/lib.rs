//! `rddql._rddql`: the library's sessions and queries, for the Python modules beside it to wrap.

mod arrow;
mod cluster;
mod errors;
mod query;
mod session;
mod values;
mod worker;

use std::ffi::OsString;

use errors::Raised;
use pyo3::prelude::*;
use pyo3::types::PyString;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the shell, and gives its exit code.
#[pyfunction]
fn shell(py: Python, command_line: Vec<OsString>) -> u8 {
    let connect = |master: &str| {
        let connected =
            Python::attach(|py| cluster::connect(&PyString::new(py, master)).map_err(|it| Raised::new(py, it)));
        connected.map_err(|raised| rddql::Error::Task(raised.into()))
    };
    py.detach(|| rddql_cli::run(command_line, Some(&connect)))
}

#[pymodule]
fn _rddql(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<session::Session>()?;
    module.add_class::<query::Query>()?;
    module.add_class::<arrow::Batches>()?;
    module.add_function(wrap_pyfunction!(cluster::run_task, module)?)?;
    module.add_function(wrap_pyfunction!(shell, module)?)
}

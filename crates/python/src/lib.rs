//! `rddql._rddql`: the library's sessions and queries, for the Python modules beside it to wrap.

mod arrow;
mod errors;
mod query;
mod session;
mod values;
mod worker;

use std::ffi::OsString;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the shell, and gives its exit code.
#[pyfunction]
fn shell(py: Python, command_line: Vec<OsString>) -> u8 {
    py.detach(|| rddql_cli::run(command_line))
}

#[pymodule]
fn _rddql(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<session::Session>()?;
    module.add_class::<query::Query>()?;
    module.add_class::<arrow::Batches>()?;
    module.add_function(wrap_pyfunction!(shell, module)?)
}

//! A planned statement, and the forms of its result.

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList, PyTuple};
use rddql::{Preview, Result, Value, WriteOptions};

use crate::arrow::{self, Batches};
use crate::errors::raised;
use crate::session::Process;
use crate::values;
use crate::worker::{self, Worker};

/// Rows go from the engine's thread to Python's this many at a time.
const ROWS_AT_ONCE: usize = 2048;

#[pyclass(frozen, module = "rddql._rddql")]
pub struct Query {
    query: Arc<rddql::Query>,
    process: Process,
}

impl Query {
    pub fn new(query: rddql::Query, process: Process) -> Self {
        Self { query: query.into(), process }
    }

    fn own(&self) -> PyResult<Arc<rddql::Query>> {
        self.process.check().map(|()| self.query.clone())
    }

    fn run<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&rddql::Query) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let query = self.own()?;
        worker::run(py, move || work(&query))
    }
}

#[pymethods]
impl Query {
    fn columns(&self) -> Vec<(&str, String)> {
        self.query.columns().iter().map(|(name, ty)| (name.as_str(), ty.to_string())).collect()
    }

    fn arrow_schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        arrow::export_schema(py, &self.query.schema())
    }

    fn arrow_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let query = self.own()?;
        arrow::export_lazily(py, query.schema(), move || Worker::start(move || query.stream()))
    }

    fn collect(&self, py: Python, with_durations: bool) -> PyResult<Batches> {
        self.run(py, move |query| {
            let rows = query.collect()?;
            let batches = Batches::new(query.schema(), rows);
            if with_durations { batches.with_durations() } else { Ok(batches) }
        })
    }

    fn rows<'py>(&self, py: Python<'py>, most: Option<usize>) -> PyResult<Bound<'py, PyList>> {
        let (query, all) = (self.own()?, PyList::empty(py));
        let mut chunks = Worker::start(move || {
            let mut rows = query.rows()?.take(most.unwrap_or(usize::MAX));
            let mut next = move || rows.by_ref().take(ROWS_AT_ONCE).collect::<Result<Vec<_>>>();
            Ok(std::iter::from_fn(move || next().map(|chunk| (!chunk.is_empty()).then_some(chunk)).transpose()))
        })?;
        while let Some(chunk) = chunks.next(py)? {
            for row in chunk.map_err(raised)? {
                let objects = row.iter().zip(self.query.columns()).map(|(it, (_, ty))| values::object(py, it, ty));
                all.append(PyTuple::new(py, objects.collect::<PyResult<Vec<_>>>()?)?)?;
            }
        }
        Ok(all)
    }

    /// The two ends of the result as a table, or the text of an `EXPLAIN`.
    fn table(&self, py: Python, rows: usize, width: usize) -> PyResult<String> {
        self.run(py, move |query| match query.is_explanation() {
            true => Ok(query.explanation()?.trim_end().into()),
            false => Ok(query.preview(rows)?.with_width(width).to_string()),
        })
    }

    /// The first rows as a table, and as HTML unless they are the text of an `EXPLAIN`.
    fn head(&self, py: Python, width: usize) -> PyResult<(String, Option<String>)> {
        if self.query.is_explanation() {
            return Ok((self.table(py, 0, width)?, None));
        }
        let head = self.run(py, |query| query.head(Preview::DEFAULT_ROWS / 2))?.with_width(width);
        Ok((head.to_string(), Some(head.to_html())))
    }

    fn explain(&self) -> String {
        self.query.explain()
    }

    /// Writes the result with the options of `COPY`.
    fn write(&self, py: Python, path: PathBuf, options: Vec<(String, Bound<PyAny>)>) -> PyResult<()> {
        let options: Vec<(_, Value)> =
            options.into_iter().map(|(name, it)| PyResult::Ok((name, values::parameter(&it)?.0))).try_collect()?;
        self.run(py, move |query| {
            let mut all = WriteOptions::default();
            options.iter().try_for_each(|(name, value)| all.set(name, value))?;
            query.write_with(path, &all)
        })
    }
}

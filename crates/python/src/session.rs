//! A session, and the statements that it runs.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rddql::syntax::parse;
use rddql::{Error, Parameters};

use crate::errors::{ExecutionError, quoting, raised};
use crate::query::Query;
use crate::{arrow, cluster, values, worker};

#[pyclass(frozen, module = "rddql._rddql")]
pub struct Session {
    session: rddql::Session,
    process: Process,
}

/// The process that started a session's threads. A forked child has none of them, and would wait for ever.
#[derive(Clone, Copy)]
pub struct Process(u32);

impl Process {
    pub fn check(self) -> PyResult<()> {
        match self.0 == std::process::id() {
            true => Ok(()),
            false => Err(ExecutionError::new_err("a connection cannot be used after a fork: connect in the child")),
        }
    }
}

/// Bytes, from a text such as `4GB`.
pub fn size(text: &str) -> PyResult<usize> {
    let invalid = |_| PyValueError::new_err(format!("\"{text}\" is not a size such as 500MB or 4GiB"));
    Ok(text.parse::<bytesize::ByteSize>().map_err(invalid)?.0.try_into().unwrap_or(usize::MAX))
}

impl Session {
    fn own(&self) -> PyResult<rddql::Session> {
        self.process.check().map(|()| self.session.clone())
    }
}

#[pymethods]
impl Session {
    #[new]
    fn new(
        threads: u16,
        memory_limit: Option<&str>,
        temp_dir: Option<PathBuf>,
        spark: Option<Bound<PyAny>>,
    ) -> PyResult<Self> {
        let mut builder = rddql::Session::builder().threads(threads.into());
        if let Some(limit) = memory_limit {
            builder = builder.memory_limit(size(limit)?);
        }
        if let Some(spark) = spark {
            builder = builder.cluster(cluster::connect(&spark)?);
        }
        let session = temp_dir.iter().fold(builder, |builder, folder| builder.temp_dir(folder)).build();
        Ok(Self { session: session.map_err(raised)?, process: Process(std::process::id()) })
    }

    fn attach(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let session = self.own()?;
        worker::run(py, move || session.attach(path))
    }

    fn register_path(&self, name: &str, path: PathBuf) -> PyResult<()> {
        self.unregister(name)?;
        self.own()?.register_path(name, path).map_err(raised)
    }

    fn register_arrow(&self, name: &str, source: &Bound<PyAny>) -> PyResult<()> {
        let (session, (schema, batches)) = (self.own()?, arrow::import(source)?);
        session.register_arrow(name, batches, &schema).map_err(raised)
    }

    fn register_tpch(&self, scale: f64) -> PyResult<()> {
        self.own()?.register_tpch(scale).map_err(raised)
    }

    fn unregister(&self, name: &str) -> PyResult<()> {
        self.own().map(|session| session.unregister(name))
    }

    /// Runs all but the last statement of `sql`, and plans that one with the parameters.
    fn sql(&self, py: Python, sql: &str, parameters: Vec<(String, Bound<PyAny>)>) -> PyResult<Query> {
        let parameters = parameters.iter().map(|(name, value)| Ok((name, values::parameter(value)?)));
        let parameters = Parameters::named(parameters.collect::<PyResult<Vec<_>>>()?);
        let (session, text) = (self.own()?, sql.to_owned());
        let planned = worker::attempt(py, move || {
            let mut statements = parse(&text).collect::<rddql::Result<Vec<_>>>()?;
            let last = statements.pop().ok_or_else(|| Error::invalid("there is no statement to run"))?;
            for statement in statements {
                session.execute(&statement, &Parameters::default())?.stream()?.try_for_each(|batch| batch.map(drop))?;
            }
            session.execute(&last, &parameters)
        });
        Ok(Query::new(planned?.map_err(|error| quoting(error, sql))?, self.process))
    }
}

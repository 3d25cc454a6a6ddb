//! Both ends of the Spark runner: the driver's calls to `rddql.spark`, and the task that executors call.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyCFunction, PyTuple};
use rddql::rdd::{Assignment, Block, Cluster, Handle, Result, Shape, Task};

use crate::errors::{Raised, raised};
use crate::session::size;

/// A `rddql.spark.Spark`.
struct Spark(Py<PyAny>);

/// The cluster of a master's URL or a `SparkSession`.
pub fn connect(spark: &Bound<PyAny>) -> PyResult<Arc<dyn Cluster>> {
    Ok(Arc::new(Spark(spark.py().import("rddql.spark")?.call_method1("Spark", (spark,))?.unbind())))
}

type Record<'py> = (usize, bool, Bound<'py, PyBytes>);

fn record<'py>(py: Python<'py>, block: &Block) -> Record<'py> {
    (block.key, block.is_sent, PyBytes::new(py, &block.bytes))
}

fn block((key, is_sent, bytes): (usize, bool, PyBackedBytes)) -> Block {
    Block { key, is_sent, bytes: bytes.to_vec() }
}

fn object(handle: &Handle) -> &Py<PyAny> {
    handle.downcast_ref().expect("this cluster made the handle")
}

fn objects(handles: &[Handle]) -> Vec<&Py<PyAny>> {
    handles.iter().map(object).collect()
}

impl Spark {
    fn call<R>(&self, call: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<R>) -> Result<R> {
        let outcome = Python::try_attach(|py| call(self.0.bind(py)).map_err(|error| Raised::new(py, error)));
        Ok(outcome.ok_or(rddql::rdd::Error::Cancelled)??)
    }

    fn make(&self, call: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>) -> Result<Handle> {
        self.call(|spark| Ok(Arc::new(call(spark)?.unbind()) as Handle))
    }
}

impl Cluster for Spark {
    fn shape(&self) -> Result<Shape> {
        self.call(|spark| {
            let (cores, [task, broadcast, driver]): (_, [String; 3]) = spark.call_method0("shape")?.extract()?;
            Ok(Shape {
                cores,
                task_memory: size(&task)?,
                broadcast_bytes: size(&broadcast)?,
                driver_bytes: size(&driver)?,
            })
        })
    }

    fn broadcast(&self, bytes: &[u8]) -> Result<Handle> {
        self.make(|spark| spark.call_method1("broadcast", (bytes,)))
    }

    fn parallelize(&self, partitions: &[&[Block]]) -> Result<Handle> {
        self.make(|spark| {
            let records = |blocks: &&[Block]| Vec::from_iter(blocks.iter().map(|block| record(spark.py(), block)));
            spark.call_method1("parallelize", (Vec::from_iter(partitions.iter().map(records)),))
        })
    }

    fn map(&self, input: &Handle, stage: &[u8], broadcasts: &[Handle], is_repeatable: bool) -> Result<Handle> {
        self.make(|spark| spark.call_method1("map", (object(input), stage, objects(broadcasts), is_repeatable)))
    }

    fn shuffle(&self, inputs: &[Handle], reducers: &[usize]) -> Result<Handle> {
        self.make(|spark| spark.call_method1("shuffle", (objects(inputs), reducers)))
    }

    fn collect(&self, dataset: &Handle, partitions: Range<usize>, all: bool, task: &Task) -> Result<Vec<Vec<Block>>> {
        let collected = self.call(|spark| {
            let task = task.clone();
            let is_cancelled = move |_: &Bound<PyTuple>, _: Option<&Bound<_>>| task.check_cancelled().is_err();
            let is_cancelled = PyCFunction::new_closure(spark.py(), None, None, is_cancelled)?;
            let arguments = (object(dataset), Vec::from_iter(partitions), all, is_cancelled);
            let partitions: Vec<Vec<_>> = spark.call_method1("collect", arguments)?.extract()?;
            Ok(partitions.into_iter().map(|records| records.into_iter().map(block).collect()).collect())
        });
        task.check_cancelled().and(collected)
    }
}

/// The blocks that a task has made.
#[pyclass(frozen, module = "rddql._rddql")]
pub struct Blocks(Mutex<Box<dyn Iterator<Item = rddql::Result<Block>> + Send>>);

#[pymethods]
impl Blocks {
    fn __iter__(own: Py<Self>) -> Py<Self> {
        own
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Record<'py>>> {
        Ok(self.0.lock().next().transpose().map_err(raised)?.map(|block| record(py, &block)))
    }
}

/// Runs one task of a stage on an executor.
#[pyfunction]
pub fn run_task(
    stage: &[u8],
    broadcasts: Vec<PyBackedBytes>,
    partition: usize,
    records: &Bound<PyAny>,
) -> PyResult<Blocks> {
    let read = |record: PyResult<Bound<PyAny>>| Ok(block(record?.extract()?));
    let mut input = records.try_iter()?.map(|it| Ok(read(it).map_err(|error| Raised::new(records.py(), error))?));
    let broadcasts = broadcasts.iter().map(|bytes| bytes.to_vec()).collect();
    let blocks = rddql::run_task(Assignment { stage, broadcasts, partition, input: &mut input }).map_err(raised)?;
    Ok(Blocks(Mutex::new(Box::new(blocks))))
}

//! Batches to and from other libraries without a copy, through Arrow's PyCapsule interface.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::Arc;

use itertools::Itertools;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rddql::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchIterator, RecordBatchReader};
use rddql::arrow::datatypes::{
    DataType, DurationMicrosecondType, Field, IntervalMonthDayNanoType, Schema, SchemaRef, TimeUnit,
};
use rddql::arrow::error::ArrowError;
use rddql::arrow::ffi::FFI_ArrowSchema;
use rddql::arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use rddql::{Error, Report, Result};

use crate::errors::raised;
use crate::values;
use crate::worker::Worker;

const STREAM: &CStr = c"arrow_array_stream";

/// All the batches of an object that has `__arrow_c_stream__`.
pub fn import(source: &Bound<PyAny>) -> PyResult<(SchemaRef, Vec<RecordBatch>)> {
    let capsule = source.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of this name holds a stream. That is moved out, and a released one is left for its destructor.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
    let unreadable = |error| raised(Error::data(format_args!("cannot read the Arrow stream: {error}")));
    let mut reader = RecordBatchStreamReader::try_new(stream).map_err(unreadable)?;
    let mut batches = Vec::new();
    while let Some(batch) = source.py().detach(|| reader.next()) {
        source.py().check_signals()?;
        batches.push(batch.map_err(unreadable)?);
    }
    Ok((reader.schema(), batches))
}

pub fn export_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyCapsule>> {
    let schema = FFI_ArrowSchema::try_from(schema).map_err(|error| raised(error.into()))?;
    PyCapsule::new_with_value(py, schema, c"arrow_schema")
}

fn export(
    py: Python<'_>,
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)));
    PyCapsule::new_with_value(py, stream, STREAM)
}

/// A stream that calls `start` when its first batch is asked for. Its reader may be on any thread, with the GIL or not.
pub fn export_lazily(
    py: Python<'_>,
    schema: SchemaRef,
    start: impl FnOnce() -> PyResult<Worker<RecordBatch>> + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    let (mut start, mut worker) = (Some(start), None);
    let mut next = move |py: Python| {
        if let Some(start) = start.take() {
            worker = Some(start()?);
        }
        worker.as_mut().map_or(Ok(None), |worker| worker.next(py))
    };
    // Only the text of an error can cross the interface.
    let failed = |text: String| Some(Err(ArrowError::ExternalError(text.into())));
    let batches = std::iter::from_fn(move || match Python::try_attach(&mut next) {
        Some(Ok(None)) => None,
        Some(Ok(Some(Ok(batch)))) => Some(Ok(batch)),
        Some(Ok(Some(Err(error)))) => failed(Report::new(&error).to_string()),
        Some(Err(_)) | None => failed(Error::Cancelled.to_string()),
    });
    export(py, schema, batches)
}

/// A whole result.
#[pyclass(frozen, module = "rddql._rddql")]
pub struct Batches {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl Batches {
    pub fn new(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        Self { schema, batches }
    }

    /// The same with durations for intervals, which data frames have no type for.
    pub fn with_durations(self) -> Result<Self> {
        let is_interval = |field: &Field| matches!(field.data_type(), DataType::Interval(_));
        if !self.schema.fields().iter().any(|field| is_interval(field)) {
            return Ok(self);
        }
        let field = |field: &Arc<Field>| match is_interval(field) {
            true => Arc::new(Field::new(field.name(), DataType::Duration(TimeUnit::Microsecond), true)),
            false => field.clone(),
        };
        let column = |array: &ArrayRef| -> Result<ArrayRef> {
            let Some(intervals) = array.as_primitive_opt::<IntervalMonthDayNanoType>() else {
                return Ok(array.clone());
            };
            let durations = intervals.try_unary::<_, DurationMicrosecondType, _>(|it| {
                let micros = values::duration(it.months, it.days, it.nanoseconds).num_microseconds();
                micros.ok_or_else(|| Error::data("an interval is too long for a data frame"))
            });
            Ok(Arc::new(durations?))
        };
        let schema = Arc::new(Schema::new(self.schema.fields().iter().map(field).collect_vec()));
        let batch = |batch: &RecordBatch| -> Result<_> {
            Ok(RecordBatch::try_new(schema.clone(), batch.columns().iter().map(column).try_collect()?)?)
        };
        Ok(Self { batches: self.batches.iter().map(batch).try_collect()?, schema })
    }
}

#[pymethods]
impl Batches {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep its own schema.
        drop(requested_schema);
        export(py, self.schema.clone(), self.batches.clone().into_iter().map(Ok))
    }
}

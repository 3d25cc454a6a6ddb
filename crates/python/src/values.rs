//! SQL values as Python objects, and Python objects as parameters.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{
    PyBool, PyBytes, PyDate, PyDateTime, PyDelta, PyDict, PyFloat, PyList, PyString, PyTime, PyTuple, PyType,
};
use rddql::{Parameter, Type, Value};

use crate::errors::DataError;

const MOST_DIGITS: usize = 38;
const DAYS_PER_MONTH: i64 = 30;

fn decimal_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    DECIMAL.import(py, "decimal", "Decimal")
}

/// The length by which SQL compares an interval.
pub fn duration(months: i32, days: i32, nanos: i64) -> TimeDelta {
    TimeDelta::days(i64::from(months) * DAYS_PER_MONTH + i64::from(days)) + TimeDelta::nanoseconds(nanos)
}

pub fn object<'py>(py: Python<'py>, value: &Value, ty: &Type) -> PyResult<Bound<'py, PyAny>> {
    let unfit = || DataError::new_err(format!("Python has no value for the {ty} {}", value.to_text(ty)));
    match (value, ty) {
        (Value::Null, _) => Ok(py.None().into_bound(py)),
        (Value::Bool(value), _) => value.into_bound_py_any(py),
        (Value::Float(value), _) => value.into_bound_py_any(py),
        (Value::Text(text), _) => (&**text).into_bound_py_any(py),
        (Value::Binary(bytes), _) => Ok(PyBytes::new(py, bytes).into_any()),
        (Value::Int(_), Type::Decimal(..)) => decimal_class(py)?.call1((value.to_text(ty),)),
        (&Value::Int(value), _) => match i64::try_from(value) {
            Ok(value) if ty.is_integer() => value.into_bound_py_any(py),
            Ok(value) => moment(py, value, ty).ok_or_else(unfit),
            Err(_) => value.into_bound_py_any(py),
        },
        (&Value::Interval { months, days, nanos }, _) => {
            duration(months, days, nanos).into_bound_py_any(py).map_err(|_| unfit())
        }
        (Value::Nested(values), Type::Struct(fields)) if fields.iter().any(|(name, _)| name.is_empty()) => {
            let values = values.iter().zip(&**fields).map(|(value, (_, ty))| object(py, value, ty));
            Ok(PyTuple::new(py, values.collect::<PyResult<Vec<_>>>()?)?.into_any())
        }
        (Value::Nested(values), Type::Struct(fields)) => {
            let dict = PyDict::new(py);
            values.iter().zip(&**fields).try_for_each(|(it, (name, ty))| dict.set_item(name, object(py, it, ty)?))?;
            Ok(dict.into_any())
        }
        (Value::Nested(pairs), Type::Map(key, value)) => {
            let dict = PyDict::new(py);
            for pair in pairs.iter().map(Value::parts) {
                dict.set_item(object(py, &pair[0], key)?, object(py, &pair[1], value)?).map_err(|_| unfit())?;
            }
            Ok(dict.into_any())
        }
        (Value::Nested(elements), _) => {
            let ty = ty.element();
            elements.iter().map(|it| object(py, it, &ty)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
    }
}

/// A date or time from the integer that holds it, if Python's range has it.
fn moment<'py>(py: Python<'py>, held: i64, ty: &Type) -> Option<Bound<'py, PyAny>> {
    let micros = || DateTime::from_timestamp_micros(held);
    match ty {
        Type::Date => NaiveDate::from_epoch_days(held.try_into().ok()?)?.into_bound_py_any(py),
        Type::Time => micros().filter(|it| it.date_naive().to_epoch_days() == 0)?.time().into_bound_py_any(py),
        Type::TimestampNs => DateTime::from_timestamp_nanos(held).naive_utc().into_bound_py_any(py),
        Type::TimestampTz => micros()?.into_bound_py_any(py),
        _ => micros()?.naive_utc().into_bound_py_any(py),
    }
    .ok()
}

pub fn parameter(object: &Bound<PyAny>) -> PyResult<Parameter> {
    let held = |held: i64, ty| Parameter(Value::Int(held.into()), ty);
    Ok(if object.is_none() {
        Parameter(Value::Null, Type::Null)
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        bytes.as_bytes().into()
    } else if let Ok(switch) = object.cast::<PyBool>() {
        switch.is_true().into()
    } else if object.is_instance(decimal_class(object.py())?)? {
        decimal(object)?
    } else if object.is_instance_of::<PyDateTime>() && object.call_method0("utcoffset")?.is_none() {
        held(object.extract::<NaiveDateTime>()?.and_utc().timestamp_micros(), Type::Timestamp)
    } else if object.is_instance_of::<PyDateTime>() {
        let in_utc: DateTime<Utc> = object.call_method1("astimezone", (Utc,))?.extract()?;
        held(in_utc.timestamp_micros(), Type::TimestampTz)
    } else if object.is_instance_of::<PyDate>() {
        held(object.extract::<NaiveDate>()?.to_epoch_days().into(), Type::Date)
    } else if object.is_instance_of::<PyTime>() && object.getattr("tzinfo")?.is_none() {
        held(NaiveDate::default().and_time(object.extract::<NaiveTime>()?).and_utc().timestamp_micros(), Type::Time)
    } else if object.is_instance_of::<PyDelta>() {
        let whole: TimeDelta = object.extract()?;
        let (days, rest) = (whole.num_days(), whole - TimeDelta::days(whole.num_days()));
        let nanos = rest.num_nanoseconds().expect("it is less than a day");
        Parameter(Value::Interval { months: 0, days: days as i32, nanos }, Type::Interval)
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        list(object.try_iter()?.map(|element| parameter(&element?)).collect::<PyResult<_>>()?)?
    } else if let Ok(number) = object.cast::<PyFloat>() {
        number.value().into()
    } else if object.hasattr("__index__")? && !object.hasattr("__len__")? {
        integer(object)?
    } else {
        return Err(PyTypeError::new_err(format!("a parameter cannot be a {}", object.get_type().name()?)));
    })
}

fn too_long(number: &Bound<PyAny>) -> PyErr {
    DataError::new_err(format!("the parameter {number} is not a number of at most {MOST_DIGITS} digits"))
}

fn integer(object: &Bound<PyAny>) -> PyResult<Parameter> {
    let value: i128 = object.extract().map_err(|_| too_long(object))?;
    let holds = |ty: &Type| ty.range().is_some_and(|range| range.contains(&value));
    let ty = [Type::Int32, Type::Int64, Type::Int128].into_iter().find(holds).ok_or_else(|| too_long(object))?;
    Ok(Parameter(Value::Int(value), ty))
}

fn decimal(object: &Bound<PyAny>) -> PyResult<Parameter> {
    let text: String = object.call_method1("__format__", ("f",))?.extract()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let digits = (whole.trim_start_matches(['-', '0']).len() + fraction.len()).max(1);
    let held = [whole, fraction].concat().parse().ok().filter(|_| digits <= MOST_DIGITS);
    Ok(Parameter(Value::Int(held.ok_or_else(|| too_long(object))?), Type::Decimal(digits as u8, fraction.len() as u8)))
}

/// Elements of one type, or integers or decimals of one scale that the widest of their types holds.
fn list(elements: Vec<Parameter>) -> PyResult<Parameter> {
    let mut common = Type::Null;
    for Parameter(_, ty) in &elements {
        common = match (common.digits(), ty.digits()) {
            _ if *ty == Type::Null || *ty == common => common,
            _ if common == Type::Null => ty.clone(),
            (Some(a), Some(b)) if a.1 == b.1 => std::cmp::max_by_key(common, ty.clone(), Type::digits),
            _ => return Err(PyTypeError::new_err(format!("a list parameter cannot hold both {common} and {ty}"))),
        };
    }
    Ok(Parameter(Value::Nested(elements.into_iter().map(|it| it.0).collect::<Arc<_>>()), Type::list(common)))
}

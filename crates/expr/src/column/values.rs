//! Single values into and out of columns, for literals, statistics and rare types.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Float64Array, IntervalMonthDayNanoArray, ListArray,
    MapArray, StringViewArray, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType};

use super::{Column, Ints};
use crate::{Result, Type, Value};

impl Column {
    /// `value` in each of `len` rows.
    pub fn constant(value: &Value, ty: &Type, len: usize) -> Result<Column> {
        Ok(Self::Constant { value: Self::from_values(std::slice::from_ref(value), ty)?.flat(), len })
    }

    /// A column of these values of type `ty`.
    pub fn from_values(values: &[Value], ty: &Type) -> Result<Column> {
        macro_rules! collect {
            ($array:ty, $pattern:pat => $native:expr) => {
                Self::from_array(
                    values.iter().map(|v| if let $pattern = v { Some($native) } else { None }).collect::<$array>(),
                )
            };
        }
        let nulls = values.iter().any(Value::is_null).then(|| values.iter().map(|value| !value.is_null()).collect());
        Ok(match ty {
            Type::Bool => collect!(BooleanArray, Value::Bool(value) => *value),
            Type::Float32 | Type::Float64 => collect!(Float64Array, Value::Float(value) => *value),
            Type::Text => collect!(StringViewArray, Value::Text(value) => value),
            Type::Binary => collect!(BinaryViewArray, Value::Binary(value) => value),
            Type::Interval => collect!(
                IntervalMonthDayNanoArray,
                &Value::Interval { months, days, nanos } => IntervalMonthDayNano::new(months, days, nanos)
            ),
            Type::List(_) | Type::Struct(_) | Type::Map(..) => Self::Flat(nested_array(values, ty, nulls)?),
            _ => Self::from_ints(values.iter().map(|value| value.as_int().unwrap_or(0)).collect::<Vec<_>>(), nulls),
        })
    }

    /// The value of one row.
    pub fn value(&self, row: usize) -> Result<Value> {
        let entry = match self {
            Self::Flat(_) => row,
            Self::Dictionary { codes, .. } if codes.is_null(row) => return Ok(Value::Null),
            Self::Dictionary { codes, .. } => codes.value(row) as usize,
            Self::Constant { .. } => 0,
        };
        let array = self.entries();
        let all_of =
            |declared: ArrayRef| Self::from_arrow(&declared, &Type::from_arrow(declared.data_type())?)?.values();
        Ok(match array.data_type() {
            _ if array.is_null(entry) => Value::Null,
            DataType::Boolean => Value::Bool(array.as_boolean().value(entry)),
            DataType::Float64 => Value::Float(array.as_primitive::<Float64Type>().value(entry)),
            DataType::Utf8View => array.as_string_view().value(entry).into(),
            DataType::BinaryView => Value::Binary(array.as_binary_view().value(entry).into()),
            DataType::Interval(_) => {
                let interval = array.as_primitive::<IntervalMonthDayNanoType>().value(entry);
                Value::Interval { months: interval.months, days: interval.days, nanos: interval.nanoseconds }
            }
            DataType::List(_) => Value::Nested(all_of(array.as_list::<i32>().value(entry))?.into()),
            DataType::Map(..) => Value::Nested(all_of(Arc::new(array.as_map().value(entry)))?.into()),
            DataType::Struct(_) => {
                let fields =
                    array.as_struct().columns().iter().map(|field| Ok(all_of(field.slice(entry, 1))?.remove(0)));
                Value::Nested(fields.collect::<Result<_>>()?)
            }
            _ => Value::Int(Ints::of(array).expect("every other type is held as integers").get(entry)),
        })
    }

    /// The value of every row.
    pub fn values(&self) -> Result<Vec<Value>> {
        (0..self.len()).map(|row| self.value(row)).collect()
    }
}

fn nested_array(values: &[Value], ty: &Type, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    fn parts(value: &Value) -> &[Value] {
        if let Value::Nested(parts) = value { parts } else { &[] }
    }
    let declared = |values: &[Value], ty: &Type| Column::from_values(values, ty)?.to_arrow(ty);
    let nth_parts = |rows: &[Value], n: usize, ty: &Type| {
        declared(&rows.iter().map(|row| parts(row).get(n).cloned().unwrap_or(Value::Null)).collect::<Vec<_>>(), ty)
    };
    let offsets = || OffsetBuffer::from_lengths(values.iter().map(|value| parts(value).len()));
    let elements = || values.iter().flat_map(parts).cloned().collect::<Vec<_>>();
    Ok(match (ty, &ty.to_arrow()) {
        (Type::List(element), DataType::List(field)) => {
            Arc::new(ListArray::try_new(field.clone(), offsets(), declared(&elements(), element)?, nulls)?)
        }
        (Type::Struct(types), DataType::Struct(fields)) => {
            let columns =
                types.iter().enumerate().map(|(n, (_, ty))| nth_parts(values, n, ty)).collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, values.len())?)
        }
        (Type::Map(key, value), DataType::Map(entries, _)) if let DataType::Struct(fields) = entries.data_type() => {
            let pairs = elements();
            let columns = vec![nth_parts(&pairs, 0, key)?, nth_parts(&pairs, 1, value)?];
            let pairs = StructArray::try_new(fields.clone(), columns, None)?;
            Arc::new(MapArray::try_new(entries.clone(), offsets(), pairs, nulls, false)?)
        }
        _ => unreachable!("{ty} is nested"),
    })
}

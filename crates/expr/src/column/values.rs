//! Single values into and out of columns, for literals, statistics and rare types.

use arrow::array::{
    Array, AsArray, BinaryViewArray, BooleanArray, Float64Array, IntervalMonthDayNanoArray, StringViewArray,
};
use arrow::datatypes::{DataType, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType};

use super::{Column, Ints, Lists};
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
            Type::List(_) | Type::Map(..) => {
                let elements: Vec<Value> = values.iter().flat_map(Value::parts).cloned().collect();
                let lengths = values.iter().map(|value| value.parts().len());
                Lists::new(lengths, Self::from_values(&elements, &ty.element())?, nulls)?.into_column(ty)?
            }
            Type::Struct(fields) => {
                let field = |(index, (_, ty)): (usize, &(String, Type))| {
                    let parts = values.iter().map(|value| value.parts().get(index).cloned().unwrap_or(Value::Null));
                    Self::from_values(&parts.collect::<Vec<_>>(), ty)
                };
                Self::from_fields(&fields.iter().enumerate().map(field).collect::<Result<Vec<_>>>()?, ty, nulls)?
            }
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
            nested if nested.is_nested() => Self::Flat(array.slice(entry, 1)).values()?.remove(0),
            _ => Value::Int(Ints::of(array).expect("every other type is held as integers").get(entry)),
        })
    }

    /// The value of every row.
    pub fn values(&self) -> Result<Vec<Value>> {
        let parts: Vec<_> = match self.entries().data_type() {
            DataType::List(_) | DataType::Map(..) => {
                let lists = self.lists()?;
                let elements = lists.elements.values()?;
                lists.ranges().map(|range| elements[range].into()).collect()
            }
            DataType::Struct(_) => {
                let fields = Self::Flat(self.flat()).fields()?.iter().map(Self::values).collect::<Result<Vec<_>>>()?;
                (0..self.len()).map(|row| fields.iter().map(|field| field[row].clone()).collect()).collect()
            }
            _ => return (0..self.len()).map(|row| self.value(row)).collect(),
        };
        let value = |(parts, is_valid)| if is_valid { Value::Nested(parts) } else { Value::Null };
        Ok(parts.into_iter().zip(&self.valid_rows()).map(value).collect())
    }
}

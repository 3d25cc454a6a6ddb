//! Columns as they enter and leave the engine, where arrays have their declared Arrow types.

use arrow::array::{Array, ArrayRef, make_array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, TimeUnit};

use super::{Column, Ints};
use crate::types::MAX_PRECISION;
use crate::{Error, Result, Type};

impl Column {
    /// The values of an array of any Arrow type that converts to `ty`.
    pub fn from_arrow(array: &ArrayRef, ty: &Type) -> Result<Column> {
        let exact = CastOptions { safe: false, ..CastOptions::default() };
        let declared = cast_with_options(array, &ty.to_arrow(), &exact).map_err(Error::data)?;
        if let DataType::Time64(TimeUnit::Nanosecond) | DataType::Timestamp(TimeUnit::Nanosecond, _) = array.data_type()
            && *ty != Type::TimestampNs
        {
            let nanos = Column::Flat(retyped(array, DataType::Int64)?).i64s();
            if (0..array.len()).any(|row| array.is_valid(row) && nanos[row] % 1000 != 0) {
                return Err(Error::unsupported(format_args!("a {ty} value with nanoseconds")));
            }
        }
        Ok(Self::Flat(match ty {
            Type::Int8 | Type::Int16 | Type::UInt8 | Type::UInt16 => cast(&declared, &DataType::Int32)?,
            Type::UInt32 => cast(&declared, &DataType::Int64)?,
            Type::UInt64 => cast(&declared, &DataType::Decimal128(MAX_PRECISION, 0))?,
            Type::Float32 => cast(&declared, &DataType::Float64)?,
            Type::Date => retyped(&declared, DataType::Int32)?,
            Type::Time | Type::Timestamp | Type::TimestampNs | Type::TimestampTz => {
                retyped(&declared, DataType::Int64)?
            }
            Type::Decimal(..) | Type::Int128 => {
                let wide = Ints::of(&declared).expect("a decimal array holds integers");
                wide.to_i64().map_or(wide, Ints::I64).into_array(declared.nulls().cloned())
            }
            _ => declared,
        }))
    }

    /// The values as an array of [`Type::to_arrow`].
    pub fn to_arrow(&self, ty: &Type) -> Result<ArrayRef> {
        let declared = ty.to_arrow();
        if ty.range().is_none() {
            return Ok(cast(&self.flat(), &declared)?);
        }
        let held = match declared {
            DataType::Decimal128(..) | DataType::UInt64 => Ints::I128(self.ints().to_i128()),
            DataType::Int32 | DataType::Date32 => match self.ints() {
                narrow @ Ints::I32(_) => narrow,
                _ => Ints::I32(self.i64s().iter().map(|&value| value as i32).collect::<ScalarBuffer<i32>>()),
            },
            _ => Ints::I64(self.i64s()),
        };
        let held = held.into_array(self.nulls());
        if declared.is_integer() { Ok(cast(&held, &declared)?) } else { retyped(&held, declared) }
    }
}

/// The same bytes under another type of the same width.
fn retyped(array: &dyn Array, ty: DataType) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().data_type(ty).build()?))
}

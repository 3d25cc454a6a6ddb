//! Columns that are held as integers, in any of three widths.

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Int32Array, Int64Array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Decimal128Type, Int32Type, Int64Type};

use super::Column;
use crate::types::MAX_PRECISION;
use crate::vectorised;

/// Integers in the width that they happen to have.
#[derive(Clone, Debug)]
pub enum Ints {
    I32(ScalarBuffer<i32>),
    I64(ScalarBuffer<i64>),
    I128(ScalarBuffer<i128>),
}

/// Evaluates `$body` with `$values` bound to the buffer inside an [`Ints`], whatever its width.
#[macro_export]
macro_rules! each_width {
    ($ints:expr, $values:pat => $body:expr) => {
        match $ints {
            $crate::Ints::I32($values) => $body,
            $crate::Ints::I64($values) => $body,
            $crate::Ints::I128($values) => $body,
        }
    };
}

impl Ints {
    /// The integers of an array, if that is what it holds.
    pub fn of(array: &dyn Array) -> Option<Self> {
        Some(match array.data_type() {
            DataType::Int32 => Self::I32(array.as_primitive::<Int32Type>().values().clone()),
            DataType::Int64 => Self::I64(array.as_primitive::<Int64Type>().values().clone()),
            DataType::Decimal128(..) => Self::I128(array.as_primitive::<Decimal128Type>().values().clone()),
            _ => return None,
        })
    }

    /// The values in 64 bits if they all fit, which later steps are faster on.
    pub fn narrowed(values: Vec<i128>) -> Self {
        let wide = Self::I128(values.into());
        wide.to_i64().map_or(wide, Self::I64)
    }

    /// The values in 64 bits, if they all fit.
    pub fn to_i64(&self) -> Option<ScalarBuffer<i64>> {
        match self {
            Self::I32(values) => Some(vectorised!(crate::simd::map(values, i64::from)).into()),
            Self::I64(values) => Some(values.clone()),
            Self::I128(values) => {
                let all_fit = values.iter().fold(true, |fit, &value| fit & (i128::from(value as i64) == value));
                all_fit.then(|| values.iter().map(|&value| value as i64).collect())
            }
        }
    }

    pub fn to_i128(&self) -> ScalarBuffer<i128> {
        match self {
            Self::I32(values) => values.iter().map(|&value| value.into()).collect(),
            Self::I64(values) => values.iter().map(|&value| value.into()).collect(),
            Self::I128(values) => values.clone(),
        }
    }

    pub fn get(&self, row: usize) -> i128 {
        match self {
            Self::I32(values) => values[row].into(),
            Self::I64(values) => values[row].into(),
            Self::I128(values) => values[row],
        }
    }

    pub fn into_array(self, nulls: Option<NullBuffer>) -> ArrayRef {
        match self {
            Self::I32(values) => std::sync::Arc::new(Int32Array::new(values, nulls)),
            Self::I64(values) => std::sync::Arc::new(Int64Array::new(values, nulls)),
            Self::I128(values) => std::sync::Arc::new(
                Decimal128Array::new(values, nulls).with_data_type(DataType::Decimal128(MAX_PRECISION, 0)),
            ),
        }
    }
}

impl From<Vec<i32>> for Ints {
    fn from(values: Vec<i32>) -> Self {
        Self::I32(values.into())
    }
}

impl From<Vec<i64>> for Ints {
    fn from(values: Vec<i64>) -> Self {
        Self::I64(values.into())
    }
}

impl From<Vec<i128>> for Ints {
    fn from(values: Vec<i128>) -> Self {
        Self::narrowed(values)
    }
}

impl Column {
    pub fn from_ints(values: impl Into<Ints>, nulls: Option<NullBuffer>) -> Self {
        Self::Flat(values.into().into_array(nulls))
    }

    /// The values of a column whose type is [held as integers](crate::Type::range).
    pub fn ints(&self) -> Ints {
        match Ints::of(self.entries()).expect("the column holds integers") {
            Ints::I32(entries) => Ints::I32(self.per_row(&entries)),
            Ints::I64(entries) => Ints::I64(self.per_row(&entries)),
            Ints::I128(entries) => Ints::I128(self.per_row(&entries)),
        }
    }

    /// The values of a column whose type [fits 64 bits](crate::Type::fits_i64).
    pub fn i64s(&self) -> ScalarBuffer<i64> {
        let ints = self.ints();
        // Only the arbitrary values under NULLs can be too wide.
        ints.to_i64().unwrap_or_else(|| ints.to_i128().iter().map(|&value| value as i64).collect())
    }
}

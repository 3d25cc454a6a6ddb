//! A column of values, in whichever encoding is cheapest for this batch.
//!
//! The arrays inside have one of a few Arrow types, so that each kernel is written a few times at most:
//!
//! | SQL types | Arrow type |
//! |---|---|
//! | integers, decimals, dates, times, timestamps | `Int32`, `Int64` or `Decimal128(38, 0)`: any that the values fit |
//! | `FLOAT`, `DOUBLE` | `Float64` |
//! | the rest | [`Type::to_arrow`](crate::Type::to_arrow) |
//!
//! Encoding and width may change from batch to batch, so nothing may depend on codes or widths, only on values.

mod arrow_io;
mod compute;
mod concat;
mod ints;
mod memory;
mod nested;
mod order;
mod text;
mod values;

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, StringViewArray, UInt32Array, new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType};
pub(crate) use compute::Output;
pub use ints::Ints;
pub use nested::Lists;
pub(crate) use order::Keys;
pub(crate) use text::{Substrings, TextWriter, check_text_size};

use crate::simd;

/// The values of one column for the rows of one batch.
#[derive(Clone, Debug)]
pub enum Column {
    /// One value for each row.
    Flat(ArrayRef),
    /// Row `i` is `values[codes[i]]`: a file's dictionary, a selection, or the rows that a join matched.
    ///
    /// Either part may hold NULLs, and values may repeat or be unused. Every code is in range, under a NULL too.
    /// Work done for `values` can be reused for as long as batches bring the same `Arc`.
    Dictionary { codes: UInt32Array, values: ArrayRef },
    /// The one entry of `value` in every row.
    Constant { value: ArrayRef, len: usize },
}

impl Column {
    pub fn from_array(array: impl Array + 'static) -> Self {
        Self::Flat(Arc::new(array))
    }

    pub fn from_bools(values: BooleanBuffer, nulls: Option<NullBuffer>) -> Self {
        Self::from_array(BooleanArray::new(values, nulls))
    }

    pub fn from_floats(values: impl Into<ScalarBuffer<f64>>, nulls: Option<NullBuffer>) -> Self {
        Self::from_array(Float64Array::new(values.into(), nulls))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Flat(array) => array.len(),
            Self::Dictionary { codes, .. } => codes.len(),
            Self::Constant { len, .. } => *len,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The array that the rows' values come from.
    pub fn entries(&self) -> &ArrayRef {
        let (Self::Flat(array) | Self::Dictionary { values: array, .. } | Self::Constant { value: array, .. }) = self;
        array
    }

    /// The same encoding over other entries, as many as [`Column::entries`] has.
    pub fn with_entries(&self, entries: ArrayRef) -> Column {
        match self {
            Self::Flat(_) => Self::Flat(entries),
            Self::Dictionary { codes, .. } => Self::Dictionary { codes: codes.clone(), values: entries },
            Self::Constant { len, .. } => Self::Constant { value: entries, len: *len },
        }
    }

    /// Which rows are not NULL, or `None` if that is all of them.
    pub fn nulls(&self) -> Option<NullBuffer> {
        let entries = self.entries().nulls().filter(|nulls| nulls.null_count() > 0);
        let nulls = match self {
            Self::Flat(_) => entries.cloned(),
            Self::Constant { len, .. } => entries.map(|_| NullBuffer::new_null(*len)),
            Self::Dictionary { codes, .. } => {
                let of_entries = entries.map(|nulls| NullBuffer::new(simd::gather_bits(nulls.inner(), codes.values())));
                NullBuffer::union(codes.nulls(), of_entries.as_ref())
            }
        };
        nulls.filter(|nulls| nulls.null_count() > 0)
    }

    /// One bit for each row: whether it is not NULL.
    pub fn valid_rows(&self) -> BooleanBuffer {
        self.nulls().map_or_else(|| BooleanBuffer::new_set(self.len()), NullBuffer::into_inner)
    }

    /// One value for each row.
    pub fn flat(&self) -> ArrayRef {
        match self {
            Self::Flat(array) => array.clone(),
            Self::Constant { value, len: 1 } => value.clone(),
            Self::Constant { value, len } => gather(value, &vec![0; *len].into()),
            Self::Dictionary { codes, values } => gather(values, codes),
        }
    }

    /// The values of a `BOOLEAN` column. Here and in the like methods, a NULL row has an arbitrary value.
    pub fn bools(&self) -> BooleanBuffer {
        let entries = self.entries().as_boolean().values();
        match self {
            Self::Flat(_) => entries.clone(),
            Self::Dictionary { codes, .. } => simd::gather_bits(entries, codes.values()),
            Self::Constant { len, .. } if entries.value(0) => BooleanBuffer::new_set(*len),
            Self::Constant { len, .. } => BooleanBuffer::new_unset(*len),
        }
    }

    /// The rows of a `BOOLEAN` column that are true: neither false nor NULL.
    pub fn true_rows(&self) -> BooleanBuffer {
        match self.nulls() {
            Some(nulls) => &self.bools() & nulls.inner(),
            None => self.bools(),
        }
    }

    /// The values of a `FLOAT` or `DOUBLE` column.
    pub fn floats(&self) -> ScalarBuffer<f64> {
        self.per_row(self.entries().as_primitive::<Float64Type>().values())
    }

    /// The values of a `VARCHAR` column.
    pub fn texts(&self) -> StringViewArray {
        self.flat().as_string_view().clone()
    }

    /// The values of an `INTERVAL` column.
    pub fn intervals(&self) -> ScalarBuffer<IntervalMonthDayNano> {
        self.flat().as_primitive::<IntervalMonthDayNanoType>().values().clone()
    }

    /// Spreads one value for each entry to one for each row.
    pub fn per_row<T: arrow::datatypes::ArrowNativeType>(&self, entries: &ScalarBuffer<T>) -> ScalarBuffer<T> {
        match self {
            Self::Flat(_) => entries.clone(),
            Self::Dictionary { codes, .. } => simd::gather(entries, codes.values()).into(),
            Self::Constant { len, .. } => vec![entries[0]; *len].into(),
        }
    }

    /// The rows at these positions, without copying any value. A NULL position gives NULL.
    pub fn take(&self, rows: &UInt32Array) -> Column {
        match self {
            _ if self.is_empty() => {
                Self::Constant { value: new_null_array(self.entries().data_type(), 1), len: rows.len() }
            }
            Self::Flat(values) => Self::Dictionary { codes: rows.clone(), values: values.clone() },
            Self::Constant { value, .. } if rows.null_count() == 0 => {
                Self::Constant { value: value.clone(), len: rows.len() }
            }
            Self::Constant { value, .. } => {
                let codes = UInt32Array::new(vec![0; rows.len()].into(), rows.nulls().cloned());
                Self::Dictionary { codes, values: value.clone() }
            }
            Self::Dictionary { codes, values } => {
                let kept = codes.nulls().map(|nulls| NullBuffer::new(simd::gather_bits(nulls.inner(), rows.values())));
                let nulls = NullBuffer::union(rows.nulls(), kept.as_ref());
                let codes = UInt32Array::new(simd::gather(codes.values(), rows.values()).into(), nulls);
                Self::Dictionary { codes, values: values.clone() }
            }
        }
    }

    pub fn slice(&self, offset: usize, len: usize) -> Column {
        match self {
            Self::Flat(array) => Self::Flat(array.slice(offset, len)),
            Self::Dictionary { codes, values } => {
                Self::Dictionary { codes: codes.slice(offset, len), values: values.clone() }
            }
            Self::Constant { value, .. } => Self::Constant { value: value.clone(), len },
        }
    }

    pub(crate) fn shares_codes(&self, other: &Column) -> bool {
        let (Self::Dictionary { codes: a, .. }, Self::Dictionary { codes: b, .. }) = (self, other) else {
            return false;
        };
        a.values().ptr_eq(b.values()) && a.nulls() == b.nulls()
    }
}

fn gather(values: &ArrayRef, codes: &UInt32Array) -> ArrayRef {
    arrow::compute::take(values, codes, None).expect("every code is in range")
}

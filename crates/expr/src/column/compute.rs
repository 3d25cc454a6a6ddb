//! Columns from a closure of the row. These loops supply the NULLs, so that a kernel is written for one row.

use arrow::array::{BinaryViewBuilder, BooleanBufferBuilder, IntervalMonthDayNanoArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::IntervalMonthDayNano;

use super::{Column, TextWriter};
use crate::{Result, simd};

impl Column {
    /// `compute` of each row that is not among `nulls`. `None` is NULL too.
    #[inline(always)]
    pub(crate) fn compute<T: Output>(
        rows: usize,
        nulls: Option<NullBuffer>,
        mut compute: impl FnMut(usize) -> Result<Option<T>>,
    ) -> Result<Column> {
        let (mut results, mut missing) = (vec![T::default(); rows], Vec::new());
        for (row, result) in results.iter_mut().enumerate() {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                match compute(row)? {
                    Some(value) => *result = value,
                    None => missing.push(row),
                }
            }
        }
        Ok(T::column(results, with_missing(rows, nulls, &missing)))
    }

    /// The text that `write` appends for each row that is not among `nulls`. It returns false for NULL.
    #[inline(always)]
    pub(crate) fn write(
        rows: usize,
        nulls: Option<NullBuffer>,
        mut write: impl FnMut(usize, &mut String) -> Result<bool>,
    ) -> Result<Column> {
        let (mut texts, mut missing) = (TextWriter::new(rows), Vec::new());
        for row in 0..rows {
            let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
            if !texts.push(|out| if is_null { Ok(true) } else { write(row, out) })? {
                missing.push(row);
            }
        }
        Ok(texts.finish(with_missing(rows, nulls, &missing)))
    }
}

fn with_missing(rows: usize, nulls: Option<NullBuffer>, missing: &[usize]) -> Option<NullBuffer> {
    if missing.is_empty() {
        return nulls;
    }
    let mut valid = BooleanBufferBuilder::new(rows);
    valid.append_n(rows, true);
    missing.iter().for_each(|&row| valid.set_bit(row, false));
    NullBuffer::union(nulls.as_ref(), Some(&valid.finish().into()))
}

/// What a kernel may give for a row.
pub(crate) trait Output: Default + Clone {
    fn column(values: Vec<Self>, nulls: Option<NullBuffer>) -> Column;
}

macro_rules! outputs {
    ($($ty:ty => $column:expr;)*) => {$(
        impl Output for $ty {
            fn column(values: Vec<Self>, nulls: Option<NullBuffer>) -> Column {
                $column(values, nulls)
            }
        }
    )*};
}

outputs! {
    i64 => Column::from_ints;
    i128 => Column::from_ints;
    f64 => Column::from_floats;
    bool => |values: Vec<bool>, nulls| Column::from_bools(simd::mask(&values, |value| value), nulls);
    IntervalMonthDayNano => |values: Vec<_>, nulls| Column::from_array(IntervalMonthDayNanoArray::new(values.into(), nulls));
    Vec<u8> => binary_column;
}

fn binary_column(values: Vec<Vec<u8>>, nulls: Option<NullBuffer>) -> Column {
    let mut binaries = BinaryViewBuilder::with_capacity(values.len());
    for (row, value) in values.iter().enumerate() {
        binaries.append_option(nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(value));
    }
    Column::from_array(binaries.finish())
}

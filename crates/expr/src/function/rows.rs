//! Lets a kernel be written for one row: [`Args::map`] supplies the loop, the NULLs and the result column.

use arrow::array::{AsArray, BooleanArray, IntervalMonthDayNanoArray, StringViewArray, StringViewBuilder};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{IntervalMonthDayNano, IntervalMonthDayNanoType};

use super::Args;
use crate::{Column, Result};

impl Args<'_> {
    pub fn ints(&self, arg: usize) -> ScalarBuffer<i64> {
        self.columns[arg].i64s()
    }

    pub fn wide_ints(&self, arg: usize) -> ScalarBuffer<i128> {
        self.columns[arg].ints().to_i128()
    }

    pub fn floats(&self, arg: usize) -> ScalarBuffer<f64> {
        self.columns[arg].floats()
    }

    pub fn texts(&self, arg: usize) -> StringViewArray {
        self.columns[arg].texts()
    }

    pub fn intervals(&self, arg: usize) -> ScalarBuffer<IntervalMonthDayNano> {
        self.columns[arg].flat().as_primitive::<IntervalMonthDayNanoType>().values().clone()
    }

    /// The rows in which no argument is NULL, or `None` if that is all of them.
    pub fn nulls(&self) -> Option<NullBuffer> {
        self.columns.iter().fold(None, |nulls, column| NullBuffer::union(nulls.as_ref(), column.nulls().as_ref()))
    }

    /// `compute` of each row in which no argument is NULL, and NULL for the others.
    #[inline]
    pub fn map<T: Output>(&self, mut compute: impl FnMut(usize) -> Result<T>) -> Result<Column> {
        let (nulls, mut results) = (self.nulls(), Vec::with_capacity(self.rows));
        for row in 0..self.rows {
            let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
            results.push(if is_null { T::default() } else { compute(row)? });
        }
        Ok(T::column(results, nulls))
    }
}

/// What a kernel may give for a row.
pub(crate) trait Output: Default {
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
    bool => |values: Vec<bool>, nulls| Column::from_array(BooleanArray::new(values.into(), nulls));
    IntervalMonthDayNano => |values: Vec<_>, nulls| Column::from_array(IntervalMonthDayNanoArray::new(values.into(), nulls));
    &str => text_column;
    String => text_column;
}

fn text_column(values: Vec<impl AsRef<str>>, nulls: Option<NullBuffer>) -> Column {
    let mut texts = StringViewBuilder::with_capacity(values.len());
    for (row, value) in values.iter().enumerate() {
        texts.append_option(nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(value));
    }
    Column::from_array(texts.finish())
}

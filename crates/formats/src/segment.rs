//! A partition of a table held in memory, encoded so that scanning it moves few bytes.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray, UInt32Array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;
use hashbrown::HashMap;
use itertools::Itertools;
use rddql_expr::{Batch, Column, ColumnStatistics, Ints, Result, Value, simd};

use crate::scan::{ColumnReader, Selection};
use crate::{Batches, Scan};

/// Text is coded if there are at least this many rows for each distinct value.
const ROWS_PER_ENTRY: usize = 4;

/// All the columns of some rows, with the statistics that let a scan skip them.
pub struct Segment {
    rows: usize,
    columns: Vec<(Arc<Encoded>, ColumnStatistics)>,
}

enum Encoded {
    /// Integers as their distance from the least.
    Offsets {
        bounds: (i64, i64),
        offsets: Narrow,
        nulls: Option<NullBuffer>,
    },
    Coded {
        values: ArrayRef,
        codes: Narrow,
        nulls: Option<NullBuffer>,
    },
    Plain(Column),
}

/// Unsigned integers in the fewest bytes that hold the greatest.
enum Narrow {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
}

impl Segment {
    /// Encodes one or more rows. The segment holds on to none of their buffers' slack.
    pub fn encode(batch: &Batch) -> Segment {
        let encode = |column: &Column| {
            let (encoded, nulls) = (Encoded::new(column), column.nulls().map_or(0, |nulls| nulls.null_count()));
            let (min, max) = encoded.bounds().unzip();
            (Arc::new(encoded), ColumnStatistics { min, max, nulls: Some(nulls as u64), distinct: None })
        };
        Self { rows: batch.len(), columns: batch.columns().iter().map(encode).collect() }
    }

    /// All the rows.
    pub fn decode(&self) -> Batch {
        let all = Selection::all(self.rows);
        Batch::new(self.columns.iter().map(|(column, _)| column.decode(0, &all)).collect(), self.rows)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn statistics(&self, column: usize) -> &ColumnStatistics {
        &self.columns[column].1
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|(column, _)| column.bytes()).sum()
    }

    /// The rows that pass the filters of `scan`, whose table positions are those of the segment's columns.
    pub fn scan(self: &Arc<Self>, scan: &Arc<Scan>) -> Result<Batches> {
        match scan.prune(|column| self.columns[column].1.clone()) {
            Some(filters) => scan.run(0..self.rows, &filters, |column| Ok(Box::new(self.columns[column].0.clone()))),
            None => Ok(Box::new(std::iter::empty())),
        }
    }
}

impl Encoded {
    fn new(column: &Column) -> Self {
        let encoded = match column.entries() {
            entries if entries.as_string_view_opt().is_some() => Self::coded(column),
            entries => Ints::of(entries).and_then(|_| Self::offsets(column)),
        };
        encoded.unwrap_or_else(|| {
            let array = column.flat();
            let texts = array.as_string_view_opt().map(|texts| Column::from_array(texts.gc()));
            Self::Plain(texts.unwrap_or_else(|| Column::Flat(array).compact()))
        })
    }

    fn offsets(column: &Column) -> Option<Self> {
        let (mut values, nulls) = (column.ints().to_i64()?, column.nulls());
        if let Some(nulls) = &nulls {
            let filler = values[nulls.valid_indices().next()?];
            values = values.iter().zip(nulls).map(|(&value, valid)| if valid { value } else { filler }).collect();
        }
        let (min, max) = simd::range(&values).into_inner();
        let span = u32::try_from(max.checked_sub(min)?).ok()?;
        let offsets = Narrow::new(values.iter().map(|value| (value - min) as u32), span);
        Some(Self::Offsets { bounds: (min, max), offsets, nulls })
    }

    fn coded(column: &Column) -> Option<Self> {
        let mut distinct: HashMap<&str, u32> = HashMap::new();
        let mut entry_codes = Vec::with_capacity(column.entries().len());
        for text in column.entries().as_string_view() {
            let next = distinct.len() as u32;
            entry_codes.push(*distinct.entry(text.unwrap_or_default()).or_insert(next));
            if distinct.len() * ROWS_PER_ENTRY > column.len() {
                return None;
            }
        }
        let last = distinct.len().checked_sub(1)? as u32;
        let in_order = distinct.into_iter().sorted_unstable_by_key(|&(_, code)| code).map(|(text, _)| text);
        let values = Arc::new(StringViewArray::from_iter_values(in_order).gc());
        let codes = Narrow::new(column.per_row(&entry_codes.into()).iter().copied(), last);
        Some(Self::Coded { values, codes, nulls: column.nulls() })
    }

    fn bounds(&self) -> Option<(Value, Value)> {
        let ints = |(min, max): (i64, i64)| (Value::Int(min.into()), Value::Int(max.into()));
        match self {
            Self::Offsets { bounds, .. } => Some(ints(*bounds)),
            Self::Coded { values, .. } => {
                let (min, max) = values.as_string_view().iter().flatten().minmax().into_option()?;
                Some((min.into(), max.into()))
            }
            Self::Plain(column) => {
                let range = simd::range(&Ints::of(column.entries())?.to_i64()?);
                (!range.is_empty()).then(|| ints(range.into_inner()))
            }
        }
    }

    fn bytes(&self) -> usize {
        let of_nulls = |nulls: &Option<NullBuffer>| nulls.as_ref().map_or(0, |nulls| nulls.len() / 8);
        match self {
            Self::Offsets { offsets, nulls, .. } => offsets.bytes() + of_nulls(nulls),
            Self::Coded { values, codes, nulls } => values.get_buffer_memory_size() + codes.bytes() + of_nulls(nulls),
            Self::Plain(column) => column.bytes(),
        }
    }
}

impl ColumnReader for Arc<Encoded> {
    fn read(&mut self, row: usize, selection: &Selection) -> Result<Column> {
        Ok(self.decode(row, selection))
    }
}

impl Encoded {
    fn decode(&self, row: usize, selection: &Selection) -> Column {
        let rows = row..row + selection.window();
        let selected = |nulls: &Option<NullBuffer>| {
            selection.nulls(nulls.as_ref().map(|nulls| nulls.slice(row, selection.window())).as_ref())
        };
        match self {
            &Encoded::Offsets { bounds: (min, max), ref offsets, ref nulls } => {
                let ints = match (i32::try_from(min), i32::try_from(max)) {
                    (Ok(min), Ok(_)) => {
                        Ints::I32(offsets.map(rows, selection, move |offset| min.wrapping_add_unsigned(offset)))
                    }
                    _ => Ints::I64(offsets.map(rows, selection, move |offset| min + i64::from(offset))),
                };
                Column::from_ints(ints, selected(nulls))
            }
            Encoded::Coded { values, codes, nulls } => {
                let codes = UInt32Array::new(codes.map(rows, selection, |code| code), selected(nulls));
                Column::Dictionary { codes, values: values.clone() }
            }
            Encoded::Plain(column) => selection.column(&column.slice(row, rows.len())),
        }
    }
}

impl Narrow {
    fn new(values: impl Iterator<Item = u32>, greatest: u32) -> Self {
        match greatest {
            0..=0xff => Self::U8(values.map(|value| value as u8).collect()),
            0x100..=0xffff => Self::U16(values.map(|value| value as u16).collect()),
            _ => Self::U32(values.collect()),
        }
    }

    /// `widen` of the selected ones of `rows`.
    fn map<R: ArrowNativeType>(
        &self,
        rows: Range<usize>,
        selection: &Selection,
        widen: impl Fn(u32) -> R + Copy,
    ) -> ScalarBuffer<R> {
        match self {
            Self::U8(values) => selection.map(&values[rows], move |value| widen(value.into())),
            Self::U16(values) => selection.map(&values[rows], move |value| widen(value.into())),
            Self::U32(values) => selection.map(&values[rows], widen),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::U8(values) => size_of_val(&values[..]),
            Self::U16(values) => size_of_val(&values[..]),
            Self::U32(values) => size_of_val(&values[..]),
        }
    }
}

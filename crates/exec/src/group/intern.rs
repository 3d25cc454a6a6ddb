//! Numbers the values of a key column that comes dictionary-coded, so that the key is made of small integers.
//!
//! Dictionaries come and go, and may repeat a value. An entry is hashed when a row first uses it, and after that the
//! rows with its code cost one look-up in an array.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::ScalarBuffer;
use rddql_expr::{Batch, Column, Ints, Result, simd, vectorised};

use super::hashed::HashIndex;
use crate::keys::{KeyKind, NO_ROW};

/// A dictionary may last for only one batch, so it is followed only if it has at most so many entries for each row.
const ENTRIES_PER_ROW: usize = 32;
/// The number of an entry that is about to be filled in.
const CLAIMED: u32 = NO_ROW - 1;

pub struct Interner {
    kind: KeyKind,
    index: HashIndex,
    /// The value for each number, in pieces.
    values: Vec<Batch>,
    value_bytes: usize,
    /// The last dictionary, and the number of each of its entries and then of NULL, where known.
    dictionary: Option<(ArrayRef, Vec<u32>)>,
}

impl Interner {
    /// One for a column, if its first batch suggests that few values repeat. Codes that only rise are a selection.
    pub fn for_column(column: &Column, kind: KeyKind) -> Option<Self> {
        let is_coded = match column {
            Column::Dictionary { codes, values } => {
                values.len() <= ENTRIES_PER_ROW * codes.len() && !codes.values().is_sorted_by(|a, b| a < b)
            }
            other => matches!(other, Column::Constant { .. }),
        };
        let (index, values, value_bytes, dictionary) = Default::default();
        (is_coded && kind != KeyKind::Integer).then_some(Self { kind, index, values, value_bytes, dictionary })
    }

    /// The number of each row's value. NULL has one too.
    pub fn numbers(&mut self, column: &Column) -> Result<Column> {
        let entries = column.entries();
        let codes = match column {
            Column::Dictionary { codes, .. } if codes.null_count() == 0 => codes.values().clone(),
            Column::Dictionary { codes, .. } => {
                simd::or_else(codes.values(), codes.nulls(), entries.len() as u32).into()
            }
            Column::Constant { len, .. } => vec![0; *len].into(),
            Column::Flat(_) => return self.hash(column).map(as_column),
        };
        let mut by_code = match self.dictionary.take() {
            Some((last, by_code)) if Arc::ptr_eq(&last, entries) => by_code,
            _ if entries.len() > ENTRIES_PER_ROW * codes.len() => return self.hash(column).map(as_column),
            _ => vec![NO_ROW; entries.len() + 1],
        };
        let mut numbers = simd::gather(&by_code, &codes);
        if vectorised!(numbers.iter().fold(0, |most, &number| most.max(number))) == NO_ROW {
            let mut rows = simd::positions(&vectorised!(simd::mask(&numbers, |number| number == NO_ROW)));
            rows.retain(|&row| std::mem::replace(&mut by_code[codes[row as usize] as usize], CLAIMED) == NO_ROW);
            for (&row, number) in rows.iter().zip(self.hash(&column.take(&rows.clone().into()))?) {
                by_code[codes[row as usize] as usize] = number;
            }
            numbers = simd::gather(&by_code, &codes);
        }
        self.dictionary = Some((entries.clone(), by_code));
        Ok(as_column(numbers))
    }

    fn hash(&mut self, column: &Column) -> Result<Vec<u32>> {
        let batch = Batch::new(vec![column.clone()], column.len());
        let (numbers, new_rows) = self.index.assign(&batch, &[self.kind], &self.values)?;
        if !new_rows.is_empty() {
            let new = Column::Flat(column.take(&new_rows.into()).flat()).compact();
            self.value_bytes += new.bytes();
            self.values.push(Batch::new(vec![new.clone()], new.len()));
        }
        Ok(numbers)
    }

    /// The values that have these numbers.
    pub fn values(self, numbers: &Column) -> Result<Column> {
        let numbers = simd::map(&numbers.i64s(), |number| number as u32);
        Ok(Batch::concat(&self.values)?.columns()[0].take(&numbers.into()).compact())
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn bytes(&self) -> usize {
        self.index.bytes() + self.value_bytes
    }
}

fn as_column(numbers: Vec<u32>) -> Column {
    Column::from_ints(Ints::I32(ScalarBuffer::from(ScalarBuffer::from(numbers).into_inner())), None)
}

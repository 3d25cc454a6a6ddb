//! A bit for each row of a sheet, which can be counted and searched.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;

use crate::sort::first_where;

pub struct Marks {
    bits: BooleanBuffer,
    words: Vec<u64>,
    /// How many bits are set before each word.
    before: Vec<usize>,
}

impl Marks {
    pub fn new(bits: BooleanBuffer) -> Self {
        let words = Vec::from_iter(bits.bit_chunks().iter_padded().chain([0]));
        let running =
            |total: &mut usize, word: &u64| Some(std::mem::replace(total, *total + word.count_ones() as usize));
        Self { before: words.iter().scan(0, running).collect(), words, bits }
    }

    /// How many rows before this one are marked.
    #[inline]
    pub fn rank(&self, row: usize) -> usize {
        self.before[row / 64] + (self.words[row / 64] & !(u64::MAX << (row % 64))).count_ones() as usize
    }

    /// The marked row that has so many others before it, or the number of rows if there is none.
    pub fn select(&self, rank: usize) -> usize {
        let word = first_where(0..self.words.len(), |word| self.before[word] > rank) - 1;
        let rest = (self.before[word]..rank).take(64).fold(self.words[word], |bits, _| bits & bits.wrapping_sub(1));
        if rest == 0 { self.bits.len() } else { word * 64 + rest.trailing_zeros() as usize }
    }

    /// For each of some rows, the stretch from the last mark at or before it up to the next. The first row is marked.
    pub fn spans(&self, rows: Range<usize>) -> Vec<Range<usize>> {
        let (mut spans, mut start) = (Vec::with_capacity(rows.len()), self.select(self.rank(rows.start + 1) - 1));
        let inner = self.bits.slice(rows.start + 1, rows.len() - 1);
        for end in inner.set_indices().map(|offset| rows.start + 1 + offset).chain([self.select(self.rank(rows.end))]) {
            spans.resize(end.min(rows.end) - rows.start, start..end);
            start = end;
        }
        spans
    }
}

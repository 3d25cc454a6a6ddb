//! The keys of some rows, as words and tails.

use std::hash::BuildHasher;

use arrow::array::{Array, BinaryViewArray, MAX_INLINE_VIEW_LEN};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use rddql_expr::{Column, Result, simd, vectorised};

use super::{KeyKind, PREFETCH_DISTANCE, bytes_of, narrow_ranks};

/// Each word of a NULL. A value that has this word is marked in the tail.
const NULL: i64 = i64::MIN;

/// Keys in the form that is compared.
#[derive(Default)]
pub struct KeyRows {
    width: usize,
    words: Vec<i64>,
    tails: Vec<u8>,
    /// Where each row's tail ends. Empty until some row has one.
    tail_ends: Vec<usize>,
}

/// A hash of the key in one or more columns, for each row.
pub fn hashes(kinds: &[KeyKind], columns: &[Column]) -> Result<Vec<u64>> {
    Ok(Words::new(kinds, columns)?.hashes())
}

/// Some keys word by word, with what their tails are made of.
#[derive(Default)]
struct Words {
    words: Vec<ScalarBuffer<i64>>,
    /// The columns that have long values.
    long: Vec<(KeyKind, Column)>,
    /// For a word, the rows in which it only looks like a NULL's.
    not_null: Vec<(u32, BooleanBuffer)>,
}

impl Words {
    fn new(kinds: &[KeyKind], columns: &[Column]) -> Result<Self> {
        let mut all = Self::default();
        for (&kind, column) in kinds.iter().zip(columns) {
            let nulls = column.nulls();
            for mut words in all.words_of(kind, column)? {
                if vectorised!(words.iter().fold(false, |any, &word| any | (word == NULL))) {
                    let rows = &simd::mask(&words, |word| word == NULL) & &column.valid_rows();
                    all.not_null.push((all.words.len() as u32, rows));
                }
                if nulls.is_some() {
                    words = simd::or_else(&words, nulls.as_ref(), NULL).into();
                }
                all.words.push(words);
            }
        }
        Ok(all)
    }

    fn words_of(&mut self, kind: KeyKind, column: &Column) -> Result<Vec<ScalarBuffer<i64>>> {
        Ok(match kind {
            KeyKind::Integer | KeyKind::Rank => vec![narrow_ranks(kind, column)],
            KeyKind::WideRank => {
                let ranks = column.ranks().expect("the key's type has ranks").to_i128();
                [0, 64].map(|shift| simd::map(&ranks, |rank| (rank >> shift) as i64).into()).into()
            }
            KeyKind::Bytes | KeyKind::Nested => {
                let is_coded = column.entries().len() < column.len();
                let bytes =
                    bytes_of(kind, &if is_coded { Column::Flat(column.entries().clone()) } else { column.clone() })?;
                let heads = simd::map(bytes.views(), |view| view as i64);
                let mut rests = simd::map(bytes.views(), |view| (view >> 64) as i64);
                let long = simd::positions(&vectorised!(simd::mask(&heads, |head| is_long(head as u32))));
                // The second half of a long value's view only says where it is, so a hash takes its place.
                let hasher = foldhash::fast::FixedState::default();
                long.iter().for_each(|&row| rests[row as usize] = hasher.hash_one(bytes.value(row as usize)) as i64);
                if !long.is_empty() {
                    self.long.push(if is_coded {
                        (kind, column.clone())
                    } else {
                        (KeyKind::Bytes, Column::from_array(bytes))
                    });
                }
                [heads, rests].map(|words| if is_coded { column.per_row(&words.into()) } else { words.into() }).into()
            }
        })
    }

    fn hashes(&self) -> Vec<u64> {
        let first = vectorised!(simd::map(&self.words[0], |word| simd::hash_word(word as u64)));
        self.words[1..].iter().fold(first, |hashes, words| {
            vectorised!(simd::zip(&hashes, words, |hash, word| simd::hash_word(hash.rotate_left(23) ^ word as u64)))
        })
    }
}

#[inline(always)]
fn is_long(len: u32) -> bool {
    len > MAX_INLINE_VIEW_LEN
}

impl KeyRows {
    /// The keys in one or more columns, and the [hash](hashes) of each.
    pub fn encode(kinds: &[KeyKind], columns: &[Column]) -> Result<(Self, Vec<u64>)> {
        let mut all = Words::new(kinds, columns)?;
        let (hashes, width) = (all.hashes(), all.words.len());
        let mut keys = Self { width, ..Self::default() };
        if width == 1 {
            keys.words = all.words.remove(0).into();
        } else {
            keys.words = vec![0; hashes.len() * width];
            for (place, words) in all.words.iter().enumerate() {
                keys.words.chunks_exact_mut(width).zip(words).for_each(|(key, &word)| key[place] = word);
            }
        }
        if !all.long.is_empty() || !all.not_null.is_empty() {
            let long = all.long.iter().map(|(kind, column)| bytes_of(*kind, column)).collect::<Result<Vec<_>>>()?;
            keys.write_tails(&long, &all.not_null);
        }
        Ok((keys, hashes))
    }

    fn write_tails(&mut self, long: &[BinaryViewArray], not_null: &[(u32, BooleanBuffer)]) {
        self.tails.reserve(long.iter().map(BinaryViewArray::total_buffer_bytes_used).sum());
        self.tail_ends.reserve(self.len());
        for row in 0..self.len() {
            for bytes in long.iter().filter(|bytes| is_long(bytes.views()[row] as u32) && bytes.is_valid(row)) {
                self.tails.extend_from_slice(bytes.value(row));
            }
            for (word, _) in not_null.iter().filter(|(_, rows)| rows.value(row)) {
                self.tails.extend(word.to_le_bytes());
            }
            self.tail_ends.push(self.tails.len());
        }
    }

    pub fn len(&self) -> usize {
        self.words.len() / self.width.max(1)
    }

    #[inline(always)]
    fn words(&self, row: usize) -> &[i64] {
        &self.words[row * self.width..][..self.width]
    }

    #[inline(always)]
    fn tail(&self, row: usize) -> &[u8] {
        let Some(&end) = self.tail_ends.get(row) else { return &[] };
        &self.tails[row.checked_sub(1).map_or(0, |before| self.tail_ends[before])..end]
    }

    /// Whether a key here equals one of `other`.
    #[inline(always)]
    pub fn equals(&self, row: usize, other: &Self, other_row: usize) -> bool {
        let no_tails = self.tails.is_empty() && other.tails.is_empty();
        self.words(row).iter().zip(other.words(other_row)).all(|(a, b)| a == b)
            && (no_tails || self.tail(row) == other.tail(other_row))
    }

    /// Those of some `rows` of `other` that are unlike their `partners` here.
    pub(super) fn unequal(&self, partners: &[u32], other: &Self, rows: Vec<u32>) -> Vec<u32> {
        let partner = |row: u32| partners[row as usize] as usize;
        // Loops with no branch in them have many cache misses under way at once.
        let mut differences = vec![0; rows.len()];
        for place in 0..self.width {
            for (difference, &row) in differences.iter_mut().zip(&rows) {
                *difference |=
                    self.words[partner(row) * self.width + place] ^ other.words[row as usize * self.width + place];
            }
        }
        if !self.tails.is_empty() || !other.tails.is_empty() {
            let tails = simd::map(&rows, |row| self.tail(partner(row)));
            for (index, (difference, &row)) in differences.iter_mut().zip(&rows).enumerate() {
                if let Some(ahead) = tails.get(index + PREFETCH_DISTANCE) {
                    simd::prefetch(ahead, 0);
                    simd::prefetch(ahead, ahead.len().saturating_sub(1));
                }
                *difference |= i64::from(tails[index] != other.tail(row as usize));
            }
        }
        simd::gather(&rows, &simd::positions(&vectorised!(simd::mask(&differences, |difference| difference != 0))))
    }

    /// Appends some of `other`'s keys.
    pub fn extend(&mut self, other: &Self, rows: &[u32]) {
        self.width = other.width;
        if !other.tails.is_empty() || !self.tails.is_empty() {
            self.tail_ends.resize(self.len(), self.tails.len());
            for &row in rows {
                self.tails.extend_from_slice(other.tail(row as usize));
                self.tail_ends.push(self.tails.len());
            }
        }
        match self.width {
            1 => self.words.extend(rows.iter().map(|&row| other.words[row as usize])),
            _ => self.words.extend(rows.iter().flat_map(|&row| other.words(row as usize))),
        }
    }

    pub fn bytes(&self) -> usize {
        8 * (self.words.capacity() + self.tail_ends.capacity()) + self.tails.capacity()
    }
}

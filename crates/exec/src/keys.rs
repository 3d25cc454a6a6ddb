//! Keys in one canonical form, which groups, joins and shuffles hash and compare.
//!
//! A key is a fixed number of words and a tail of bytes. Two keys are equal in SQL, with NULL equal to NULL, exactly
//! when both parts are, whatever encodings their columns had. The tail holds long strings and nested values, then a
//! mark for each NULL, so most keys have none.

use std::hash::BuildHasher;

use arrow::array::{Array, BinaryViewArray, MAX_INLINE_VIEW_LEN};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use rddql_expr::{Column, Expr, Result, Type, simd, vectorised};

/// How many rows ahead a hash table fetches a slot.
pub const PREFETCH_DISTANCE: usize = 16;
/// The part of a hash that a table's slot keeps. It spares most comparisons of unequal keys.
pub const TAG: u64 = !(u32::MAX as u64);

/// How one column of a key is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// One word: the integer that holds the value.
    Integer,
    /// One word: the value's [rank](Column::ranks).
    Rank,
    /// Two words of rank.
    WideRank,
    /// Two words, which hold up to 12 bytes. Longer values are in the tail.
    Bytes,
    /// The [ordered bytes](Column::ordered_bytes) of a list, struct or map, held as `Bytes` are.
    Nested,
}

impl KeyKind {
    pub fn of(ty: &Type) -> Self {
        match ty {
            _ if ty.fits_i64() => Self::Integer,
            Type::Bool | Type::Float32 | Type::Float64 => Self::Rank,
            Type::Text | Type::Binary => Self::Bytes,
            _ if ty.is_nested() => Self::Nested,
            _ => Self::WideRank,
        }
    }

    /// A kind that holds both sides of a comparison, which may be integers of different widths.
    pub fn common(left: &Expr, right: &Expr) -> Self {
        let (left, right) = (Self::of(&left.without_widening().ty()), Self::of(&right.without_widening().ty()));
        if left == right { left } else { Self::WideRank }
    }

    fn words(self) -> usize {
        if matches!(self, Self::Integer | Self::Rank) { 1 } else { 2 }
    }
}

/// The keys of some rows.
#[derive(Default)]
pub struct KeyRows {
    width: usize,
    words: Vec<u64>,
    tails: Vec<u8>,
    /// Where each row's tail ends. Empty until some row has one.
    tail_ends: Vec<usize>,
}

impl KeyRows {
    /// The keys in one or more columns, and a hash of each.
    pub fn encode(kinds: &[KeyKind], columns: &[Column]) -> Result<(Self, Vec<u64>)> {
        let (rows, width) = (columns[0].len(), kinds.iter().map(|kind| kind.words()).sum());
        let mut keys = Self { width, words: vec![0; rows * width], ..Self::default() };
        let (mut hashes, mut parts, mut word) = (vec![0u64; rows], Vec::new(), 0);
        let nulls: Vec<Option<NullBuffer>> = columns.iter().map(Column::nulls).collect();
        for ((kind, column), nulls) in kinds.iter().zip(columns).zip(&nulls) {
            for mut values in words_of(*kind, column, &mut parts)? {
                if let Some(nulls) = nulls {
                    values =
                        values.iter().zip(nulls).map(|(&value, is_valid)| if is_valid { value } else { 0 }).collect();
                }
                keys.words.chunks_exact_mut(width).zip(&values).for_each(|(key, &value)| key[word] = value as u64);
                hashes = vectorised!(simd::zip(&hashes, &values, |hash, value| mix(hash, value as u64)));
                word += 1;
            }
        }
        if !parts.is_empty() || nulls.iter().any(Option::is_some) {
            keys.write_tails(&parts, &nulls, &mut hashes);
        }
        Ok((keys, hashes))
    }

    fn write_tails(&mut self, parts: &[BinaryViewArray], nulls: &[Option<NullBuffer>], hashes: &mut [u64]) {
        let hasher = foldhash::fast::FixedState::default();
        for (row, hash) in hashes.iter_mut().enumerate() {
            let start = self.tails.len();
            for bytes in parts.iter().filter(|bytes| bytes.is_valid(row) && is_long(bytes.views()[row])) {
                self.tails.extend_from_slice(bytes.value(row));
            }
            for (column, nulls) in (0u32..).zip(nulls) {
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    self.tails.extend(column.to_le_bytes());
                }
            }
            if self.tails.len() > start {
                *hash = mix(*hash, hasher.hash_one(&self.tails[start..]));
            }
            self.tail_ends.push(self.tails.len());
        }
    }

    pub fn len(&self) -> usize {
        self.words.len() / self.width.max(1)
    }

    #[inline(always)]
    fn words(&self, row: usize) -> &[u64] {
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

    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        simd::prefetch(&self.words, row * self.width);
    }

    /// Appends one of `other`'s keys.
    #[inline(always)]
    pub fn push(&mut self, other: &Self, row: usize) {
        self.width = other.width;
        let tail = other.tail(row);
        if !tail.is_empty() || !self.tails.is_empty() {
            self.tail_ends.resize(self.len(), 0);
            self.tails.extend_from_slice(tail);
            self.tail_ends.push(self.tails.len());
        }
        other.words(row).iter().for_each(|&word| self.words.push(word));
    }

    pub fn bytes(&self) -> usize {
        8 * (self.words.capacity() + self.tail_ends.capacity()) + self.tails.capacity()
    }
}

#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    simd::hash_word(hash.rotate_left(23) ^ word)
}

#[inline(always)]
fn is_long(view: u128) -> bool {
    view as u32 > MAX_INLINE_VIEW_LEN
}

/// The ranks of a column whose kind is one word.
pub fn narrow_ranks(kind: KeyKind, column: &Column) -> ScalarBuffer<i64> {
    match kind {
        KeyKind::Integer => column.i64s(),
        _ => Column::from_ints(column.ranks().expect("the key's type has ranks"), None).i64s(),
    }
}

/// Bytes that are equal and ordered as the values of a text, binary or nested column are.
pub fn bytes_of(kind: KeyKind, column: &Column) -> Result<BinaryViewArray> {
    if kind == KeyKind::Nested { column.ordered_bytes() } else { Ok(column.binaries()) }
}

/// Each of a column's words for every row. If some values go in the tail, the column is added to `parts`.
fn words_of(kind: KeyKind, column: &Column, parts: &mut Vec<BinaryViewArray>) -> Result<Vec<ScalarBuffer<i64>>> {
    Ok(match kind {
        KeyKind::Integer | KeyKind::Rank => vec![narrow_ranks(kind, column)],
        KeyKind::WideRank => {
            let ranks = column.ranks().expect("the key's type has ranks").to_i128();
            [0, 64].map(|shift| simd::map(&ranks, |rank| (rank >> shift) as i64).into()).into()
        }
        KeyKind::Bytes | KeyKind::Nested => {
            let bytes = bytes_of(kind, column)?;
            // The second half of a long value's view only says where it is.
            let heads = simd::map(bytes.views(), |view| view as i64);
            let rests = simd::map(bytes.views(), |view| if is_long(view) { 0 } else { (view >> 64) as i64 });
            if bytes.views().iter().any(|&view| is_long(view)) {
                parts.push(bytes);
            }
            vec![heads.into(), rests.into()]
        }
    })
}

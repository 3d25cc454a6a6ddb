//! Keys in one canonical form, which groups, joins and shuffles hash and compare.
//!
//! A key is a fixed number of words and a tail of bytes. Two keys are equal in SQL, with NULL equal to NULL, exactly
//! when both parts are, whatever encodings their columns had. The tail holds long strings and nested values, then a
//! mark for each NULL, so most keys have none.

use std::hash::BuildHasher;

use arrow::array::{Array, AsArray, BinaryViewArray, MAX_INLINE_VIEW_LEN};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use rddql_expr::{Column, Result, Type, Value, float_order, interval_order, simd, vectorised};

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
    /// One word: how much of the tail is this value.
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

    fn words(self) -> usize {
        if matches!(self, Self::WideRank | Self::Bytes) { 2 } else { 1 }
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

/// What a column may add to a row's tail.
enum TailPart {
    LongBytes(BinaryViewArray),
    Encoded(Vec<Vec<u8>>),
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

    fn write_tails(&mut self, parts: &[TailPart], nulls: &[Option<NullBuffer>], hashes: &mut [u64]) {
        let hasher = foldhash::fast::FixedState::default();
        for (row, hash) in hashes.iter_mut().enumerate() {
            let start = self.tails.len();
            for part in parts {
                match part {
                    TailPart::LongBytes(bytes) if bytes.is_valid(row) && is_long(bytes.views()[row]) => {
                        self.tails.extend_from_slice(bytes.value(row));
                    }
                    TailPart::LongBytes(_) => {}
                    TailPart::Encoded(values) => self.tails.extend_from_slice(&values[row]),
                }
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

/// The positions of some rows in the order of their buckets, and where each of the `buckets` starts and ends.
///
/// Buckets use the low bits of a hash, and tables the high ones, so a bucket's keys still fill a table evenly.
pub fn by_bucket(hashes: &[u64], buckets: usize) -> (Vec<u32>, Vec<usize>) {
    let bucket_of = |hash: u64| (((hash & 0xffff_ffff) * buckets as u64) >> 32) as usize;
    let mut bounds = vec![0; buckets + 1];
    hashes.iter().for_each(|&hash| bounds[bucket_of(hash) + 1] += 1);
    (1..=buckets).for_each(|bucket| bounds[bucket] += bounds[bucket - 1]);
    let (mut next, mut order) = (bounds.clone(), vec![0; hashes.len()]);
    for (row, &hash) in (0..).zip(hashes) {
        let slot = &mut next[bucket_of(hash)];
        order[*slot] = row;
        *slot += 1;
    }
    (order, bounds)
}

#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    simd::hash_word(hash.rotate_left(23) ^ word)
}

#[inline(always)]
fn is_long(view: u128) -> bool {
    view as u32 > MAX_INLINE_VIEW_LEN
}

/// Each of a column's words for every row. What goes in the tail is added to `parts`.
fn words_of(kind: KeyKind, column: &Column, parts: &mut Vec<TailPart>) -> Result<Vec<ScalarBuffer<i64>>> {
    let ranks = || column.ranks().expect("the key's type has ranks");
    Ok(match kind {
        KeyKind::Integer => vec![column.i64s()],
        KeyKind::Rank => vec![Column::from_ints(ranks(), None).i64s()],
        KeyKind::WideRank => {
            let ranks = ranks().to_i128();
            [0, 64].map(|shift| simd::map(&ranks, |rank| (rank >> shift) as i64).into()).into()
        }
        KeyKind::Bytes => {
            let array = column.flat();
            let bytes = array
                .as_string_view_opt()
                .map_or_else(|| array.as_binary_view().clone(), |text| text.clone().to_binary_view());
            // The second half of a long value's view only says where it is.
            let heads = simd::map(bytes.views(), |view| view as i64);
            let rests = simd::map(bytes.views(), |view| if is_long(view) { 0 } else { (view >> 64) as i64 });
            if bytes.views().iter().any(|&view| is_long(view)) {
                parts.push(TailPart::LongBytes(bytes));
            }
            vec![heads.into(), rests.into()]
        }
        KeyKind::Nested => {
            let mut encoded = vec![Vec::new(); column.len()];
            for (value, out) in column.values()?.iter().zip(&mut encoded).filter(|(value, _)| !value.is_null()) {
                write_canonical(value, out);
            }
            let lengths = encoded.iter().map(|bytes| bytes.len() as i64).collect();
            parts.push(TailPart::Encoded(encoded));
            vec![lengths]
        }
    })
}

fn write_canonical(value: &Value, out: &mut Vec<u8>) {
    out.push(value.is_null().into());
    let (number, bytes): (i128, &[u8]) = match value {
        Value::Null => return,
        &Value::Bool(bool) => (bool.into(), &[]),
        &Value::Int(int) => (int, &[]),
        &Value::Float(float) => (float_order(float).into(), &[]),
        &Value::Interval { months, days, nanos } => (interval_order(months, days, nanos), &[]),
        Value::Text(text) => (text.len() as i128, text.as_bytes()),
        Value::Binary(bytes) => (bytes.len() as i128, bytes),
        Value::Nested(parts) => (parts.len() as i128, &[]),
    };
    out.extend(number.to_le_bytes().iter().chain(bytes));
    if let Value::Nested(parts) = value {
        parts.iter().for_each(|part| write_canonical(part, out));
    }
}

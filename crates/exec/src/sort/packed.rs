//! Sorts rows as integers.
//!
//! The leading bits in which some rows' keys differ are packed into one word for each row, and the words are sorted.
//! Rows whose words tie are packed again among themselves, which reaches further into their keys, since whatever they
//! all share takes no bits.

use rddql_expr::{simd, vectorised};

use super::keys::{KeyColumn, Values, compare};

/// Fewer rows than this are sorted by comparing their keys.
const FEW_ROWS: usize = 24;
/// More rows than this are sorted by radix.
const MANY_ROWS: usize = 2048;
const RADIX_BITS: u32 = 11;
/// The bytes of a string that fit a word beside their number.
const TEXT_BYTES: usize = 7;

/// A word for each of some rows. A row with a lesser word comes first.
pub struct Packed {
    pub words: Vec<u64>,
    bits: u32,
    most_bits: u32,
    /// Whether rows with equal words have equal keys.
    pub is_exact: bool,
}

impl Packed {
    pub fn new(keys: &[KeyColumn], rows: &[u32], most_bits: u32) -> Self {
        let mut packed = Self { words: vec![0; rows.len()], bits: 0, most_bits, is_exact: true };
        for key in keys {
            if !packed.is_exact {
                break;
            }
            packed.add_key(key, rows);
        }
        packed
    }

    fn add_key(&mut self, key: &KeyColumn, rows: &[u32]) {
        let Some(&any_valid) = rows.iter().find(|&&row| !key.is_null(row as usize)) else { return };
        let filled;
        let rows = if key.nulls.is_some() {
            self.add_digits(&simd::map(rows, |row| key.is_null(row as usize).into()), key.direction.nulls_first);
            // NULLs must tie, whatever lies under them.
            filled = simd::map(rows, |row| if key.is_null(row as usize) { any_valid } else { row });
            &filled
        } else {
            rows
        };
        let (digits, is_exact) = match &key.values {
            _ if !self.is_exact => return,
            Values::Narrow(values) => (simd::gather(values, rows), true),
            Values::Wide(values) => {
                let values = simd::gather(values, rows);
                let (min, max) = values.iter().fold((i128::MAX, i128::MIN), |(min, max), &v| (min.min(v), max.max(v)));
                let dropped = (128 - max.abs_diff(min).leading_zeros()).saturating_sub(63);
                (simd::map(&values, |value| (value.abs_diff(min) >> dropped) as i64), dropped == 0)
            }
            Values::Bytes(values) => {
                let first = values.value(any_valid as usize);
                let shared = rows.iter().try_fold(first.len(), |shared, &row| {
                    let value = values.value(row as usize);
                    let same = || first[..shared].iter().zip(value).take_while(|(a, b)| a == b).count();
                    Some(if value.starts_with(&first[..shared]) { shared } else { same() }).filter(|shared| *shared > 0)
                });
                let digits = simd::map(rows, |row| text_digit(&values.value(row as usize)[shared.unwrap_or(0)..]));
                let is_exact = digits.iter().all(|digit| digit & 0xff <= TEXT_BYTES as i64);
                (digits, is_exact)
            }
        };
        self.add_digits(&digits, key.direction.descending);
        self.is_exact &= is_exact;
    }

    fn add_digits(&mut self, digits: &[i64], descending: bool) {
        let (min, max) = simd::range(digits).into_inner();
        let needed = 64 - max.abs_diff(min).leading_zeros();
        let (taken, origin) = (needed.min(self.most_bits - self.bits), if descending { max } else { min });
        if taken > 0 {
            let dropped = needed - taken;
            self.words = vectorised!(
                simd::zip(&self.words, digits, |word, digit| word << taken | digit.abs_diff(origin) >> dropped)
            );
        }
        self.bits += taken;
        self.is_exact &= taken == needed;
    }
}

/// The first bytes of a string, then its length up to one more than those.
#[inline(always)]
fn text_digit(text: &[u8]) -> i64 {
    let word = match text.first_chunk() {
        Some(eight) => u64::from_be_bytes(*eight) & !0xff | 8,
        None => (0..).zip(text).fold(text.len() as u64, |word, (at, &byte)| word | u64::from(byte) << (56 - 8 * at)),
    };
    (word ^ 1 << 63) as i64
}

/// The positions of the first `limit` of `len` rows in the order of `keys`. Equal rows stay as they were.
pub fn arrange(keys: &[KeyColumn], len: usize, limit: usize) -> Vec<u32> {
    let (mut order, mut unsorted) = (Vec::from_iter(0..len as u32), Vec::from_iter(std::iter::once(0..len)));
    while let Some(range) = unsorted.pop() {
        let rows = &mut order[range.clone()];
        if rows.len() < FEW_ROWS {
            rows.sort_by(|&a, &b| compare(keys, a as usize, keys, b as usize));
            continue;
        }
        let row_bits = (len - 1).ilog2() + 1;
        let Packed { words, bits, is_exact, .. } = Packed::new(keys, rows, (64 - row_bits).min(4 * RADIX_BITS));
        let mut words = vectorised!(simd::zip(&words, rows, |word, row| word << row_bits | u64::from(row)));
        match rows.len() {
            _ if words.is_sorted() => {}
            ..=MANY_ROWS => words.sort_unstable(),
            _ => radix_sort(&mut words, row_bits..row_bits + bits),
        }
        rows.iter_mut().zip(&words).for_each(|(row, word)| *row = (word & ((1 << row_bits) - 1)) as u32);
        let mut start = range.start;
        for ties in words.chunk_by(|a, b| a >> row_bits == b >> row_bits).take_while(|_| !is_exact) {
            unsorted.extend((ties.len() > 1 && start < limit).then_some(start..start + ties.len()));
            start += ties.len();
        }
    }
    order.truncate(limit);
    order
}

/// A stable sort by some of the bits, the lowest digit first.
fn radix_sort(words: &mut Vec<u64>, bits: std::ops::Range<u32>) {
    let width = (bits.len() as u32).div_ceil((bits.len() as u32).div_ceil(RADIX_BITS));
    let mut spare = vec![0; words.len()];
    for shift in bits.step_by(width as usize) {
        let (mut starts, mut total) = ([0u32; 1 << RADIX_BITS], 0);
        let digit = |word: u64| (word >> shift & ((1 << width) - 1)) as usize % (1 << RADIX_BITS);
        words.iter().for_each(|&word| starts[digit(word)] += 1);
        starts.iter_mut().for_each(|start| total += std::mem::replace(start, total));
        for &word in words.iter() {
            let next = &mut starts[digit(word)];
            spare[*next as usize] = word;
            *next += 1;
        }
        std::mem::swap(words, &mut spare);
    }
}

#[cfg(test)]
mod tests {
    use rddql_expr::{Column, Type, Value};

    use super::*;
    use crate::sort::Direction;

    #[test]
    fn packing_orders_rows_as_comparing_them_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in [0, 1, 30, 700, 5000].repeat(12) {
            let mut key = || {
                let (ty, spread) =
                    (rng.choice([Type::Int64, Type::Int128, Type::Float64, Type::Text]).unwrap(), rng.u32(..64));
                let mut value = || match ty {
                    _ if spread % 3 == 0 && rng.u8(..9) == 0 => Value::Null,
                    Type::Int64 => Value::Int((rng.i64(..) >> spread).into()),
                    Type::Int128 => Value::Int(i128::from(rng.i64(..) >> spread) << rng.choice([0, 60]).unwrap()),
                    Type::Float64 => Value::Float(
                        rng.choice([f64::NAN, -0.0, 0.0, 1e300]).unwrap() + f64::from(rng.i8(..) >> (spread / 8)),
                    ),
                    _ => String::from_iter((0..rng.u32(..=spread)).map(|_| if rng.u8(..6) == 0 { '\0' } else { 'a' }))
                        .as_str()
                        .into(),
                };
                let column = Column::from_values(&Vec::from_iter((0..len).map(|_| value())), &ty).unwrap();
                let direction =
                    Direction { descending: rng.bool(), nulls_first: rng.bool(), ..Direction::ascending(&ty) };
                KeyColumn::new(&column, direction).unwrap()
            };
            let (keys, mut expected) = ([key(), key(), key()], Vec::from_iter(0..len as u32));
            expected.sort_by(|&a, &b| compare(&keys, a as usize, &keys, b as usize));
            assert_eq!(arrange(&keys, len, usize::MAX), expected);
            assert_eq!(arrange(&keys, len, len / 3), expected[..len / 3]);
        }
    }
}

//! The kernels in plain Rust. The parent module says what each does.

use super::{big_endian_one, unpack_one};

pub fn unpack(packed: &[u8], width: usize, first: usize, count: usize, out: &mut Vec<u32>) {
    out.extend((first..first + count).map(|index| unpack_one(packed, width, index)));
}

pub fn short_runs(_: &[u8], _: usize, _: usize, _: &mut Vec<u32>) -> usize {
    0
}

pub fn big_endian(bytes: &[u8], width: usize, count: usize) -> Vec<i64> {
    (0..count).map(|index| big_endian_one(bytes, width, index)).collect()
}

pub fn compress<T: Copy>(values: &[T], mask: &[u64]) -> Vec<T> {
    let mut kept = Vec::with_capacity(mask.iter().map(|word| word.count_ones() as usize).sum());
    for (values, &(mut word)) in values.chunks(64).zip(mask) {
        kept.extend((0..word.count_ones()).map(|_| {
            let value = values[word.trailing_zeros() as usize];
            word &= word - 1;
            value
        }));
    }
    kept
}

pub fn deposit(bits: &[u64], mask: &[u64]) -> Vec<u64> {
    deposit_with(bits, mask, |mut bits, mut mask| {
        let mut word = 0;
        while mask != 0 {
            word |= (bits & 1) << mask.trailing_zeros();
            (bits, mask) = (bits >> 1, mask & (mask - 1));
        }
        word
    })
}

/// [`deposit`], given the same for one word.
#[inline(always)]
pub fn deposit_with(bits: &[u64], mask: &[u64], deposit_word: impl Fn(u64, u64) -> u64) -> Vec<u64> {
    let word = |index: usize| u128::from(bits.get(index).copied().unwrap_or(0));
    let mut used = 0;
    rddql_expr::simd::map(mask, |mask| {
        let next = (word(used / 64) | word(used / 64 + 1) << 64) >> (used % 64);
        used += mask.count_ones() as usize;
        deposit_word(next as u64, mask)
    })
}

pub fn extract(bits: &[u64], mask: &[u64]) -> Vec<u64> {
    extract_with(bits, mask, |bits, mut mask| {
        (0..mask.count_ones()).fold(0, |word, place| {
            let bit = bits >> mask.trailing_zeros() & 1;
            mask &= mask - 1;
            word | bit << place
        })
    })
}

/// [`extract`], given the same for one word.
#[inline(always)]
pub fn extract_with(bits: &[u64], mask: &[u64], extract_word: impl Fn(u64, u64) -> u64) -> Vec<u64> {
    let (mut kept, mut len) = (vec![0; mask.len() + 1], 0);
    for (&bits, &mask) in bits.iter().zip(mask) {
        let placed = u128::from(extract_word(bits, mask)) << (len % 64);
        kept[len / 64] |= placed as u64;
        kept[len / 64 + 1] = (placed >> 64) as u64;
        len += mask.count_ones() as usize;
    }
    kept.truncate(len.div_ceil(64));
    kept
}

#[inline(always)]
pub(super) fn find_bytes(chunks: &[[u8; 64]], wanted: [u8; 4], mut each: impl FnMut(usize, [u64; 4])) {
    for (index, chunk) in chunks.iter().enumerate() {
        let mut found = [0; 4];
        for (quarter, bytes) in chunk.as_chunks().0.iter().enumerate() {
            for (found, wanted) in found.iter_mut().zip(wanted) {
                *found |= u64::from(super::matching(bytes, |byte| byte == wanted)) << (16 * quarter);
            }
        }
        each(index, found);
    }
}

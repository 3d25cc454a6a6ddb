//! The loops that need `unsafe`: to fill a vector without zeroing it first, or to name an instruction.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use arrow::buffer::BooleanBuffer;

use super::bytes::{PLACES, offset_by};

/// With more set bits than this in the average word, a step for each byte beats one for each bit.
const DENSE_BITS: usize = 10;

/// `f` of each value. Unlike `collect`, the loop is sure to be inlined into a [`vectorised!`](crate::vectorised) body.
#[inline(always)]
pub fn map<T: Copy, R: Copy>(values: &[T], mut f: impl FnMut(T) -> R) -> Vec<R> {
    zip(values, values, |value, _| f(value))
}

/// `f` of each pair of values.
#[inline(always)]
pub fn zip<A: Copy, B: Copy, R: Copy>(left: &[A], right: &[B], mut f: impl FnMut(A, B) -> R) -> Vec<R> {
    assert_eq!(left.len(), right.len());
    let mut results = Vec::with_capacity(left.len());
    let slots = &mut results.spare_capacity_mut()[..left.len()];
    for index in 0..left.len() {
        slots[index].write(f(left[index], right[index]));
    }
    // SAFETY: the loop has written each of the first `left.len()` slots.
    unsafe { results.set_len(left.len()) };
    results
}

/// The positions of the set bits, in order.
pub fn positions(bits: &BooleanBuffer) -> Vec<u32> {
    let mut found = Vec::new();
    extend_with_positions(bits.bit_chunks().iter_padded(), bits.count_set_bits(), &mut found);
    found
}

/// Appends the positions of the set bits of some words.
pub fn append_positions(words: &[u64], found: &mut Vec<u32>) {
    let count = crate::vectorised!(words.iter().map(|word| word.count_ones() as usize).sum());
    extend_with_positions(words.iter().copied(), count, found);
}

/// `count` is the number of set bits.
fn extend_with_positions(words: impl Iterator<Item = u64>, count: usize, found: &mut Vec<u32>) {
    found.reserve(count + 16);
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vbmi2") && is_x86_feature_detected!("avx512bw") {
        // SAFETY: the processor has the features that the function is compiled for, and there is room.
        return unsafe { positions_avx512(words, found) };
    }
    crate::vectorised! {
        if count > DENSE_BITS * words.size_hint().0 {
            let (mut len, slots) = (found.len(), found.as_mut_ptr());
            for (index, word) in words.enumerate() {
                for (base, byte) in (index as u32 * 64..).step_by(8).zip(word.to_le_bytes()) {
                    // SAFETY: no more positions than set bits have been added, and there is room for 16 more.
                    unsafe { slots.add(len).cast::<[u32; 8]>().write(offset_by(&PLACES[usize::from(byte)], base)) };
                    len += byte.count_ones() as usize;
                }
            }
            // SAFETY: each byte has stored at least as many positions as it added to `len`.
            return unsafe { found.set_len(len) };
        }
        for (index, mut word) in words.enumerate() {
            found.extend((0..word.count_ones()).map(|_| {
                let position = index as u32 * 64 + word.trailing_zeros();
                word &= word - 1;
                position
            }));
        }
    }
}

/// # Safety
///
/// `found` must have room for 16 more positions than there are set bits.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi2,popcnt")]
unsafe fn positions_avx512(words: impl Iterator<Item = u64>, found: &mut Vec<u32>) {
    let lanes: [u8; 64] = std::array::from_fn(|lane| lane as u8);
    // SAFETY: `lanes` is 64 bytes long.
    let lanes = unsafe { _mm512_loadu_si512(lanes.as_ptr().cast()) };
    let (mut len, slots) = (found.len(), found.as_mut_ptr());
    for (index, word) in words.enumerate() {
        let (base, count) = (_mm512_set1_epi32(index as i32 * 64), word.count_ones() as usize);
        let (mut packed, mut written) = (_mm512_maskz_compress_epi8(word, lanes), 0);
        loop {
            let sixteen = _mm512_add_epi32(base, _mm512_cvtepu8_epi32(_mm512_castsi512_si128(packed)));
            // SAFETY: no more positions than set bits have been added, and there is room for 16 more than that.
            unsafe { _mm512_storeu_si512(slots.add(len + written).cast(), sixteen) };
            written += 16;
            if written >= count {
                break;
            }
            packed = _mm512_alignr_epi32::<4>(packed, packed);
        }
        len += count;
    }
    // SAFETY: each word has stored at least as many positions as it added to `len`.
    unsafe { found.set_len(len) };
}

/// The top bit of each byte.
#[inline(always)]
pub(super) fn pack_bytes(bytes: &[u8; 64]) -> u64 {
    let mut word = 0;
    for (index, sixteen) in bytes.as_chunks().0.iter().enumerate() {
        word |= u64::from(top_bits(sixteen)) << (16 * index);
    }
    word
}

/// The top bit of each byte.
#[inline(always)]
pub fn top_bits(bytes: &[u8; 16]) -> u16 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2, and there are 16 bytes.
    return unsafe { _mm_movemask_epi8(_mm_loadu_si128(bytes.as_ptr().cast())) } as u16;
    #[cfg(not(target_arch = "x86_64"))]
    bytes.iter().enumerate().fold(0, |bits, (bit, byte)| bits | u16::from(byte >> 7) << bit)
}

/// Starts to load `values[index]` into the cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    let address = values.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing that the program sees, and does not fault on any address.
    unsafe {
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

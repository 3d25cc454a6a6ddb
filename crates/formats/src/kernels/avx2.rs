//! The kernels for AVX2. The parent module says what each does.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use arrow::datatypes::ArrowNativeType;
use rddql_expr::simd::PLACES;

use super::{MAX_UNPACKED_WIDTH, PADDING, loops, portable};

/// Proof that the processor has every feature that the functions here are compiled for.
#[derive(Clone, Copy)]
pub(super) struct Avx2(());

/// Compiles functions for the features that [`Avx2`] proves.
macro_rules! for_avx2 {
    ($($function:item)*) => {$(
        #[target_feature(enable = "avx2,bmi2,popcnt")]
        $function
    )*};
}

impl Avx2 {
    #[inline]
    pub fn detect() -> Option<Self> {
        let is_present = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
        (is_present && is_x86_feature_detected!("popcnt")).then_some(Self(()))
    }

    #[inline]
    pub fn unpack(self, packed: &[u8], width: usize, first: usize, count: usize, out: &mut Vec<u32>) {
        if width > MAX_UNPACKED_WIDTH {
            return portable::unpack(packed, width, first, count, out);
        }
        // SAFETY: `self` proves the features.
        unsafe { unpack(packed, width, first, count, out) }
    }

    pub fn short_runs(self, runs: &[u8], width: usize, limit: usize, out: &mut Vec<u32>) -> usize {
        // SAFETY: `self` proves the features.
        unsafe { short_runs(runs, width, limit, out) }
    }

    pub fn compress<T: ArrowNativeType>(self, values: &[T], mask: &[u64]) -> Vec<T> {
        if !matches!(size_of::<T>(), 4 | 8) {
            return portable::compress(values, mask);
        }
        // SAFETY: `self` proves the features.
        unsafe { compress(values, mask) }
    }

    pub fn deposit(self, bits: &[u64], mask: &[u64]) -> Vec<u64> {
        // SAFETY: `self` proves the features.
        unsafe { deposit(bits, mask) }
    }

    pub fn extract(self, bits: &[u64], mask: &[u64]) -> Vec<u64> {
        // SAFETY: `self` proves the features.
        unsafe { extract(bits, mask) }
    }
}

for_avx2! {
    /// For each lane, the four bytes to fetch and the shift to make for a number that starts at its bit.
    #[inline]
    fn layout(bits: __m256i) -> (__m256i, __m256i) {
        let bytes = _mm256_mullo_epi32(_mm256_srli_epi32::<3>(bits), _mm256_set1_epi32(0x0101_0101));
        (_mm256_add_epi32(bytes, _mm256_set1_epi32(0x0302_0100)), _mm256_and_si256(bits, _mm256_set1_epi32(7)))
    }

    fn unpack(packed: &[u8], width: usize, first: usize, count: usize, out: &mut Vec<u32>) {
        assert!((first + count) * width / 8 + PADDING <= packed.len());
        out.reserve(count + 8);
        // Eight numbers fill whole bytes. Each half of the register is loaded from the byte in which its four start.
        let (low, high) = (first * width % 8, first * width % 8 + 4 * width);
        let bits = _mm256_mullo_epi16(_mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3), _mm256_set1_epi32(width as i32));
        let starts = _mm256_setr_m128i(_mm_set1_epi32(low as i32), _mm_set1_epi32(high as i32 % 8));
        let ((bytes, shifts), mask) = (layout(_mm256_add_epi32(bits, starts)), _mm256_set1_epi32((1 << width) - 1));
        // SAFETY: each load ends within 32 bytes of the numbers, which 64 follow. Each store starts within `count`
        // elements of the old end, and there is room for 8 more. Together the stores cover those elements.
        unsafe {
            let (from, to) = (packed.as_ptr().add(first * width / 8), out.as_mut_ptr().add(out.len()));
            for group in 0..count.div_ceil(8) {
                let halves = _mm256_loadu2_m128i(from.add(group * width + high / 8).cast(), from.add(group * width).cast());
                let numbers = _mm256_srlv_epi32(_mm256_shuffle_epi8(halves, bytes), shifts);
                _mm256_storeu_si256(to.add(group * 8).cast(), _mm256_and_si256(numbers, mask));
            }
            out.set_len(out.len() + count);
        }
    }

    fn short_runs(runs: &[u8], width: usize, limit: usize, out: &mut Vec<u32>) -> usize {
        let bits = _mm256_mullo_epi16(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(width as i32));
        let ((bytes, shifts), mask) = (layout(bits), _mm256_set1_epi32((1 << width) - 1));
        loops::short_runs::<32>(runs, width, limit, out, |packed, is_packed, numbers| {
            // With zeros for the layout and the stride, every number is the first.
            let (all, stride) = (_mm256_set1_epi32(-i32::from(is_packed)), width.min(8) * usize::from(is_packed));
            let (bytes, shifts) = (_mm256_and_si256(bytes, all), _mm256_and_si256(shifts, all));
            for (group, numbers) in numbers.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                let eight = i64::from_le_bytes(*packed[group * stride..].first_chunk().expect("there are 64"));
                let spread = _mm256_srlv_epi32(_mm256_shuffle_epi8(_mm256_set1_epi64x(eight), bytes), shifts);
                // SAFETY: eight numbers are as long as the register.
                unsafe { _mm256_storeu_si256(numbers.as_mut_ptr().cast(), _mm256_and_si256(spread, mask)) };
            }
        })
    }

    fn compress<T: ArrowNativeType>(values: &[T], mask: &[u64]) -> Vec<T> {
        loops::compress::<T, 32>(values, mask, |all, bits, kept| {
            // A value of eight bytes takes two lanes.
            let lanes = if size_of::<T>() == 8 { 3 * _pdep_u64(bits, 0x55) } else { bits };
            let places = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(i64::from_le_bytes(PLACES[usize::from(lanes as u8)])));
            // SAFETY: both slices are as long as the register.
            unsafe {
                let packed = _mm256_permutevar8x32_epi32(_mm256_loadu_si256(all.as_ptr().cast()), places);
                _mm256_storeu_si256(kept.as_mut_ptr().cast(), packed);
            }
        })
    }

    fn deposit(bits: &[u64], mask: &[u64]) -> Vec<u64> {
        portable::deposit_with(bits, mask, |bits, mask| _pdep_u64(bits, mask))
    }

    fn extract(bits: &[u64], mask: &[u64]) -> Vec<u64> {
        portable::extract_with(bits, mask, |bits, mask| _pext_u64(bits, mask))
    }
}

//! The kernels for AVX-512 with VBMI2 (Ice Lake, Zen 4 and later). The parent module says what each does.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::sync::LazyLock;

use arrow::datatypes::ArrowNativeType;

use super::{MAX_UNPACKED_WIDTH, PADDING, loops, portable};

/// Proof that the processor has every feature that the functions here are compiled for.
#[derive(Clone, Copy)]
pub(crate) struct Avx512(());

/// Compiles functions for the features that [`Avx512`] proves.
macro_rules! for_avx512 {
    ($($function:item)*) => {$(
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2,bmi1,bmi2,popcnt")]
        $function
    )*};
}

pub(crate) use for_avx512;

impl Avx512 {
    #[inline]
    pub fn detect() -> Option<Self> {
        macro_rules! has {
            ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        static PRESENT: LazyLock<bool> = LazyLock::new(|| {
            has!("avx512f", "avx512bw", "avx512vl", "avx512vbmi", "avx512vbmi2", "bmi1", "bmi2", "popcnt")
        });
        PRESENT.then_some(Self(()))
    }

    #[inline]
    pub(super) fn unpack(self, packed: &[u8], width: usize, first: usize, count: usize, out: &mut Vec<u32>) {
        if width > MAX_UNPACKED_WIDTH {
            return portable::unpack(packed, width, first, count, out);
        }
        // SAFETY: `self` proves the features.
        unsafe { unpack(packed, width, first, count, out) }
    }

    pub(super) fn short_runs(self, runs: &[u8], width: usize, limit: usize, out: &mut Vec<u32>) -> usize {
        // SAFETY: `self` proves the features.
        unsafe { short_runs(runs, width, limit, out) }
    }

    pub(super) fn find_bytes(self, chunks: &[[u8; 64]], wanted: [u8; 4], each: impl FnMut(usize, [u64; 4])) {
        // SAFETY: `self` proves the features.
        unsafe { find_bytes(chunks, wanted, each) }
    }

    pub(super) fn big_endian(self, bytes: &[u8], width: usize, count: usize) -> Vec<i64> {
        // SAFETY: `self` proves the features.
        unsafe { big_endian(bytes, width, count) }
    }

    pub(super) fn compress<T: ArrowNativeType>(self, values: &[T], mask: &[u64]) -> Vec<T> {
        if !matches!(size_of::<T>(), 4 | 8) {
            return portable::compress(values, mask);
        }
        // SAFETY: `self` proves the features.
        unsafe { compress(values, mask) }
    }
}

for_avx512! {
    fn find_bytes(chunks: &[[u8; 64]], wanted: [u8; 4], mut each: impl FnMut(usize, [u64; 4])) {
        let [a, b, c, d] = wanted.map(|byte| _mm512_set1_epi8(byte as i8));
        for (index, chunk) in chunks.iter().enumerate() {
            // SAFETY: the chunk is 64 bytes long.
            let bytes = unsafe { _mm512_loadu_si512(chunk.as_ptr().cast()) };
            let equal = |wanted| _mm512_cmpeq_epi8_mask(bytes, wanted);
            each(index, [equal(a), equal(b), equal(c), equal(d)]);
        }
    }

    fn unpack(packed: &[u8], width: usize, first: usize, count: usize, out: &mut Vec<u32>) {
        assert!((first + count) * width / 8 + PADDING <= packed.len());
        out.reserve(count + 16);
        // Sixteen numbers fill whole bytes, so each group of them has the same layout as the first.
        let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        let bits = _mm512_mullo_epi16(lanes, _mm512_set1_epi32(width as i32));
        let bits = _mm512_add_epi32(bits, _mm512_set1_epi32((first * width % 8) as i32));
        let bytes = _mm512_mullo_epi32(_mm512_srli_epi32::<3>(bits), _mm512_set1_epi32(0x0101_0101));
        let bytes = _mm512_add_epi32(bytes, _mm512_set1_epi32(0x0302_0100));
        let (shifts, mask) = (_mm512_and_si512(bits, _mm512_set1_epi32(7)), _mm512_set1_epi32((1 << width) - 1));
        // SAFETY: each load starts within the numbers, which 64 bytes follow. Each store starts within `count`
        // elements of the old end, and there is room for 16 more. Together the stores cover those elements.
        unsafe {
            let (from, to) = (packed.as_ptr().add(first * width / 8), out.as_mut_ptr().add(out.len()));
            for group in 0..count.div_ceil(16) {
                let spread = _mm512_permutexvar_epi8(bytes, _mm512_loadu_si512(from.add(group * 2 * width).cast()));
                _mm512_storeu_si512(to.add(group * 16).cast(), _mm512_and_si512(_mm512_srlv_epi32(spread, shifts), mask));
            }
            out.set_len(out.len() + count);
        }
    }

    fn short_runs(runs: &[u8], width: usize, limit: usize, out: &mut Vec<u32>) -> usize {
        // Each 8 bytes of a register get the bytes of 8 numbers, and then each byte the bits of its own.
        let lanes = _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7);
        let firsts = _mm512_mullo_epi16(lanes, _mm512_set1_epi64(width as i64));
        let firsts = _mm512_multishift_epi64_epi8(_mm512_setzero_si512(), firsts);
        let bytes = _mm512_add_epi8(firsts, _mm512_set1_epi64(0x0706_0504_0302_0100));
        let (bits, mask) = (_mm512_set1_epi64(0x0706_0504_0302_0100 * width as i64), _mm512_set1_epi8((0xff >> (8 - width)) as i8));
        loops::short_runs::<64>(runs, width, limit, out, |packed, is_packed, slots| {
            // With zeros for both tables, every number is the first.
            let all = u64::from(is_packed).wrapping_neg();
            let (bytes, bits) = (_mm512_maskz_mov_epi8(all, bytes), _mm512_maskz_mov_epi8(all, bits));
            // SAFETY: the bytes are one register, and the slots are four.
            unsafe {
                let packed = _mm512_loadu_si512(packed.as_ptr().cast());
                let numbers = _mm512_and_si512(_mm512_multishift_epi64_epi8(bits, _mm512_permutexvar_epi8(bytes, packed)), mask);
                let to = slots.as_mut_ptr().cast::<__m512i>();
                _mm512_storeu_si512(to, _mm512_cvtepu8_epi32(_mm512_castsi512_si128(numbers)));
                _mm512_storeu_si512(to.add(1), _mm512_cvtepu8_epi32(_mm512_extracti32x4_epi32::<1>(numbers)));
                _mm512_storeu_si512(to.add(2), _mm512_cvtepu8_epi32(_mm512_extracti32x4_epi32::<2>(numbers)));
                _mm512_storeu_si512(to.add(3), _mm512_cvtepu8_epi32(_mm512_extracti32x4_epi32::<3>(numbers)));
            }
        })
    }

    fn big_endian(bytes: &[u8], width: usize, count: usize) -> Vec<i64> {
        assert!((1..=8).contains(&width) && count * width + PADDING <= bytes.len());
        let reversed: [u8; 64] = std::array::from_fn(|byte| (byte / 8 * width + 7 - byte % 8) as u8);
        let spare_bits = _mm512_set1_epi64(64 - 8 * width as i64);
        let mut out: Vec<i64> = Vec::with_capacity(count + 8);
        // SAFETY: each load starts within the numbers, which 64 bytes follow. Each store starts within `count`
        // elements, and there is room for 8 more. Together the stores cover those elements.
        unsafe {
            let reversed = _mm512_loadu_si512(reversed.as_ptr().cast());
            for first in (0..count).step_by(8) {
                let high = _mm512_permutexvar_epi8(reversed, _mm512_loadu_si512(bytes.as_ptr().add(first * width).cast()));
                _mm512_storeu_si512(out.as_mut_ptr().add(first).cast(), _mm512_srav_epi64(high, spare_bits));
            }
            out.set_len(count);
        }
        out
    }

    fn compress<T: ArrowNativeType>(values: &[T], mask: &[u64]) -> Vec<T> {
        // SAFETY: both slices are as long as the register.
        loops::compress::<T, 64>(values, mask, |all, bits, kept| unsafe {
            let all = _mm512_loadu_si512(all.as_ptr().cast());
            let packed = match size_of::<T>() {
                4 => _mm512_maskz_compress_epi32(bits as u16, all),
                _ => _mm512_maskz_compress_epi64(bits as u8, all),
            };
            _mm512_storeu_si512(kept.as_mut_ptr().cast(), packed);
        })
    }
}

//! Small loops that the compiler turns into SIMD, for whichever instruction set the processor has.
//!
//! A plain `cargo build` assumes only SSE2. [`vectorised!`](crate::vectorised) compiles its body once for each level
//! and picks one at run time. Only code inlined into the body gains, hence the `#[inline(always)]` here.

mod bytes;
mod look_up;
mod raw;

use std::ops::RangeInclusive;

use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
pub use bytes::{PLACES, ranks};
pub(crate) use look_up::test_bits;
pub use look_up::{gather, gather_bits};
pub use raw::{append_positions, map, positions, prefetch, top_bits, zip};

/// Evaluates an expression with the best instruction set that the processor has.
#[macro_export]
macro_rules! vectorised {
    ($($body:tt)*) => {
        $crate::simd::dispatch(
            #[inline(always)]
            || { $($body)* },
        )
    };
}

#[doc(hidden)]
#[multiversion::multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx512vbmi+avx512vbmi2+avx512vpopcntdq+bmi1+bmi2+lzcnt+popcnt",
    "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt",
))]
pub fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// One bit for each value: whether `test` holds.
#[inline(always)]
pub fn mask<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    mask_pairs(values, values, |value, _| test(value))
}

/// One bit for each pair of values: whether `test` holds.
#[inline(always)]
pub fn mask_pairs<A: Copy, B: Copy>(left: &[A], right: &[B], test: impl Fn(A, B) -> bool) -> BooleanBuffer {
    let ((left_words, left_rest), (right_words, right_rest)) = (left.as_chunks::<64>(), right.as_chunks::<64>());
    let mut words = Vec::with_capacity(left_words.len() + 1);
    for (left, right) in left_words.iter().zip(right_words) {
        let mut bytes = [0u8; 64];
        for index in 0..64 {
            bytes[index] = u8::from(test(left[index], right[index])).wrapping_neg();
        }
        words.push(raw::pack_bytes(&bytes));
    }
    let rest = left_rest.iter().zip(right_rest).enumerate();
    words.push(rest.fold(0, |word, (bit, (&a, &b))| word | u64::from(test(a, b)) << bit));
    BooleanBuffer::new(Buffer::from_vec(words), 0, left.len())
}

/// The values, with `filler` for each NULL.
pub fn or_else<T: Copy>(values: &[T], nulls: Option<&NullBuffer>, filler: T) -> Vec<T> {
    let mut filled = values.to_vec();
    let Some(nulls) = nulls else { return filled };
    vectorised! {
        for (values, valid) in filled.chunks_mut(64).zip(nulls.inner().bit_chunks().iter_padded()) {
            for (bit, value) in values.iter_mut().enumerate() {
                *value = std::hint::select_unpredictable(valid >> bit & 1 == 1, *value, filler);
            }
        }
    }
    filled
}

/// The least and greatest of `values`; an empty range if there are none.
pub fn range(values: &[i64]) -> RangeInclusive<i64> {
    vectorised! {
        let (mut min, mut max) = (i64::MAX, i64::MIN);
        for &value in values {
            (min, max) = (min.min(value), max.max(value));
        }
        min..=max
    }
}

/// Spreads every bit of `word` over the result. It is the same in every process, as shuffles need.
#[inline(always)]
pub fn hash_word(word: u64) -> u64 {
    let mixed = (word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

//! The scan's loops over bits, each in a portable form and, where that pays, in forms for AVX2 and AVX-512.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
#[cfg(target_arch = "x86_64")]
mod loops;
mod portable;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::ArrowNativeType;
#[cfg(target_arch = "x86_64")]
use {avx2::Avx2, avx512::Avx512};

/// The bytes that must follow packed data, so that a load of a whole register never leaves the buffer.
pub(crate) const PADDING: usize = 64;

/// The widest numbers that fit a 32-bit lane at any bit offset.
#[cfg(target_arch = "x86_64")]
const MAX_UNPACKED_WIDTH: usize = 25;

/// Calls a kernel in the first of some forms that the processor has, or else in the portable one.
macro_rules! fastest {
    ($kernel:ident $arguments:tt, $($form:ty),*) => {{
        $(
            #[cfg(target_arch = "x86_64")]
            if let Some(processor) = <$form>::detect() {
                return processor.$kernel $arguments;
            }
        )*
        portable::$kernel $arguments
    }};
}

/// Appends `count` numbers of `width` bits each, from the `first` on. [`PADDING`] must follow the last.
#[inline]
pub(crate) fn unpack(packed: &[u8], width: usize, first: usize, count: usize, out: &mut Vec<u32>) {
    fastest!(unpack(packed, width, first, count, out), Avx512, Avx2)
}

/// Appends the numbers of some whole runs of Parquet's hybrid encoding, and gives the bytes that they took.
///
/// This is a short cut for narrow codes, whose runs are often only a few dozen long. It may stop at any run, and does
/// before one that would take `out` beyond `limit`, or reach into the [`PADDING`] that ends `runs`.
#[inline]
pub(crate) fn short_runs(runs: &[u8], width: usize, limit: usize, out: &mut Vec<u32>) -> usize {
    if (1..=8).contains(&width) { fastest!(short_runs(runs, width, limit, out), Avx512, Avx2) } else { 0 }
}

/// Number `index` of those of `width` bits each. [`PADDING`] must follow it.
#[inline(always)]
pub(crate) fn unpack_one(packed: &[u8], width: usize, index: usize) -> u32 {
    let bit = index * width;
    let word = u64::from_le_bytes(*packed[bit / 8..].first_chunk().expect("padding follows"));
    (word >> (bit % 8) & ((1 << width) - 1)) as u32
}

/// The first `count` big-endian signed integers of `width` bytes each, at most 8. [`PADDING`] must follow them.
pub(crate) fn big_endian(bytes: &[u8], width: usize, count: usize) -> Vec<i64> {
    fastest!(big_endian(bytes, width, count), Avx512)
}

/// Number `index` of those that [`big_endian`] reads.
#[inline(always)]
pub(crate) fn big_endian_one(bytes: &[u8], width: usize, index: usize) -> i64 {
    i64::from_be_bytes(*bytes[index * width..].first_chunk().expect("padding follows")) >> (64 - 8 * width)
}

/// The values whose bit is set in `mask`, which has no bit set beyond them.
pub(crate) fn compress<T: ArrowNativeType>(values: &[T], mask: &[u64]) -> Vec<T> {
    fastest!(compress(values, mask), Avx512, Avx2)
}

/// `mask`, with its nth set bit replaced by the nth bit of `bits`.
pub(crate) fn deposit(bits: &[u64], mask: &[u64]) -> Vec<u64> {
    fastest!(deposit(bits, mask), Avx2)
}

/// Those of `bits` whose bit is set in `mask`.
pub(crate) fn extract(bits: &[u64], mask: &[u64]) -> Vec<u64> {
    fastest!(extract(bits, mask), Avx2)
}

/// Calls `each` with the number of each chunk, and a bit for each of its bytes that equals each of the `wanted`.
#[inline(always)]
pub(crate) fn find_bytes(chunks: &[[u8; 64]], wanted: [u8; 4], each: impl FnMut(usize, [u64; 4])) {
    rddql_expr::vectorised!(fastest!(find_bytes(chunks, wanted, each), Avx512))
}

/// A bit for each byte that passes `test`.
#[inline(always)]
pub(crate) fn matching(bytes: &[u8; 16], test: impl Fn(u8) -> bool) -> u16 {
    let mut passed = [0; 16];
    for index in 0..16 {
        passed[index] = u8::from(test(bytes[index])).wrapping_neg();
    }
    rddql_expr::simd::top_bits(&passed)
}

/// The bits as whole words, with zeros after the last.
pub(crate) fn words(bits: &BooleanBuffer) -> Vec<u64> {
    let chunks = bits.bit_chunks();
    let mut words = Vec::with_capacity(chunks.chunk_len() + 1);
    if bits.offset() == 0 {
        words.extend(bits.values().as_chunks().0[..chunks.chunk_len()].iter().map(|&bytes| u64::from_le_bytes(bytes)));
    } else {
        words.extend(chunks.iter());
    }
    words.extend((chunks.remainder_len() > 0).then(|| chunks.remainder_bits()));
    words
}

/// Takes an unsigned LEB128 integer off the front of `bytes`.
#[inline]
pub(crate) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests;

//! Many look-ups in one table, for dictionaries and bitmaps.
//!
//! A load for each look-up costs about a cycle, whether or not it is part of a gather instruction. With AVX-512,
//! sixteen look-ups cost little more than one if the table fits a few registers, or if they fall close together, as
//! they do when the keys are sorted.
#![allow(unsafe_code)]

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::ArrowNativeType;

use super::{map, mask};

/// `values[position]` for each position.
pub fn gather<T: ArrowNativeType>(values: &[T], positions: &[u32]) -> Vec<T> {
    #[cfg(target_arch = "x86_64")]
    if avx512::is_present() && matches!(size_of::<T>(), 4 | 8) && i32::try_from(values.len()).is_ok() {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx512::gather(values, positions) };
    }
    map(positions, |position| values[position as usize])
}

/// Bit `position` of `bits`, for each position.
pub fn gather_bits(bits: &BooleanBuffer, positions: &[u32]) -> BooleanBuffer {
    let offset = bits.offset() as u32;
    test_bits(bits.values(), positions, move |position| position.wrapping_add(offset))
}

/// For each key, bit `place(key)` of `bytes`, or false if that is beyond them.
pub(crate) fn test_bits<T: Copy>(bytes: &[u8], keys: &[T], place: impl Fn(T) -> u32) -> BooleanBuffer {
    #[cfg(target_arch = "x86_64")]
    if avx512::is_present() {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx512::test_bits(bytes, keys, place) };
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the feature that the function is compiled for.
        return unsafe { avx2::test_bits(bytes, keys, place) };
    }
    mask(keys, |key| bit(bytes, place(key)))
}

#[inline(always)]
fn bit(bytes: &[u8], place: u32) -> bool {
    bytes.get(place as usize / 8).is_some_and(|byte| byte >> (place % 8) & 1 == 1)
}

/// The bit of each of a few keys.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn one_by_one<T: Copy>(bytes: &[u8], keys: &[T], place: impl Fn(T) -> u32) -> u16 {
    keys.iter().rfold(0, |mask, &key| mask << 1 | u16::from(bit(bytes, place(key))))
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use arrow::buffer::{BooleanBuffer, Buffer};

    use super::one_by_one;

    #[target_feature(enable = "avx2")]
    pub fn test_bits<T: Copy>(bytes: &[u8], keys: &[T], place: impl Fn(T) -> u32) -> BooleanBuffer {
        let (groups, rest) = keys.as_chunks::<8>();
        let mut results = vec![0u64; keys.len() / 64 + 1];
        let masks: &mut [u8] = bytemuck::cast_slice_mut(&mut results);
        masks[groups.len()] = one_by_one(bytes, rest, &place) as u8;

        let mut small = [0; 32];
        let is_small = small.get_mut(..bytes.len()).map(|start| start.copy_from_slice(bytes)).is_some();
        let (small, words) = (load(&small), if is_small { 8 } else { (bytes.len() / 4).min(1 << 27) });
        for (group, mask) in groups.iter().zip(masks) {
            let mut places = [0; 8];
            for lane in 0..8 {
                places[lane] = place(group[lane]);
            }
            let places = load(bytemuck::cast_slice(&places));
            let indexes = _mm256_srli_epi32::<5>(places);
            let inside = _mm256_cmpgt_epi32(_mm256_set1_epi32(words as i32), indexes);
            let words = if is_small {
                _mm256_and_si256(_mm256_permutevar8x32_epi32(small, indexes), inside)
            } else if bytes.len().is_multiple_of(4) || _mm256_movemask_epi8(inside) == -1 {
                // SAFETY: only the words that lie inside `bytes` are loaded.
                unsafe {
                    _mm256_mask_i32gather_epi32::<4>(_mm256_setzero_si256(), bytes.as_ptr().cast(), indexes, inside)
                }
            } else {
                *mask = one_by_one(bytes, group, &place) as u8;
                continue;
            };
            let on_top = _mm256_sllv_epi32(words, _mm256_andnot_si256(places, _mm256_set1_epi32(31)));
            *mask = _mm256_movemask_ps(_mm256_castsi256_ps(on_top)) as u8;
        }
        BooleanBuffer::new(Buffer::from_vec(results), 0, keys.len())
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn load(bytes: &[u8]) -> __m256i {
        // SAFETY: the slice is as long as the register.
        unsafe { _mm256_loadu_si256(bytes[..32].as_ptr().cast()) }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    use arrow::buffer::{BooleanBuffer, Buffer};
    use arrow::datatypes::{ArrowNativeType, ToByteSlice};

    /// The most bytes of a table that is held in registers.
    const SMALL: usize = 512;

    pub fn is_present() -> bool {
        is_x86_feature_detected!("avx512f")
    }

    /// Evaluates `$body` with `$look_up` bound to a function from 16 indexes to those 32-bit words of a small table.
    macro_rules! in_registers {
        ($bytes:expr, $look_up:ident => $body:expr) => {{
            let mut padded = [0; SMALL];
            padded[..$bytes.len()].copy_from_slice($bytes);
            let table: [__m512i; 8] = std::array::from_fn(|register| load(&padded[64 * register..]));
            let pair = |first: usize, indexes| _mm512_permutex2var_epi32(table[first], indexes, table[first + 1]);
            let choose = |bit, indexes, low, high| {
                _mm512_mask_mov_epi32(low, _mm512_test_epi32_mask(indexes, _mm512_set1_epi32(bit)), high)
            };
            let half = |first, indexes| choose(32, indexes, pair(first, indexes), pair(first + 2, indexes));
            if $bytes.len() <= 128 {
                let $look_up = |indexes| pair(0, indexes);
                $body
            } else {
                let $look_up = |indexes| choose(64, indexes, half(0, indexes), half(4, indexes));
                $body
            }
        }};
    }

    #[target_feature(enable = "avx512f")]
    pub fn gather<T: ArrowNativeType>(values: &[T], positions: &[u32]) -> Vec<T> {
        let ((groups, rest), bytes) = (positions.as_chunks::<16>(), values.to_byte_slice());
        let mut results: Vec<T> = Vec::with_capacity(positions.len());
        let slots = results.spare_capacity_mut().as_chunks_mut::<16>().0;
        if size_of::<T>() == 4 && bytes.len() <= SMALL {
            let mut greatest = _mm512_setzero_si512();
            in_registers!(bytes, look_up => for (group, slots) in groups.iter().zip(slots) {
                let indexes = load(group.to_byte_slice());
                greatest = _mm512_max_epu32(greatest, indexes);
                // SAFETY: the sixteen slots are as long as the register.
                unsafe { _mm512_storeu_si512(slots.as_mut_ptr().cast(), look_up(indexes)) };
            });
            assert!(groups.is_empty() || (_mm512_reduce_max_epu32(greatest) as usize) < values.len());
        } else {
            for (group, slots) in groups.iter().zip(slots) {
                let Some((window, steps)) = nearby(bytes, size_of::<T>(), load(group.to_byte_slice())) else {
                    for (slot, &position) in slots.iter_mut().zip(group) {
                        slot.write(values[position as usize]);
                    }
                    continue;
                };
                let slots = slots.as_mut_ptr().cast::<__m512i>();
                // SAFETY: sixteen slots are one register of 4-byte values, or two of 8-byte values.
                unsafe {
                    if size_of::<T>() == 4 {
                        _mm512_storeu_si512(slots, _mm512_permutexvar_epi32(steps, load(window)));
                        continue;
                    }
                    let eight = |steps| {
                        _mm512_permutex2var_epi64(load(window), _mm512_cvtepu32_epi64(steps), load(&window[64..]))
                    };
                    _mm512_storeu_si512(slots, eight(_mm512_castsi512_si256(steps)));
                    _mm512_storeu_si512(slots.add(1), eight(_mm512_extracti64x4_epi64::<1>(steps)));
                }
            }
        }
        // SAFETY: the slots of every whole group have been written.
        unsafe { results.set_len(16 * groups.len()) };
        results.extend(rest.iter().map(|&position| values[position as usize]));
        results
    }

    #[target_feature(enable = "avx512f")]
    pub fn test_bits<T: Copy>(bytes: &[u8], keys: &[T], place: impl Fn(T) -> u32) -> BooleanBuffer {
        let (groups, rest) = keys.as_chunks::<16>();
        let mut results = vec![0u64; keys.len() / 64 + 1];
        let masks: &mut [u16] = bytemuck::cast_slice_mut(&mut results);
        let one_by_one = |keys: &[T]| super::one_by_one(bytes, keys, &place);
        masks[groups.len()] = one_by_one(rest);

        // The place of each key's bit, the index of its word, and whether that is among the first `words`.
        let locate = |group: &[T; 16], words: usize| {
            let mut places = [0; 16];
            for lane in 0..16 {
                places[lane] = place(group[lane]);
            }
            let places = load(places.to_byte_slice());
            let indexes = _mm512_srli_epi32::<5>(places);
            (places, indexes, _mm512_cmplt_epu32_mask(indexes, _mm512_set1_epi32(words.min(1 << 27) as i32)))
        };
        let test = |inside, words, places| {
            _mm512_mask_test_epi32_mask(inside, _mm512_rorv_epi32(words, places), _mm512_set1_epi32(1))
        };
        if bytes.len() <= SMALL {
            in_registers!(bytes, look_up => for (group, mask) in groups.iter().zip(masks) {
                let (places, indexes, inside) = locate(group, bytes.len().div_ceil(4));
                *mask = test(inside, look_up(indexes), places);
            });
        } else {
            for (group, mask) in groups.iter().zip(masks) {
                let (places, indexes, inside) = locate(group, bytes.len() / 4);
                *mask = match nearby(bytes, 4, indexes) {
                    Some((window, steps)) => test(!0, _mm512_permutexvar_epi32(steps, load(window)), places),
                    None if inside != !0 && !bytes.len().is_multiple_of(4) => one_by_one(group),
                    None => {
                        // SAFETY: only the words that lie inside `bytes` are loaded.
                        let words = unsafe {
                            _mm512_mask_i32gather_epi32::<4>(
                                _mm512_setzero_si512(),
                                inside,
                                indexes,
                                bytes.as_ptr().cast(),
                            )
                        };
                        test(inside, words, places)
                    }
                };
            }
        }
        BooleanBuffer::new(Buffer::from_vec(results), 0, keys.len())
    }

    /// The sixteen entries of `width` bytes from the first index on, and each index among them, if all are there.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn nearby(bytes: &[u8], width: usize, indexes: __m512i) -> Option<(&[u8], __m512i)> {
        let steps = _mm512_sub_epi32(indexes, _mm512_broadcastd_epi32(_mm512_castsi512_si128(indexes)));
        if _mm512_test_epi32_mask(steps, _mm512_set1_epi32(!15)) != 0 {
            return None;
        }
        let first = _mm512_cvtsi512_si32(indexes) as u32 as usize;
        Some((bytes.get(first * width..(first + 16) * width)?, steps))
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn load(bytes: &[u8]) -> __m512i {
        // SAFETY: the slice is as long as the register.
        unsafe { _mm512_loadu_si512(bytes[..64].as_ptr().cast()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Positions below `len`: scattered, or rising with the odd jump.
    fn random_positions(rng: &mut fastrand::Rng, len: usize) -> Vec<u32> {
        let (jumps, mut last) = (rng.choice([0, 3, 100]).unwrap(), rng.usize(..len));
        let positions = (0..rng.usize(..200)).map(|_| {
            last = if rng.u8(..100) < jumps { rng.usize(..len) } else { (last + rng.usize(..2)).min(len - 1) };
            last as u32
        });
        positions.collect()
    }

    #[test]
    fn gathers_from_tables_of_every_size() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in 1..400 {
            let (wide, positions): (Vec<i64>, _) =
                ((0..len).map(|_| rng.i64(..)).collect(), random_positions(&mut rng, len));
            let narrow = map(&wide, |value| value as i32);
            assert_eq!(gather(&wide, &positions), map(&positions, |position| wide[position as usize]));
            assert_eq!(gather(&narrow, &positions), map(&positions, |position| narrow[position as usize]));
        }
    }

    #[test]
    #[should_panic]
    fn a_position_beyond_a_small_table_is_caught() {
        gather(&[1, 2, 3], &[3; 16]);
    }

    #[test]
    fn tests_bits_within_and_beyond_tables_of_every_size() {
        let mut rng = fastrand::Rng::with_seed(2);
        for len in 0..1200 {
            let bytes: Vec<u8> = (0..len).map(|_| rng.u8(..)).collect();
            let places = random_positions(&mut rng, 8 * len + 50);
            let expected =
                places.iter().map(|&place| place < 8 * len as u32 && bytes[place as usize / 8] & 1 << (place % 8) != 0);
            let expected = expected.collect();
            assert_eq!(test_bits(&bytes, &places, |place| place), expected);
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                // SAFETY: the processor has the feature that the function is compiled for.
                assert_eq!(unsafe { avx2::test_bits(&bytes, &places, |place| place) }, expected);
            }
        }
    }
}

//! Lists tags with AVX-512.
//!
//! For a block of 64 input bytes we work out, for every byte at once, where the next tag would be if a tag started
//! there. Composing that table with itself gives the tags 2, 4, 8 and 16 steps on, and so the place of every real tag
//! in a few permutations. Their fields are then picked out side by side.

use std::arch::x86_64::*;

use super::batch::{BATCH_BLOCKS, Fields, List, Lister, STRIDE, decode};
use super::{LITERAL, NEAR_COPY, Stream};
use crate::kernels::avx512::{Avx512, for_avx512};

/// [`runs`] counts 4 for each tag that breaks a run, takes off 1 for each word in one, and gives up at this count.
const MAX_STRAYS: usize = 64;
/// Decodes all but the last few tags.
pub(super) fn decode_bulk(processor: Avx512, stream: &mut Stream) -> Option<()> {
    for_avx512! {
        fn compiled(processor: Avx512, stream: &mut Stream) -> Option<()> {
            decode(processor, stream)
        }
    }
    // SAFETY: the token proves the features.
    unsafe { compiled(processor, stream) }
}

// SAFETY: each step of a walk is a whole word or tag that starts in one of the blocks.
unsafe impl Lister for Avx512 {
    #[inline(always)]
    fn words(&mut self, input: &[u8], blocks: usize, list: &mut List) -> (usize, usize) {
        // SAFETY: `self` proves the features.
        unsafe { words(input, blocks, list) }
    }

    #[inline(always)]
    fn tags(&mut self, input: &[u8], blocks: usize, list: &mut List) -> (usize, usize) {
        // SAFETY: `self` proves the features.
        unsafe { tags(input, blocks, list) }
    }

    #[inline(always)]
    fn runs(&mut self, stream: &mut Stream) -> Option<()> {
        // SAFETY: `self` proves the features.
        unsafe { runs(stream) }
    }
}

/// A register of 64 bytes, each a function of its place.
macro_rules! bytes {
    (|$place:ident| $byte:expr) => {
        const {
            let (mut bytes, mut $place) = ([0u8; 64], 0usize);
            while $place < 64 {
                bytes[$place] = $byte as u8;
                $place += 1;
            }
            // SAFETY: any 64 bytes are a register.
            unsafe { std::mem::transmute::<[u8; 64], __m512i>(bytes) }
        }
    };
}

for_avx512! {
    #[inline]
    fn load(bytes: &[u8]) -> __m512i {
        _mm_prefetch::<_MM_HINT_T0>(bytes.as_ptr().wrapping_add(BATCH_BLOCKS * STRIDE).cast());
        // SAFETY: the slice is as long as the register.
        unsafe { _mm512_loadu_si512(bytes[..64].as_ptr().cast()) }
    }

    #[inline]
    fn store(fields: &mut Fields, at: usize, lanes: __m512i) {
        // SAFETY: the slice is as long as the register.
        unsafe { _mm512_storeu_si512(fields.0[at..at + 16].as_mut_ptr().cast(), lanes) }
    }

    /// For each byte of `places`, the byte of `table` at that place.
    #[inline]
    fn look_up(table: __m512i, places: __m512i) -> __m512i {
        _mm512_permutexvar_epi8(places, table)
    }

    #[inline]
    fn first_byte(bytes: __m512i) -> usize {
        usize::from(_mm512_cvtsi512_si32(bytes) as u8)
    }

    /// The bytes that a copy with each tag takes; zero for a literal, or for a copy with four bytes of offset.
    #[inline]
    fn copy_sizes(tags: __m512i) -> __m512i {
        look_up(bytes!(|tag| [0, 2, 3, 0][tag % 4]), tags)
    }

    /// Follows `jump` from the place that fills `entry`. Gives the place after n jumps in all four bytes of lane n,
    /// and the table for 16 jumps.
    #[inline]
    fn follow(mut jump: __m512i, entry: __m512i) -> (__m512i, __m512i) {
        let mut places = entry;
        for lanes in [0xf0f0_f0f0_f0f0_f0f0, 0xff00_ff00_ff00_ff00, 0xffff_0000_ffff_0000, 0xffff_ffff_0000_0000] {
            places = _mm512_mask_permutexvar_epi8(places, lanes, places, jump);
            jump = look_up(jump, jump);
        }
        (places, jump)
    }

    /// Decodes runs of words that are a literal and a copy from the word before, for as long as they are common.
    fn runs(stream: &mut Stream) -> Option<()> {
        /// For each length of literal: where its bytes are for eight words, the tags around them, and which those are.
        const PATTERNS: [(__m512i, __m512i, u64); 4] = {
            macro_rules! pattern {
                ($len:literal) => {{
                    const STEP: usize = $len + 3;
                    let (mut tags, mut word) = (0u64, 0);
                    while word < 8 {
                        tags |= (1 | 3 << ($len + 1)) << (word * STEP);
                        word += 1;
                    }
                    let expected = bytes!(|place| match place % STEP {
                        0 => ($len - 1) << 2 | LITERAL,
                        last if last == STEP - 1 => 8,
                        _ => (4 - $len) << 2 | NEAR_COPY,
                    });
                    (bytes!(|place| place / 8 * STEP + 1 + place % 8), expected, tags)
                }};
            }
            [pattern!(1), pattern!(2), pattern!(3), pattern!(4)]
        };
        let mut strays = 0;
        while stream.input.len() >= 128 && stream.room() >= 128 && strays < MAX_STRAYS {
            let len = usize::from(stream.input[0] >> 2 & 3) + 1;
            if let Some(last) = stream.output.last_chunk() {
                let (places, expected, tags) = PATTERNS[len - 1];
                let (last, literal) = (_mm512_set1_epi64(i64::from_le_bytes(*last)), ((1 << len) - 1) * 0x0101_0101_0101_0101);
                while stream.input.len() >= 128 && stream.room() >= 128 {
                    let (block, start) = (load(stream.input), stream.output.len());
                    let eight = _mm512_mask_permutexvar_epi8(last, literal, places, block);
                    // SAFETY: the output has room for the register.
                    unsafe { _mm512_storeu_si512(stream.output.as_mut_ptr().add(start).cast(), eight) };
                    let mut accept = |count: usize| {
                        // SAFETY: the store has written eight words.
                        unsafe { stream.output.set_len(start + 8 * count) };
                        stream.input = &stream.input[count * (len + 3)..];
                        strays = strays.saturating_sub(count);
                    };
                    match _mm512_mask_cmpneq_epi8_mask(tags, block, expected) {
                        0 => accept(8),
                        wrong => {
                            accept((wrong.trailing_zeros() / (len as u32 + 3)) as usize);
                            break;
                        }
                    }
                }
            }
            stream.step()?;
            strays += 4;
        }
        Some(())
    }

    #[inline]
    fn words(input: &[u8], blocks: usize, list: &mut List) -> (usize, usize) {
        let places = bytes!(|place| place);
        let (mut entry, mut consumed, mut count) = (_mm512_setzero_si512(), 0, 0);
        let survey = |start: usize| {
            let block = load(&input[start..]);
            let has_literal = _mm512_testn_epi8_mask(block, _mm512_set1_epi8(!0b1100));
            let copy_places = _mm512_mask_add_epi8(places, has_literal, places, look_up(bytes!(|tag| tag / 4 + 2), block));
            let copy_sizes = look_up(copy_sizes(block), copy_places);
            // A place beyond the stride, or where no word starts, leads to itself.
            let is_word = _mm512_test_epi8_mask(copy_sizes, bytes!(|place| if place < STRIDE { 3 } else { 0 }));
            (block, copy_places, _mm512_mask_add_epi8(places, is_word, copy_places, copy_sizes))
        };
        // Surveying a block ahead gives the processor two shorter chains to overlap.
        let mut ahead = survey(0);
        for start in (0..blocks * STRIDE).step_by(STRIDE) {
            let (block, copy_places, jump) = std::mem::replace(&mut ahead, survey(start + STRIDE));
            let (starts, jump) = follow(jump, entry);
            let exit = look_up(jump, entry);

            // The three bytes of the copy, and then the first tag.
            let copies = _mm512_mask_permutexvar_epi8(starts, 0x7777_7777_7777_7777, starts, copy_places);
            store(&mut list.sources, count, look_up(block, _mm512_add_epi8(copies, bytes!(|place| place % 4 % 3))));
            store(&mut list.literals, count, look_up(block, _mm512_add_epi8(starts, bytes!(|place| place % 4 + 1))));
            count += _mm512_cmpneq_epi32_mask(starts, exit).count_ones() as usize;

            (entry, consumed) = (_mm512_sub_epi8(exit, _mm512_set1_epi8(STRIDE as i8)), start + first_byte(exit));
            if first_byte(exit) < STRIDE {
                break;
            }
        }
        (count, consumed)
    }

    #[inline]
    fn tags(input: &[u8], blocks: usize, list: &mut List) -> (usize, usize) {
        let (places, stride) = (bytes!(|place| place), _mm512_set1_epi8(STRIDE as i8));
        let (mut entry, mut consumed, mut count) = (_mm512_setzero_si512(), 0, 0);
        let survey = |start: usize| {
            let block = load(&input[start..]);
            let upper = _mm512_and_si512(_mm512_srli_epi16::<2>(block), _mm512_set1_epi8(63));
            let is_short = _mm512_cmplt_epu8_mask(block, _mm512_set1_epi8((60u8 << 2) as i8));
            let is_literal = _mm512_mask_testn_epi8_mask(is_short, block, _mm512_set1_epi8(3));
            let sizes = _mm512_mask_add_epi8(copy_sizes(block), is_literal, upper, _mm512_set1_epi8(2));
            // A place beyond the stride, or a tag that we do not list, has itself as the next.
            let next = _mm512_mask_add_epi8(places, (1 << STRIDE) - 1, places, sizes);
            // Jumps stop at the block's last tag, whose next may be beyond the register.
            (block, next, _mm512_mask_mov_epi8(places, _mm512_cmplt_epu8_mask(next, stride), next))
        };
        let mut ahead = survey(0);
        for start in (0..blocks * STRIDE).step_by(STRIDE) {
            let (block, next, jump) = std::mem::replace(&mut ahead, survey(start + STRIDE));
            let (starts, jump) = follow(jump, entry);
            let last = look_up(look_up(jump, jump), entry);
            let exit = look_up(next, last);

            let mut before_last = 0;
            for (half, starts) in [(0, starts), (16, look_up(jump, starts))] {
                store(&mut list.sources, count + half, look_up(block, _mm512_add_epi8(starts, bytes!(|place| place % 4))));
                let literals = _mm512_add_epi32(_mm512_srli_epi32::<24>(starts), _mm512_set1_epi32(start as i32 + 1));
                store(&mut list.literals, count + half, literals);
                before_last += _mm512_cmpneq_epi32_mask(starts, last).count_ones() as usize;
            }
            count += before_last + usize::from(first_byte(exit) != first_byte(last));

            (entry, consumed) = (_mm512_sub_epi8(exit, stride), start + first_byte(exit));
            if first_byte(exit) < STRIDE {
                break;
            }
        }
        (count, consumed)
    }
}

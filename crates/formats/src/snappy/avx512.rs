//! Snappy without the chain from tag to tag.
//!
//! For a block of 64 input bytes we work out, for every byte at once, where the next tag would be if a tag started
//! there. Composing that table with itself gives the tags 2, 4, 8 and 16 steps on, and so the place of every real tag
//! in a few permutations. Their fields are then unpacked side by side into a list of moves, which a scalar loop
//! makes without a branch that depends on the data. There are three such decoders, each for its kind of column:
//!
//! | Decoder | Suits | One step is |
//! |---|---|---|
//! | [`runs`] | sorted 64-bit numbers | eight numbers that differ from the last only in their low bytes |
//! | [`words`] | other 64-bit numbers | a literal and the copy after it, as one word |
//! | [`tags`] | text and the rest | one tag |
//!
//! Each is right for any input, and leaves what it cannot do to [`Stream::step`].

use std::arch::x86_64::*;
use std::hint::{cold_path, select_unpredictable};
use std::ptr;

use super::{LITERAL, MOVE, NEAR_COPY, Stream, copy_fields};
use crate::kernels::avx512::{Avx512, for_avx512};

/// Blocks start this far apart, so that the few bytes of a tag that starts in one lie within its 64.
const STRIDE: usize = 56;
/// The most tags that start in a block.
const BLOCK_TAGS: usize = STRIDE / 2;
/// The most blocks to list before making their moves.
const BATCH_BLOCKS: usize = 32;
/// The most bytes that a listed tag yields.
const MAX_TAG_OUTPUT: usize = 64;
/// Up to two to this power of batches go to [`tags`] before [`words`] has another try.
const MAX_BACKOFF: u32 = 6;
/// [`runs`] counts 4 for each tag that breaks a run, takes off 1 for each word in one, and gives up at this count.
const MAX_STRAYS: usize = 64;
/// Marks an offset whose move needs care. It makes the offset look out of range, so one test covers both.
const IRREGULAR: u32 = 1 << 31;

/// Decodes all but the last few tags.
pub(super) fn decode_bulk(_: Avx512, stream: &mut Stream) -> Option<()> {
    // SAFETY: the token proves the features.
    unsafe { decode(stream) }
}

#[cfg(test)]
pub(super) fn try_words(_: Avx512, stream: &mut Stream) -> Option<Decoder> {
    // SAFETY: the token proves the features.
    unsafe { words(stream, &mut List::default()) }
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

/// The decoder that suits the bytes just seen.
#[derive(Debug, PartialEq)]
pub(super) enum Decoder {
    Runs,
    Words,
    Tags,
}

/// A 32-bit field of each tag of a batch, with room for the whole register that brings the last of them.
#[repr(align(64))]
struct Fields([u32; BATCH_BLOCKS * BLOCK_TAGS + 32]);

impl Default for Fields {
    fn default() -> Self {
        Self([0; _])
    }
}

/// The moves of a batch. Each pass over it is short, so that the processor overlaps many of its steps.
#[derive(Default)]
struct List {
    /// At first the bytes of the copy, and then its offset.
    sources: Fields,
    lengths: Fields,
    /// For a word, the bytes of its literal; for a tag, its place in the input.
    literals: Fields,
    /// For a word, ones in the bytes that its literal fills.
    masks: Fields,
}

for_avx512! {
    fn decode(stream: &mut Stream) -> Option<()> {
        let (mut list, mut decoder, mut misfits) = (List::default(), Decoder::Words, 0);
        while blocks(stream) > 0 {
            match decoder {
                Decoder::Runs => runs(stream)?,
                Decoder::Words => {}
                // One odd batch among numbers costs one batch of tags, and text is seldom tried as words.
                Decoder::Tags => (0..1 << misfits.min(MAX_BACKOFF)).try_for_each(|_| tags(stream, &mut list))?,
            }
            misfits = if decoder == Decoder::Tags { misfits + 1 } else { 0 };
            decoder = words(stream, &mut list)?;
        }
        Some(())
    }

    /// How many blocks the next batch may have, if whatever they hold is to stay within the input and the output.
    #[inline]
    fn blocks(stream: &Stream) -> usize {
        let in_input = stream.input.len().saturating_sub(128) / STRIDE;
        in_input.min(stream.room() / (BLOCK_TAGS * MAX_TAG_OUTPUT)).min(BATCH_BLOCKS)
    }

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

    /// Decodes a batch as words, and says which decoder would have suited it.
    fn words(stream: &mut Stream, list: &mut List) -> Option<Decoder> {
        let blocks @ 1.. = blocks(stream) else { return Some(Decoder::Words) };
        let (places, input) = (bytes!(|place| place), stream.input);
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
        stream.input = &stream.input[consumed..];

        let List { sources: Fields(sources), lengths: Fields(lengths), literals: Fields(literals), masks: Fields(masks) } = list;
        for word in 0..count.next_multiple_of(16).min(sources.len()) {
            let (first_tag, (offset, copied)) = (sources[word] >> 24, copy_fields(sources[word]));
            let literal = if first_tag as u8 & 3 == LITERAL { (first_tag >> 2 & 3) + 1 } else { 0 };
            masks[word] = !u32::MAX.unbounded_shl(8 * literal);
            literals[word] &= masks[word];
            lengths[word] = literal + copied;
            sources[word] = if literal + copied > 8 || offset < 8 { offset | IRREGULAR } else { offset };
        }

        let (output, mut end, mut irregular) = (stream.output.as_mut_ptr(), stream.output.len(), 0);
        unrolled(count.min(sources.len()), #[inline(always)] |word| {
            // SAFETY: `blocks` has left room for all that the words yield. A regular word reads 8 bytes that end
            // before `end`, and completes at most the 8 that it writes.
            unsafe {
                if let Some(from) = end.checked_sub(sources[word] as usize) {
                    let earlier = output.add(from).cast::<u64>().read_unaligned();
                    output.add(end).cast::<u64>().write_unaligned(earlier & !u64::from(masks[word]) | u64::from(literals[word]));
                } else {
                    cold_path();
                    let literal = masks[word].count_ones() as usize / 8;
                    output.add(end).cast::<u32>().write_unaligned(literals[word]);
                    stream.output.set_len(end + literal);
                    stream.copy((sources[word] & !IRREGULAR) as usize, lengths[word] as usize - literal)?;
                    irregular += 1;
                }
            }
            end += lengths[word] as usize;
            Some(())
        })?;
        // SAFETY: the words have completed the output up to `end`.
        unsafe { stream.output.set_len(end) };
        step_over_stop(stream)?;
        Some(match count {
            _ if irregular * 8 > count || count < blocks.min(8) => Decoder::Tags,
            32.. if sources[..32].iter().filter(|&&offset| offset == 8).count() >= 28 => Decoder::Runs,
            _ => Decoder::Words,
        })
    }

    /// Decodes a batch a tag at a time.
    fn tags(stream: &mut Stream, list: &mut List) -> Option<()> {
        let blocks @ 1.. = blocks(stream) else { return Some(()) };
        let (places, stride, input) = (bytes!(|place| place), _mm512_set1_epi8(STRIDE as i8), stream.input);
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
        stream.input = &input[consumed..];

        let List { sources: Fields(sources), lengths: Fields(lengths), literals: Fields(literals), .. } = list;
        for tag in 0..count.next_multiple_of(16).min(sources.len()) {
            let (is_literal, (offset, len)) = (sources[tag] as u8 & 3 == LITERAL, copy_fields(sources[tag]));
            let is_irregular = len > MOVE as u32 || !is_literal && offset < len;
            sources[tag] = select_unpredictable(is_literal, 0, offset) | if is_irregular { IRREGULAR } else { 0 };
            literals[tag] = select_unpredictable(is_literal, literals[tag], 0);
            lengths[tag] = len;
        }

        let (output, mut end) = (stream.output.as_mut_ptr(), stream.output.len());
        unrolled(count.min(sources.len()), #[inline(always)] |tag| {
            let literal = literals[tag] as usize;
            // SAFETY: `blocks` has left room for all that the tags yield, and 64 bytes of input after the start of
            // any literal. The part of a regular move that counts comes from the input, or from before `end`.
            unsafe {
                if let Some(from) = end.checked_sub(sources[tag] as usize) {
                    let from = select_unpredictable(literal != 0, input.as_ptr().add(literal), output.add(from));
                    ptr::copy(from, output.add(end), MOVE);
                } else if literal != 0 {
                    cold_path();
                    ptr::copy(input.as_ptr().add(literal), output.add(end), MAX_TAG_OUTPUT);
                } else {
                    cold_path();
                    stream.output.set_len(end);
                    stream.copy((sources[tag] & !IRREGULAR) as usize, lengths[tag] as usize)?;
                }
            }
            end += lengths[tag] as usize;
            Some(())
        })?;
        // SAFETY: the moves have completed the output up to `end`.
        unsafe { stream.output.set_len(end) };
        step_over_stop(stream)
    }
}

/// Decodes the tag that a batch may have stopped at.
#[inline]
fn step_over_stop(stream: &mut Stream) -> Option<()> {
    if stream.input.is_empty() { Some(()) } else { stream.step() }
}

/// Calls `step` with each number below `count`, four to a turn of the loop.
#[inline(always)]
fn unrolled(count: usize, mut step: impl FnMut(usize) -> Option<()>) -> Option<()> {
    let mut index = 0;
    while index + 4 <= count {
        step(index)?;
        step(index + 1)?;
        step(index + 2)?;
        step(index + 3)?;
        index += 4;
    }
    for index in index..count {
        step(index)?;
    }
    Some(())
}

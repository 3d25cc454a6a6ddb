//! Snappy without the chain from tag to tag.
//!
//! A [`Lister`] finds where the tags of a batch start. Their fields are then unpacked side by side into a list of
//! moves, which a scalar loop makes without a branch that depends on the data. There are three such decoders, each for
//! its kind of column:
//!
//! | Decoder | Suits | One step is |
//! |---|---|---|
//! | [`Lister::runs`] | sorted 64-bit numbers | eight numbers that differ from the last only in their low bytes |
//! | [`words`] | other 64-bit numbers | a literal and the copy after it, as one word |
//! | [`tags`] | text and the rest | one tag |
//!
//! Each is right for any input, and leaves what it cannot do to [`Stream::step`].

use std::hint::{cold_path, select_unpredictable};
use std::ptr;

use super::{LITERAL, MOVE, Stream, copy_fields};

/// The bytes of a block. The few bytes of a tag that starts in one lie within 64 of its start.
pub(super) const STRIDE: usize = 56;
/// The most tags that start in a block.
const BLOCK_TAGS: usize = STRIDE / 2;
/// The most blocks to list before making their moves.
pub(super) const BATCH_BLOCKS: usize = 32;
/// The most bytes that a listed tag yields.
const MAX_TAG_OUTPUT: usize = 64;
/// Up to two to this power of batches go to [`tags`] before [`words`] has another try.
const MAX_BACKOFF: u32 = 6;
const FEW_TAGS: usize = 32;
/// Marks an offset whose move needs care. It makes the offset look out of range, so one test covers both.
const IRREGULAR: u32 = 1 << 31;

/// Lists what starts in the first blocks of some input, which 128 more bytes follow. It may stop at any tag, and gives
/// how many entries it listed and how many bytes those take.
///
/// # Safety
///
/// Every entry must be one of the input's, and start within the blocks.
pub(super) unsafe trait Lister {
    /// A word is a copy with one or two bytes of offset, and any literal of up to four bytes before it. Its `sources` are
    /// the three bytes from the copy on, and then its first byte. Its `literals` are the four bytes after that first.
    fn words(&mut self, input: &[u8], blocks: usize, list: &mut List) -> (usize, usize);

    /// A tag is such a copy, or a literal of up to 60 bytes. Its `sources` are its first four bytes, and its `literals`
    /// the place of the second.
    fn tags(&mut self, input: &[u8], blocks: usize, list: &mut List) -> (usize, usize);

    /// Decodes words that copy from the word before, if it has a faster way for them.
    fn runs(&mut self, _: &mut Stream) -> Option<()> {
        Some(())
    }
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
pub(super) struct Fields(pub [u32; BATCH_BLOCKS * BLOCK_TAGS + 32]);

impl Default for Fields {
    fn default() -> Self {
        Self([0; _])
    }
}

/// The moves of a batch. Each pass over it is short, so that the processor overlaps many of its steps.
#[derive(Default)]
pub(super) struct List {
    /// At first the bytes of the copy, and then its offset.
    pub sources: Fields,
    lengths: Fields,
    /// For a word, the bytes of its literal; for a tag, its place in the input.
    pub literals: Fields,
    /// For a word, ones in the bytes that its literal fills.
    masks: Fields,
}

/// Decodes all but the last few tags.
#[inline(always)]
pub(super) fn decode(mut lister: impl Lister, stream: &mut Stream) -> Option<()> {
    let (mut list, mut decoder, mut misfits) = (List::default(), Decoder::Words, 0);
    while blocks(stream) > 0 {
        match decoder {
            Decoder::Runs => lister.runs(stream)?,
            Decoder::Words => {}
            // One odd batch among numbers costs one batch of tags, and text is seldom tried as words.
            Decoder::Tags => {
                for _ in 0..1 << misfits.min(MAX_BACKOFF) {
                    tags(&mut lister, stream, &mut list)?;
                }
            }
        }
        misfits = if decoder == Decoder::Tags { misfits + 1 } else { 0 };
        decoder = words(&mut lister, stream, &mut list)?;
    }
    Some(())
}

/// How many blocks the next batch may have, if whatever they hold is to stay within the input.
#[inline(always)]
fn blocks(stream: &Stream) -> usize {
    (stream.input.len().saturating_sub(128) / STRIDE).min(BATCH_BLOCKS)
}

/// Fails if moves of these lengths would yield more than the stream says that it holds.
#[inline(always)]
fn check_room(stream: &Stream, lengths: &[u32]) -> Option<()> {
    let mut total = 0;
    for length in lengths {
        total += length;
    }
    (total as usize <= stream.room()).then_some(())
}

/// Decodes a batch as words, and says which decoder would have suited it.
#[inline(always)]
pub(super) fn words(lister: &mut impl Lister, stream: &mut Stream, list: &mut List) -> Option<Decoder> {
    let blocks @ 1.. = blocks(stream) else { return Some(Decoder::Words) };
    let (count, consumed) = lister.words(stream.input, blocks, list);
    stream.input = &stream.input[consumed..];

    let List { sources: Fields(sources), lengths: Fields(lengths), literals: Fields(literals), masks: Fields(masks) } =
        list;
    for word in 0..count.next_multiple_of(16).min(sources.len()) {
        let (first_tag, (offset, copied)) = (sources[word] >> 24, copy_fields(sources[word]));
        let literal = if first_tag as u8 & 3 == LITERAL { (first_tag >> 2 & 3) + 1 } else { 0 };
        masks[word] = !u32::MAX.unbounded_shl(8 * literal);
        literals[word] &= masks[word];
        lengths[word] = literal + copied;
        sources[word] = if literal + copied > 8 || offset < 8 { offset | IRREGULAR } else { offset };
    }

    check_room(stream, &lengths[..count])?;
    let (output, mut end, mut irregular) = (stream.output.as_mut_ptr(), stream.output.len(), 0);
    unrolled(
        count.min(sources.len()),
        #[inline(always)]
        |word| {
            // SAFETY: there is room for all that the words yield, and padding after it. A regular word reads 8 bytes
            // that end before `end`, and completes at most the 8 that it writes.
            unsafe {
                if let Some(from) = end.checked_sub(sources[word] as usize) {
                    let earlier = output.add(from).cast::<u64>().read_unaligned();
                    output
                        .add(end)
                        .cast::<u64>()
                        .write_unaligned(earlier & !u64::from(masks[word]) | u64::from(literals[word]));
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
        },
    )?;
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
#[inline(always)]
fn tags(lister: &mut impl Lister, stream: &mut Stream, list: &mut List) -> Option<()> {
    let (blocks @ 1.., input) = (blocks(stream), stream.input) else { return Some(()) };
    let (count, consumed) = lister.tags(input, blocks, list);
    stream.input = &input[consumed..];

    let List { sources: Fields(sources), lengths: Fields(lengths), literals: Fields(literals), .. } = list;
    for tag in 0..count.next_multiple_of(16).min(sources.len()) {
        let (is_literal, (offset, len)) = (sources[tag] as u8 & 3 == LITERAL, copy_fields(sources[tag]));
        let is_irregular = len > MOVE as u32 || !is_literal && offset < len;
        sources[tag] = select_unpredictable(is_literal, 0, offset) | if is_irregular { IRREGULAR } else { 0 };
        literals[tag] = select_unpredictable(is_literal, literals[tag], 0);
        lengths[tag] = len;
    }

    check_room(stream, &lengths[..count])?;
    let (output, mut end) = (stream.output.as_mut_ptr(), stream.output.len());
    unrolled(
        count.min(sources.len()),
        #[inline(always)]
        |tag| {
            let literal = literals[tag] as usize;
            // SAFETY: there is room for all that the tags yield, and padding after it. 64 bytes of input follow the
            // start of any literal. The part of a regular move that counts comes from the input, or from before `end`.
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
        },
    )?;
    // SAFETY: the moves have completed the output up to `end`.
    unsafe { stream.output.set_len(end) };
    // Among long literals, batches are too short to pay.
    (0..if count < FEW_TAGS { 4 * FEW_TAGS } else { 1 }).try_for_each(|_| step_over_stop(stream))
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

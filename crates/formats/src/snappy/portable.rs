//! Two loops for any processor: one for 64-bit numbers, and one for the rest. Neither branches on a tag's kind.

use std::hint::select_unpredictable;
use std::ptr;

use super::{COPY, LITERAL, MOVE, Stream, copy_fields};

/// The loops stop this far from the end of the input and the output, so that no step needs a check of its own.
const MARGIN: usize = 2 * MOVE;
/// A run of this many words suggests that more will follow the tags that broke it.
const LONG_RUN: usize = 4;
const TAGS_AFTER_SHORT_RUNS: usize = 512;

/// Decodes all but the last few tags.
pub(super) fn decode_bulk(stream: &mut Stream) -> Option<()> {
    let mut short_runs = 0;
    while stream.input.len() > MARGIN && stream.room() > MARGIN {
        short_runs = if words(stream) < LONG_RUN { short_runs + 1 } else { 0 };
        if short_runs > 8 {
            tags(stream, TAGS_AFTER_SHORT_RUNS);
        }
        stream.step()?;
    }
    Some(())
}

/// Decodes for as long as a literal and a copy together make 8 bytes, and says how many words they made.
fn words(stream: &mut Stream) -> usize {
    let (mut input, output, start) = (stream.input, stream.output.as_mut_ptr(), stream.output.len());
    let mut end = start;
    while input.len() > MARGIN && end + MARGIN < stream.size {
        let bytes = u64::from_le_bytes(*input.first_chunk().expect("the margin is wider"));
        // If the first byte is the tag of a literal of up to four bytes, twice it is 8 less than their bits.
        let copy = (bytes >> 16).wrapping_shr(2 * u32::from(bytes as u8)) as u32;
        let (literal, (offset, copied)) = ((bytes as u32 >> 2 & 3) + 1, copy_fields(copy));
        let is_word = (bytes as u8 & !0b1100 == LITERAL) & ((copy & 3).wrapping_sub(1) < 2) & (literal + copied == 8);
        if !is_word || offset < 8 || offset as usize > end {
            break;
        }
        let from_earlier = u64::MAX << (8 * literal);
        // SAFETY: the word that is read lies within the output, and the margin leaves room for the one written.
        unsafe {
            let earlier = u64::from_le(output.add(end - offset as usize).cast::<u64>().read_unaligned());
            output
                .add(end)
                .cast::<u64>()
                .write_unaligned((earlier & from_earlier | bytes >> 8 & !from_earlier).to_le());
        }
        (input, end) = (&input[(literal + 2 + (copy & 3)) as usize..], end + 8);
    }
    stream.input = input;
    // SAFETY: the words have completed the output up to `end`.
    unsafe { stream.output.set_len(end) };
    (end - start) / 8
}

/// Decodes up to `count` tags, as long as each is a single move.
fn tags(stream: &mut Stream, count: usize) {
    let (mut input, output, mut end) = (stream.input, stream.output.as_mut_ptr(), stream.output.len());
    for _ in 0..count {
        if input.len() <= MARGIN || end + MARGIN >= stream.size {
            break;
        }
        let bytes = u32::from_le_bytes(*input.first_chunk().expect("the margin is wider"));
        let (kind, (offset, len)) = (bytes as u8 & 3, copy_fields(bytes));
        let (is_literal, len) = (kind == LITERAL, len as usize);
        let offset = select_unpredictable(is_literal, len, offset as usize);
        if kind > COPY || len > MOVE || offset < len || offset > end {
            break;
        }
        // SAFETY: the margins leave room for the move, and the part of it that counts comes from the input or from
        // before `end`.
        unsafe {
            ptr::copy(
                select_unpredictable(is_literal, input.as_ptr().add(1), output.add(end - offset)),
                output.add(end),
                MOVE,
            )
        };
        (input, end) =
            (&input[1 + select_unpredictable(is_literal, usize::from(input[0] >> 2) + 1, kind.into())..], end + len);
    }
    stream.input = input;
    // SAFETY: the moves have completed the output up to `end`.
    unsafe { stream.output.set_len(end) };
}

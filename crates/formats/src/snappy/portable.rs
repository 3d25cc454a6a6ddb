//! Lists tags on any processor.
//!
//! SIMD works out, for every byte, how far the next tag would be if one started there. A step of the walk is then one
//! load and one addition, and several walks take their steps in turn, each through its own part of the batch. A walk
//! that starts at a wrong byte soon falls in with the real tags, so each takes a run-up. Its part counts only if the
//! walk before it ends just where it began.

use std::hint::select_unpredictable;

use rddql_expr::vectorised;

use super::batch::{BATCH_BLOCKS, List, Lister, STRIDE, decode};
use super::{COPY, LITERAL, NEAR_COPY, Stream};

const WALKS: usize = 4;
const PART_BYTES: usize = BATCH_BLOCKS * STRIDE / WALKS;
/// A part's steps, and the zeros after them on which its walk comes to rest.
const PART_ROOM: usize = (PART_BYTES + 64).next_power_of_two();
const RUN_UP_BYTES: usize = 40;
/// The bytes whose steps are worked out at once.
const REGISTER: usize = 32;

/// Decodes all but the last few tags.
pub(super) fn decode_bulk(stream: &mut Stream) -> Option<()> {
    vectorised!(decode(Walks::default(), stream))
}

pub(super) struct Walks {
    /// Zero where nothing that we list starts.
    steps: [[u8; PART_ROOM]; WALKS],
    /// At each turn, where each walk was.
    places: [[u16; WALKS]; PART_BYTES / 2 + 1],
    /// The most blocks to look at. It shrinks while batches stop early, as the work beyond a stop is lost.
    reach: usize,
}

impl Default for Walks {
    fn default() -> Self {
        Self { steps: [[0; _]; _], places: [[0; _]; _], reach: BATCH_BLOCKS }
    }
}

impl Walks {
    /// Lists the first four bytes of each entry, and a second field made of its place and its first eight bytes.
    /// `step` is the size, under 64, of an entry that starts at some byte, or zero if none can.
    #[inline(always)]
    fn list(
        &mut self,
        input: &[u8],
        blocks: usize,
        list: &mut List,
        step: impl Fn(&[u8; REGISTER + 8], usize) -> u8,
        second_field: impl Fn(usize, u64) -> u32,
    ) -> (usize, usize) {
        assert!(blocks * STRIDE + 128 <= input.len());
        let end = blocks.min(self.reach) * STRIDE;
        for (part, steps) in self.steps.iter_mut().enumerate() {
            let len = end.saturating_sub(part * PART_BYTES).min(PART_BYTES);
            for (index, steps) in steps.as_chunks_mut::<REGISTER>().0[..len.div_ceil(REGISTER)].iter_mut().enumerate() {
                let bytes = input[part * PART_BYTES + index * REGISTER..].first_chunk().expect("128 bytes follow");
                for (at, slot) in steps.iter_mut().enumerate() {
                    *slot = step(bytes, at);
                }
            }
            steps[len..len + 64].fill(0);
        }
        let (starts, mut count, mut consumed) = (self.run_up(end), 0, 0);
        let turns = self.walk(starts);
        for (part, start) in starts.into_iter().enumerate() {
            let (base, rest) = (part * PART_BYTES, self.places[turns][part]);
            if consumed != base + start {
                break;
            }
            let places = &self.places[..self.places[..turns].partition_point(|places| places[part] < rest)];
            let (sources, literals) = (&mut list.sources.0[count..][..places.len()], &mut list.literals.0[count..]);
            for ((places, source), literal) in places.iter().zip(sources).zip(literals) {
                let place = base + usize::from(places[part]);
                // SAFETY: a walk leaves only places within the blocks, which 128 bytes follow.
                let bytes = u64::from_le(unsafe { input.as_ptr().add(place).cast::<u64>().read_unaligned() });
                (*source, *literal) = (bytes as u32, second_field(place, bytes));
            }
            (count, consumed) = (count + places.len(), base + usize::from(rest));
        }
        self.reach = (self.reach / 2 + 2 * consumed / STRIDE).clamp(2, BATCH_BLOCKS);
        (count, consumed)
    }

    /// Where each walk enters its part.
    #[inline(always)]
    fn run_up(&self, end: usize) -> [usize; WALKS] {
        let needs_one = |part: usize| (1..end).contains(&(part * PART_BYTES));
        let mut at: [usize; WALKS] =
            std::array::from_fn(|part| PART_BYTES - RUN_UP_BYTES * usize::from(needs_one(part)));
        while at.iter().fold(false, |any, &at| any | (at < PART_BYTES)) {
            for part in 1..WALKS {
                let step = self.steps[part - 1][at[part] % PART_ROOM];
                at[part] += usize::from(step.max((at[part] < PART_BYTES).into()));
            }
        }
        at.map(|at| at - PART_BYTES)
    }

    /// Walks until all rest, and gives the turn that found them so.
    #[inline(always)]
    fn walk(&mut self, mut at: [usize; WALKS]) -> usize {
        let mut turn = 0;
        loop {
            let mut moved = 0;
            self.places[turn] = at.map(|at| at as u16);
            for (at, steps) in at.iter_mut().zip(&self.steps) {
                // SAFETY: a step is under 64, and a walk starts on or before the 64 zeros that end its part.
                let step = unsafe { *steps.get_unchecked(*at) };
                (*at, moved) = (*at + usize::from(step), moved | step);
            }
            if moved == 0 {
                return turn;
            }
            turn += 1;
        }
    }
}

#[inline(always)]
fn copy_size(tag: u8) -> u8 {
    select_unpredictable(tag & 3 == NEAR_COPY, 2, 0) | select_unpredictable(tag & 3 == COPY, 3, 0)
}

#[inline(always)]
fn word_size(bytes: &[u8; REGISTER + 8], at: usize) -> u8 {
    let (mut copy, mut literal) = (bytes[at], 0);
    for len in 1..=4 {
        let has_len = bytes[at] == (len - 1) << 2 | LITERAL;
        copy = select_unpredictable(has_len, bytes[at + 1 + usize::from(len)], copy);
        literal = select_unpredictable(has_len, 1 + len, literal);
    }
    select_unpredictable(copy_size(copy) == 0, 0, literal + copy_size(copy))
}

#[inline(always)]
fn tag_size(bytes: &[u8; REGISTER + 8], at: usize) -> u8 {
    let tag = bytes[at];
    select_unpredictable((tag & 3 == LITERAL) & (tag < 60 << 2), (tag >> 2) + 2, copy_size(tag))
}

// SAFETY: the first walk starts at a real tag, and each other counts only if it starts where the one before ended.
unsafe impl Lister for Walks {
    #[inline(always)]
    fn words(&mut self, input: &[u8], blocks: usize, list: &mut List) -> (usize, usize) {
        let (count, consumed) = self.list(input, blocks, list, word_size, |_, bytes| (bytes >> 32) as u32);
        let (sources, literals) = (&mut list.sources.0, &mut list.literals.0);
        for word in 0..count.next_multiple_of(16).min(sources.len()) {
            let (low, high) = (sources[word], literals[word]);
            // If the first byte is the tag of a literal, twice it is 8 less than the literal's bits.
            let shift = low << 1 & 31;
            let after_literal = (low >> 16 | high << 16) >> shift | (high >> 16).unbounded_shl(32 - shift);
            sources[word] = select_unpredictable(low as u8 & 3 == LITERAL, after_literal, low) & 0xff_ffff | low << 24;
            literals[word] = low >> 8 | high << 24;
        }
        (count, consumed)
    }

    #[inline(always)]
    fn tags(&mut self, input: &[u8], blocks: usize, list: &mut List) -> (usize, usize) {
        self.list(input, blocks, list, tag_size, |place, _| place as u32 + 1)
    }
}

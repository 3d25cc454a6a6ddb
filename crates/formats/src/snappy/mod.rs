//! Snappy decompression, where a scan of Parquet spends more time than anywhere else.
//!
//! A stream is a series of tags, each a literal or a copy of earlier output. Columns give very short ones, so a
//! decoder is bound by the chain from one tag to the next, and by mispredicting their kinds. [`Stream::step`] is the
//! plain decoder. The bulk of the work goes to [`batch`], which breaks that chain with the help of [`avx512`] or
//! [`portable`].
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx512;
mod batch;
mod portable;
#[cfg(test)]
mod tests;

use std::hint::select_unpredictable;
use std::ptr;

use crate::kernels::{self, PADDING};

/// No tag yields more bytes than this for each of its own.
const MAX_RATIO: usize = 22;

/// The bytes that are moved at once, whatever a tag's length.
const MOVE: usize = 16;

const LITERAL: u8 = 0;
/// A copy of 4 to 11 bytes, with 3 bits of its offset in the tag and 8 after it.
const NEAR_COPY: u8 = 1;
/// A copy of up to 64 bytes, with 16 bits of offset.
const COPY: u8 = 2;

/// The `size` bytes that `compressed` stands for, with room for [`PADDING`] after them, unless it is damaged.
pub(crate) fn decompress(compressed: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut stream = Stream::new(compressed, size)?;
    #[cfg(target_arch = "x86_64")]
    if let Some(processor) = kernels::avx512::Avx512::detect() {
        avx512::decode_bulk(processor, &mut stream)?;
        return stream.finish();
    }
    portable::decode_bulk(&mut stream)?;
    stream.finish()
}

/// The offset and length of the copy in the low three bytes.
#[inline(always)]
fn copy_fields(copy: u32) -> (u32, u32) {
    let is_near = copy as u8 & NEAR_COPY != 0;
    let offset = select_unpredictable(is_near, copy << 3 & 0x700 | copy >> 8 & 0xff, copy >> 8 & 0xffff);
    (offset, select_unpredictable(is_near, (copy >> 2 & 7) + 4, (copy >> 2 & 63) + 1))
}

struct Stream<'a> {
    /// From the next tag on.
    input: &'a [u8],
    /// Never longer than `size`, and with capacity for [`PADDING`] more, so that a move may overshoot.
    output: Vec<u8>,
    size: usize,
}

impl<'a> Stream<'a> {
    fn new(mut input: &'a [u8], size: usize) -> Option<Self> {
        if kernels::varint(&mut input)? != size as u64 || size > (input.len() * MAX_RATIO).min(i32::MAX as usize) {
            return None;
        }
        let mut output = Vec::new();
        output.try_reserve_exact(size + PADDING).ok()?;
        Some(Self { input, output, size })
    }

    fn room(&self) -> usize {
        self.size - self.output.len()
    }

    fn finish(mut self) -> Option<Vec<u8>> {
        while !self.input.is_empty() {
            self.step()?;
        }
        (self.room() == 0).then_some(self.output)
    }

    /// Decodes one tag.
    #[inline(always)]
    fn step(&mut self) -> Option<()> {
        let tag = *self.input.split_off_first()?;
        let high = usize::from(tag >> 2);
        let mut number = |bytes: usize| {
            Some(self.input.split_off(..bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
        };
        let (offset, len) = match tag & 3 {
            LITERAL => {
                let len = if high < 60 { high } else { number(high - 59)? };
                return self.literal(len.checked_add(1)?);
            }
            NEAR_COPY => (high >> 3 << 8 | number(1)?, (high & 7) + 4),
            COPY => (number(2)?, high + 1),
            _ => (number(4)?, high + 1),
        };
        self.copy(offset, len)
    }

    #[inline(always)]
    fn literal(&mut self, len: usize) -> Option<()> {
        let (end, rest) = (self.output.len() + len, self.input.get(len..).filter(|_| len <= self.room())?);
        match self.input.first_chunk::<16>() {
            Some(sixteen) if len <= 16 => self.output.extend_from_slice(sixteen),
            _ => self.output.extend_from_slice(&self.input[..len]),
        }
        self.output.truncate(end);
        self.input = rest;
        Some(())
    }

    /// Appends `len` bytes, at most 64, from `offset` bytes back. They may overlap themselves.
    #[inline(always)]
    fn copy(&mut self, offset: usize, len: usize) -> Option<()> {
        let start = self.output.len();
        if offset == 0 || offset > start || len > self.room() {
            return None;
        }
        // SAFETY: the source starts within the output, and no move ends more than 15 bytes past `start + len`, which
        // is within `size`. Each move completes `min(distance, 16)` more bytes, from bytes that are complete.
        unsafe {
            let (to, end) = (self.output.as_mut_ptr().add(start), self.output.as_mut_ptr().add(start + len));
            let (mut from, mut to) = (to.sub(offset), to);
            while to < end {
                ptr::copy(from, to, 16);
                match to.offset_from_unsigned(from) {
                    16.. => (from, to) = (from.add(16), to.add(16)),
                    distance => to = to.add(distance),
                }
            }
            self.output.set_len(start + len);
        }
        Some(())
    }
}

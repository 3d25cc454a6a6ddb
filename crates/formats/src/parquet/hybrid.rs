//! Parquet's mix of repeated and bit-packed runs, which holds dictionary codes and definition levels.

use std::io;

use arrow::buffer::{BooleanBuffer, ScalarBuffer};

use super::damaged;
use super::pages::Padded;
use crate::kernels::{self, PADDING};
use crate::scan::Selection;

/// Picking one number out of a run takes as long as unpacking this many.
const ROWS_PER_PICK: usize = 40;
/// The bits that one load of eight bytes is sure to have, wherever in a byte they start.
const WORD_BITS: usize = 56;

/// Reads the numbers of one page from front to back.
pub(super) struct Hybrid {
    data: Padded,
    width: usize,
    /// Where the header of the next run is.
    next: usize,
    run: Run,
    /// How many numbers of the run are left.
    left: usize,
}

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    /// The numbers start at byte `offset`, and there are `len` of them.
    Packed {
        offset: usize,
        len: usize,
    },
}

impl Hybrid {
    pub fn new(data: Padded, width: usize) -> io::Result<Self> {
        if width > 32 {
            return Err(damaged("a page's codes are too wide"));
        }
        Ok(Self { data, width, next: 0, run: Run::Repeated(0), left: 0 })
    }

    /// The selected ones of the next window of numbers.
    pub fn read(&mut self, selection: &Selection) -> io::Result<ScalarBuffer<u32>> {
        let width = self.width;
        if selection.len() * ROWS_PER_PICK > selection.window() {
            return Ok(selection.values(self.read_all(selection.window())?.into()));
        }
        let mut numbers = selection.positions().to_vec();
        let (mut done, mut run_start) = (0, 0);
        self.advance(selection.window(), |bytes, run, first, count| {
            while let Some(slot) = numbers.get_mut(done).filter(|row| (**row as usize) < run_start + count) {
                *slot = match run {
                    Run::Repeated(number) => number,
                    Run::Packed { offset, .. } => {
                        kernels::unpack_one(&bytes[offset..], width, first + *slot as usize - run_start)
                    }
                };
                done += 1;
            }
            run_start += count;
        })?;
        Ok(numbers.into())
    }

    pub fn read_all(&mut self, count: usize) -> io::Result<Vec<u32>> {
        let (mut numbers, width) = (Vec::with_capacity(count + PADDING), self.width);
        loop {
            if self.left == 0 {
                self.next += kernels::short_runs(&self.data.padded()[self.next..], width, count, &mut numbers);
            }
            if numbers.len() == count {
                return Ok(numbers);
            }
            self.start_run()?;
            self.advance(self.left.min(count - numbers.len()), |bytes, run, first, count| match run {
                Run::Repeated(number) => numbers.resize(numbers.len() + count, number),
                Run::Packed { offset, .. } => kernels::unpack(&bytes[offset..], width, first, count, &mut numbers),
            })?;
        }
    }

    /// The next numbers of a page whose width is one.
    pub fn read_bits(&mut self, count: usize) -> io::Result<BooleanBuffer> {
        let (mut words, mut len) = (vec![0u64; count / 64 + 2], 0);
        self.advance(count, |bytes, run, first, count| {
            for done in (0..count).step_by(WORD_BITS) {
                let bits = match run {
                    Run::Repeated(number) => u64::from(number == 1).wrapping_neg(),
                    Run::Packed { offset, .. } => {
                        let eight = bytes[offset + (first + done) / 8..].first_chunk().expect("padding follows");
                        u64::from_le_bytes(*eight) >> ((first + done) % 8)
                    }
                };
                let taken = WORD_BITS.min(count - done);
                let placed = u128::from(bits & ((1 << taken) - 1)) << (len % 64);
                words[len / 64] |= placed as u64;
                words[len / 64 + 1] = (placed >> 64) as u64;
                len += taken;
            }
        })?;
        Ok(BooleanBuffer::new(words.into(), 0, count))
    }

    pub fn skip(&mut self, count: usize) -> io::Result<()> {
        self.advance(count, |_, _, _, _| ())
    }

    /// Skips `count` numbers if they are one run of `number`, and says whether they were.
    pub fn skip_repeats(&mut self, number: u32, count: usize) -> io::Result<bool> {
        self.start_run()?;
        let all = matches!(self.run, Run::Repeated(repeated) if repeated == number) && self.left >= count;
        self.left -= if all { count } else { 0 };
        Ok(all)
    }

    /// Passes over `count` numbers, giving `visit` the page, each run, and the first and count of its numbers passed.
    #[inline(always)]
    fn advance(&mut self, mut count: usize, mut visit: impl FnMut(&[u8], Run, usize, usize)) -> io::Result<()> {
        while count > 0 {
            self.start_run()?;
            let first = if let Run::Packed { len, .. } = self.run { len - self.left } else { 0 };
            let taken = count.min(self.left);
            visit(self.data.padded(), self.run, first, taken);
            (self.left, count) = (self.left - taken, count - taken);
        }
        Ok(())
    }

    /// Moves to a run that has numbers left.
    #[inline(always)]
    fn start_run(&mut self) -> io::Result<()> {
        while self.left == 0 {
            let all = self.data.bytes();
            let mut rest = &all[self.next..];
            let header = kernels::varint(&mut rest).and_then(|header| u32::try_from(header).ok());
            let header = header.ok_or_else(|| damaged("a page has too few values"))? as usize;
            let offset = all.len() - rest.len();
            if header & 1 == 1 {
                // Some writers leave out the padding of the last run.
                let bytes = (header / 2 * self.width).min(rest.len());
                self.left = if bytes < rest.len() || self.width == 0 { header / 2 * 8 } else { bytes * 8 / self.width };
                (self.run, self.next) = (Run::Packed { offset, len: self.left }, offset + bytes);
            } else if self.width.div_ceil(8) <= rest.len() {
                self.run = Run::Repeated(kernels::unpack_one(
                    &self.data.padded()[offset..],
                    self.width.next_multiple_of(8),
                    0,
                ));
                (self.left, self.next) = (header / 2, offset + self.width.div_ceil(8));
            } else {
                return Err(damaged("a page has too few values"));
            }
        }
        Ok(())
    }
}

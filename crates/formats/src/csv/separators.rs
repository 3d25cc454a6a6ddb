//! Finds the delimiters and line ends that are outside quotes.
//!
//! While quotes stand only around whole fields, a byte is inside quotes if an odd number of them come before it, which
//! takes a few operations for 64 bytes. A block that breaks that rule goes through a loop over its bytes instead.

use rddql_expr::simd;

use super::Dialect;
use crate::kernels;
use crate::text::{Block, Flaw};

/// The position before the first byte.
pub(super) const BEFORE_START: u32 = u32::MAX;

pub(super) struct Separators {
    /// [`BEFORE_START`], then where each field of a whole record ends. Both bytes of a CRLF end one.
    pub ends: Vec<u32>,
    /// How many of those are line ends.
    pub line_ends: usize,
    pub quoting: Quoting,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Quoting {
    /// Quotes stand only around whole fields.
    Plain,
    /// Or doubled within them.
    Doubled,
    Irregular,
}

impl Dialect {
    pub(super) fn separators(&self, block: &Block) -> Result<Separators, Flaw> {
        let (text, bytes) = (block.text().as_bytes(), block.padded());
        let has_escapes = self.escape.is_some_and(|escape| memchr::memchr(escape, text).is_some());
        let found = (!has_escapes).then(|| self.by_parity(block)).flatten();
        let mut found = found.map_or_else(|| self.byte_by_byte(block), Ok)?;
        let is_line_end = |end: &u32| *end == BEFORE_START || bytes[*end as usize] != self.delimiter;
        let last = found.ends.iter().rposition(is_line_end).expect("the list begins with a line end");
        if !block.is_last {
            found.ends.truncate(last + 1);
        } else if found.ends[last].wrapping_add(1) as usize != text.len() {
            found.ends.push(text.len() as u32);
            found.line_ends += 1;
        }
        Ok(found)
    }

    fn by_parity(&self, block: &Block) -> Option<Separators> {
        let len = block.text().len();
        let chunks = &block.padded().as_chunks::<64>().0[..len.div_ceil(64)];
        let (mut words, mut line_ends, mut doubled, mut stray) = (vec![0; chunks.len()], 0, 0, 0);
        // What the last chunk's final byte passes on: all ones inside quotes, and one bit each for the others.
        let (mut inside, mut after_separator, mut after_closing) = (0u64, 1, 0);
        kernels::find_bytes(
            chunks,
            [self.delimiter, b'\n', b'\r', self.quote],
            #[inline(always)]
            |index: usize, [delimiters, feeds, returns, quotes]: [u64; 4]| {
                let is_text = u64::MAX >> (64 - (len - 64 * index).min(64));
                let (mut breaks, mut separators) =
                    ((feeds | returns) & is_text, (delimiters | feeds | returns) & is_text);
                if quotes | inside | after_closing != 0 {
                    let quoted = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, shift| odd ^ odd << shift) ^ inside;
                    let (opening, closing) = (quotes & quoted, quotes & !quoted);
                    let follows_closing = closing << 1 | after_closing;
                    (breaks, separators) = (breaks & !quoted, separators & !quoted);
                    stray |= opening & !(separators << 1 | after_separator | follows_closing);
                    stray |= follows_closing & !(separators | quotes) & is_text;
                    doubled |= opening & follows_closing;
                    (inside, after_closing) = (((quoted as i64) >> 63) as u64, closing >> 63);
                }
                after_separator = separators >> 63;
                line_ends += breaks.count_ones() as usize;
                words[index] = separators;
            },
        );
        if stray != 0 || block.is_last && inside != 0 {
            return None;
        }
        let mut ends = vec![BEFORE_START];
        simd::append_positions(&words, &mut ends);
        Some(Separators { ends, line_ends, quoting: if doubled == 0 { Quoting::Plain } else { Quoting::Doubled } })
    }

    /// A quote opens a field only as its first byte but for spaces. Elsewhere it is text, as in `5" nail`.
    fn byte_by_byte(&self, block: &Block) -> Result<Separators, Flaw> {
        let (bytes, mut at, mut is_field_start) = (block.text().as_bytes(), 0, true);
        let mut found = Separators { ends: vec![BEFORE_START], line_ends: 0, quoting: Quoting::Irregular };
        while let Some(&byte) = bytes.get(at) {
            if byte == self.quote && is_field_start {
                match self.closing_quote(bytes, at) {
                    Some(closing) if self.is_runaway(bytes, at, closing) => return Err(unclosed(at)),
                    Some(closing) => at = closing,
                    None if block.is_last => return Err(unclosed(at)),
                    None => break,
                }
            }
            let is_separator = byte == self.delimiter || byte == b'\n' || byte == b'\r';
            if is_separator {
                found.ends.push(at as u32);
                found.line_ends += usize::from(byte != self.delimiter);
            }
            is_field_start = is_separator || is_field_start && byte == b' ';
            at += 1 + usize::from(Some(byte) == self.escape);
        }
        Ok(found)
    }

    /// The position of the quote that matches the one at `opening`.
    pub(super) fn closing_quote(&self, bytes: &[u8], opening: usize) -> Option<usize> {
        let mut at = opening + 1;
        loop {
            at += memchr::memchr2(self.quote, self.escape.unwrap_or(self.quote), bytes.get(at..)?)?;
            if bytes[at] == self.quote && bytes.get(at + 1) != Some(&self.quote) {
                return Some(at);
            }
            at += 2;
        }
    }

    /// Whether a quote seems to be closed only by one in the middle of a field, lines later.
    fn is_runaway(&self, bytes: &[u8], opening: usize, closing: usize) -> bool {
        let next = bytes[closing + 1..].iter().find(|&&byte| byte != b' ' || byte == self.delimiter);
        next.is_some_and(|next| ![self.delimiter, b'\n', b'\r'].contains(next))
            && memchr::memchr2(b'\n', b'\r', &bytes[opening..closing]).is_some()
    }

    /// Where a record seems to start in some bytes from the middle of a file.
    pub(super) fn guess_start(&self, window: &[u8]) -> Option<usize> {
        let is_text = |byte: u8| ![self.delimiter, self.quote, b'\n', b'\r', b' '].contains(&byte);
        // A quote with text on one side only has that side within its field.
        let quotes = memchr::memchr_iter(self.quote, window).enumerate();
        let mut clues = quotes.filter_map(|(earlier, at)| {
            let [before, after] = [at.checked_sub(1)?, at + 1].map(|at| window.get(at).copied().map(is_text));
            (before? != after?).then_some(before? != (earlier % 2 == 1))
        });
        let mut is_inside = clues.next().unwrap_or(false);
        memchr::memchr3_iter(self.quote, b'\n', b'\r', window).map(|at| at + 1).find(|&next| {
            is_inside ^= window[next - 1] == self.quote;
            !is_inside && window[next - 1] != self.quote && !window[next - 1..].starts_with(b"\r\n")
        })
    }
}

fn unclosed(at: usize) -> Flaw {
    Flaw::new(at, "a quote is not closed; if quotes are plain text here set quote = '', or else set escape")
}

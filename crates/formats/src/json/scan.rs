//! Finds where JSON values end, without building them.
//!
//! The text is followed by NUL bytes, which no token can hold, so the loops need no other test for its end.

use std::ops::Range;

use crate::kernels;
use crate::text::{Block, Flaw};

/// Where a value is. A missing one has an empty span.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    pub block: &'a Block,
    pub bytes: &'a [u8],
}

impl<'a> Scanner<'a> {
    pub fn new(block: &'a Block) -> Self {
        Self { block, bytes: block.padded() }
    }

    #[inline(always)]
    pub fn after_space(self, mut at: usize) -> usize {
        while self.bytes[at] <= b' ' && matches!(self.bytes[at], b' ' | b'\n' | b'\r' | b'\t') {
            at += 1;
        }
        at
    }

    /// The end of the string that opens at `at`.
    #[inline(always)]
    pub fn string(self, mut at: usize) -> Result<usize, Flaw> {
        at += 1;
        loop {
            let stops = self.matching(at, |byte| (byte == b'"') | (byte == b'\\') | (byte < b' '));
            if stops == 0 {
                at += 16;
                continue;
            }
            at += stops.trailing_zeros() as usize;
            match self.bytes[at] {
                b'"' => return Ok(at + 1),
                b'\\' => at += 2,
                _ => return Err(self.expected(at, "a closing quote")),
            }
        }
    }

    /// The end of the value that starts at `at`. Only its brackets and quotes are checked.
    #[inline(always)]
    pub fn value(self, at: usize) -> Result<usize, Flaw> {
        match self.bytes[at] {
            b'"' => self.string(at),
            b'{' | b'[' => self.nested(at),
            _ => {
                let mut end = at;
                loop {
                    let stops = self.matching(end, |byte| (byte == b',') | (byte | 0x20 == b'}') | (byte <= b'"'));
                    end += stops.trailing_zeros() as usize;
                    if stops != 0 {
                        return if end > at { Ok(end) } else { Err(self.expected(at, "a value")) };
                    }
                }
            }
        }
    }

    fn nested(self, mut at: usize) -> Result<usize, Flaw> {
        let mut depth = 0usize;
        loop {
            let stops =
                self.matching(at, |byte| (byte | 0x20 == b'{') | (byte | 0x20 == b'}') | (byte == b'"') | (byte == 0));
            at += stops.trailing_zeros() as usize;
            match self.bytes[at] {
                _ if stops == 0 => {}
                b'"' => at = self.string(at)?,
                b'{' | b'[' => (depth, at) = (depth + 1, at + 1),
                0 => return Err(self.expected(at, "a closing bracket")),
                _ if depth == 1 => return Ok(at + 1),
                _ => (depth, at) = (depth - 1, at + 1),
            }
        }
    }

    #[inline(always)]
    fn matching(self, at: usize, test: impl Fn(u8) -> bool) -> u16 {
        kernels::matching(self.bytes[at..at + 16].try_into().expect("sixteen bytes"), test)
    }

    /// Gives `item` the start of each item within the brackets that open at `at`, and gives the end of the brackets.
    /// `item` gives the end of its item.
    #[inline(always)]
    pub fn items(self, at: usize, mut item: impl FnMut(usize) -> Result<usize, Flaw>) -> Result<usize, Flaw> {
        let (closing, mut at) = (self.bytes[at] + 2, self.after_space(at + 1));
        while self.bytes[at] != closing {
            at = self.after_space(item(at)?);
            match self.bytes[at] {
                b',' => at = self.after_space(at + 1),
                byte if byte == closing => {}
                _ => return Err(self.expected(at, "a comma or a closing bracket")),
            }
        }
        Ok(at + 1)
    }

    /// The key of the member that starts at `at`, with its quotes, and where its value starts.
    #[inline(always)]
    pub fn key(self, at: usize) -> Result<(Span, usize), Flaw> {
        if self.bytes[at] != b'"' {
            return Err(self.expected(at, "a key in double quotes"));
        }
        let end = self.string(at)?;
        match self.after_space(end) {
            colon if self.bytes[colon] == b':' => {
                Ok((Span { start: at as u32, end: end as u32 }, self.after_space(colon + 1)))
            }
            other => Err(self.expected(other, "a colon")),
        }
    }

    #[inline(always)]
    pub fn span(self, at: usize) -> Result<Span, Flaw> {
        Ok(Span { start: at as u32, end: self.value(at)? as u32 })
    }

    /// Whether a string has a backslash.
    #[inline(always)]
    pub fn is_escaped(self, string: Range<usize>) -> bool {
        let backslash = |at: usize| self.matching(at, |byte| byte == b'\\').trailing_zeros() as usize;
        string.clone().step_by(16).any(|at| backslash(at) < (string.end - at).min(16))
    }

    /// Appends what a string spells. The range has its quotes.
    pub fn unescape(self, string: Range<usize>, out: &mut String) -> Result<(), Flaw> {
        let text: String = serde_json::from_str(&self.block.text()[string.clone()])
            .map_err(|_| Flaw::new(string.start, "a string has an escape that JSON does not allow"))?;
        out.push_str(&text);
        Ok(())
    }

    /// What a string spells.
    pub fn text<'s>(self, string: Span, scratch: &'s mut String) -> Result<&'s str, Flaw>
    where
        'a: 's,
    {
        if !self.is_escaped(string.range()) {
            return Ok(&self.block.text()[string.start as usize + 1..string.end as usize - 1]);
        }
        scratch.clear();
        self.unescape(string.range(), scratch).map(|()| scratch.as_str())
    }

    #[cold]
    pub fn expected(self, at: usize, what: &str) -> Flaw {
        let text = self.block.text();
        match text.get(at..).and_then(|rest| rest.chars().next()) {
            Some(found) => Flaw::new(at, format_args!("the JSON has {found:?} in place of {what}")),
            None => Flaw::new(text.len(), format_args!("the JSON ends without {what}")),
        }
    }
}

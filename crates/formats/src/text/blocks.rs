//! The text of a file, a block at a time. What a parser leaves of one block begins the next.
#![allow(unsafe_code)]

use std::fmt::Display;
use std::io::Read;
use std::ops::Range;

use arrow::buffer::Buffer;
use rddql_expr::{Error, Result};

use super::decode::Wrapping;
use super::shape::Place;
use crate::kernels::PADDING;
use crate::storage::{Source, StoredFile};

/// No record may be longer than this, which is also where the search for a closing quote ends.
const MAX_RECORD_BYTES: usize = 256 << 20;

/// A file of text. Offsets count the bytes of its text, as UTF-8.
#[derive(Clone)]
pub(crate) struct TextFile {
    /// Its position among the files of its table.
    pub index: usize,
    pub stored: StoredFile,
    pub(super) wrapping: Wrapping,
}

/// Some text, followed by [`PADDING`] that a parser may load but must ignore.
pub(crate) struct Block {
    buffer: Buffer,
    len: usize,
    start: Place,
    /// Whether the file ends here.
    pub is_last: bool,
}

/// What is wrong at some position of a block.
#[derive(Debug)]
pub(crate) struct Flaw {
    pub at: usize,
    pub message: Box<str>,
}

impl Flaw {
    #[cold]
    pub fn new(at: usize, message: impl Display) -> Self {
        Self { at, message: message.to_string().into() }
    }

    /// The same flaw in a block that starts this many bytes earlier.
    pub fn after(self, bytes: usize) -> Self {
        Self { at: self.at + bytes, ..self }
    }
}

impl Block {
    /// The first `len` bytes, less any character that they cut in two.
    fn new(mut bytes: Vec<u8>, mut len: usize, start: Place, is_last: bool) -> Result<Self, Flaw> {
        if let Err(error) = simdutf8::compat::from_utf8(&bytes[..len]) {
            len = error.valid_up_to();
            if is_last || error.error_len().is_some() {
                let advice = "unless it is UTF-8, name the file's encoding, as in encoding = 'windows-1252'";
                return Err(Flaw::new(len, format_args!("the text has an invalid byte; {advice}")));
            }
        }
        bytes.extend([0; PADDING]);
        Ok(Self { buffer: bytes.into(), len, start, is_last })
    }

    #[inline(always)]
    pub fn text(&self) -> &str {
        // SAFETY: `new` has checked these bytes.
        unsafe { str::from_utf8_unchecked(&self.buffer[..self.len]) }
    }

    #[inline(always)]
    pub fn padded(&self) -> &[u8] {
        &self.buffer
    }

    pub(super) fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    pub fn place(&self, at: usize) -> Place {
        Place { offset: self.start.offset + at as u64, ..self.start }
    }

    /// A block of its own for the text in `range`, whose ends are those of characters.
    pub fn part(&self, range: Range<usize>) -> Self {
        let (len, is_last) = (self.text()[range.clone()].len(), self.is_last && range.end == self.len);
        let buffer = [&self.buffer[range.clone()], &[0; PADDING]].concat().into();
        Self { buffer, len, start: self.place(range.start), is_last }
    }
}

pub(super) struct Blocks {
    file: TextFile,
    source: Source,
    /// Unless the stored bytes are the text.
    unwrapped: Option<Box<dyn Read + Send>>,
    /// What has been read but not parsed, and where it starts.
    left: Vec<u8>,
    pub offset: u64,
    end: u64,
    size: usize,
    /// Whether all that there is to read has been offered to the parser.
    pub is_spent: bool,
    /// Whether to pay for the number of a line in an error.
    pub counts_lines: bool,
}

impl TextFile {
    /// Whether reading can start anywhere.
    pub(super) fn is_seekable(&self) -> bool {
        self.wrapping.is_none()
    }

    /// The text in `range`, which may reach beyond the end, in blocks of about `size` bytes.
    pub(super) fn blocks(&self, range: Range<u64>, size: usize) -> Result<Blocks> {
        let source = self.stored.open()?;
        let unwrapped = (!self.is_seekable()).then(|| {
            let mut text = self.wrapping.text(&source)?;
            std::io::copy(&mut text.by_ref().take(range.start), &mut std::io::sink()).map(|_| text)
        });
        let unwrapped = unwrapped.transpose().map_err(|error| source.blame(error))?;
        if self.is_seekable() && range.end <= source.len() {
            source.announce(range.clone());
        }
        let end = if self.is_seekable() { range.end.min(source.len()) } else { range.end };
        let (file, offset) = (self.clone(), range.start);
        Ok(Blocks { file, source, unwrapped, left: Vec::new(), offset, end, size, is_spent: false, counts_lines: true })
    }

    /// The number of the line that an offset is in.
    pub(super) fn line(&self, offset: u64) -> Result<u64> {
        let (mut blocks, mut feeds, mut returns) = (self.blocks(0..offset, 1 << 20)?, 0, 0);
        while !blocks.is_spent {
            let bytes = blocks.read()?;
            feeds += memchr::memchr_iter(b'\n', &bytes).count() as u64;
            returns += memchr::memchr_iter(b'\r', &bytes).count() as u64;
            blocks.offset += bytes.len() as u64;
        }
        Ok(1 + if feeds > 0 { feeds } else { returns })
    }

    pub(super) fn reject(&self, message: impl Display) -> Error {
        Error::File { path: self.stored.path.clone(), message: message.to_string() }
    }
}

impl Blocks {
    /// What is left, and more after it. A long record doubles the block until it fits.
    fn read(&mut self) -> Result<Vec<u8>> {
        let from = self.offset + self.left.len() as u64;
        let wanted = self.end.saturating_sub(from).min(self.size.max(self.left.len()) as u64) as usize;
        let mut bytes = Vec::with_capacity(self.left.len() + wanted + PADDING);
        bytes.append(&mut self.left);
        let read = match &mut self.unwrapped {
            Some(text) => text.take(wanted as u64).read_to_end(&mut bytes),
            None => self.source.read(from, wanted, &mut bytes).map(|()| wanted),
        };
        self.source.check()?;
        let read = read.map_err(|error| self.source.blame(error))?;
        self.is_spent = read < wanted || from + read as u64 >= self.end;
        Ok(bytes)
    }

    /// What `parse` makes of the next block. It also says how many bytes it has taken.
    pub fn next<T>(&mut self, parse: impl FnOnce(&Block) -> Result<(usize, T), Flaw>) -> Result<Option<T>> {
        if self.is_spent {
            return Ok(None);
        }
        if self.left.len() >= MAX_RECORD_BYTES {
            let limit = MAX_RECORD_BYTES >> 20;
            return Err(
                self.blame(Flaw::new(0, format_args!("the record is over {limit} MiB long, or is never closed")))
            );
        }
        let bytes = self.read()?;
        let (total, start) = (bytes.len(), Place { file: self.file.index, offset: self.offset });
        let is_last = self.is_spent && (!self.file.is_seekable() || self.end == self.source.len());
        // The line feed that belongs to a last carriage return may be yet to come.
        let len = total - usize::from(!self.is_spent && bytes.ends_with(b"\r"));
        let block = Block::new(bytes, len, start, is_last).map_err(|flaw| self.blame(flaw))?;
        let (taken, parsed) = parse(&block).map_err(|flaw| self.blame(flaw))?;
        self.left.extend(&block.buffer[taken..total]);
        self.offset += taken as u64;
        Ok(Some(parsed))
    }

    /// Fails unless the parser has taken everything.
    pub fn check_finished(&self) -> Result<()> {
        if self.left.is_empty() { Ok(()) } else { Err(self.blame(Flaw::new(0, "the record does not end"))) }
    }

    fn blame(&self, Flaw { at, message }: Flaw) -> Error {
        let offset = self.offset + at as u64;
        match self.counts_lines.then(|| self.file.line(offset)) {
            Some(Ok(line)) => self.file.reject(format_args!("line {line}: {message}")),
            _ => self.file.reject(format_args!("byte {offset}: {message}")),
        }
    }
}

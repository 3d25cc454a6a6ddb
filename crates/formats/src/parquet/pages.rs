//! The pages of a column chunk: found by their headers, and read and decompressed only when asked for.

use std::cell::RefCell;
use std::io;
use std::ops::Range;

use arrow::buffer::Buffer;

use super::damaged;
use super::file::Chunk;
use super::header::{Encoding, Header, Kind};
use crate::kernels::PADDING;
use crate::snappy;
use crate::storage::Source;

/// How many bytes to read in the hope that they hold a whole header.
const HEADER_GUESS: usize = 256;
/// A thread keeps its buffer for compressed bytes up to this size.
const MAX_KEPT_BYTES: usize = 16 << 20;

thread_local! {
    /// The same memory serves every page, so it stays in the cache.
    static COMPRESSED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codec {
    None,
    Snappy,
    Zstd,
}

/// A page that has not been read.
#[derive(Clone, Copy)]
pub(super) struct Page {
    pub header: Header,
    offset: u64,
}

/// Some bytes, and at least [`PADDING`] more after them that a kernel may load but must ignore.
#[derive(Clone)]
pub(super) struct Padded {
    pub buffer: Buffer,
    len: usize,
}

impl Padded {
    pub fn new(mut bytes: Vec<u8>) -> Self {
        let len = bytes.len();
        bytes.extend([0; PADDING]);
        Self { buffer: bytes.into(), len }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    pub fn padded(&self) -> &[u8] {
        &self.buffer[..self.len + PADDING]
    }

    /// Takes the first `len` bytes off the front.
    pub fn split_off(&mut self, len: usize) -> io::Result<Padded> {
        let rest = self.len.checked_sub(len).ok_or_else(|| damaged("a page ends too early"))?;
        let front = Self { buffer: self.buffer.clone(), len };
        *self = Self { buffer: self.buffer.slice(len), len: rest };
        Ok(front)
    }
}

pub(super) struct Pages {
    pub source: Source,
    pub chunk: Chunk,
    /// The bytes of the chunk from the next header on.
    rest: Range<u64>,
    /// The first of those bytes, if they came with the last page that was read.
    ahead: Vec<u8>,
}

impl Pages {
    pub fn new(source: Source, chunk: Chunk) -> Self {
        Self { source, rest: chunk.bytes.clone(), chunk, ahead: Vec::new() }
    }

    /// The next page. The caller knows from the rows so far that there must be one.
    pub fn next(&mut self) -> io::Result<Page> {
        let left = (self.rest.end - self.rest.start) as usize;
        let (header, header_bytes) = loop {
            let have = self.ahead.len();
            match Header::parse(&self.ahead) {
                Some(parsed) => break parsed,
                None if have == left => return Err(damaged("a page header is damaged or missing")),
                None => {
                    let more = (8 * have).max(HEADER_GUESS).min(left - have);
                    self.source.read(self.rest.start + have as u64, more, &mut self.ahead)?;
                }
            }
        };
        if header_bytes + header.compressed_bytes > left || header.uncompressed_bytes > self.chunk.uncompressed_bytes {
            return Err(damaged("a page is larger than its column"));
        }
        let offset = self.rest.start + header_bytes as u64;
        self.rest.start = offset + header.compressed_bytes as u64;
        self.ahead.drain(..self.ahead.len().min(header_bytes + header.compressed_bytes));
        Ok(Page { header, offset })
    }

    /// The entries of a dictionary page.
    pub fn dictionary(&mut self, page: Page) -> io::Result<Padded> {
        let codec = self.chunk.codec;
        self.read(page, |bytes| codec.decompress(bytes, page.header.uncompressed_bytes))
    }

    /// The definition levels, if the column has any, and the values of a data page.
    pub fn data(&mut self, page: Page) -> io::Result<(Option<Padded>, Padded)> {
        let (codec, nullable, size) = (self.chunk.codec, self.chunk.nullable, page.header.uncompressed_bytes);
        self.read(page, |bytes| match page.header.kind {
            Kind::DataV2 { repetition_bytes, definition_bytes, compressed } => {
                let level_bytes = repetition_bytes + definition_bytes;
                if level_bytes > bytes.len().min(size) {
                    return Err(damaged("a page's levels are larger than the page"));
                }
                let (levels, values) = bytes.split_at(level_bytes);
                let codec = if compressed && !values.is_empty() { codec } else { Codec::None };
                let levels = nullable.then(|| Padded::new(levels[repetition_bytes..].to_vec()));
                Ok((levels, codec.decompress(values, size - level_bytes)?))
            }
            _ if !nullable => Ok((None, codec.decompress(bytes, size)?)),
            Kind::DataV1 { levels: Encoding::Hybrid } => {
                let mut values = codec.decompress(bytes, size)?;
                let level_bytes: u32 = bytemuck::pod_read_unaligned(values.split_off(4)?.bytes());
                Ok((Some(values.split_off(u32::from_le(level_bytes) as usize)?), values))
            }
            _ => Err(damaged("a page's levels have an encoding that its column does not declare")),
        })
    }

    fn read<T>(&mut self, page: Page, decode: impl FnOnce(&[u8]) -> io::Result<T>) -> io::Result<T> {
        let len = page.header.compressed_bytes;
        let header_follows = page.offset + len as u64 == self.rest.start && self.ahead.is_empty();
        let extra = if header_follows { HEADER_GUESS.min((self.rest.end - self.rest.start) as usize) } else { 0 };
        COMPRESSED.with_borrow_mut(|bytes| {
            bytes.clear();
            self.source.read(page.offset, len + extra, bytes)?;
            self.ahead.extend(&bytes[len..]);
            let decoded = decode(&bytes[..len]);
            if bytes.capacity() > MAX_KEPT_BYTES {
                *bytes = Vec::new();
            }
            decoded
        })
    }
}

impl Codec {
    fn decompress(self, compressed: &[u8], size: usize) -> io::Result<Padded> {
        let reserve = || {
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(size + PADDING).map(|()| bytes)
        };
        let bytes = match self {
            Self::None if compressed.len() == size => {
                let mut bytes = reserve()?;
                bytes.extend(compressed);
                Some(bytes)
            }
            Self::None => None,
            Self::Snappy => snappy::decompress(compressed, size),
            Self::Zstd => {
                let mut bytes = reserve()?;
                ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(compressed, &mut bytes)).ok().map(|_| bytes)
            }
        };
        bytes.filter(|bytes| bytes.len() == size).map(Padded::new).ok_or_else(|| damaged("a page does not decompress"))
    }
}

//! Our own reader for a chunk of a flat column.
//!
//! It is lazy at each level: a page is read when a selected row lies in it, the dictionary when such a page has
//! codes, and a value is decoded only if its row is selected.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use rddql_expr::{BATCH_ROWS, Column, Ints, Result, simd, vectorised};

use super::damaged;
use super::file::Chunk;
use super::header::{Encoding, Kind};
use super::hybrid::Hybrid;
use super::pages::{Page, Pages};
use super::plain::Plain;
use crate::Scan;
use crate::scan::{ColumnReader, Counter, Selection};
use crate::storage::Source;

/// Roughly the nanoseconds that it takes to read and decompress a byte.
const COST_PER_BYTE: f64 = 0.15;
/// Dictionaries of up to this many integers are narrowed to 32 bits if they fit, which makes look-ups faster.
const MAX_NARROWED_ENTRIES: usize = 4096;

pub(super) struct ChunkReader {
    pages: Pages,
    scan: Arc<Scan>,
    dictionary: Dictionary,
    /// The rows of the current page that have not been passed.
    rows: Range<usize>,
    page: Current,
}

enum Dictionary {
    Missing,
    Unread(Page),
    Read(ArrayRef),
}

enum Current {
    None,
    Unread(Page),
    Open(Decoder),
}

/// The rest of a data page.
struct Decoder {
    /// One for a row that has a value and zero for a NULL, unless the column is required.
    levels: Option<Hybrid>,
    values: Values,
}

enum Values {
    Plain(Plain),
    Coded(Hybrid, ArrayRef),
}

impl ChunkReader {
    pub fn new(source: Source, chunk: Chunk, scan: Arc<Scan>) -> Self {
        Self {
            pages: Pages::new(source, chunk),
            scan,
            dictionary: Dictionary::Missing,
            rows: 0..0,
            page: Current::None,
        }
    }

    /// Moves to the page that holds `row`, reading only headers.
    fn find_page(&mut self, row: usize) -> io::Result<()> {
        while self.rows.end <= row {
            let page = self.pages.next()?;
            match page.header.kind {
                Kind::Other => {}
                Kind::Dictionary => self.dictionary = Dictionary::Unread(page),
                Kind::DataV1 { .. } | Kind::DataV2 { .. } => {
                    self.leave_page();
                    (self.rows, self.page) = (self.rows.end..self.rows.end + page.header.values, Current::Unread(page));
                }
            }
        }
        Ok(())
    }

    fn leave_page(&mut self) {
        if let Current::Unread(_) = std::mem::replace(&mut self.page, Current::None) {
            self.scan.counters.add(Counter::PagesSkipped, 1);
        }
    }

    fn decode(&mut self, row: usize, selection: &Selection) -> io::Result<Column> {
        if let Current::Unread(page) = self.page {
            self.page = Current::Open(self.open(page)?);
        }
        let Current::Open(decoder) = &mut self.page else { unreachable!("`boundary` has found the page") };
        decoder.skip(row - self.rows.start)?;
        self.rows.start = row + selection.window();
        decoder.read(selection)
    }

    fn open(&mut self, page: Page) -> io::Result<Decoder> {
        let dictionary = (page.header.encoding == Encoding::Dictionary).then(|| self.dictionary()).transpose()?;
        let (levels, mut data) = self.pages.data(page)?;
        self.count(Counter::PagesRead, page);
        let values = match (dictionary, page.header.encoding) {
            // A page of NULLs may lack even the width of its codes.
            (Some(entries), _) if data.bytes().is_empty() => Values::Coded(Hybrid::new(data, 0)?, entries),
            (Some(entries), _) => {
                let width = data.split_off(1)?.bytes()[0];
                Values::Coded(Hybrid::new(data, width.into())?, entries)
            }
            (None, Encoding::Plain) => Values::Plain(Plain { layout: self.pages.chunk.layout, rest: data }),
            (None, _) => return Err(damaged("a page has an encoding that its column does not declare")),
        };
        Ok(Decoder { levels: levels.map(|levels| Hybrid::new(levels, 1)).transpose()?, values })
    }

    fn dictionary(&mut self) -> io::Result<ArrayRef> {
        let page = match &self.dictionary {
            Dictionary::Read(entries) => return Ok(entries.clone()),
            Dictionary::Unread(page) if matches!(page.header.encoding, Encoding::Plain | Encoding::Dictionary) => *page,
            _ => return Err(damaged("a page refers to a dictionary that is missing")),
        };
        let mut plain = Plain { layout: self.pages.chunk.layout, rest: self.pages.dictionary(page)? };
        let entries = narrowed(plain.read(&Selection::all(page.header.values))?.flat());
        self.count(Counter::DictionariesRead, page);
        self.dictionary = Dictionary::Read(entries.clone());
        Ok(entries)
    }

    fn count(&self, kind: Counter, page: Page) {
        self.scan.counters.add(kind, 1);
        self.scan.counters.add(Counter::BytesRead, page.header.compressed_bytes);
    }
}

fn narrowed(entries: ArrayRef) -> ArrayRef {
    match Ints::of(&entries) {
        Some(Ints::I64(wide)) if wide.len() <= MAX_NARROWED_ENTRIES => {
            let narrow: Option<Vec<i32>> = wide.iter().map(|&value| value.try_into().ok()).collect();
            narrow.map_or(entries, |narrow| Ints::from(narrow).into_array(None))
        }
        _ => entries,
    }
}

impl ColumnReader for ChunkReader {
    fn boundary(&mut self, row: usize) -> Result<usize> {
        self.find_page(row).map_err(|error| self.pages.source.blame(error))?;
        Ok(self.rows.end)
    }

    fn read(&mut self, row: usize, selection: &Selection) -> Result<Column> {
        self.decode(row, selection).map_err(|error| self.pages.source.blame(error))
    }

    fn cost(&self) -> f64 {
        COST_PER_BYTE * self.pages.chunk.uncompressed_bytes as f64 / self.pages.chunk.rows as f64
    }
}

impl Drop for ChunkReader {
    fn drop(&mut self) {
        self.leave_page();
    }
}

impl Decoder {
    fn read(&mut self, selection: &Selection) -> io::Result<Column> {
        let Some(present) = self.present(selection.window())? else { return self.values.read(selection) };
        let values = self.values.read(&selection.among(&Selection::from_mask(&present)))?;
        let present = selection.bits(&present);
        let spread = values.take(&UInt32Array::new(simd::ranks(&present).into(), Some(NullBuffer::new(present))));
        Ok(if let Column::Flat(_) = values { Column::Flat(spread.flat()) } else { spread })
    }

    fn skip(&mut self, mut rows: usize) -> io::Result<()> {
        while rows > 0 {
            let step = rows.min(BATCH_ROWS);
            let values = self.present(step)?.map_or(step, |present| present.count_set_bits());
            match &mut self.values {
                Values::Plain(plain) => plain.skip(values)?,
                Values::Coded(codes, _) => codes.skip(values)?,
            }
            rows -= step;
        }
        Ok(())
    }

    /// Which of the next `rows` have a value; `None` if all do.
    fn present(&mut self, rows: usize) -> io::Result<Option<BooleanBuffer>> {
        let Some(levels) = &mut self.levels else { return Ok(None) };
        if levels.skip_repeats(1, rows)? {
            return Ok(None);
        }
        let present = levels.read_bits(rows)?;
        Ok((present.count_set_bits() < rows).then_some(present))
    }
}

impl Values {
    fn read(&mut self, selection: &Selection) -> io::Result<Column> {
        match self {
            Self::Plain(plain) => plain.read(selection),
            Self::Coded(codes, entries) => {
                let codes = codes.read(selection)?;
                let greatest = vectorised!(codes.iter().fold(0, |greatest, &code| greatest.max(code)));
                if greatest as usize >= entries.len() && !codes.is_empty() {
                    return Err(damaged("a code is beyond its dictionary"));
                }
                Ok(Column::Dictionary { codes: UInt32Array::new(codes, None), values: entries.clone() })
            }
        }
    }
}

//! The records of a block as a grid of fields.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::separators::{Quoting, Separators};
use super::{Csv, Dialect};
use crate::text::{Block, Cell, Cells, Flaw, Kinds};

/// Field `column` of a row lies between `ends[row * stride + column]` and the entry after it.
pub(super) struct Grid<'a> {
    csv: &'a Csv,
    block: &'a Block,
    ends: Vec<u32>,
    stride: usize,
    quoting: Quoting,
    pub rows: usize,
    /// The bytes that the records take.
    pub taken: usize,
}

#[inline(always)]
pub(super) fn between(before: u32, end: u32) -> Range<usize> {
    before.wrapping_add(1) as usize..end as usize
}

impl Separators {
    /// Each record, as the position before its first field and then the end of each field.
    pub fn records<'a>(&'a self, block: &'a Block, delimiter: u8) -> impl Iterator<Item = &'a [u32]> {
        let (bytes, mut rest) = (block.padded(), &self.ends[..]);
        std::iter::from_fn(move || {
            let fields = 1 + rest[1..].iter().position(|&end| bytes[end as usize] != delimiter)?;
            let is_crlf = bytes[rest[fields] as usize..].starts_with(b"\r\n") && fields + 1 < rest.len();
            let record = &rest[..=fields];
            rest = &rest[fields + usize::from(is_crlf)..];
            Some(record)
        })
    }
}

impl Dialect {
    /// Whether some fields hold nothing but spaces.
    #[inline(always)]
    pub(super) fn are_blank(&self, bytes: &[u8], fields: &[u32]) -> bool {
        let is_blank = |byte: &u8| *byte == self.delimiter || *byte == b' ' || *byte == b'\t';
        fields.len() < 2 || bytes[between(fields[0], fields[fields.len() - 1])].iter().all(is_blank)
    }

    /// A field, however it is quoted. One whose quotes do not enclose it is text, quotes and all.
    pub(super) fn cell(&self, bytes: &[u8], Range { mut start, end }: Range<usize>) -> Cell {
        let field = &bytes[start..end];
        let first = start + field.iter().take_while(|byte| **byte == b' ').count();
        let last = start + field.iter().rposition(|byte| *byte != b' ').unwrap_or(0);
        if first < last && bytes[first] == self.quote && self.closing_quote(&bytes[..end], first) == Some(last) {
            let is_plain =
                memchr::memchr2(self.quote, self.escape.unwrap_or(self.quote), &bytes[first + 1..last]).is_none();
            return if is_plain { Cell::Plain(first + 1..last) } else { Cell::Escaped(first..last + 1) };
        }
        if first < last && self.backslashed(&bytes[first..=last]).is_some() {
            return Cell::Escaped(first..last + 1);
        }
        if self.skips_spaces {
            start = first;
        }
        match self.escape {
            _ if start == end => Cell::Null,
            Some(escape) if field.contains(&escape) && bytes[start] != self.quote => Cell::Escaped(start..end),
            _ => Cell::Plain(start..end),
        }
    }

    /// The dialect with backslashes, if only that encloses a field. The first lines of a file need not show it.
    fn backslashed(&self, field: &[u8]) -> Option<Self> {
        let encloses = |dialect: &Self| dialect.closing_quote(field, 0) == Some(field.len() - 1);
        let may_be = self.escape.is_none() && field[0] == self.quote && field.contains(&b'\\') && !encloses(self);
        may_be.then_some(Self { escape: Some(b'\\'), ..*self }).filter(encloses)
    }

    /// Appends the text of an escaped cell.
    pub(super) fn unescape(&self, field: &str, out: &mut String) {
        if let Some(backslashed) = self.backslashed(field.as_bytes()) {
            return backslashed.unescape(field, out);
        }
        let is_quoted = field.as_bytes()[0] == self.quote;
        let mut rest = if is_quoted { &field[1..field.len() - 1] } else { field };
        let escape = self.escape.unwrap_or(self.quote);
        while let Some(at) = memchr::memchr2(if is_quoted { self.quote } else { escape }, escape, rest.as_bytes()) {
            let is_special = |next| [self.quote, self.delimiter, escape, b'\n', b'\r'].contains(next);
            let escapes = usize::from(rest.as_bytes().get(at + 1).is_some_and(is_special));
            out.push_str(&rest[..at]);
            out.push_str(&rest[at + escapes..=at + escapes]);
            rest = &rest[at + escapes + 1..];
        }
        out.push_str(rest);
    }
}

impl Csv {
    pub(super) fn grid<'a>(&'a self, block: &'a Block) -> Result<Grid<'a>, Flaw> {
        let separators = self.dialect.separators(block)?;
        let taken = (separators.ends[separators.ends.len() - 1].wrapping_add(1) as usize).min(block.text().len());
        let quoting =
            if self.dialect.skips_spaces || !self.nulls.is_empty() { Quoting::Irregular } else { separators.quoting };
        let (stride, ends) = match [2, 1].into_iter().find(|&line_end| self.is_regular(block, &separators, line_end)) {
            Some(line_end) => (self.fields + line_end - 1, separators.ends),
            None => (self.names.len() + 1, self.arrange(block, &separators)?),
        };
        Ok(Grid { csv: self, block, rows: ends.len().saturating_sub(1) / stride, ends, stride, quoting, taken })
    }

    /// Whether the separators are a grid as they stand: each line has all the fields, and `line_end` bytes after them.
    fn is_regular(&self, block: &Block, Separators { ends, line_ends, .. }: &Separators, line_end: usize) -> bool {
        let (bytes, stride) = (block.padded(), self.fields + line_end - 1);
        let rows = (ends.len() - 1) / stride;
        let is_regular = |row: &[u32]| {
            let is_ended = match bytes[row[self.fields] as usize..] {
                [b'\r', b'\n', ..] => line_end == 2,
                [end, ..] => line_end == 1 && end != self.dialect.delimiter,
                [] => false,
            };
            is_ended
                && (self.keeps_empty_rows || !self.dialect.are_blank(bytes, &row[..=self.fields]))
                && self.dialect.are_blank(bytes, &row[self.names.len()..=self.fields])
        };
        rows * stride == ends.len() - 1
            && rows * line_end == *line_ends
            && (0..rows).all(|row| is_regular(&ends[row * stride..=(row + 1) * stride]))
    }

    /// The grid of a block with blank lines, mixed line ends or short rows.
    fn arrange(&self, block: &Block, separators: &Separators) -> Result<Vec<u32>, Flaw> {
        let (bytes, columns, mut grid) = (block.padded(), self.names.len(), Vec::with_capacity(separators.ends.len()));
        for record in separators.records(block, self.dialect.delimiter) {
            let (fields, at) = (record.len() - 1, record[0].wrapping_add(1) as usize);
            if self.dialect.are_blank(bytes, record) && !(self.keeps_empty_rows && fields == columns) {
                self.has_skipped_nulls.fetch_or(fields == columns && columns > 1, Relaxed);
                continue;
            }
            if fields > self.fields || fields > columns && !self.dialect.are_blank(bytes, &record[columns..]) {
                let advice = "put quotes around values that hold the delimiter, or set delim, escape or skip";
                return Err(Flaw::new(at, format_args!("too many fields: {fields}, not {columns}; {advice}")));
            }
            if fields < columns && !self.pads_rows {
                let advice = "set null_padding = true to fill such rows with NULL";
                return Err(Flaw::new(at, format_args!("too few fields: {fields}, not {columns}; {advice}")));
            }
            grid.extend((0..=columns).map(|field| record[field.min(fields)]));
        }
        grid.push(0);
        Ok(grid)
    }
}

impl<'a> Grid<'a> {
    pub fn column(&'a self, column: usize) -> Fields<'a> {
        let Self { csv, block, stride, quoting, rows, .. } = *self;
        let ends = self.ends.get(column..).unwrap_or_default();
        Fields { csv, block, bytes: block.padded(), ends, stride, rows, quote: csv.dialect.quote, quoting }
    }
}

/// One column of a grid.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    csv: &'a Csv,
    block: &'a Block,
    bytes: &'a [u8],
    ends: &'a [u32],
    stride: usize,
    rows: usize,
    quote: u8,
    quoting: Quoting,
}

impl Fields<'_> {
    #[inline(never)]
    fn irregular_cell(&self, range: Range<usize>) -> Cell {
        let is_null =
            |range: &Range<usize>| self.csv.nulls.iter().any(|null| null.as_bytes() == &self.bytes[range.clone()]);
        match self.csv.dialect.cell(self.bytes, range) {
            Cell::Plain(range) | Cell::Escaped(range) if is_null(&range) => Cell::Null,
            cell => cell,
        }
    }
}

impl Cells for Fields<'_> {
    const HAS_BLANKS: bool = true;

    fn block(&self) -> &Block {
        self.block
    }

    fn len(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    fn cell(&self, row: usize) -> Cell {
        let Range { start, end } = between(self.ends[row * self.stride], self.ends[row * self.stride + 1]);
        if start >= end {
            return Cell::Null;
        }
        let quotes = usize::from(self.bytes[start] == self.quote);
        match self.quoting {
            Quoting::Plain => Cell::Plain(start + quotes..end - quotes),
            Quoting::Doubled if quotes == 0 => Cell::Plain(start..end),
            _ => self.irregular_cell(start..end),
        }
    }

    #[inline(always)]
    fn admitted(&self, _: usize) -> Kinds {
        Kinds::ALL
    }

    fn unescape(&self, range: Range<usize>, out: &mut String) -> Result<(), Flaw> {
        self.csv.dialect.unescape(&self.block.text()[range], out);
        Ok(())
    }
}

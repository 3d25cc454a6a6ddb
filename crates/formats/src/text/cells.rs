//! From the cells of one column of a block to its values.
//!
//! Each type has a short cut for its usual spelling. Any other cell takes the long way, which also asks whether it fits
//! the inferred type.
#![allow(unsafe_code)]

use std::ops::Range;

use arrow::array::{Array, BooleanBufferBuilder, MAX_INLINE_VIEW_LEN, StringViewArray, make_view};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use rddql_expr::{Column, Ints, Type, Value, vectorised};

use super::blocks::{Block, Flaw};
use super::evidence::{Kinds, Spelling, truth};
use super::moment::{plain_date, plain_timestamp};
use super::number::{plain_float, plain_integer};
use super::reading::Scalar;
use super::shape::{Shape, excerpt};

/// Where the text of a value is in its block.
pub(crate) enum Cell {
    Null,
    Plain(Range<usize>),
    Escaped(Range<usize>),
}

/// The cells of one column of a block.
pub(crate) trait Cells {
    /// Whether a cell of nothing but spaces is NULL, unless its column is text.
    const HAS_BLANKS: bool;

    fn block(&self) -> &Block;

    fn len(&self) -> usize;

    fn cell(&self, row: usize) -> Cell;

    /// The ways in which the format lets a cell be read.
    fn admitted(&self, row: usize) -> Kinds;

    /// Appends the text of an escaped cell.
    fn unescape(&self, range: Range<usize>, out: &mut String) -> Result<(), Flaw>;

    /// The text of a cell with its position, unless it is NULL or blank.
    fn text<'a>(&'a self, row: usize, scratch: &'a mut String) -> Result<Option<(&'a str, usize)>, Flaw> {
        let (text, at) = match self.cell(row) {
            Cell::Null => return Ok(None),
            Cell::Plain(range) => (&self.block().text()[range.clone()], range.start),
            Cell::Escaped(range) => {
                scratch.clear();
                self.unescape(range.clone(), scratch)?;
                (scratch.as_str(), range.start)
            }
        };
        Ok((!Self::HAS_BLANKS || !text.trim_ascii().is_empty()).then_some((text, at)))
    }

    /// Takes note of each cell.
    fn observe(&self, shape: &mut Shape, spelling: &Spelling) -> Result<(), Flaw> {
        let mut scratch = String::new();
        for row in 0..self.len() {
            if shape.is_plainly_text() {
                break;
            }
            if let Some((text, at)) = self.text(row, &mut scratch)? {
                shape.add(text, self.admitted(row), spelling, self.block().place(at));
            }
        }
        Ok(())
    }
}

/// The values of some cells. `name` is that of their column.
pub(crate) fn convert<C: Cells>(cells: &C, scalar: &Scalar, name: &str) -> Result<Column, Flaw> {
    let (job, bytes) = (Conversion { cells, scalar, name }, cells.block().padded());
    let int = |value: Value| value.as_int().unwrap_or(0);
    Ok(match &scalar.ty {
        Type::Text => {
            if scalar.is_inferred() {
                job.values(|_| None::<()>, |_| ())?;
            }
            texts(cells)?
        }
        Type::Bool if scalar.is_inferred() => {
            let (values, nulls) = job.values(|range| truth(&bytes[range]), |value| value == Value::Bool(true))?;
            Column::from_bools(BooleanBuffer::collect_bool(values.len(), |row| values[row]), nulls)
        }
        Type::Int64 => {
            let (values, nulls) = job.values(
                #[inline(always)]
                |range| plain_integer(bytes, range),
                |value| int(value) as i64,
            )?;
            Column::from_ints(values, nulls)
        }
        Type::Float32 | Type::Float64 => {
            let mark = if scalar.kinds.has_any(Kinds::POINT) { b'.' } else { b',' };
            let is_sure = scalar.ty == Type::Float64 && scalar.kinds != Kinds::NUMBERS;
            let float = |value| if let Value::Float(float) = value { float } else { 0.0 };
            let (values, nulls) = job.values(
                #[inline(always)]
                |range| plain_float(bytes, range, mark).filter(|_| is_sure),
                float,
            )?;
            Column::from_floats(values, nulls)
        }
        Type::Date => {
            let is_usual = !scalar.has_date_format();
            let (values, nulls) = job.values(
                #[inline(always)]
                |range| plain_date(bytes, range).filter(|_| is_usual),
                |value| int(value) as i32,
            )?;
            Column::from_ints(values, nulls)
        }
        Type::Timestamp | Type::TimestampTz => {
            let (is_usual, is_zoned) = (!scalar.has_date_format(), scalar.ty == Type::TimestampTz);
            let zones: &[&[u8]] = if is_zoned { &[b"Z", b"+00", b"+00:00"] } else { &[b""] };
            let plain = |range: Range<usize>| {
                let zone = zones.iter().find(|zone| is_usual && (!is_zoned || bytes[range.clone()].ends_with(zone)))?;
                plain_timestamp(bytes, range.start..range.end - zone.len())
            };
            let (values, nulls) = job.values(plain, |value| int(value) as i64)?;
            Column::from_ints(values, nulls)
        }
        _ if scalar.kinds != Kinds::NONE => {
            let (values, nulls) = job.values(|_| None, int)?;
            Column::from_ints(Ints::narrowed(values), nulls)
        }
        _ => job.cast()?,
    })
}

struct Conversion<'a, C> {
    cells: &'a C,
    scalar: &'a Scalar,
    name: &'a str,
}

impl<C: Cells> Conversion<'_, C> {
    #[inline(always)]
    fn values<T: Copy + Default>(
        &self,
        short_cut: impl Fn(Range<usize>) -> Option<T>,
        native: impl Fn(Value) -> T,
    ) -> Result<(Vec<T>, Option<NullBuffer>), Flaw> {
        let (cells, kinds) = (self.cells, self.scalar.kinds);
        let (mut values, mut nulls, mut scratch) =
            (vec![T::default(); cells.len()], Nulls::new(cells.len()), String::new());
        vectorised! {
            for (row, value) in values.iter_mut().enumerate() {
                match cells.cell(row) {
                    Cell::Null => nulls.set(row),
                    Cell::Plain(range) if cells.admitted(row).has_any(kinds) && let Some(plain) = short_cut(range.clone()) => *value = plain,
                    _ => match self.long_way(row, &mut scratch)? {
                        Value::Null => nulls.set(row),
                        other => *value = native(other),
                    },
                }
            }
            Ok(())
        }?;
        Ok((values, nulls.finish()))
    }

    #[inline(never)]
    fn long_way(&self, row: usize, scratch: &mut String) -> Result<Value, Flaw> {
        let Some((text, at)) = self.cells.text(row, scratch)? else { return Ok(Value::Null) };
        let value = self.scalar.fits(text, self.cells.admitted(row)).then(|| self.scalar.value(text));
        value.flatten().ok_or_else(|| self.misfit(text, at))
    }

    /// A declared type that is read as `CAST` reads it.
    fn cast(&self) -> Result<Column, Flaw> {
        let values =
            texts(self.cells)?.cast(&Type::Text, &self.scalar.ty, true).map_err(|error| Flaw::new(0, error))?;
        let mut scratch = String::new();
        for row in (!&values.valid_rows()).set_indices() {
            if let Some((text, at)) = self.cells.text(row, &mut scratch)? {
                return Err(self.misfit(text, at));
            }
        }
        Ok(values)
    }

    fn misfit(&self, text: &str, at: usize) -> Flaw {
        let option = match self.scalar.kinds {
            kinds if kinds.has_any(Kinds::DATES) => "types, dateformat or nullstr",
            kinds if kinds.has_any(Kinds::NUMBERS) => "types, decimal_separator or nullstr",
            _ => "types or nullstr",
        };
        let (name, text, ty) = (self.name, excerpt(text), &self.scalar.ty);
        Flaw::new(at, format_args!("the column \"{name}\" has '{text}', which is no exact {ty}; set {option}"))
    }
}

/// Views of the block itself, but for the cells that have escapes.
pub(crate) fn texts(cells: &impl Cells) -> Result<Column, Flaw> {
    let (block, mut unescaped) = (cells.block(), String::new());
    let (mut views, mut nulls) = (vec![0; cells.len()], Nulls::new(cells.len()));
    let (text, bytes) = (block.text(), block.padded());
    vectorised! {
        for (row, view) in views.iter_mut().enumerate() {
            match cells.cell(row) {
                Cell::Null => nulls.set(row),
                Cell::Plain(range) => {
                    let (start, len) = (range.start, text[range].len());
                    let head = u128::from_le_bytes(bytes[start..start + 16].try_into().expect("sixteen bytes"));
                    let place = if len > MAX_INLINE_VIEW_LEN as usize { (start as u128) << 64 } else { 0 };
                    *view = len as u128 | (head & KEPT_BYTES[len.min(KEPT_BYTES.len() - 1)] | place) << 32;
                }
                Cell::Escaped(range) => {
                    let start = unescaped.len();
                    cells.unescape(range, &mut unescaped)?;
                    *view = make_view(&unescaped.as_bytes()[start..], 1, start as u32);
                }
            }
        }
        Ok(())
    }?;
    let buffers = [block.buffer().clone(), unescaped.into_bytes().into()];
    // SAFETY: each view was made from a `str`, which lies at that offset of that buffer unless it is inline.
    let texts = unsafe { StringViewArray::new_unchecked(views.into(), buffers.to_vec().into(), nulls.finish()) };
    debug_assert!(texts.to_data().validate_full().is_ok());
    Ok(Column::from_array(texts))
}

/// The bytes that a view holds of a text of each length: all of a short one, and the first four of a long one.
const KEPT_BYTES: [u128; MAX_INLINE_VIEW_LEN as usize + 2] = {
    let (mut masks, mut len) = ([u32::MAX as u128; _], 0);
    while len <= MAX_INLINE_VIEW_LEN as usize {
        (masks[len], len) = ((1 << (8 * len)) - 1, len + 1);
    }
    masks
};

struct Nulls(BooleanBufferBuilder);

impl Nulls {
    fn new(rows: usize) -> Self {
        let mut valid = BooleanBufferBuilder::new(rows);
        valid.append_n(rows, true);
        Self(valid)
    }

    #[inline(always)]
    fn set(&mut self, row: usize) {
        self.0.set_bit(row, false);
    }

    fn finish(mut self) -> Option<NullBuffer> {
        Some(NullBuffer::new(self.0.finish())).filter(|nulls| nulls.null_count() > 0)
    }
}

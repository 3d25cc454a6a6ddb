//! The PLAIN encoding, in which dictionaries and the pages without one hold their values.
#![allow(unsafe_code)]

use std::io;

use arrow::array::BinaryViewArray;
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, DataType, TimeUnit};
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;
use rddql_expr::{Column, Ints, simd};

use super::damaged;
use super::pages::Padded;
use crate::kernels;
use crate::scan::Selection;

/// The longest string that an Arrow view holds within itself.
const INLINE_BYTES: usize = 12;
const PREFETCH_BYTES: usize = 2048;

/// How a column's values are stored, for the types whose stored values are the ones that the engine holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    I32,
    I64,
    F32,
    F64,
    /// A decimal of this many bytes, at most 16.
    BigEndian(usize),
    Text,
    Binary,
}

impl Layout {
    /// The layout of a column that the `parquet` crate would read as `ty`.
    pub fn of(column: &ColumnDescriptor, ty: &DataType) -> Option<Self> {
        use DataType as A;
        use TimeUnit::{Microsecond, Nanosecond};
        let is_decimal = matches!(ty, A::Decimal32(..) | A::Decimal64(..) | A::Decimal128(..));
        Some(match (column.physical_type(), ty) {
            (Physical::INT32, A::Int8 | A::Int16 | A::Int32 | A::Date32) => Self::I32,
            (Physical::INT64, A::Int64 | A::Time64(Microsecond)) => Self::I64,
            (Physical::INT64, A::Timestamp(Microsecond, _) | A::Timestamp(Nanosecond, None)) => Self::I64,
            (Physical::INT32, _) if is_decimal => Self::I32,
            (Physical::INT64, _) if is_decimal => Self::I64,
            (Physical::FIXED_LEN_BYTE_ARRAY, _) if is_decimal && (1..=16).contains(&column.type_length()) => {
                Self::BigEndian(column.type_length() as usize)
            }
            (Physical::FLOAT, A::Float32) => Self::F32,
            (Physical::DOUBLE, A::Float64) => Self::F64,
            (Physical::BYTE_ARRAY, A::Utf8 | A::LargeUtf8 | A::Utf8View) => Self::Text,
            (Physical::BYTE_ARRAY, A::Binary | A::LargeBinary | A::BinaryView) => Self::Binary,
            _ => return None,
        })
    }

    /// The bytes of a value, unless they vary.
    fn width(self) -> Option<usize> {
        match self {
            Self::I32 | Self::F32 => Some(4),
            Self::I64 | Self::F64 => Some(8),
            Self::BigEndian(width) => Some(width),
            Self::Text | Self::Binary => None,
        }
    }
}

/// Reads the values of one page from front to back.
pub(super) struct Plain {
    pub layout: Layout,
    pub rest: Padded,
}

impl Plain {
    /// The selected ones of the next window of values.
    pub fn read(&mut self, selection: &Selection) -> io::Result<Column> {
        let Some(width) = self.layout.width() else { return self.read_strings(selection) };
        let data = self.rest.split_off(selection.window() * width)?;
        let ints = match self.layout {
            Layout::I32 => Ints::I32(little_endian(&data, selection, i32::from_le_bytes)),
            Layout::I64 => Ints::I64(little_endian(&data, selection, i64::from_le_bytes)),
            Layout::F64 => return Ok(Column::from_floats(little_endian(&data, selection, f64::from_le_bytes), None)),
            Layout::F32 => {
                let floats = selection.map(data.bytes().as_chunks().0, |bytes| f64::from(f32::from_le_bytes(bytes)));
                return Ok(Column::from_floats(floats, None));
            }
            _ => decimals(&data, width, selection),
        };
        Ok(Column::from_ints(ints, None))
    }

    pub fn skip(&mut self, count: usize) -> io::Result<()> {
        match self.layout.width() {
            Some(width) => self.rest.split_off(count * width).map(drop),
            None => self.split_strings(count).map(drop),
        }
    }

    /// Takes `count` strings off the front, with the offset of the length before each, and of their end.
    fn split_strings(&mut self, count: usize) -> io::Result<(Padded, Vec<u32>)> {
        let bytes = self.rest.bytes();
        if count > bytes.len() / 4 {
            return Err(damaged("a page ends too early"));
        }
        let (mut offsets, mut end) = (Vec::with_capacity(count + 1), 0);
        offsets.extend((0..count).map(|_| {
            let start = end;
            // Each load here waits for the one before, and a large page is no longer in the cache.
            simd::prefetch(bytes, start + PREFETCH_BYTES);
            // A length that is out of bounds leaves `end` out of bounds, which the split then reports.
            end += 4 + bytes.get(start..start + 4).map_or(0, |len| u32::from_le(bytemuck::pod_read_unaligned(len)))
                as usize;
            start as u32
        }));
        offsets.push(end as u32);
        Ok((self.rest.split_off(end)?, offsets))
    }

    fn read_strings(&mut self, selection: &Selection) -> io::Result<Column> {
        let (data, offsets) = self.split_strings(selection.window())?;
        let bytes = data.padded();
        let view = |start: u32, end: u32| view(bytes, start as usize, (end - start - 4) as usize);
        let views: ScalarBuffer<u128> = if selection.is_all() {
            simd::zip(&offsets[..selection.window()], &offsets[1..], view).into()
        } else {
            simd::map(selection.positions(), |row| view(offsets[row as usize], offsets[row as usize + 1])).into()
        };
        let buffers = [data.buffer.slice_with_length(0, data.bytes().len())].into();
        // SAFETY: each view is of bytes within the one buffer, and is laid out as Arrow specifies.
        let strings = unsafe { BinaryViewArray::new_unchecked(views, buffers, None) };
        if self.layout == Layout::Binary {
            return Ok(Column::from_array(strings));
        }
        // Lengths below 128 are ASCII, so then no character spans two strings, and one pass can check them all.
        let is_text = |bytes: &[u8]| simdutf8::basic::from_utf8(bytes).is_ok();
        let lengths = || offsets.iter().zip(&offsets[1..]).fold(0, |all, (start, end)| all | (end - start - 4));
        let all_at_once = !selection.is_sparse() && lengths() < 128 && is_text(data.bytes());
        if !all_at_once && !strings.bytes_iter().all(|string| string.is_ascii() || is_text(string)) {
            return Err(damaged("a text value is not valid UTF-8"));
        }
        // SAFETY: every string has just been found to be UTF-8.
        Ok(Column::from_array(unsafe { strings.to_string_view_unchecked() }))
    }
}

/// Arrow's view of the string of `len` bytes whose length is stored at `start`, in buffer 0.
#[inline(always)]
fn view(padded: &[u8], start: usize, len: usize) -> u128 {
    // Parquet's length and first bytes are already in the order that a view has them.
    let head = u128::from_le_bytes(*padded[start..].first_chunk().expect("padding follows"));
    let inline = head & u128::MAX >> (8 * (INLINE_BYTES - len.min(INLINE_BYTES)));
    let pointing = u128::from(head as u64) | (start as u128 + 4) << 96;
    std::hint::select_unpredictable(len <= INLINE_BYTES, inline, pointing)
}

/// The selected values, sharing the page if it is aligned for them.
fn little_endian<T: ArrowNativeType, const N: usize>(
    data: &Padded,
    selection: &Selection,
    convert: impl Fn([u8; N]) -> T + Copy,
) -> ScalarBuffer<T> {
    if cfg!(target_endian = "little") && data.buffer.as_ptr().cast::<T>().is_aligned() {
        return selection.values(ScalarBuffer::new(data.buffer.clone(), 0, selection.window()));
    }
    selection.map(data.bytes().as_chunks().0, convert)
}

fn decimals(data: &Padded, width: usize, selection: &Selection) -> Ints {
    let bytes = data.padded();
    if width > 8 {
        let wide = |row: u32| {
            let high = bytes[row as usize * width..].first_chunk().expect("padding follows");
            i128::from_be_bytes(*high) >> (128 - 8 * width)
        };
        Ints::narrowed(simd::map(selection.positions(), wide))
    } else if selection.is_sparse() {
        simd::map(selection.positions(), |row| kernels::big_endian_one(bytes, width, row as usize)).into()
    } else {
        Ints::I64(selection.values(kernels::big_endian(bytes, width, selection.window()).into()))
    }
}

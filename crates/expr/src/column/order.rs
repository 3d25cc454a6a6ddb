//! Keys that compare as values do, for every type: what sorting, grouping and joining need of nested values.
//!
//! A value's bytes are no prefix of another's, so keys can be joined end to end, and inverted to reverse their order.

use std::cmp::Ordering;

use arrow::array::{AsArray, BinaryViewArray, BinaryViewBuilder};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::DataType;

use super::{Column, Ints, Lists};
use crate::{Result, SortKey, Type};

/// Every value's first byte lies between these two.
const END: u8 = 0;
const NULL: u8 = u8::MAX;
const PRESENT: u8 = 128;

impl Column {
    /// Bytes that are equal and ordered as the values are. Inside a value NULL equals NULL and comes last.
    pub fn ordered_bytes(&self) -> Result<BinaryViewArray> {
        let encoder = Encoder::new(self)?;
        let (views, buffers, _) = encode(self.len(), |row, out| encoder.write(row, out)).into_parts();
        Ok(BinaryViewArray::new(views, buffers, self.nulls()))
    }

    /// The values of a `BLOB` column, or the UTF-8 of a `VARCHAR` one.
    pub fn binaries(&self) -> BinaryViewArray {
        let array = self.flat();
        array.as_string_view_opt().map_or_else(|| array.as_binary_view().clone(), |text| text.clone().to_binary_view())
    }
}

/// One key for each row. Keys that were made alike compare across batches.
pub(crate) enum Keys {
    Narrow(ScalarBuffer<i64>),
    Bytes(BinaryViewArray),
}

impl Keys {
    /// Whether [`Keys::new`] gives narrow keys for this type.
    pub fn are_narrow(ty: &Type) -> bool {
        ty.fits_i64() || ty.is_float() || *ty == Type::Bool
    }

    /// The keys of values of type `ty`. Those of NULL rows are arbitrary.
    pub fn new(column: &Column, ty: &Type) -> Result<Self> {
        Ok(match ty {
            _ if ty.fits_i64() => Self::Narrow(column.i64s()),
            _ if Self::are_narrow(ty) => {
                Self::Narrow(column.ranks().and_then(|ranks| ranks.to_i64()).expect("the ranks fit 64 bits"))
            }
            Type::Text | Type::Binary => Self::Bytes(column.binaries()),
            _ => Self::of_rows(std::slice::from_ref(column), &[])?,
        })
    }

    /// The keys of whole rows, NULLs included. Columns beyond `order` ascend, with NULLs last.
    pub fn of_rows(columns: &[Column], order: &[SortKey]) -> Result<Self> {
        let encoders = columns.iter().map(Encoder::new).collect::<Result<Vec<_>>>()?;
        Ok(Self::Bytes(encode(columns[0].len(), |row, out| {
            for (index, encoder) in encoders.iter().enumerate() {
                let start = out.len();
                encoder.write(row, out);
                match order.get(index) {
                    Some(key) if out[start] == NULL => out[start] = if key.nulls_first { END } else { NULL },
                    Some(key) if key.descending => out[start..].iter_mut().for_each(|byte| *byte = !*byte),
                    _ => {}
                }
            }
        })))
    }

    #[inline]
    pub fn compare(&self, a: usize, b: usize) -> Ordering {
        match self {
            Self::Narrow(keys) => keys[a].cmp(&keys[b]),
            Self::Bytes(keys) => keys.value(a).cmp(keys.value(b)),
        }
    }

    /// A number for each key that orders it as its first eight bytes do.
    pub fn starts(&self) -> ScalarBuffer<i64> {
        let start = |key: &[u8]| {
            let short = || (0..).zip(key).fold(0, |word, (at, &byte)| word | u64::from(byte) << (56 - 8 * at));
            (key.first_chunk().map_or_else(short, |eight| u64::from_be_bytes(*eight)) ^ 1 << 63) as i64
        };
        match self {
            Self::Narrow(keys) => keys.clone(),
            Self::Bytes(keys) => keys.bytes_iter().map(start).collect(),
        }
    }

    /// Sorts rows by their keys. Equal ones stay in order.
    pub fn sort(&self, rows: &mut [u32], descending: bool) {
        match self {
            Self::Narrow(keys) => rows.sort_by_key(|&row| keys[row as usize] ^ -i64::from(descending)),
            Self::Bytes(_) if descending => rows.sort_by(|&a, &b| self.compare(b as usize, a as usize)),
            Self::Bytes(_) => rows.sort_by(|&a, &b| self.compare(a as usize, b as usize)),
        }
    }
}

fn encode(rows: usize, write: impl Fn(usize, &mut Vec<u8>)) -> BinaryViewArray {
    let (mut keys, mut key) = (BinaryViewBuilder::with_capacity(rows), Vec::new());
    for row in 0..rows {
        key.clear();
        write(row, &mut key);
        keys.append_value(&key);
    }
    keys.finish()
}

struct Encoder {
    nulls: Option<NullBuffer>,
    parts: Parts,
}

enum Parts {
    Ranks(Ints),
    Bytes(BinaryViewArray),
    List(Lists, Box<Encoder>),
    Struct(Vec<Encoder>),
}

impl Encoder {
    fn new(column: &Column) -> Result<Self> {
        let parts = match column.entries().data_type() {
            _ if let Some(ranks) = column.ranks() => Parts::Ranks(ranks),
            DataType::Utf8View | DataType::BinaryView => Parts::Bytes(column.binaries()),
            DataType::Struct(_) => Parts::Struct(column.fields()?.iter().map(Self::new).collect::<Result<_>>()?),
            _ => {
                let lists = column.lists()?;
                let elements = Box::new(Self::new(&lists.elements)?);
                Parts::List(lists, elements)
            }
        };
        Ok(Self { nulls: column.nulls(), parts })
    }

    fn write(&self, row: usize, out: &mut Vec<u8>) {
        match &self.parts {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => out.push(NULL),
            Parts::Ranks(ranks) => {
                // The sign and length come first, so the bytes do not depend on the column's width.
                let rank = ranks.get(row);
                let len = 16 - (rank ^ (rank >> 127)).leading_zeros() as u8 / 8;
                out.push(if rank < 0 { PRESENT - 1 - len } else { PRESENT + len });
                out.extend_from_slice(&rank.to_be_bytes()[usize::from(16 - len)..]);
            }
            Parts::Bytes(values) => {
                out.push(PRESENT);
                for piece in values.value(row).split(|&byte| byte == 0) {
                    out.extend_from_slice(piece);
                    out.extend([0, 1]);
                }
                *out.last_mut().expect("there is a piece") = END;
            }
            Parts::List(lists, elements) => {
                out.push(PRESENT);
                lists.range(row).for_each(|element| elements.write(element, out));
                out.push(END);
            }
            Parts::Struct(fields) => {
                out.push(PRESENT);
                fields.iter().for_each(|field| field.write(row, out));
            }
        }
    }
}

//! Keys in one canonical form, which groups, joins and shuffles hash and compare.
//!
//! A key is a fixed number of words and a tail of bytes. Two keys are equal in SQL, with NULL equal to NULL, exactly
//! when both parts are, whatever encodings their columns had. The tail holds long strings and nested values, so most
//! keys have none.

mod rows;
mod table;

use arrow::array::BinaryViewArray;
use arrow::buffer::ScalarBuffer;
use rddql_expr::{Column, Expr, Result, Type};
pub use rows::{KeyRows, hashes};
pub use table::{KeyTable, NO_ROW, SharedKeyTable};

/// How many rows ahead a loop fetches what it will need.
const PREFETCH_DISTANCE: usize = 16;

/// How one column of a key is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// One word: the integer that holds the value.
    Integer,
    /// One word: the value's [rank](Column::ranks).
    Rank,
    /// Two words of rank.
    WideRank,
    /// Two words, which hold up to 12 bytes. Longer values are in the tail.
    Bytes,
    /// The [ordered bytes](Column::ordered_bytes) of a list, struct or map, held as `Bytes` are.
    Nested,
}

impl KeyKind {
    pub fn of(ty: &Type) -> Self {
        match ty {
            _ if ty.fits_i64() => Self::Integer,
            Type::Bool | Type::Float32 | Type::Float64 => Self::Rank,
            Type::Text | Type::Binary => Self::Bytes,
            _ if ty.is_nested() => Self::Nested,
            _ => Self::WideRank,
        }
    }

    /// A kind that holds both sides of a comparison, which may be integers of different widths.
    pub fn common(left: &Expr, right: &Expr) -> Self {
        let (left, right) = (Self::of(&left.without_widening().ty()), Self::of(&right.without_widening().ty()));
        if left == right { left } else { Self::WideRank }
    }
}

/// The ranks of a column whose kind is one word.
pub fn narrow_ranks(kind: KeyKind, column: &Column) -> ScalarBuffer<i64> {
    match kind {
        KeyKind::Integer => column.i64s(),
        _ => Column::from_ints(column.ranks().expect("the key's type has ranks"), None).i64s(),
    }
}

/// Bytes that are equal and ordered as the values of a text, binary or nested column are.
pub fn bytes_of(kind: KeyKind, column: &Column) -> Result<BinaryViewArray> {
    if kind == KeyKind::Nested { column.ordered_bytes() } else { Ok(column.binaries()) }
}

//! The columns that rows are ordered by, in a form that compares as SQL does.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::BinaryViewArray;
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use rddql_expr::{Column, Result, SortKey, Type, simd, vectorised};

use crate::keys::{KeyKind, bytes_of, narrow_ranks};

/// How one column is ordered.
#[derive(Clone, Copy)]
pub struct Direction {
    pub kind: KeyKind,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Direction {
    pub fn of(key: &SortKey) -> Self {
        Self { descending: key.descending, nulls_first: key.nulls_first, ..Self::ascending(&key.expr.ty()) }
    }

    pub fn ascending(ty: &Type) -> Self {
        Self { kind: KeyKind::of(ty), descending: false, nulls_first: false }
    }
}

#[derive(Clone)]
pub enum Values {
    Narrow(ScalarBuffer<i64>),
    Wide(ScalarBuffer<i128>),
    Bytes(BinaryViewArray),
}

/// One key of some rows. Those made with the same [`Direction`] compare with each other.
#[derive(Clone)]
pub struct KeyColumn {
    pub values: Values,
    pub nulls: Option<NullBuffer>,
    pub direction: Direction,
}

impl KeyColumn {
    pub fn new(column: &Column, direction: Direction) -> Result<Self> {
        let values = match direction.kind {
            KeyKind::Integer | KeyKind::Rank => Values::Narrow(narrow_ranks(direction.kind, column)),
            KeyKind::WideRank => Values::Wide(column.ranks().expect("the key's type has ranks").to_i128()),
            KeyKind::Bytes | KeyKind::Nested => Values::Bytes(bytes_of(direction.kind, column)?),
        };
        Ok(Self { values, nulls: column.nulls(), direction })
    }

    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline(always)]
    pub fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        let (is_null, other_is_null) = (self.is_null(row), other.is_null(other_row));
        if is_null || other_is_null {
            return if self.direction.nulls_first { other_is_null.cmp(&is_null) } else { is_null.cmp(&other_is_null) };
        }
        let ascending = match (&self.values, &other.values) {
            (Values::Narrow(a), Values::Narrow(b)) => a[row].cmp(&b[other_row]),
            (Values::Wide(a), Values::Wide(b)) => a[row].cmp(&b[other_row]),
            (Values::Bytes(a), Values::Bytes(b)) => a.value(row).cmp(b.value(other_row)),
            _ => unreachable!("the keys are of one kind"),
        };
        if self.direction.descending { ascending.reverse() } else { ascending }
    }

    /// The first of some ordered rows, none of them NULL, that is above a row of `other`, or else level with it too.
    #[inline]
    pub fn search(&self, rows: Range<usize>, other: &Self, other_row: usize, or_level: bool) -> usize {
        if let (Values::Narrow(own), Values::Narrow(other), false) =
            (&self.values, &other.values, self.direction.descending)
        {
            let bound = other[other_row];
            return rows.start + own[rows].partition_point(|&value| value < bound || !or_level & (value == bound));
        }
        first_where(rows, |row| {
            self.compare(row, other, other_row) >= if or_level { Ordering::Equal } else { Ordering::Greater }
        })
    }

    /// For each row after the first, whether it differs from the one before.
    pub fn changes(&self) -> BooleanBuffer {
        let differs = |row: usize| self.compare(row, self, row + 1).is_ne();
        match (&self.values, &self.nulls) {
            (Values::Narrow(values), None) => {
                vectorised!(simd::mask_pairs(&values[..values.len() - 1], &values[1..], |a, b| a != b))
            }
            (Values::Narrow(values), _) => BooleanBuffer::collect_bool(values.len() - 1, differs),
            (Values::Wide(values), _) => BooleanBuffer::collect_bool(values.len() - 1, differs),
            (Values::Bytes(values), _) => BooleanBuffer::collect_bool(values.views().len() - 1, differs),
        }
    }
}

/// The first of `rows` for which `test` holds, which it does for all later ones too; or their end.
#[inline(always)]
pub fn first_where(Range { mut start, mut end }: Range<usize>, mut test: impl FnMut(usize) -> bool) -> usize {
    while start < end {
        let middle = start + (end - start) / 2;
        if test(middle) { end = middle } else { start = middle + 1 }
    }
    start
}

/// Compares two rows by several keys.
#[inline]
pub fn compare(keys: &[KeyColumn], row: usize, others: &[KeyColumn], other_row: usize) -> Ordering {
    let mut orderings = keys.iter().zip(others).map(|(key, other)| key.compare(row, other, other_row));
    orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}

//! Exact arithmetic on columns of integers, for every type that is held as one.
//!
//! A batch is first computed in wrapping 64-bit SIMD, which also gathers the operands' magnitudes. If those prove
//! that nothing wrapped, it is done. Otherwise it is computed again in checked 128-bit arithmetic.

use std::ops::RangeInclusive;

use arrow::buffer::{NullBuffer, ScalarBuffer};

use crate::{Column, Ints, simd, vectorised};

#[derive(Clone, Copy)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
}

enum Operand {
    Each(ScalarBuffer<i64>),
    Same(i64),
}

impl Operand {
    fn new(column: &Column) -> Option<Self> {
        match column {
            Column::Constant { len: 2.., .. } => column.slice(0, 1).ints().to_i64().map(|only| Self::Same(only[0])),
            _ => column.ints().to_i64().map(Self::Each),
        }
    }
}

impl Operator {
    /// The results, or the first row whose result is outside `range`.
    pub fn apply(self, left: &Column, right: &Column, range: &RangeInclusive<i128>) -> Result<Column, usize> {
        let nulls = NullBuffer::union(left.nulls().as_ref(), right.nulls().as_ref());
        if let Some(results) = self.in_64_bits(left, right, range) {
            return Ok(Column::from_ints(results, nulls));
        }
        let (left, right) = (left.ints().to_i128(), right.ints().to_i128());
        let result = |row| match self.checked(left[row], right[row]).filter(|result| range.contains(result)) {
            _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Ok(0),
            result => result.ok_or(row),
        };
        Ok(Column::from_ints((0..left.len()).map(result).collect::<Result<Vec<_>, _>>()?, nulls))
    }

    fn checked(self, left: i128, right: i128) -> Option<i128> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
        }
    }

    fn in_64_bits(self, left: &Column, right: &Column, range: &RangeInclusive<i128>) -> Option<Vec<i64>> {
        let (left, right) = (Operand::new(left)?, Operand::new(right)?);
        let (results, a, b) = match self {
            Self::Add => wrapping(&left, &right, i64::wrapping_add)?,
            Self::Subtract => wrapping(&left, &right, i64::wrapping_sub)?,
            Self::Multiply => wrapping(&left, &right, i64::wrapping_mul)?,
        };
        let (a, b) = (i128::from(a) + 1, i128::from(b) + 1);
        let bound = if matches!(self, Self::Multiply) { a * b } else { a + b };
        let within = |min: i128, max: i128| range.contains(&min) && range.contains(&max);
        let is_exact = bound <= i64::MAX.into()
            && (within(-bound, bound) || {
                let (min, max) = simd::range(&results).into_inner();
                within(min.into(), max.into())
            });
        is_exact.then_some(results)
    }
}

/// One less than the magnitude of a negative value, and a positive value itself: ORing these bounds them all.
#[inline(always)]
pub(crate) fn magnitude(value: i64) -> i64 {
    value ^ (value >> 63)
}

/// The results, and the [`magnitude`] of each side.
fn wrapping(left: &Operand, right: &Operand, op: impl Fn(i64, i64) -> i64 + Copy) -> Option<(Vec<i64>, i64, i64)> {
    vectorised! {
        let (mut left_bits, mut right_bits) = (0, 0);
        let mut step = |a, b| {
            (left_bits, right_bits) = (left_bits | magnitude(a), right_bits | magnitude(b));
            op(a, b)
        };
        let results = match (left, right) {
            (Operand::Each(a), Operand::Each(b)) => simd::zip(a, b, step),
            (Operand::Each(a), &Operand::Same(b)) => simd::map(a, |a| step(a, b)),
            (&Operand::Same(a), Operand::Each(b)) => simd::map(b, |b| step(a, b)),
            (Operand::Same(_), Operand::Same(_)) => return None,
        };
        Some((results, left_bits, right_bits))
    }
}

/// The truncated quotient and the remainder, by a 64-bit division where that is enough.
#[inline(always)]
pub(crate) fn divide(value: i128, divisor: i128) -> (i128, i128) {
    match (i64::try_from(value), i64::try_from(divisor)) {
        (Ok(value), Ok(divisor @ 1..)) => ((value / divisor).into(), (value % divisor).into()),
        _ => (value / divisor, value % divisor),
    }
}

/// `value / divisor`, rounded half away from zero. The divisor is positive.
#[inline(always)]
pub(crate) fn divide_rounding(value: i128, divisor: i128) -> i128 {
    let (quotient, remainder) = divide(value, divisor);
    quotient + i128::from(remainder.abs() >= divisor - remainder.abs()) * value.signum()
}

/// One integer in each of `len` rows.
pub(crate) fn constant(value: i128, len: usize) -> Column {
    Column::Constant { value: Ints::narrowed(vec![value]).into_array(None), len }
}

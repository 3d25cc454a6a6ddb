//! Rounding. Integers and decimals are rounded exactly, and a decimal loses the digits that it no longer needs.

use super::Signature::Derived;
use super::arithmetic::numeric;
use super::rows::known_value;
use super::{Args, Call, Scalar, Signature, Types};
use crate::exact::{divide, divide_rounding};
use crate::{Column, Expr, MAX_PRECISION, Result, Type, power_of_ten, simd, vectorised};

const WHOLE: Signature = Derived(|args| types(args).filter(|_| args.len() == 1));

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new("round", Derived(types), |args| round(args, f64::round, divide_rounding))
        .fails_if(can_carry)
        .doc("x[, digits]", "Rounds half away from zero. Negative digits round to tens, hundreds and so on."),
    Scalar::new("round_even", Derived(types), |args| round(args, f64::round_ties_even, half_to_even))
        .fails_if(can_carry)
        .aliases(&["roundbankers"])
        .doc("x[, digits]", "Rounds half to the even neighbour."),
    Scalar::new("trunc", Derived(types), |args| round(args, f64::trunc, |value, unit| divide(value, unit).0))
        .doc("x[, digits]", "Rounds towards zero."),
    Scalar::new("floor", WHOLE, |args| round(args, f64::floor, floor)).doc("x", "Rounds down."),
    Scalar::new("ceil", WHOLE, |args| round(args, f64::ceil, |value, unit| -floor(-value, unit)))
        .aliases(&["ceiling"])
        .doc("x", "Rounds up."),
];

fn types(args: &[Expr]) -> Types {
    let (ty, digits) = (numeric(args.get(..1)?)?, args.get(1));
    if let Some(digits) = digits {
        digits.conversion_cost(&Type::Int64)?;
    }
    let known = digits.map_or(Some(0), |digits| known_value(digits)?.as_int());
    let result = match (&ty, known) {
        (&Type::Decimal(precision, scale), Some(digits)) => {
            Type::Decimal(precision, digits.clamp(0, scale.into()) as u8)
        }
        _ => ty.clone(),
    };
    Some(([ty].into_iter().chain(digits.map(|_| Type::Int64)).collect(), result))
}

/// A carry needs a digit, which is there if the result has a smaller scale.
fn can_carry(call: &Call) -> bool {
    call.args.len() > 1 && !call.ty.is_float() && call.ty.scale() == call.args[0].ty().scale()
}

fn floor(value: i128, unit: i128) -> i128 {
    let (quotient, remainder) = divide(value, unit);
    quotient - i128::from(remainder < 0)
}

fn half_to_even(value: i128, unit: i128) -> i128 {
    let (quotient, remainder) = divide(value, unit);
    if remainder.abs() == unit - remainder.abs() { quotient + quotient % 2 } else { divide_rounding(value, unit) }
}

/// `in_units` divides an integer by a power of ten.
#[inline(always)]
fn round(args: &Args, on_floats: impl Fn(f64) -> f64, in_units: impl Fn(i128, i128) -> i128) -> Result<Column> {
    let digits = args.ints_or(1, 0);
    if args.call.ty.is_float() {
        let values = args.floats(0);
        let unit_of = |digits: i64| 10f64.powi(digits.unsigned_abs().min(400) as i32);
        let scaled = |value: f64, digits: i64, unit: f64| {
            let result = if digits < 0 { on_floats(value / unit) * unit } else { on_floats(value * unit) / unit };
            if result.is_finite() {
                result
            } else if digits < 0 && value.is_finite() {
                0.0
            } else {
                value
            }
        };
        let mut results = match args.columns.get(1) {
            None => vectorised!(simd::map(&values, &on_floats)),
            Some(Column::Constant { .. }) => {
                let (digits, unit) = (digits[0], unit_of(digits[0]));
                vectorised!(simd::map(&values, |value| scaled(value, digits, unit)))
            }
            Some(_) => simd::zip(&values, &digits, |value, digits| scaled(value, digits, unit_of(digits))),
        };
        if args.call.ty == Type::Float32 {
            results = simd::map(&results, |result| f64::from(result as f32));
        }
        return Ok(Column::from_floats(results, args.nulls()));
    }
    let (values, old, new) = (args.columns[0].ints(), i64::from(args.ty(0).scale()), i64::from(args.call.ty.scale()));
    args.exact(|row| match old.saturating_sub(digits[row]) {
        ..=0 => Some(values.get(row)),
        dropped if dropped > MAX_PRECISION.into() => Some(0),
        dropped => match (in_units(values.get(row), power_of_ten(dropped as u8)), new - digits[row]) {
            (units, 0) => Some(units),
            (units, zeros) => units.checked_mul(power_of_ten(zeros as u8)),
        },
    })
}

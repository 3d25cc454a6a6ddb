//! Arithmetic on numbers. Integers and decimals are exact, and overflow is an error.

use super::Signature::Derived;
use super::{Args, Call, Scalar, Types};
use crate::exact::{self, Operator};
use crate::{Column, Error, Expr, MAX_PRECISION, Result, Type, common_type, simd, vectorised};

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new("+", Derived(sum_types), |args| binary(args, Operator::Add, |a, b| a + b))
        .fails_if(can_overflow)
        .doc("a, b", "Adds numbers."),
    Scalar::new("-", Derived(sum_types), |args| binary(args, Operator::Subtract, |a, b| a - b))
        .fails_if(can_overflow)
        .doc("a, b", "Subtracts numbers."),
    Scalar::new("*", Derived(product_types), |args| binary(args, Operator::Multiply, |a, b| a * b))
        .fails_if(can_overflow)
        .doc("a, b", "Multiplies numbers."),
    Scalar::new("/", Derived(float_types), divide)
        .fails_if(can_divide_by_zero)
        .doc("a, b", "Divides, giving a DOUBLE."),
    Scalar::new("//", Derived(quotient_types), divide)
        .fails_if(can_divide_by_zero)
        .doc("a, b", "Divides; the quotient of integers is truncated."),
    Scalar::new("%", Derived(same_types), remainder)
        .aliases(&["mod"])
        .fails_if(can_divide_by_zero)
        .doc("a, b", "The remainder, with the sign of the dividend."),
    Scalar::new("-", Derived(unary_types), negate).fails_if(|call| call.ty.is_integer()).doc("x", "Negates a number."),
    Scalar::new("abs", Derived(unary_types), abs)
        .fails_if(|call| call.ty.is_integer())
        .doc("x", "The magnitude of a number."),
];

/// The common type of numeric arguments.
pub(super) fn numeric(args: &[Expr]) -> Option<Type> {
    args.iter().all(|arg| arg.ty() != Type::Bool).then_some(())?;
    common_type(args).ok().map(|ty| if ty == Type::Null { Type::Int32 } else { ty }).filter(Type::is_numeric)
}

fn unary_types(args: &[Expr]) -> Types {
    numeric(args).map(|ty| (vec![ty.clone()], ty))
}

fn same_types(args: &[Expr]) -> Types {
    numeric(args).map(|ty| (vec![ty.clone(); 2], ty))
}

fn float_types(args: &[Expr]) -> Types {
    let ty = if numeric(args)? == Type::Float32 { Type::Float32 } else { Type::Float64 };
    Some((vec![ty.clone(); 2], ty))
}

fn quotient_types(args: &[Expr]) -> Types {
    if numeric(args)?.is_integer() { same_types(args) } else { float_types(args) }
}

/// The arguments' own types where those are [held like](Type::is_held_like) `common`, which spares a cast.
fn held_like(args: &[Expr], common: &Type) -> Vec<Type> {
    args.iter().map(Expr::ty).map(|ty| if ty.is_held_like(common) { ty } else { common.clone() }).collect()
}

fn sum_types(args: &[Expr]) -> Types {
    let common = numeric(args).filter(|_| args.len() == 2)?;
    let Type::Decimal(precision, scale) = common else { return same_types(args) };
    Some((held_like(args, &common), Type::Decimal((precision + 1).min(MAX_PRECISION), scale)))
}

fn product_types(args: &[Expr]) -> Types {
    let common = numeric(args).filter(|_| args.len() == 2)?;
    let Type::Decimal(..) = common else { return same_types(args) };
    let own: Vec<Type> =
        args.iter().map(Expr::ty).map(|ty| if ty.is_numeric() { ty } else { common.clone() }).collect();
    let ((p1, s1), (p2, s2)) = own[0].digits().zip(own[1].digits())?;
    if s1 + s2 > MAX_PRECISION {
        return float_types(args);
    }
    Some((own, Type::Decimal((p1 + p2).min(MAX_PRECISION), s1 + s2)))
}

/// A decimal result has all the digits that it needs, until they reach the limit.
fn can_overflow(call: &Call) -> bool {
    !matches!(call.ty, Type::Float32 | Type::Float64 | Type::Decimal(..MAX_PRECISION, _))
}

fn can_divide_by_zero(call: &Call) -> bool {
    match call.args[1].as_literal() {
        Some(crate::Value::Int(divisor)) => *divisor <= 0,
        Some(crate::Value::Float(divisor)) => *divisor == 0.0,
        _ => true,
    }
}

/// `left op right` in the integers that hold the call's type.
pub(super) fn exactly(args: &Args, op: Operator, left: &Column, right: &Column) -> Result<Column> {
    let range = args.call.ty.range().expect("the result is held as integers");
    op.apply(left, right, &range).map_err(|row| args.overflow(row))
}

fn binary(args: &Args, op: Operator, on_floats: impl Fn(f64, f64) -> f64) -> Result<Column> {
    if args.call.ty.is_float() {
        in_floats(args, on_floats)
    } else {
        exactly(args, op, &args.columns[0], &args.columns[1])
    }
}

fn in_floats(args: &Args, on_floats: impl Fn(f64, f64) -> f64) -> Result<Column> {
    let (left, right) = (args.floats(0), args.floats(1));
    let mut results = vectorised!(simd::zip(&left, &right, on_floats));
    if args.call.ty == Type::Float32 {
        results = simd::map(&results, |result| f64::from(result as f32));
    }
    Ok(Column::from_floats(results, args.nulls()))
}

fn divide(args: &Args) -> Result<Column> {
    division(args, |a, b| a / b, |a, b| (a / b).trunc(), |(quotient, _)| quotient)
}

fn remainder(args: &Args) -> Result<Column> {
    division(args, |a, b| a % b, |a, b| a - (a / b).trunc() * b, |(_, remainder)| remainder)
}

/// `on_small` works on integers as floats, which is exact for small ones and, unlike integer division, has SIMD.
fn division(
    args: &Args,
    on_floats: impl Fn(f64, f64) -> f64,
    on_small: impl Fn(f64, f64) -> f64,
    on_any: impl Fn((i128, i128)) -> i128,
) -> Result<Column> {
    /// Adding this to a small whole float leaves the integer in its last bits.
    const SHIFT: f64 = (3u64 << 51) as f64;
    let (divisors, nulls) = (args.columns[1].ranks().expect("numbers have ranks"), args.nulls());
    let is_zero = crate::each_width!(&divisors, ranks => vectorised!(simd::mask(ranks, |rank| rank == 0)));
    if Column::from_bools(is_zero, nulls.clone()).true_rows().count_set_bits() > 0 {
        return Err(Error::data("division by zero"));
    }
    if args.call.ty.is_float() {
        return in_floats(args, on_floats);
    }
    let dividends = args.columns[0].ints();
    if let Some((left, right)) = dividends.to_i64().zip(divisors.to_i64())
        && vectorised!(left.iter().zip(&right).fold(0, |bits, (&a, &b)| bits | exact::magnitude(a) | b)) >> 50 == 0
    {
        let result = |a, b| (on_small(a as f64, b as f64) + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i64;
        return Ok(Column::from_ints(vectorised!(simd::zip(&left, &right, result)), nulls));
    }
    args.exact(|row| Some(on_any(exact::divide(dividends.get(row), divisors.get(row)))))
}

fn negate(args: &Args) -> Result<Column> {
    if args.call.ty.is_float() {
        return Ok(Column::from_floats(simd::map(&args.floats(0), |value| -value), args.nulls()));
    }
    exactly(args, Operator::Subtract, &exact::constant(0, args.rows), &args.columns[0])
}

fn abs(args: &Args) -> Result<Column> {
    if args.call.ty.is_float() {
        return super::math::unary(args, f64::abs);
    }
    let (values, range) = (args.columns[0].ints(), args.call.ty.range().expect("it is held as integers"));
    match values.to_i64() {
        Some(values) if i128::from(*simd::range(&values).start()) > (*range.start()).max(i64::MIN.into()) => {
            Ok(Column::from_ints(vectorised!(simd::map(&values, i64::wrapping_abs)), args.nulls()))
        }
        _ => args.exact(|row| values.get(row).checked_abs()),
    }
}

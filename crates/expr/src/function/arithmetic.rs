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
    Scalar::new("-", Derived(unary_types), negate)
        .fails_if(|call| call.ty.is_integer())
        .doc("a, b", "Negates a number."),
    Scalar::new("abs", Derived(unary_types), abs)
        .fails_if(|call| call.ty.is_integer())
        .doc("a, b", "The magnitude of a number."),
];

/// The common type of numeric arguments.
fn numeric(args: &[Expr]) -> Option<Type> {
    common_type(args).ok().map(|ty| if ty == Type::Null { Type::Int32 } else { ty }).filter(Type::is_numeric)
}

fn unary_types(args: &[Expr]) -> Types {
    numeric(args).map(|ty| (vec![ty.clone()], ty))
}

fn same_types(args: &[Expr]) -> Types {
    numeric(args).map(|ty| (vec![ty.clone(); 2], ty))
}

fn float_types(args: &[Expr]) -> Types {
    numeric(args).map(|_| (vec![Type::Float64; 2], Type::Float64))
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

/// The error for a row whose result does not fit the call's type.
pub(super) fn overflow(args: &Args, row: usize) -> Error {
    let operand = |(column, arg): (&Column, &Expr)| Ok(Expr::Literal(column.value(row)?, arg.ty()));
    match args.columns.iter().zip(&args.call.args).map(operand).collect() {
        Ok(operands) => {
            let call = Expr::Call(Call { args: operands, ..args.call.clone() });
            Error::data(format_args!("overflow: {call} is out of range for {}", args.call.ty))
        }
        Err(error) => error,
    }
}

/// `left op right` in the integers that hold the call's type.
pub(super) fn exactly(args: &Args, op: Operator, left: &Column, right: &Column) -> Result<Column> {
    let range = args.call.ty.range().expect("the result is held as integers");
    op.apply(left, right, &range).map_err(|row| overflow(args, row))
}

fn binary(args: &Args, op: Operator, on_floats: impl Fn(f64, f64) -> f64) -> Result<Column> {
    if !args.call.ty.is_float() {
        return exactly(args, op, &args.columns[0], &args.columns[1]);
    }
    let (left, right) = (args.floats(0), args.floats(1));
    let mut results = vectorised!(simd::zip(&left, &right, on_floats));
    if args.call.ty == Type::Float32 {
        results = simd::map(&results, |result| f64::from(result as f32));
    }
    Ok(Column::from_floats(results, args.nulls()))
}

fn divide(args: &Args) -> Result<Column> {
    division(args, |a, b| a / b, i64::checked_div, |a, b| a / b)
}

fn remainder(args: &Args) -> Result<Column> {
    division(args, |a, b| a % b, i64::checked_rem, |a, b| a % b)
}

fn division(
    args: &Args,
    on_floats: impl Fn(f64, f64) -> f64,
    on_narrow: impl Fn(i64, i64) -> Option<i64>,
    on_wide: impl Fn(i128, i128) -> i128,
) -> Result<Column> {
    let by_zero = || Error::data("division by zero");
    let Some(range) = args.call.ty.range() else {
        let (left, right) = (args.floats(0), args.floats(1));
        return args.map(|row| if right[row] == 0.0 { Err(by_zero()) } else { Ok(on_floats(left[row], right[row])) });
    };
    let (left, right) = (args.columns[0].ints(), args.columns[1].ints());
    args.map(|row| {
        let (a, b) = (left.get(row), right.get(row));
        if b == 0 {
            return Err(by_zero());
        }
        let narrow = i64::try_from(a).ok().zip(i64::try_from(b).ok()).and_then(|(a, b)| on_narrow(a, b));
        Some(narrow.map_or_else(|| on_wide(a, b), i128::from))
            .filter(|result| range.contains(result))
            .ok_or_else(|| overflow(args, row))
    })
}

fn negate(args: &Args) -> Result<Column> {
    if args.call.ty.is_float() {
        return Ok(Column::from_floats(simd::map(&args.floats(0), |value| -value), args.nulls()));
    }
    exactly(args, Operator::Subtract, &exact::constant(0, args.rows), &args.columns[0])
}

fn abs(args: &Args) -> Result<Column> {
    let Some(range) = args.call.ty.range() else {
        return Ok(Column::from_floats(simd::map(&args.floats(0), f64::abs), args.nulls()));
    };
    let values = args.wide_ints(0);
    args.map(|row| Some(values[row].abs()).filter(|result| range.contains(result)).ok_or_else(|| overflow(args, row)))
}

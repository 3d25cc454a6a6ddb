//! Powers, logarithms, trigonometry, and functions of integers and their bits.

use super::Signature::{Derived, Fixed};
use super::arithmetic::numeric;
use super::{Args, Scalar, Signature, Types};
use crate::Type::{Bool, Float64, Int8, Int32, Int128};
use crate::{Column, Expr, Result, Type, each_width, simd, vectorised};

const ONE: Signature = Fixed(&[Float64], &Float64);
const TWO: Signature = Fixed(&[Float64, Float64], &Float64);
const TEST: Signature = Fixed(&[Float64], &Bool);
const INTEGERS: Signature = Derived(integer_types::<2>);

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new("sign", Derived(|args| Some((vec![numeric(args)?], Int8))), sign).doc("x", "-1, 0 or 1."),
    Scalar::new("pow", TWO, pow).aliases(&["power"]).doc("x, y", "`x` to the power of `y`; also `x ^ y` and `x ** y`."),
    partial("sqrt", |args| within(args, |x| x < 0.0, f64::sqrt)).doc("x", "The square root."),
    Scalar::new("cbrt", ONE, |args| unary(args, f64::cbrt)).doc("x", "The cube root."),
    Scalar::new("exp", ONE, |args| unary(args, f64::exp)).doc("x", "e to the power of `x`."),
    partial("ln", |args| within(args, |x| x <= 0.0, f64::ln)).doc("x", "The natural logarithm."),
    partial("log2", |args| within(args, |x| x <= 0.0, f64::log2)).doc("x", "The logarithm to base 2."),
    partial("log10", |args| within(args, |x| x <= 0.0, f64::log10))
        .aliases(&["log"])
        .doc("x", "The logarithm to base 10."),
    Scalar::rewritten("log", TWO, |args| {
        Expr::call("/", args.into_iter().rev().map(|arg| Expr::call("log10", vec![arg])).collect::<Result<_>>()?)
    })
    .doc("base, x", "The logarithm to a base."),
    Scalar::new("pi", Fixed(&[], &Float64), |args| args.map(|_| Ok(std::f64::consts::PI))).doc("", "π."),
    Scalar::new("degrees", ONE, |args| unary(args, f64::to_degrees)).doc("x", "Radians as degrees."),
    Scalar::new("radians", ONE, |args| unary(args, f64::to_radians)).doc("x", "Degrees as radians."),
    partial("sin", |args| within(args, f64::is_infinite, f64::sin)).doc("x", "The sine."),
    partial("cos", |args| within(args, f64::is_infinite, f64::cos)).doc("x", "The cosine."),
    partial("tan", |args| within(args, f64::is_infinite, f64::tan)).doc("x", "The tangent."),
    partial("cot", |args| within(args, |x| x == 0.0 || x.is_infinite(), |x| 1.0 / x.tan())).doc("x", "The cotangent."),
    partial("asin", |args| within(args, |x| x.abs() > 1.0, f64::asin)).doc("x", "The inverse sine."),
    partial("acos", |args| within(args, |x| x.abs() > 1.0, f64::acos)).doc("x", "The inverse cosine."),
    Scalar::new("atan", ONE, |args| unary(args, f64::atan)).doc("x", "The inverse tangent."),
    Scalar::new("atan2", TWO, |args| binary(args, f64::atan2)).doc("y, x", "The angle of a point."),
    Scalar::new("sinh", ONE, |args| unary(args, f64::sinh)).doc("x", "The hyperbolic sine."),
    Scalar::new("cosh", ONE, |args| unary(args, f64::cosh)).doc("x", "The hyperbolic cosine."),
    Scalar::new("tanh", ONE, |args| unary(args, f64::tanh)).doc("x", "The hyperbolic tangent."),
    Scalar::new("asinh", ONE, |args| unary(args, f64::asinh)).doc("x", "The inverse hyperbolic sine."),
    Scalar::new("acosh", ONE, |args| unary(args, f64::acosh)).doc("x", "The inverse hyperbolic cosine."),
    partial("atanh", |args| within(args, |x| x.abs() > 1.0, f64::atanh)).doc("x", "The inverse hyperbolic tangent."),
    Scalar::new("gamma", ONE, |args| unary(args, libm::tgamma)).doc("x", "The gamma function."),
    Scalar::new("lgamma", ONE, |args| unary(args, libm::lgamma)).doc("x", "The logarithm of its magnitude."),
    Scalar::new("even", ONE, |args| unary(args, |x| ((x.abs() / 2.0).ceil() * 2.0).copysign(x)))
        .doc("x", "The next even number away from zero."),
    Scalar::new("isnan", TEST, |args| test(args, f64::is_nan)).doc("x", "Whether it is NaN."),
    Scalar::new("isinf", TEST, |args| test(args, f64::is_infinite)).doc("x", "Whether it is infinite."),
    Scalar::new("isfinite", TEST, |args| test(args, f64::is_finite)).doc("x", "Whether it is neither."),
    Scalar::new("signbit", TEST, |args| test(args, f64::is_sign_negative)).doc("x", "Whether the sign bit is set."),
    Scalar { volatile: true, ..Scalar::new("random", Fixed(&[], &Float64), random) }
        .doc("", "A random number from 0 up to 1."),
    Scalar::new("factorial", Fixed(&[Int32], &Int128), factorial).fallible().doc("n", "The product of 1 to `n`."),
    Scalar::new("gcd", Derived(divisor_types), |args| on_integers(args, gcd))
        .fallible()
        .aliases(&["greatest_common_divisor"])
        .doc("a, b", "The greatest common divisor."),
    Scalar::new("lcm", Derived(divisor_types), |args| {
        on_integers(args, |a, b| (a / gcd(a, b)?.max(1)).checked_mul(b)?.checked_abs())
    })
    .fallible()
    .aliases(&["least_common_multiple"])
    .doc("a, b", "The least common multiple."),
    bitwise("&", |args| bits(args, |a, b| a & b)).doc("a, b", "The bits that both have."),
    bitwise("|", |args| bits(args, |a, b| a | b)).doc("a, b", "The bits that either has."),
    bitwise("xor", |args| bits(args, |a, b| a ^ b)).doc("a, b", "The bits that just one has."),
    Scalar::rewritten("~", Derived(integer_types::<1>), |mut args| {
        let ty = args[0].ty();
        let ones = ty.range().filter(|range| *range.start() == 0).map_or(-1, |range| *range.end());
        args.push(Expr::Literal(crate::Value::Int(ones), ty));
        Expr::call("xor", args)
    })
    .doc("a", "Flips the bits."),
    Scalar::new("<<", INTEGERS, |args| on_integers(args, shift_left))
        .fallible()
        .doc("a, n", "Shifts left. Neither may be negative."),
    bitwise(">>", |args| {
        let width = width(&args.call.ty);
        bits(args, |a, n| if (0..width).contains(&n) { a >> n } else { 0 })
    })
    .doc("a, n", "Shifts right."),
    Scalar::new("bit_count", Derived(|args| Some((integer_types::<1>(args)?.0, Type::Int16))), bit_count)
        .doc("a", "The number of bits that are set."),
];

/// A function that is not defined for every number.
const fn partial(name: &'static str, kernel: fn(&Args) -> Result<Column>) -> Scalar {
    Scalar::new(name, ONE, kernel).fallible()
}

const fn bitwise(name: &'static str, kernel: fn(&Args) -> Result<Column>) -> Scalar {
    Scalar::new(name, INTEGERS, kernel).fails_if(|call| call.ty == Int128)
}

fn integer_types<const N: usize>(args: &[Expr]) -> Types {
    numeric(args).filter(Type::is_integer).map(|ty| (vec![ty.clone(); N], ty))
}

fn divisor_types(args: &[Expr]) -> Types {
    integer_types::<2>(args)?.1.common(&Type::Int64).map(|ty| (vec![ty.clone(); 2], ty))
}

#[inline(always)]
pub(super) fn unary(args: &Args, f: impl Fn(f64) -> f64) -> Result<Column> {
    let values = args.floats(0);
    Ok(Column::from_floats(vectorised!(simd::map(&values, f)), args.nulls()))
}

fn binary(args: &Args, f: impl Fn(f64, f64) -> f64) -> Result<Column> {
    Ok(Column::from_floats(simd::zip(&args.floats(0), &args.floats(1), f), args.nulls()))
}

fn test(args: &Args, f: impl Fn(f64) -> bool) -> Result<Column> {
    let values = args.floats(0);
    Ok(Column::from_bools(vectorised!(simd::mask(&values, f)), args.nulls()))
}

fn within(args: &Args, is_outside: impl Fn(f64) -> bool, f: impl Fn(f64) -> f64) -> Result<Column> {
    match test(args, is_outside)?.true_rows().set_indices().next() {
        Some(row) => Err(args.failure(row, |call| format!("{call} is undefined"))),
        None => unary(args, f),
    }
}

fn pow(args: &Args) -> Result<Column> {
    match args.call.args[1].as_literal() {
        Some(crate::Value::Float(2.0)) => unary(args, |x| x * x),
        _ => binary(args, f64::powf),
    }
}

fn sign(args: &Args) -> Result<Column> {
    let signs = match args.ty(0).is_float() {
        true => simd::map(&args.floats(0), |x| i32::from(x > 0.0) - i32::from(x < 0.0)),
        false => {
            each_width!(args.columns[0].ints(), ints => simd::map(&ints, |int| i32::from(int > 0) - i32::from(int < 0)))
        }
    };
    Ok(Column::from_ints(signs, args.nulls()))
}

fn random(args: &Args) -> Result<Column> {
    let mut generator = fastrand::Rng::new();
    args.map(|_| Ok(generator.f64()))
}

fn factorial(args: &Args) -> Result<Column> {
    let counts = args.ints(0);
    args.exact(|row| (2..=i128::from(counts[row])).try_fold(1, i128::checked_mul).filter(|_| counts[row] >= 0))
}

fn on_integers(args: &Args, f: impl Fn(i128, i128) -> Option<i128>) -> Result<Column> {
    let (left, right) = (args.columns[0].ints(), args.columns[1].ints());
    args.exact(|row| f(left.get(row), right.get(row)))
}

/// For an operation whose result is no wider than its operands.
fn bits(args: &Args, f: impl Fn(i128, i128) -> i128) -> Result<Column> {
    if !args.call.ty.fits_i64() {
        return on_integers(args, |a, b| Some(f(a, b)));
    }
    let (left, right) = (args.ints(0), args.ints(1));
    Ok(Column::from_ints(vectorised!(simd::zip(&left, &right, |a, b| f(a.into(), b.into()) as i64)), args.nulls()))
}

fn gcd(mut a: i128, mut b: i128) -> Option<i128> {
    while b != 0 {
        (a, b) = (b, crate::exact::divide(a, b).1);
    }
    a.checked_abs()
}

fn shift_left(value: i128, by: i128) -> Option<i128> {
    match (value, by) {
        (0, 0..) => Some(0),
        (1.., 0..127) => value.checked_mul(1 << by),
        _ => None,
    }
}

/// The bits of an integer type.
fn width(ty: &Type) -> i128 {
    let range = ty.range().expect("it is an integer type");
    (128 - range.end().abs_diff(*range.start()).leading_zeros()).into()
}

fn bit_count(args: &Args) -> Result<Column> {
    let (ints, unused) = (args.columns[0].ints(), 128 - width(&args.ty(0)));
    vectorised!(args.map(|row| Ok(i64::from((ints.get(row) << unused).count_ones()))))
}

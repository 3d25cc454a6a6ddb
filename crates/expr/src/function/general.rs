//! Functions of values of any type.

use arrow::array::UInt32Array;

use super::Signature::{Derived, Fixed};
use super::{Args, Scalar, Types};
use crate::eval::compare;
use crate::{Column, Comparison, Error, Expr, Result, Type, common_type, simd, vectorised};

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new("greatest", Derived(common_types), |args| extreme(args, Comparison::Gt, i64::max))
        .takes_nulls()
        .doc("value, ...", "The greatest value that is not NULL."),
    Scalar::new("least", Derived(common_types), |args| extreme(args, Comparison::Lt, i64::min))
        .takes_nulls()
        .doc("value, ...", "The least value that is not NULL."),
    Scalar::rewritten("typeof", Derived(super::as_given::<1>), |args| Ok(Expr::text(&args[0].ty().to_string())))
        .doc("value", "The name of the value's type."),
    Scalar { volatile: true, ..Scalar::new("error", Fixed(&[Type::Text], &Type::Null), error) }
        .fallible()
        .doc("message", "Stops the query, if a row reaches it."),
];

fn common_types(args: &[Expr]) -> Types {
    common_type(args).ok().filter(|_| !args.is_empty()).map(|ty| (vec![ty.clone(); args.len()], ty))
}

fn extreme(args: &Args, beats: Comparison, of_integers: impl Fn(i64, i64) -> i64) -> Result<Column> {
    args.columns[1..].iter().try_fold(args.columns[0].clone(), |best, other| {
        if args.call.ty.fits_i64() && best.nulls().or(other.nulls()).is_none() {
            let (best, other) = (best.i64s(), other.i64s());
            return Ok(Column::from_ints(vectorised!(simd::zip(&best, &other, &of_integers)), None));
        }
        let wins = &compare(beats, other, &best)?.true_rows() | &!&best.valid_rows();
        let sources = (0..).zip(&wins).map(|(row, wins)| row + u32::from(wins) * args.rows as u32);
        Ok(Column::concat([&best, other])?.take(&UInt32Array::from_iter_values(sources)))
    })
}

fn error(args: &Args) -> Result<Column> {
    let messages = args.texts(0);
    args.map::<i64>(|row| Err(Error::data(messages.value(row))))
}

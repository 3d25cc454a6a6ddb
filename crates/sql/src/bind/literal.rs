//! Literals. Dates, times and intervals are casts of text, so they are read exactly as a column of text would be.

use rddql_expr::function::is_scalar;
use rddql_expr::{Error, Expr, MAX_PRECISION, Result, Type, Value};
use sqlparser::ast;

use super::{Binder, refuse, types};

pub(super) fn value(value: &ast::Value) -> Result<Expr> {
    use ast::Value as V;
    match value {
        V::Null => Ok(Expr::null(Type::Null)),
        V::Boolean(value) => Ok(Expr::bool(*value)),
        V::Number(digits, _) => number(digits),
        V::SingleQuotedString(text) | V::EscapedStringLiteral(text) | V::NationalStringLiteral(text) => {
            Ok(Expr::text(text))
        }
        V::DollarQuotedString(text) => Ok(Expr::text(&text.value)),
        other => Err(Error::unsupported(format_args!("the literal {other}"))),
    }
}

/// A number has the narrowest exact type that holds it. With an exponent, or too many digits, it is a `DOUBLE`.
pub(super) fn number(text: &str) -> Result<Expr> {
    let mut text = text.replace('_', "").to_lowercase();
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if text.trim_start_matches('-').starts_with(prefix) {
            text = i128::from_str_radix(&text.replacen(prefix, "", 1), radix).map_or(text, |value| value.to_string());
        }
    }
    let exact = || {
        let value: i128 = text.replacen('.', "", 1).parse().ok()?;
        let ty = match text.trim_start_matches('-').split_once('.') {
            Some((whole, fraction)) => {
                let precision = u8::try_from(whole.len() + fraction.len()).ok().filter(|it| *it <= MAX_PRECISION)?;
                Type::Decimal(precision, fraction.len() as u8)
            }
            None => [Type::Int32, Type::Int64, Type::Int128]
                .into_iter()
                .find(|ty| ty.range().is_some_and(|range| range.contains(&value)))?,
        };
        Some(Expr::Literal(Value::Int(value), ty))
    };
    let float =
        || text.parse().ok().filter(|it: &f64| it.is_finite()).map(|it| Expr::Literal(Value::Float(it), Type::Float64));
    exact().or_else(float).ok_or_else(|| Error::invalid(format_args!("{text} is not a number that a DOUBLE holds")))
}

/// `DATE '2024-02-29'` and the like.
pub(super) fn typed(literal: &ast::TypedString) -> Result<Expr> {
    let ast::TypedString { data_type, value: text, uses_odbc_syntax: _ } = literal;
    value(&text.value)?.cast(&types::convert(data_type)?)
}

impl Binder<'_> {
    pub(super) fn interval(&mut self, interval: &ast::Interval) -> Result<Expr> {
        let ast::Interval { value, leading_field, leading_precision, last_field, fractional_seconds_precision } =
            interval;
        refuse([
            (last_field.is_some(), "an INTERVAL with a range of units"),
            (leading_precision.or(*fractional_seconds_precision).is_some(), "an INTERVAL with a precision"),
        ])?;
        let amount = self.expr(value)?;
        let Some(unit) = leading_field else { return amount.cast(&Type::Interval) };
        let unit = unit.to_string().to_lowercase();
        match amount {
            Expr::Literal(amount, ty) if !amount.is_null() => {
                Expr::text(&format!("{} {unit}", amount.to_text(&ty))).cast(&Type::Interval)
            }
            amount => {
                let function = match unit.as_str() {
                    "century" | "centuries" => "to_centuries".to_string(),
                    "millennium" | "millennia" => "to_millennia".to_string(),
                    unit => format!("to_{}s", unit.trim_end_matches('s')),
                };
                refuse([(!is_scalar(&function), &format!("a computed INTERVAL of {unit}"))])?;
                Expr::call(&function, vec![amount])
            }
        }
    }
}

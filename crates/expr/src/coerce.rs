//! Which conversions happen without a `CAST`.

use std::sync::Arc;

use crate::types::MAX_PRECISION;
use crate::{Error, Expr, Result, Type, Value};

impl Type {
    /// The narrowest type that both convert to implicitly.
    pub fn common(&self, other: &Type) -> Option<Type> {
        use Type::*;
        Some(match (self, other) {
            (a, b) if a == b => a.clone(),
            (Null, ty) | (ty, Null) => ty.clone(),
            (a, b) if a.is_integer() && b.is_integer() => {
                [a.clone(), b.clone(), Int16, Int32, Int64, Int128].into_iter().find(|ty| ty.holds(a) && ty.holds(b))?
            }
            (Bool, number) | (number, Bool) if number.is_integer() => number.clone(),
            (Float32, exact) | (exact, Float32) if exact.digits().is_some() => Float32,
            (a, b) if a.is_numeric() && b.is_numeric() => match (a.digits(), b.digits()) {
                (Some((p1, s1)), Some((p2, s2))) => {
                    let scale = s1.max(s2);
                    Decimal(((p1 - s1).max(p2 - s2) + scale).min(MAX_PRECISION), scale)
                }
                _ => Float64,
            },
            (Date, stamp) | (stamp, Date) if stamp.is_timestamp() => stamp.clone(),
            (TimestampTz, stamp) | (stamp, TimestampTz) if stamp.is_timestamp() => TimestampTz,
            (a, b) if a.is_timestamp() && b.is_timestamp() => TimestampNs,
            (List(a), List(b)) => Type::list(a.common(b)?),
            (Map(k1, v1), Map(k2, v2)) => Map(Arc::new(k1.common(k2)?), Arc::new(v1.common(v2)?)),
            (Struct(a), Struct(b)) if a.len() == b.len() => {
                let field = |(a, b): (&(String, Type), &(String, Type))| {
                    Some((if a.0.is_empty() { &b.0 } else { &a.0 }.clone(), a.1.common(&b.1)?))
                };
                let sources = crate::cast::field_sources(b, a)?.into_iter().map(|source| Some(&b[source?]));
                Struct(a.iter().zip(sources.collect::<Option<Vec<_>>>()?).map(field).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// Whether every value of `other` is, unchanged, a value of this type, so that the cast does nothing.
    pub fn holds(&self, other: &Type) -> bool {
        let covers =
            || self.range().zip(other.range()).is_some_and(|(a, b)| a.start() <= b.start() && b.end() <= a.end());
        self.is_held_like(other) && (self == other || *self == Type::Float64 || covers())
    }

    /// Whether equal values of the two types are held alike, so that they compare and hash without a cast.
    pub fn is_held_like(&self, other: &Type) -> bool {
        let same_scale = matches!((self.digits(), other.digits()), (Some((_, a)), Some((_, b))) if a == b);
        self == other || same_scale || (self.is_float() && other.is_float())
    }
}

impl Expr {
    /// A text literal converts to whatever its context needs; a text column does not.
    pub fn is_text_literal(&self) -> bool {
        matches!(self, Expr::Literal(Value::Text(_), _))
    }

    /// How far an implicit conversion to `target` goes, if there is one. Overloads are chosen by the least sum.
    pub fn conversion_cost(&self, target: &Type) -> Option<u32> {
        let ty = self.ty();
        if ty == *target {
            Some(0)
        } else if ty != Type::Bool && ty.common(target).as_ref() == Some(target) {
            Some(if target.is_float() { 3 } else { 1 })
        } else if ty.is_timestamp() && *target == Type::Timestamp {
            Some(2)
        } else if ty.is_integer() && matches!(target, Type::Int32 | Type::Int64) {
            // A count or a position may be a sum, say. One that does not fit fails in the cast.
            Some(6)
        } else {
            self.is_text_literal().then_some(5)
        }
    }
}

/// The type that all of `exprs` convert to implicitly.
pub fn common_type<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Type> {
    let (mut common, mut has_text_literal) = (Type::Null, false);
    for expr in exprs {
        if expr.is_text_literal() {
            has_text_literal = true;
            continue;
        }
        let ty = expr.ty();
        common = common.common(&ty).ok_or_else(|| {
            Error::invalid(format_args!("cannot mix {common} and {ty}")).with_hint("add an explicit CAST".to_string())
        })?;
    }
    Ok(if has_text_literal && common == Type::Null { Type::Text } else { common })
}

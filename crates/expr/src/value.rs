//! One value, for literals and statistics. Rows are never held this way.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A value without its [`Type`](crate::Type). Values of one type sort as SQL sorts them, with NULL last.
///
/// Equality is identity, as the optimizer needs it: `0.0` differs from `-0.0`, and a month from 30 days.
/// [`Value::compare`] is SQL's comparison.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Value {
    Null,
    Bool(bool),
    /// An integer, or the integer that stands for a decimal, date or time.
    Int(i128),
    Float(f64),
    Text(Arc<str>),
    Binary(Arc<[u8]>),
    Interval {
        months: i32,
        days: i32,
        nanos: i64,
    },
    /// The elements of a list, the fields of a struct, or the key and value pairs of a map.
    Nested(Arc<[Value]>),
}

/// An integer that orders floats as SQL does: the zeros are equal, and every NaN is one value above infinity.
#[inline]
pub fn float_order(value: f64) -> i64 {
    let bits = if value.is_nan() { i64::MAX } else { (value + 0.0).to_bits() as i64 };
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// The float that has this [`float_order`].
pub(crate) fn float_of_order(order: i64) -> f64 {
    f64::from_bits((order ^ ((order >> 63) as u64 >> 1) as i64) as u64)
}

/// The nanoseconds by which intervals compare, with 30 days to the month.
pub fn interval_order(months: i32, days: i32, nanos: i64) -> i128 {
    (i128::from(months) * 30 + i128::from(days)) * 86_400_000_000_000 + i128::from(nanos)
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_int(&self) -> Option<i128> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(value) = self { Some(value) } else { None }
    }

    /// The parts of a nested value. Any other has none.
    pub fn parts(&self) -> &[Value] {
        if let Self::Nested(parts) = self { parts } else { &[] }
    }

    /// SQL's order of two values of one type.
    pub fn compare(&self, other: &Value) -> Ordering {
        use Value::*;
        match (self, other) {
            (Bool(a), Bool(b)) => a.cmp(b),
            (Int(a), Int(b)) => a.cmp(b),
            (Float(a), Float(b)) => float_order(*a).cmp(&float_order(*b)),
            (Text(a), Text(b)) => a.cmp(b),
            (Binary(a), Binary(b)) => a.cmp(b),
            (&Interval { months, days, nanos }, &Interval { months: m, days: d, nanos: n }) => {
                interval_order(months, days, nanos).cmp(&interval_order(m, d, n))
            }
            (Nested(a), Nested(b)) => {
                let first_difference = a.iter().zip(b.iter()).map(|(a, b)| a.compare(b)).find(|order| order.is_ne());
                first_difference.unwrap_or(a.len().cmp(&b.len()))
            }
            (a, b) => a.is_null().cmp(&b.is_null()),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        use Value::*;
        match (self, other) {
            (Float(a), Float(b)) => a.to_bits() == b.to_bits(),
            (Interval { months, days, nanos }, Interval { months: m, days: d, nanos: n }) => {
                (months, days, nanos) == (m, d, n)
            }
            (Nested(a), Nested(b)) => a == b,
            (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b) && a.compare(b).is_eq(),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => {}
            Self::Bool(value) => value.hash(state),
            Self::Int(value) => value.hash(state),
            Self::Float(value) => value.to_bits().hash(state),
            Self::Text(value) => value.hash(state),
            Self::Binary(value) => value.hash(state),
            Self::Interval { months, days, nanos } => (months, days, nanos).hash(state),
            Self::Nested(values) => values.hash(state),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

//! SQL types, and the Arrow types that results are declared with.
//!
//! A type says what values mean. How they are held is up to [`Column`](crate::Column): integers, decimals, dates
//! and times are all plain integers there, in whichever width they fit.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, IntervalUnit, TimeUnit};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The most digits that a decimal or a `HUGEINT` holds.
pub const MAX_PRECISION: u8 = 38;

/// A SQL type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// The type of a bare `NULL`, which converts to any other.
    Null,
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    /// An integer of up to 38 digits.
    Int128,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    /// Held as the `f64` of equal value.
    Float32,
    Float64,
    /// Precision and scale. Held as the value times ten to the scale.
    Decimal(u8, u8),
    Text,
    Binary,
    /// Days since 1970.
    Date,
    /// Microseconds since midnight.
    Time,
    /// Microseconds since 1970.
    Timestamp,
    /// Nanoseconds since 1970.
    TimestampNs,
    /// Microseconds since 1970 in UTC.
    TimestampTz,
    Interval,
    List(Arc<Type>),
    Struct(Arc<[(String, Type)]>),
    Map(Arc<Type>, Arc<Type>),
}

/// Ten to the power of `digits`, for up to [`MAX_PRECISION`] digits.
pub const fn power_of_ten(digits: u8) -> i128 {
    const POWERS: [i128; MAX_PRECISION as usize + 1] = {
        let (mut powers, mut digits) = ([1; _], 1);
        while digits < powers.len() {
            (powers[digits], digits) = (powers[digits - 1] * 10, digits + 1);
        }
        powers
    };
    POWERS[digits as usize]
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }

    /// The type of a list's elements, or of a map's entries. Other types have none, which is [`Type::Null`].
    pub fn element(&self) -> Type {
        match self {
            Self::List(element) => (**element).clone(),
            Self::Map(key, value) => {
                Self::Struct([("key".into(), (**key).clone()), ("value".into(), (**value).clone())].into())
            }
            _ => Self::Null,
        }
    }

    pub fn is_integer(&self) -> bool {
        use Type::*;
        matches!(self, Int8 | Int16 | Int32 | Int64 | Int128 | UInt8 | UInt16 | UInt32 | UInt64)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }

    pub fn is_numeric(&self) -> bool {
        self.is_float() || self.digits().is_some()
    }

    pub fn is_timestamp(&self) -> bool {
        matches!(self, Self::Timestamp | Self::TimestampNs | Self::TimestampTz)
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::Struct(_) | Self::Map(..))
    }

    /// The precision and scale of the narrowest decimal that holds every value of an integer or decimal type.
    pub fn digits(&self) -> Option<(u8, u8)> {
        Some(match self {
            Self::Int8 | Self::UInt8 => (3, 0),
            Self::Int16 | Self::UInt16 => (5, 0),
            Self::Int32 | Self::UInt32 => (10, 0),
            Self::Int64 => (19, 0),
            Self::UInt64 => (20, 0),
            Self::Int128 => (MAX_PRECISION, 0),
            Self::Decimal(precision, scale) => (*precision, *scale),
            _ => return None,
        })
    }

    /// The digits after the point: zero for all but decimals.
    pub fn scale(&self) -> u8 {
        self.digits().map_or(0, |(_, scale)| scale)
    }

    /// The integers that stand for this type's values, if it is held as integers.
    pub fn range(&self) -> Option<RangeInclusive<i128>> {
        let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
        let digits = |precision| 1 - power_of_ten(precision)..=power_of_ten(precision) - 1;
        Some(match self {
            Self::Null => 0..=0,
            Self::Int8 => signed(8),
            Self::Int16 => signed(16),
            Self::Int32 | Self::Date => signed(32),
            Self::Int64 | Self::Time | Self::Timestamp | Self::TimestampNs | Self::TimestampTz => signed(64),
            Self::Int128 => digits(MAX_PRECISION),
            Self::UInt8 => 0..=u8::MAX.into(),
            Self::UInt16 => 0..=u16::MAX.into(),
            Self::UInt32 => 0..=u32::MAX.into(),
            Self::UInt64 => 0..=u64::MAX.into(),
            Self::Decimal(precision, _) => digits(*precision),
            _ => return None,
        })
    }

    /// Whether the type is held as integers that all fit an `i64`.
    pub fn fits_i64(&self) -> bool {
        self.range().is_some_and(|range| *range.end() <= i64::MAX.into())
    }

    /// The Arrow type that a result column of this type has.
    pub fn to_arrow(&self) -> DataType {
        match self {
            Self::Null | Self::Int32 => DataType::Int32,
            Self::Bool => DataType::Boolean,
            Self::Int8 => DataType::Int8,
            Self::Int16 => DataType::Int16,
            Self::Int64 => DataType::Int64,
            Self::Int128 => DataType::Decimal128(MAX_PRECISION, 0),
            Self::UInt8 => DataType::UInt8,
            Self::UInt16 => DataType::UInt16,
            Self::UInt32 => DataType::UInt32,
            Self::UInt64 => DataType::UInt64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(*precision, *scale as i8),
            Self::Text => DataType::Utf8View,
            Self::Binary => DataType::BinaryView,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::TimestampNs => DataType::Timestamp(TimeUnit::Nanosecond, None),
            Self::TimestampTz => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
            Self::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
            Self::List(element) => DataType::new_list(element.to_arrow(), true),
            Self::Struct(fields) => {
                DataType::Struct(fields.iter().map(|(name, ty)| Field::new(name, ty.to_arrow(), true)).collect())
            }
            Self::Map(key, value) => {
                let pair = [Field::new("key", key.to_arrow(), false), Field::new("value", value.to_arrow(), true)];
                DataType::Map(Arc::new(Field::new_struct("entries", Fields::from(pair.to_vec()), false)), false)
            }
        }
    }

    /// The type that holds the values of an Arrow type.
    pub fn from_arrow(arrow: &DataType) -> Result<Self> {
        use DataType as A;
        let of = |field: &Field| Self::from_arrow(field.data_type());
        Ok(match arrow {
            A::Null | A::Int32 => Self::Int32,
            A::Boolean => Self::Bool,
            A::Int8 => Self::Int8,
            A::Int16 => Self::Int16,
            A::Int64 => Self::Int64,
            A::UInt8 => Self::UInt8,
            A::UInt16 => Self::UInt16,
            A::UInt32 => Self::UInt32,
            A::UInt64 => Self::UInt64,
            A::Float16 | A::Float32 => Self::Float32,
            A::Float64 => Self::Float64,
            A::Decimal32(p, s) | A::Decimal64(p, s) | A::Decimal128(p, s) | A::Decimal256(p, s)
                if *p <= MAX_PRECISION && (0..=*p as i8).contains(s) =>
            {
                Self::Decimal(*p, *s as u8)
            }
            // Only text keeps all the digits of a wider decimal.
            A::Utf8 | A::LargeUtf8 | A::Utf8View | A::Decimal256(..) => Self::Text,
            A::Binary | A::LargeBinary | A::BinaryView | A::FixedSizeBinary(_) => Self::Binary,
            A::Date32 | A::Date64 => Self::Date,
            A::Time32(_) | A::Time64(_) => Self::Time,
            A::Timestamp(_, Some(_)) => Self::TimestampTz,
            A::Timestamp(TimeUnit::Nanosecond, None) => Self::TimestampNs,
            A::Timestamp(_, None) => Self::Timestamp,
            A::Interval(_) | A::Duration(_) => Self::Interval,
            A::Dictionary(_, values) => Self::from_arrow(values)?,
            A::List(element) | A::LargeList(element) | A::FixedSizeList(element, _) => Self::list(of(element)?),
            A::Struct(fields) => {
                Self::Struct(fields.iter().map(|field| Ok((field.name().clone(), of(field)?))).collect::<Result<_>>()?)
            }
            A::Map(entries, _) => match entries.data_type() {
                A::Struct(pair) if pair.len() == 2 => Self::Map(of(&pair[0])?.into(), of(&pair[1])?.into()),
                _ => return Err(Error::unsupported("a map without keys and values")),
            },
            other => return Err(Error::unsupported(format_args!("the Arrow type {other}"))),
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "NULL",
            Self::Bool => "BOOLEAN",
            Self::Int8 => "TINYINT",
            Self::Int16 => "SMALLINT",
            Self::Int32 => "INTEGER",
            Self::Int64 => "BIGINT",
            Self::Int128 => "HUGEINT",
            Self::UInt8 => "UTINYINT",
            Self::UInt16 => "USMALLINT",
            Self::UInt32 => "UINTEGER",
            Self::UInt64 => "UBIGINT",
            Self::Float32 => "FLOAT",
            Self::Float64 => "DOUBLE",
            Self::Text => "VARCHAR",
            Self::Binary => "BLOB",
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::Timestamp => "TIMESTAMP",
            Self::TimestampNs => "TIMESTAMP_NS",
            Self::TimestampTz => "TIMESTAMPTZ",
            Self::Interval => "INTERVAL",
            Self::Decimal(precision, scale) => return write!(f, "DECIMAL({precision},{scale})"),
            Self::List(element) => return write!(f, "{element}[]"),
            Self::Map(key, value) => return write!(f, "MAP({key}, {value})"),
            Self::Struct(fields) => {
                return write!(
                    f,
                    "STRUCT({})",
                    fields.iter().map(|(name, ty)| format!("{name} {ty}").trim_start().to_string()).join(", ")
                );
            }
        })
    }
}

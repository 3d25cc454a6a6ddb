//! The names of types.

use rddql_expr::{Error, MAX_PRECISION, Result, Type};
use sqlparser::ast::{ArrayElemTypeDef, DataType, ExactNumberInfo, StructField, TimezoneInfo};

/// What `DECIMAL` means with no precision.
const DEFAULT_DECIMAL: Type = Type::Decimal(18, 3);

/// The most bits of mantissa for which `FLOAT(bits)` is single precision.
const FLOAT_BITS: u64 = 24;

/// The type with this name. As in DuckDB, the length of a text type is no limit.
pub(super) fn convert(name: &DataType) -> Result<Type> {
    use DataType as D;
    let unsupported = || Error::unsupported(format_args!("the type {name}"));
    Ok(match name {
        D::Bool | D::Boolean => Type::Bool,
        D::TinyInt(None) => Type::Int8,
        D::SmallInt(None) | D::Int2(None) | D::Int16 => Type::Int16,
        D::Int(None) | D::Integer(None) | D::Int4(None) | D::Int32 | D::Signed => Type::Int32,
        D::BigInt(None) | D::Int8(None) | D::Int64 => Type::Int64,
        D::HugeInt | D::Int128 => Type::Int128,
        D::UTinyInt | D::UInt8 => Type::UInt8,
        D::USmallInt | D::UInt16 => Type::UInt16,
        D::UInt32 => Type::UInt32,
        D::UBigInt | D::UInt64 => Type::UInt64,
        D::Real | D::Float4 | D::Float(ExactNumberInfo::None | ExactNumberInfo::Precision(..=FLOAT_BITS)) => {
            Type::Float32
        }
        D::Double(ExactNumberInfo::None) | D::DoublePrecision | D::Float8 => Type::Float64,
        D::Float(ExactNumberInfo::Precision(_)) => Type::Float64,
        D::Decimal(digits) | D::Numeric(digits) | D::Dec(digits) => decimal(digits)?,
        D::Text | D::String(_) | D::Varchar(_) | D::Nvarchar(_) | D::CharacterVarying(_) | D::CharVarying(_) => {
            Type::Text
        }
        D::Char(_) | D::Character(_) | D::JSON => Type::Text,
        D::Blob(None) | D::Bytea | D::Binary(None) | D::Varbinary(None) => Type::Binary,
        D::Date => Type::Date,
        D::Time(None | Some(6), TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => Type::Time,
        D::Timestamp(None | Some(6), TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => Type::Timestamp,
        D::Datetime(None) => Type::Timestamp,
        D::Timestamp(Some(9), TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => Type::TimestampNs,
        D::Timestamp(None | Some(6), TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => Type::TimestampTz,
        D::Interval { fields: None, precision: None } => Type::Interval,
        D::Array(ArrayElemTypeDef::SquareBracket(element, None) | ArrayElemTypeDef::Qualified(element, None)) => {
            Type::list(convert(element)?)
        }
        D::Map(key, value, _) => Type::Map(convert(key)?.into(), convert(value)?.into()),
        D::Struct(fields, _) if !fields.is_empty() => {
            let field = |field: &StructField| match field {
                StructField { field_name: Some(name), field_type, options: None } => {
                    Ok((name.value.clone(), convert(field_type)?))
                }
                _ => Err(unsupported()),
            };
            Type::Struct(fields.iter().map(field).collect::<Result<_>>()?)
        }
        D::Custom(name, modifiers) if modifiers.is_empty() => match name.to_string().to_lowercase().as_str() {
            "bpchar" => Type::Text,
            "int1" => Type::Int8,
            "short" => Type::Int16,
            "long" => Type::Int64,
            "uinteger" => Type::UInt32,
            "timestamp_ns" => Type::TimestampNs,
            _ => return Err(unsupported()),
        },
        _ => return Err(unsupported()),
    })
}

/// The type of a table's column for values of `ty`. A bare NULL makes an `INTEGER` column.
pub(super) fn storable(ty: &Type) -> Type {
    match ty {
        Type::Null => Type::Int32,
        Type::List(element) => Type::list(storable(element)),
        Type::Map(key, value) => Type::Map(storable(key).into(), storable(value).into()),
        Type::Struct(fields) => Type::Struct(fields.iter().map(|(name, ty)| (name.clone(), storable(ty))).collect()),
        other => other.clone(),
    }
}

fn decimal(digits: &ExactNumberInfo) -> Result<Type> {
    let (precision, scale) = match *digits {
        ExactNumberInfo::None => return Ok(DEFAULT_DECIMAL),
        ExactNumberInfo::Precision(precision) => (precision, 0),
        ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
    };
    match (u8::try_from(precision), u8::try_from(scale)) {
        (Ok(precision @ 1..=MAX_PRECISION), Ok(scale)) if scale <= precision => Ok(Type::Decimal(precision, scale)),
        _ => Err(Error::invalid(format_args!(
            "a DECIMAL's precision is 1 to {MAX_PRECISION}, and its scale at most that"
        ))),
    }
}

//! Conversions between types. A value converts exactly, is rounded where SQL says so, or is an error.

mod format;
mod parse;

use arrow::array::StringViewBuilder;
use arrow::buffer::NullBuffer;

use crate::calendar::MICROS_PER_DAY;
use crate::exact::{self, Operator};
use crate::{Column, Error, Ints, Result, Type, Value, each_width, power_of_ten, simd, vectorised};

/// Whether `CAST` accepts these types.
pub(crate) fn exists(from: &Type, to: &Type) -> bool {
    use Type::*;
    let is_number = |ty: &Type| ty.is_numeric() || *ty == Bool;
    match (from, to) {
        (Null, _) | (_, Text) => true,
        (Text, to) => !to.is_nested() && *to != Null,
        (List(from), List(to)) => exists(from, to),
        (Map(k1, v1), Map(k2, v2)) => exists(k1, k2) && exists(v1, v2),
        (Struct(from), Struct(to)) => {
            from.len() == to.len() && from.iter().zip(to.iter()).all(|(a, b)| exists(&a.1, &b.1))
        }
        (from, Time) if from.is_timestamp() => true,
        _ => from == to || is_number(from) && is_number(to) || ticks_per_day(from).and(ticks_per_day(to)).is_some(),
    }
}

/// Whether some value of `from` does not convert.
pub(crate) fn can_fail(from: &Type, to: &Type) -> bool {
    use Type::*;
    match (from, to, from.digits().zip(to.digits())) {
        _ if to.holds(from) => false,
        (Null, ..) | (_, Text, _) | (Text, Binary, _) => false,
        (_, Decimal(..) | Int128, Some(((p1, s1), (p2, s2)))) => p2 - s2 < p1 - s1 + u8::from(s2 < s1),
        (Bool, to, _) => matches!(to, Decimal(precision, scale) if precision == scale),
        (Float64, Float32, _) => true,
        (from, Bool | Float32 | Float64, _) => !from.is_numeric(),
        (from, Date | Time | Timestamp | TimestampTz, _) => !from.is_timestamp(),
        _ => true,
    }
}

/// Converts a column. With `or_null`, a value that does not convert becomes NULL.
pub(crate) fn cast(column: &Column, from: &Type, to: &Type, or_null: bool) -> Result<Column> {
    if let Some(converted) = in_bulk(column, from, to)? {
        return Ok(converted);
    }
    let column = Column::Flat(column.flat());
    let texts = (*from == Type::Text).then(|| column.texts());
    let one = |row| {
        let converted = match &texts {
            _ if column.entries().is_null(row) => Some(Value::Null),
            Some(texts) => parse::parse(texts.value(row), to),
            None => convert(&column.value(row)?, from, to),
        };
        match converted {
            None if !or_null => {
                Err(Error::data(format_args!("cannot cast {from} '{}' to {to}", column.value(row)?.to_text(from))))
            }
            converted => Ok(converted.unwrap_or(Value::Null)),
        }
    };
    Column::from_values(&(0..column.len()).map(one).collect::<Result<Vec<_>>>()?, to)
}

/// The common conversions, a batch at a time. `None` leaves the rest, and batches with a failure, to [`convert`].
fn in_bulk(column: &Column, from: &Type, to: &Type) -> Result<Option<Column>> {
    let multiply = |factor| {
        let range = to.range().expect("the target is held as integers");
        Operator::Multiply.apply(column, &exact::constant(factor, column.len()), &range).ok()
    };
    Ok(match (from.digits(), to.digits(), ticks_per_day(from).zip(ticks_per_day(to))) {
        _ if to.holds(from) => Some(column.clone()),
        _ if *from == Type::Null => Some(Column::constant(&Value::Null, to, column.len())?),
        _ if *to == Type::Text => Some(to_text(column, from)?),
        (Some((_, old)), Some((_, new)), _) if old <= new => multiply(power_of_ten(new - old)),
        (Some((_, scale)), ..) if *to == Type::Float64 => Some(to_floats(column.ints(), scale, column.nulls())),
        (.., Some((old, new))) if old <= new => multiply(new / old),
        _ => None,
    })
}

fn to_floats(ints: Ints, scale: u8, nulls: Option<NullBuffer>) -> Column {
    let divisor = power_of_ten(scale) as f64;
    Column::from_floats(each_width!(ints, ints => vectorised!(simd::map(&ints, |int| int as f64 / divisor))), nulls)
}

fn to_text(column: &Column, from: &Type) -> Result<Column> {
    let (mut texts, mut text) = (StringViewBuilder::with_capacity(column.len()), String::new());
    for row in 0..column.len() {
        let value = column.value(row)?;
        text.clear();
        value.write_text(from, &mut text);
        texts.append_option((!value.is_null()).then_some(&text));
    }
    Ok(Column::from_array(texts.finish()))
}

/// The unit of a date or timestamp type.
fn ticks_per_day(ty: &Type) -> Option<i128> {
    match ty {
        Type::Date => Some(1),
        Type::Timestamp | Type::TimestampTz => Some(MICROS_PER_DAY.into()),
        Type::TimestampNs => Some(i128::from(MICROS_PER_DAY) * 1000),
        _ => None,
    }
}

/// Converts one value, if it fits.
fn convert(value: &Value, from: &Type, to: &Type) -> Option<Value> {
    let in_range = |int: i128| to.range()?.contains(&int).then_some(Value::Int(int));
    match (value, to) {
        (Value::Null, _) => Some(Value::Null),
        _ if from == to => Some(value.clone()),
        (_, Type::Text) => Some(value.to_text(from).as_str().into()),
        (Value::Text(text), _) => parse::parse(text, to),
        (&Value::Bool(bool), _) => convert(&Value::Int(bool.into()), &Type::Int32, to),
        (&Value::Int(int), Type::Bool) => Some(Value::Bool(int != 0)),
        (&Value::Float(float), Type::Bool) => Some(Value::Bool(float != 0.0)),
        (&Value::Int(int), Type::Float32 | Type::Float64) => {
            convert(&Value::Float(int as f64 / power_of_ten(from.scale()) as f64), &Type::Float64, to)
        }
        (&Value::Float(float), Type::Float32) => {
            ((float as f32).is_finite() == float.is_finite()).then_some(Value::Float((float as f32).into()))
        }
        (&Value::Float(float), Type::Float64) => Some(Value::Float(float)),
        (&Value::Float(float), _) if !float.is_finite() => None,
        (&Value::Float(float), Type::Decimal(_, scale)) => {
            in_range((float * power_of_ten(*scale) as f64).round() as i128)
        }
        (&Value::Float(float), _) => in_range(float.round_ties_even() as i128),
        (&Value::Int(int), Type::Time) => {
            let per_day = ticks_per_day(from)?;
            in_range(int.rem_euclid(per_day) / (per_day / i128::from(MICROS_PER_DAY)))
        }
        (&Value::Int(int), _) => {
            in_range(match (ticks_per_day(from).zip(ticks_per_day(to)), from.scale(), to.scale()) {
                (Some((old, new)), ..) if old <= new => int * (new / old),
                (Some((old, new)), ..) => int.div_euclid(old / new),
                (None, old, new) if old <= new => int.checked_mul(power_of_ten(new - old))?,
                (None, old, new) => exact::divide_rounding(int, power_of_ten(old - new)),
            })
        }
        (Value::Nested(parts), _) => {
            let converted =
                parts.iter().enumerate().map(|(index, part)| convert(part, &from.part(index), &to.part(index)));
            converted.collect::<Option<_>>().map(Value::Nested)
        }
        (Value::Binary(_) | Value::Interval { .. }, _) => None,
    }
}

impl Type {
    /// The type of one part of a [`Value::Nested`] of this type.
    fn part(&self, index: usize) -> Type {
        match self {
            Type::List(element) => (**element).clone(),
            Type::Struct(fields) => fields[index].1.clone(),
            Type::Map(key, value) => {
                Type::Struct([("key".into(), (**key).clone()), ("value".into(), (**value).clone())].into())
            }
            flat => flat.clone(),
        }
    }
}

impl Column {
    /// Converts the values. With `or_null`, one that does not convert becomes NULL.
    pub fn cast(&self, from: &Type, to: &Type, or_null: bool) -> Result<Column> {
        cast(self, from, to, or_null)
    }
}

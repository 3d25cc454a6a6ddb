//! Conversions between types. A value converts exactly, is rounded where SQL says so, or is an error.

pub(crate) mod format;
mod nested;
pub(crate) mod parse;

pub(crate) use nested::field_sources;

use crate::calendar::MICROS_PER_DAY;
use crate::exact::{self, Operator};
use crate::{Column, Error, Result, Type, Value, each_width, power_of_ten, simd, vectorised};

/// Whether `CAST` accepts these types.
pub(crate) fn exists(from: &Type, to: &Type) -> bool {
    use Type::*;
    let is_number = |ty: &Type| ty.is_numeric() || *ty == Bool;
    match (from, to) {
        (Null, _) | (_, Text) => true,
        (Text, to) => *to != Null,
        (List(from), List(to)) => exists(from, to),
        (Map(k1, v1), Map(k2, v2)) => exists(k1, k2) && exists(v1, v2),
        (Struct(from), Struct(to)) => field_sources(from, to).is_some_and(|sources| {
            sources.iter().zip(to.iter()).all(|(source, field)| source.is_none_or(|it| exists(&from[it].1, &field.1)))
        }),
        (from, Time) if from.is_timestamp() => true,
        _ => from == to || is_number(from) && is_number(to) || ticks_per_day(from).and(ticks_per_day(to)).is_some(),
    }
}

/// Whether some value of `from` does not convert.
pub(crate) fn can_fail(from: &Type, to: &Type) -> bool {
    use Type::*;
    match (from, to, from.digits().zip(to.digits())) {
        _ if to.holds(from) => false,
        (Null, ..) | (_, Text, _) => false,
        (List(from), List(to), _) => can_fail(from, to),
        (_, Decimal(..) | Int128, Some(((p1, s1), (p2, s2)))) => p2 - s2 < p1 - s1 + u8::from(s2 < s1),
        (Bool, to, _) => matches!(to, Decimal(precision, scale) if precision == scale),
        (Float64, Float32, _) => true,
        (from, Bool | Float32 | Float64, _) => !from.is_numeric(),
        (from, Date | Time | Timestamp | TimestampTz, _) => !from.is_timestamp(),
        _ => true,
    }
}

impl Column {
    /// Converts the values. With `or_null`, one that does not convert becomes NULL.
    pub fn cast(&self, from: &Type, to: &Type, or_null: bool) -> Result<Column> {
        let converted = match (from, to) {
            _ if to.holds(from) => return Ok(self.clone()),
            (Type::Null, _) => return Column::constant(&Value::Null, to, self.len()),
            (_, Type::Text) => return format::to_text(self, from),
            _ if to.is_nested() => nested::convert(self, from, to, or_null)?,
            (Type::Text, _) => from_text(self, to)?,
            _ => convert(self, from, to)?,
        };
        if let Some(nulls) = converted.nulls().filter(|_| !or_null)
            && let Some(row) = (&self.valid_rows() & &!nulls.inner()).set_indices().next()
        {
            return Err(Error::data(format_args!("cannot cast {from} '{}' to {to}", self.value(row)?.to_text(from))));
        }
        Ok(converted)
    }
}

/// Here and below, a value that does not convert becomes NULL.
fn from_text(column: &Column, to: &Type) -> Result<Column> {
    let (texts, rows, nulls) = (column.texts(), column.len(), column.nulls());
    let text = |row| texts.value(row).trim_ascii();
    match to {
        Type::Binary => Column::compute(rows, nulls, |row| Ok(parse::bytes(texts.value(row)))),
        Type::Bool => Column::compute(rows, nulls, |row| Ok(parse::boolean(text(row)))),
        Type::Float32 => Column::compute(rows, nulls, |row| Ok(parse::float::<f32>(text(row)))),
        Type::Float64 => Column::compute(rows, nulls, |row| Ok(parse::float::<f64>(text(row)))),
        Type::Interval => Column::compute(rows, nulls, |row| Ok(parse::interval(text(row)))),
        _ if let Some((_, scale)) = to.digits() => in_range(column, to, |row| parse::number(text(row), scale)),
        _ => in_range(column, to, |row| parse::temporal(text(row), to)),
    }
}

#[inline(always)]
fn in_range(column: &Column, to: &Type, convert: impl Fn(usize) -> Option<i128>) -> Result<Column> {
    let range = to.range().expect("the target is held as integers");
    let convert = |row| convert(row).filter(|int| range.contains(int));
    if to.fits_i64() {
        Column::compute(column.len(), column.nulls(), |row| Ok(convert(row).map(|int| int as i64)))
    } else {
        Column::compute(column.len(), column.nulls(), |row| Ok(convert(row)))
    }
}

/// Between numbers and truth values, or between dates and times.
fn convert(column: &Column, from: &Type, to: &Type) -> Result<Column> {
    let nulls = column.nulls();
    match (from, to) {
        (Type::Bool, _) => {
            let ints = Column::from_ints(column.ranks().expect("truth values have ranks"), nulls);
            if to.is_integer() { Ok(ints) } else { convert(&ints, &Type::Int32, to) }
        }
        (_, Type::Bool) => {
            let ranks = column.ranks().expect("numbers have ranks");
            Ok(Column::from_bools(each_width!(ranks, ranks => simd::mask(&ranks, |rank| rank != 0)), nulls))
        }
        (_, Type::Float32) => {
            let floats = column.cast(from, &Type::Float64, true)?.floats();
            let narrowed =
                |float: f64| ((float as f32).is_finite() == float.is_finite()).then_some(f64::from(float as f32));
            Column::compute(column.len(), nulls, |row| Ok(narrowed(floats[row])))
        }
        (_, Type::Float64) => Ok(Column::from_floats(to_floats(column, from.scale()), nulls)),
        (Type::Float32 | Type::Float64, _) => {
            let (floats, unit) = (column.floats(), power_of_ten(to.scale()) as f64);
            let rounded = match to {
                Type::Decimal(..) => vectorised!(simd::map(&floats, |float| (float * unit).round())),
                _ => vectorised!(simd::map(&floats, f64::round_ties_even)),
            };
            in_range(column, to, |row| match rounded[row] {
                small if small.abs() < 9e18 => Some((small as i64).into()),
                large => large.is_finite().then_some(large as i128),
            })
        }
        (_, Type::Time) => {
            let (ticks, per_day) = (column.i64s(), ticks_per_day(from).expect("it is a timestamp") as i64);
            Ok(Column::from_ints(
                simd::map(&ticks, |ticks| ticks.rem_euclid(per_day) / (per_day / MICROS_PER_DAY)),
                nulls,
            ))
        }
        _ => rescale(column, from, to),
    }
}

fn to_floats(column: &Column, scale: u8) -> Vec<f64> {
    let (ints, unit) = (column.ints(), power_of_ten(scale));
    match ints.to_i64() {
        Some(ints) if scale == 0 => vectorised!(simd::map(&ints, |int| int as f64)),
        Some(ints) if is_small(&ints) => {
            let unit = unit as f64;
            vectorised!(simd::map(&ints, |int| int as f64 / unit))
        }
        // Converting the whole part alone keeps digits that the scaled integer would lose.
        _ => simd::map(&ints.to_i128(), |int| match int.unsigned_abs() >> 53 {
            0 => int as i64 as f64 / unit as f64,
            _ => (int / unit) as f64 + (int % unit) as f64 / unit as f64,
        }),
    }
}

/// Whether a float holds each of these integers exactly.
fn is_small(ints: &[i64]) -> bool {
    vectorised!(ints.iter().fold(0, |bits, &int| bits | exact::magnitude(int))) >> 53 == 0
}

/// From one unit to another, for types that are held as integers.
fn rescale(column: &Column, from: &Type, to: &Type) -> Result<Column> {
    let ticks = ticks_per_day(from).zip(ticks_per_day(to));
    let (old, new) = ticks.unwrap_or((power_of_ten(from.scale()), power_of_ten(to.scale())));
    if old > new && ticks.is_some() {
        let ticks = match (column.i64s(), (old / new) as i64) {
            (micros, MICROS_PER_DAY) => simd::map(&micros, |micros| micros.div_euclid(MICROS_PER_DAY)),
            (ticks, divisor) => simd::map(&ticks, |ticks| ticks.div_euclid(divisor)),
        };
        return Ok(Column::from_ints(ticks, column.nulls()));
    }
    if old > new {
        let (ints, divisor) = (column.ints(), old / new);
        return in_range(column, to, |row| Some(exact::divide_rounding(ints.get(row), divisor)));
    }
    let range = to.range().expect("the target is held as integers");
    Operator::Multiply.apply(column, &exact::constant(new / old, column.len()), &range).or_else(|_| {
        let ints = column.ints();
        in_range(column, to, |row| ints.get(row).checked_mul(new / old))
    })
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

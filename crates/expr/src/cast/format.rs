//! Values as text: the result of a cast to `VARCHAR`, and what the shell prints.

use std::fmt::{self, Write};

use crate::calendar::{Date, MICROS_PER_DAY};
use crate::{Type, Value, power_of_ten};

const NANOS_PER_SECOND: u128 = 1_000_000_000;

impl Value {
    /// The text of a value of type `ty`. NULL is `NULL`.
    pub fn to_text(&self, ty: &Type) -> String {
        let mut text = String::new();
        self.write_text(ty, &mut text);
        text
    }

    /// Appends [`Value::to_text`] to `out`.
    pub fn write_text(&self, ty: &Type, out: &mut String) {
        write_value(self, ty, out).expect("writing to a string cannot fail");
    }
}

fn write_value(value: &Value, ty: &Type, out: &mut String) -> fmt::Result {
    match (value, ty) {
        (Value::Null, _) => out.write_str("NULL"),
        (Value::Bool(bool), _) => write!(out, "{bool}"),
        (Value::Text(text), _) => out.write_str(text),
        (&Value::Float(float), Type::Float32) => write_float(&format!("{:?}", float as f32), out),
        (&Value::Float(float), _) => write_float(&format!("{float:?}"), out),
        (&Value::Int(days), Type::Date) => write_date(days as i64, out),
        (&Value::Int(micros), Type::Time) => write_clock(micros * 1000, out),
        (&Value::Int(nanos), Type::TimestampNs) => write_timestamp(nanos, out),
        (&Value::Int(micros), Type::Timestamp) => write_timestamp(micros * 1000, out),
        (&Value::Int(micros), Type::TimestampTz) => write_timestamp(micros * 1000, out).and(out.write_str("+00")),
        (&Value::Int(int), &Type::Decimal(_, scale @ 1..)) => {
            let (sign, magnitude, unit) =
                (if int < 0 { "-" } else { "" }, int.unsigned_abs(), power_of_ten(scale) as u128);
            write!(out, "{sign}{}.{:0digits$}", magnitude / unit, magnitude % unit, digits = scale.into())
        }
        (Value::Int(int), _) => write!(out, "{int}"),
        (Value::Binary(bytes), _) => bytes.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if !b"\\'\"".contains(&byte) => out.write_char(byte.into()),
            _ => write!(out, "\\x{byte:02X}"),
        }),
        (&Value::Interval { months, days, nanos }, _) => write_interval(months, days, nanos, out),
        (Value::Nested(parts), _) => write_nested(parts, ty, out),
    }
}

/// Respells Rust's shortest form of a float as C does: `nan`, and `1e+16`.
fn write_float(shortest: &str, out: &mut String) -> fmt::Result {
    match shortest.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => write!(out, "{digits}e{exponent:+03}"),
        _ => out.write_str(if shortest == "NaN" { "nan" } else { shortest }),
    }
}

fn write_date(days: i64, out: &mut String) -> fmt::Result {
    match Date::from_days(days) {
        Date { year: year @ 1.., month, day } => write!(out, "{year:04}-{month:02}-{day:02}"),
        Date { year, month, day } => write!(out, "{:04}-{month:02}-{day:02} (BC)", 1 - year),
    }
}

fn write_timestamp(nanos: i128, out: &mut String) -> fmt::Result {
    let per_day = i128::from(MICROS_PER_DAY) * 1000;
    write_date(nanos.div_euclid(per_day) as i64, out)?;
    out.push(' ');
    write_clock(nanos.rem_euclid(per_day), out)
}

fn write_clock(nanos: i128, out: &mut String) -> fmt::Result {
    let (seconds, fraction) = (nanos.unsigned_abs() / NANOS_PER_SECOND, nanos.unsigned_abs() % NANOS_PER_SECOND);
    let sign = if nanos < 0 { "-" } else { "" };
    write!(out, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    if fraction > 0 { out.write_str(format!(".{fraction:09}").trim_end_matches('0')) } else { Ok(()) }
}

fn write_interval(months: i32, days: i32, nanos: i64, out: &mut String) -> fmt::Result {
    let start = out.len();
    for (count, unit) in [(months / 12, "year"), (months % 12, "month"), (days, "day")] {
        if count != 0 {
            write!(out, "{count} {unit}{} ", if count.unsigned_abs() == 1 { "" } else { "s" })?;
        }
    }
    if nanos != 0 || out.len() == start {
        return write_clock(nanos.into(), out);
    }
    out.pop();
    Ok(())
}

fn write_nested(parts: &[Value], ty: &Type, out: &mut String) -> fmt::Result {
    let (open, close) = if matches!(ty, Type::List(_)) { ('[', ']') } else { ('{', '}') };
    out.push(open);
    for (index, part) in parts.iter().enumerate() {
        out.push_str(if index > 0 { ", " } else { "" });
        match (ty, part) {
            (Type::Map(key, value), Value::Nested(pair)) => {
                write!(out, "{}={}", pair[0].to_text(key), pair[1].to_text(value))?;
            }
            (Type::Struct(fields), _) => write!(out, "'{}': {}", fields[index].0, part.to_text(&fields[index].1))?,
            _ => write_value(part, &ty.part(index), out)?,
        }
    }
    out.write_char(close)
}

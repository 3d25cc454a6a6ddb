//! Values as text: the result of a cast to `VARCHAR`, and what the shell prints.

use std::fmt::Write;

use crate::calendar::{Date, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::{Column, Result, Type, Value};

impl Value {
    /// The text of a value of type `ty`. NULL is `NULL`.
    pub fn to_text(&self, ty: &Type) -> String {
        let mut text = String::new();
        self.write_text(ty, &mut text);
        text
    }

    /// Appends [`Value::to_text`] to `out`.
    pub fn write_text(&self, ty: &Type, out: &mut String) {
        match self {
            Value::Null => out.push_str("NULL"),
            Value::Bool(bool) => out.push_str(if *bool { "true" } else { "false" }),
            Value::Text(text) => out.push_str(text),
            &Value::Float(float) => write_float(float, ty, out),
            &Value::Int(int) => write_int(int, ty, out),
            Value::Binary(bytes) => bytes.iter().for_each(|&byte| match byte {
                b' '..=b'~' if !b"\\'\"".contains(&byte) => out.push(byte.into()),
                _ => _ = write!(out, "\\x{byte:02X}"),
            }),
            &Value::Interval { months, days, nanos } => write_interval(months, days, nanos, out),
            Value::Nested(parts) => write_nested(parts, ty, out),
        }
    }
}

pub(super) fn to_text(column: &Column, ty: &Type) -> Result<Column> {
    fn each(column: &Column, write: impl Fn(usize, &mut String)) -> Result<Column> {
        Column::write(column.len(), column.nulls(), |row, out| {
            write(row, out);
            Ok(true)
        })
    }
    if ty.range().is_some() {
        let ints = column.ints();
        each(column, |row, out| write_int(ints.get(row), ty, out))
    } else if ty.is_float() {
        let floats = column.floats();
        each(column, |row, out| write_float(floats[row], ty, out))
    } else {
        let values = column.values()?;
        each(column, |row, out| values[row].write_text(ty, out))
    }
}

#[inline]
fn write_int(int: i128, ty: &Type, out: &mut String) {
    let mut digits = itoa::Buffer::new();
    match *ty {
        Type::Date => write_date(int as i64, out),
        Type::Time => write_clock((int as i64).unsigned_abs(), 0, out),
        Type::Timestamp => write_timestamp(int as i64, 0, out),
        Type::TimestampNs => write_timestamp((int as i64).div_euclid(1000), (int as i64).rem_euclid(1000) as u64, out),
        Type::TimestampTz => {
            write_timestamp(int as i64, 0, out);
            out.push_str("+00");
        }
        _ => {
            let digits = match u64::try_from(int.unsigned_abs()) {
                Ok(narrow) => digits.format(narrow),
                Err(_) => digits.format(int.unsigned_abs()),
            };
            if int < 0 {
                out.push('-');
            }
            let Type::Decimal(_, scale @ 1..) = *ty else { return out.push_str(digits) };
            let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.into()));
            out.push_str(if whole.is_empty() { "0" } else { whole });
            out.push('.');
            (fraction.len()..scale.into()).for_each(|_| out.push('0'));
            out.push_str(fraction);
        }
    }
}

/// The shortest form that reads back the same, spelt as C does: `nan`, and `1e+16`.
fn write_float(float: f64, ty: &Type, out: &mut String) {
    let (is_single, mut buffer) = (*ty == Type::Float32, zmij::Buffer::new());
    if (1e-4..1e12).contains(&float.abs()) {
        return out.push_str(if is_single { buffer.format_finite(float as f32) } else { buffer.format_finite(float) });
    }
    let shortest = if is_single { format!("{:?}", float as f32) } else { format!("{float:?}") };
    match shortest.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => _ = write!(out, "{digits}e{exponent:+03}"),
        _ => out.push_str(if float.is_nan() { "nan" } else { &shortest }),
    }
}

/// A number with zeros before it up to `WIDTH` digits.
#[inline(always)]
pub(crate) fn write_padded<const WIDTH: u32>(number: u64, out: &mut String) {
    if number >= 10u64.pow(WIDTH) {
        return out.push_str(itoa::Buffer::new().format(number));
    }
    (0..WIDTH).rev().for_each(|place| out.push(char::from(b'0' + (number / 10u64.pow(place) % 10) as u8)));
}

fn write_date(days: i64, out: &mut String) {
    let Date { year, month, day } = Date::from_days(days);
    write_padded::<4>(if year > 0 { year } else { 1 - year } as u64, out);
    for part in [month, day] {
        out.push('-');
        write_padded::<2>(part as u64, out);
    }
    if year <= 0 {
        out.push_str(" (BC)");
    }
}

fn write_timestamp(micros: i64, nanos: u64, out: &mut String) {
    write_date(micros.div_euclid(MICROS_PER_DAY), out);
    out.push(' ');
    write_clock(micros.rem_euclid(MICROS_PER_DAY) as u64, nanos, out);
}

fn write_clock(micros: u64, nanos: u64, out: &mut String) {
    let (seconds, fraction) = (micros / MICROS_PER_SECOND as u64, micros % MICROS_PER_SECOND as u64 * 1000 + nanos);
    write_padded::<2>(seconds / 3600, out);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(':');
        write_padded::<2>(part, out);
    }
    if fraction > 0 {
        out.push('.');
        write_padded::<9>(fraction, out);
        out.truncate(out.trim_end_matches('0').len());
    }
}

fn write_interval(months: i32, days: i32, nanos: i64, out: &mut String) {
    let start = out.len();
    for (count, unit) in [(months / 12, "year"), (months % 12, "month"), (days, "day")] {
        if count != 0 {
            _ = write!(out, "{count} {unit}{} ", if count.unsigned_abs() == 1 { "" } else { "s" });
        }
    }
    if nanos != 0 || out.len() == start {
        out.push_str(if nanos < 0 { "-" } else { "" });
        write_clock(nanos.unsigned_abs() / 1000, nanos.unsigned_abs() % 1000, out);
    } else {
        out.pop();
    }
}

fn write_nested(parts: &[Value], ty: &Type, out: &mut String) {
    let [open, close] = match ty {
        Type::List(_) => ["[", "]"],
        Type::Struct(fields) if fields.iter().all(|(name, _)| name.is_empty()) => {
            ["(", if fields.len() == 1 { ",)" } else { ")" }]
        }
        _ => ["{", "}"],
    };
    out.push_str(open);
    for (index, part) in parts.iter().enumerate() {
        out.push_str(if index > 0 { ", " } else { "" });
        match ty {
            Type::Map(key, value) => {
                write_part(&part.parts()[0], key, out);
                out.push('=');
                write_part(&part.parts()[1], value, out);
            }
            Type::Struct(fields) => {
                if open == "{" {
                    write_quoted(&fields[index].0, out);
                    out.push_str(": ");
                }
                write_part(part, &fields[index].1, out);
            }
            _ => write_part(part, &ty.element(), out),
        }
    }
    out.push_str(close);
}

/// Quotes a part that would otherwise read back as something else.
fn write_part(part: &Value, ty: &Type, out: &mut String) {
    let start = out.len();
    part.write_text(ty, out);
    let text = &out[start..];
    let is_ambiguous = text.is_empty()
        || text.trim_ascii().len() < text.len()
        || text.eq_ignore_ascii_case("null")
        || text.bytes().any(|byte| b"\"'(),:=[\\]{}".contains(&byte));
    if is_ambiguous && !matches!(part, Value::Null | Value::Nested(_)) {
        write_quoted(&out.split_off(start), out);
    }
}

fn write_quoted(text: &str, out: &mut String) {
    _ = write!(out, "'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"));
}

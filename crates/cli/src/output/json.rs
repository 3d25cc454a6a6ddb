//! JSON in which numbers keep all their digits, times are ISO 8601, and nested values stay nested.

use std::collections::HashSet;
use std::io::{self, Write};

use rddql::{Type, Value};

use super::{Columns, Rows};
use crate::report::Failure;

pub fn print_array(columns: &Columns, rows: impl Rows, out: &mut impl Write) -> Result<(), Failure> {
    let (mut objects, mut separator) = (Objects::new(columns), "[");
    for row in rows {
        out.write_all(separator.as_bytes())?;
        objects.write(&row?, out)?;
        separator = ",\n";
    }
    Ok(writeln!(out, "{}", if separator == "[" { "[]" } else { "]" })?)
}

pub fn print_lines(columns: &Columns, rows: impl Rows, out: &mut impl Write) -> Result<(), Failure> {
    let mut objects = Objects::new(columns);
    for row in rows {
        objects.write(&row?, out)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

/// Writes rows as objects.
struct Objects<'a> {
    /// For each column, the text that goes before its value.
    members: Vec<(String, &'a Type)>,
    scratch: String,
}

impl<'a> Objects<'a> {
    /// A name that an earlier column has gets the first suffix that makes it new.
    fn new(columns: &'a Columns) -> Self {
        let (mut used, mut members) = (HashSet::new(), Vec::new());
        for (name, ty) in columns {
            let is_free =
                |key: &String| !used.contains(key) && (key == name || columns.iter().all(|other| other.0 != *key));
            let key = std::iter::once(name.clone())
                .chain((1..).map(|n| format!("{name}_{n}")))
                .find(is_free)
                .unwrap_or_default();
            members.push((
                format!("{}{}:", if members.is_empty() { '{' } else { ',' }, serde_json::Value::from(&*key)),
                ty,
            ));
            used.insert(key);
        }
        Self { members, scratch: String::new() }
    }

    fn write(&mut self, row: &[Value], out: &mut impl Write) -> io::Result<()> {
        for (value, (before, ty)) in row.iter().zip(&self.members) {
            out.write_all(before.as_bytes())?;
            write_value(value, ty, &mut self.scratch, out)?;
        }
        out.write_all(b"}")
    }
}

fn write_value(value: &Value, ty: &Type, text: &mut String, out: &mut impl Write) -> io::Result<()> {
    let string = |text: &str, out: &mut _| serde_json::to_writer(out, text).map_err(io::Error::from);
    match value {
        Value::Null => out.write_all(b"null"),
        Value::Text(own) => string(own, out),
        Value::Float(float) if float.is_nan() => string("NaN", out),
        Value::Float(float) if float.is_infinite() => string(if *float > 0.0 { "Infinity" } else { "-Infinity" }, out),
        Value::Nested(parts) => write_nested(parts, ty, text, out),
        _ => {
            text.clear();
            value.write_text(ty, text);
            match ty {
                _ if ty.is_numeric() || *ty == Type::Bool => out.write_all(text.as_bytes()),
                _ if ty.is_timestamp() => string(&text.replacen(' ', "T", 1).replace("+00", "Z"), out),
                _ => string(text, out),
            }
        }
    }
}

/// A list is an array. A struct or a map is an object.
fn write_nested(parts: &[Value], ty: &Type, text: &mut String, out: &mut impl Write) -> io::Result<()> {
    let is_list = matches!(ty, Type::List(_));
    out.write_all(if is_list { b"[" } else { b"{" })?;
    for (index, part) in parts.iter().enumerate() {
        let (key, value, ty) = match (ty, part) {
            (Type::Struct(fields), _) => (Some(fields[index].0.clone()), part, &fields[index].1),
            (Type::Map(key, value), Value::Nested(pair)) => (Some(pair[0].to_text(key)), &pair[1], &**value),
            (Type::List(element), _) => (None, part, &**element),
            _ => unreachable!("{ty} is not nested"),
        };
        out.write_all(if index > 0 { b"," } else { b"" })?;
        key.into_iter().try_for_each(|key| write!(out, "{}:", serde_json::Value::from(key)))?;
        write_value(value, ty, text, out)?;
    }
    out.write_all(if is_list { b"]" } else { b"}" })
}

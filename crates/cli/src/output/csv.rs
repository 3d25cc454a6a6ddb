//! CSV that reads back unchanged: NULL is an empty field, and the empty string is `""`.

use std::io::{self, Write};

use super::{Columns, Rows};
use crate::report::Failure;

pub fn print(columns: &Columns, rows: impl Rows, out: &mut impl Write) -> Result<(), Failure> {
    let separator = |position: usize| if position + 1 == columns.len() { b"\n" } else { b"," };
    for (position, (name, _)) in columns.iter().enumerate() {
        write_field(name, out)?;
        out.write_all(separator(position))?;
    }
    let mut text = String::new();
    for row in rows {
        for (position, (value, (_, ty))) in row?.iter().zip(columns).enumerate() {
            if !value.is_null() {
                text.clear();
                value.write_text(ty, &mut text);
                write_field(&text, out)?;
            }
            out.write_all(separator(position))?;
        }
    }
    Ok(())
}

fn write_field(text: &str, out: &mut impl Write) -> io::Result<()> {
    if text.is_empty() || text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        write!(out, "\"{}\"", text.replace('"', "\"\""))
    } else {
        out.write_all(text.as_bytes())
    }
}

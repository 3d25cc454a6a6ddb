//! One value on each line, for rows that are too wide for a table.

use std::io::Write;

use rddql::{Query, printable};
use unicode_width::UnicodeWidthStr;

use crate::failure::Failure;

pub fn write(query: &Query, out: &mut impl Write) -> Result<(), Failure> {
    let names = Vec::from_iter(query.columns().iter().map(|(name, _)| printable(name)));
    let widest = names.iter().map(|name| name.width()).max().unwrap_or(0);
    let labels = Vec::from_iter(names.iter().map(|name| " ".repeat(widest - name.width()) + name));
    for (earlier, row) in query.rows()?.enumerate() {
        out.write_all(if earlier > 0 { b"\n" } else { b"" })?;
        for ((value, (_, ty)), label) in row?.iter().zip(query.columns()).zip(&labels) {
            writeln!(out, "{label} = {}", printable(&value.to_text(ty)))?;
        }
    }
    Ok(())
}

//! A GitHub-flavoured Markdown table in which every value renders as its own text.

use std::io::{self, Write};

use rddql::{Query, printable};

use crate::failure::Failure;

pub fn write(query: &Query, out: &mut impl Write) -> Result<(), Failure> {
    let (columns, mut rows) = (query.columns(), query.rows()?);
    let first = rows.next().transpose()?;
    write_row(columns.iter().map(|(name, _)| escaped(name)), out)?;
    write_row(columns.iter().map(|(_, ty)| if ty.is_numeric() { "---:" } else { "---" }), out)?;
    for row in first.map(Ok).into_iter().chain(rows) {
        write_row(row?.iter().zip(columns).map(|(value, (_, ty))| escaped(&value.to_text(ty))), out)?;
    }
    // Without a blank line, the next result would be more rows of this table.
    Ok(writeln!(out)?)
}

fn write_row(mut cells: impl Iterator<Item = impl AsRef<str>>, out: &mut impl Write) -> io::Result<()> {
    cells.try_for_each(|cell| write!(out, "| {} ", cell.as_ref()))?;
    writeln!(out, "|")
}

fn escaped(text: &str) -> String {
    let mut cell = String::with_capacity(text.len());
    let text = text.replace("\r\n", "\n");
    for (earlier, line) in text.split(['\n', '\r']).map(printable).enumerate() {
        cell += if earlier > 0 { "<br>" } else { "" };
        for (at, c) in line.char_indices() {
            // An underscore inside a word starts no emphasis.
            let is_in_word =
                || line[..at].ends_with(char::is_alphanumeric) && line[at + 1..].starts_with(char::is_alphanumeric);
            if matches!(c, '\\' | '|' | '`' | '*' | '~' | '[' | ']' | '<' | '>' | '&' | '$')
                || c == '_' && !is_in_word()
            {
                cell.push('\\');
            }
            cell.push(c);
        }
    }
    cell
}

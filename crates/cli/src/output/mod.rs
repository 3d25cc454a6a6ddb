//! The formats that results are printed in.

mod csv;
mod json;
mod table;

use std::borrow::Cow;
use std::io::Write;

use rddql::{Query, Type, Value};

use crate::report::Failure;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Aligned columns, with their types and a row count
    Table,
    /// RFC 4180, with a header
    Csv,
    /// One array of objects for each query
    Json,
    /// One object on each line
    Jsonl,
}

type Columns = [(String, Type)];

/// The rows of a result, as they come.
trait Rows: Iterator<Item = rddql::Result<Vec<Value>>> {}

impl<T: Iterator<Item = rddql::Result<Vec<Value>>>> Rows for T {}

impl Format {
    /// Runs a query and prints its result, if it has one.
    pub fn print(self, query: &Query, out: &mut impl Write) -> Result<(), Failure> {
        let columns = query.columns();
        if columns.is_empty() {
            return Ok(());
        }
        // A query that fails before its first row prints nothing.
        let mut rows = query.rows()?;
        let mut rows = rows.next().transpose()?.map(Ok).into_iter().chain(rows);
        match self {
            Self::Table if query.is_explanation() => {
                rows.try_for_each(|line| Ok(writeln!(out, "{}", printable(&line?[0].to_text(&Type::Text)))?))
            }
            Self::Table => table::print(columns, rows, out),
            Self::Csv => csv::print(columns, rows, out),
            Self::Json => json::print_array(columns, rows, out),
            Self::Jsonl => json::print_lines(columns, rows, out),
        }
    }
}

/// The text with its control characters escaped, so that a terminal shows them and does not obey them.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    text.chars().map(|c| if c.is_control() { c.escape_default().collect() } else { String::from(c) }).collect()
}

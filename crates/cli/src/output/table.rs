//! A table for people to read.

use std::io::Write;

use comfy_table::presets::UTF8_FULL_CONDENSED;
use comfy_table::{CellAlignment, Table};

use super::{Columns, Rows, printable};
use crate::report::Failure;

pub fn print(columns: &Columns, rows: impl Rows, out: &mut impl Write) -> Result<(), Failure> {
    let mut table = Table::new();
    let heading = |(name, ty): &(String, rddql::Type)| {
        format!("{}\n{}", printable(name), printable(&ty.to_string().to_lowercase()))
    };
    table.load_style(UTF8_FULL_CONDENSED).set_header(columns.iter().map(heading));
    for row in rows {
        table.add_row(row?.iter().zip(columns).map(|(value, (_, ty))| printable(&value.to_text(ty)).into_owned()));
    }
    for (column, _) in table.column_iter_mut().zip(columns).filter(|(_, (_, ty))| ty.is_numeric()) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    let count = table.row_count();
    Ok(writeln!(out, "{table}\n{count} row{}", if count == 1 { "" } else { "s" })?)
}

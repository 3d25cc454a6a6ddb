//! The frame around a result, and a whole result in it.

use std::io::{self, Write};

use comfy_table::{Cell, CellAlignment, ColumnConstraint, ContentLineStyle, LineStyle, Table, TableStyle, Width};
use rddql_expr::{Error, Type};

use super::{counted, printable};
use crate::Query;

const SIDES: ContentLineStyle = ContentLineStyle::new('│', '│', '│');
const STYLE: TableStyle = TableStyle::new()
    .top_border(LineStyle::new('┌', '─', '┬', '┐'))
    .header_lines(SIDES)
    .header_separator(LineStyle::new('├', '─', '┼', '┤'))
    .content_lines(SIDES)
    .bottom_border(LineStyle::new('└', '─', '┴', '┘'));

/// A whole result is laid out this much at a time.
const PAGE_ROWS: usize = 10_000;
const PAGE_BYTES: usize = 4 << 20;

/// A column's name and type, ready to show.
pub(super) fn heading((name, ty): &(String, Type)) -> [String; 2] {
    [printable(name).into(), printable(&ty.to_string().to_lowercase()).into()]
}

/// A table with no rows yet. Each column is its heading, and whether it holds numbers.
pub(super) fn frame(columns: impl Iterator<Item = ([String; 2], bool)>) -> Table {
    let (headings, are_numeric): (Vec<_>, Vec<_>) = columns.map(|(lines, numeric)| (lines.join("\n"), numeric)).unzip();
    let mut table = Table::new();
    table.load_style(STYLE).set_header(headings);
    for (column, _) in table.column_iter_mut().zip(are_numeric).filter(|(_, is_numeric)| *is_numeric) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table
}

impl Query {
    /// Runs the query, and writes every row as a table with nothing cut. The rows stream, so the columns fit those
    /// seen so far, and the heading is drawn again where they have to widen.
    pub fn write_table<E: From<Error> + From<io::Error>>(&self, out: &mut impl Write) -> Result<(), E> {
        const HEADING_LINES: usize = 4;
        let (columns, mut rows) = (self.columns(), self.rows()?.peekable());
        let (mut widths, mut bottom, mut count) = (vec![0; columns.len()], None, 0);
        while bottom.is_none() || rows.peek().is_some() {
            let (mut page, mut bytes) = (frame(columns.iter().map(|it| (heading(it), it.1.is_numeric()))), 0);
            while page.row_count() < PAGE_ROWS
                && bytes < PAGE_BYTES
                && let Some(row) = rows.next().transpose()?
            {
                let texts = row.iter().zip(columns).map(|(value, (_, ty))| printable(&value.to_text(ty)).into_owned());
                page.add_row(texts.inspect(|text| bytes += text.len()).map(Cell::new_owned));
            }
            let wider = Vec::from_iter(page.column_max_content_widths().iter().zip(&widths).map(|(a, b)| *a.max(b)));
            page.set_constraints(
                wider.iter().map(|it| ColumnConstraint::LowerBoundary(Width::Fixed(it.saturating_add(2)))),
            );
            let mut lines = Vec::from_iter(page.lines());
            match std::mem::replace(&mut bottom, lines.pop()) {
                Some(_) if wider == widths => drop(lines.drain(..HEADING_LINES)),
                Some(earlier) => writeln!(out, "{earlier}")?,
                None => {}
            }
            writeln!(out, "{}", lines.join("\n"))?;
            (widths, count) = (wider, count + page.row_count());
        }
        Ok(writeln!(out, "{}\n{}", bottom.unwrap_or_default(), counted(count, "row"))?)
    }
}

//! Delimited text. One pass over a block finds where its fields end; then each wanted column is converted on its own.

mod records;
mod separators;
mod sniff;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::HashMap;
use rddql_expr::{Batch, Column, Value};
pub(crate) use sniff::sniff;

use crate::text::{Block, Cells, Fields, Flaw, Reading, Readings, Spelling, Syntax, convert};

/// Stands for no quote at all, as it never occurs in UTF-8.
pub(crate) const NO_QUOTE: u8 = 0xff;

#[derive(Clone, Copy)]
struct Dialect {
    delimiter: u8,
    quote: u8,
    /// A doubled quote is understood in any case.
    escape: Option<u8>,
    /// Whether the spaces after a delimiter belong to it.
    skips_spaces: bool,
}

/// How one file is written.
struct Csv {
    dialect: Dialect,
    names: Vec<String>,
    /// The position of each name, in lower case.
    positions: HashMap<String, usize>,
    /// The fields of a row, of which those beyond the names must be blank.
    fields: usize,
    nulls: Vec<String>,
    keeps_empty_rows: bool,
    /// Whether a row has been skipped that may stand for a row of NULLs.
    has_skipped_nulls: AtomicBool,
    pads_rows: bool,
    remarks: Vec<String>,
}

impl Syntax for Csv {
    fn guess_start(&self, window: &[u8]) -> Option<usize> {
        self.dialect.guess_start(window)
    }

    fn observe(&self, block: &Block, seen: &mut Fields, spelling: &Spelling) -> Result<(usize, usize), Flaw> {
        let grid = self.grid(block)?;
        for (column, name) in self.names.iter().enumerate() {
            grid.column(column).observe(seen.shape(&name.to_lowercase(), name), spelling)?;
        }
        Ok((grid.taken, grid.rows))
    }

    fn decode(&self, block: &Block, columns: &Readings, wanted: &[usize]) -> Result<(usize, Batch), Flaw> {
        let grid = self.grid(block)?;
        let column = |&position: &usize| match (&columns.all[position], &columns.columns[position]) {
            ((key, Reading::Scalar(scalar)), (name, _)) if let Some(&own) = self.positions.get(key) => {
                convert(&grid.column(own), scalar, name)
            }
            (_, (_, ty)) => Column::constant(&Value::Null, ty, grid.rows).map_err(|error| Flaw::new(0, error)),
        };
        Ok((grid.taken, Batch::new(wanted.iter().map(column).collect::<Result<_, _>>()?, grid.rows)))
    }

    fn doubts_points(&self) -> bool {
        self.dialect.delimiter == b';'
    }

    fn remarks(&self) -> Vec<String> {
        let skipped = "rows of only delimiters are skipped; set keep_empty_rows = true to read them as rows of NULLs";
        self.remarks.iter().cloned().chain(self.has_skipped_nulls.load(Relaxed).then(|| skipped.into())).collect()
    }
}

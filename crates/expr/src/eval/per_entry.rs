//! Evaluates an expression of one column once for each dictionary entry, not once for each row.
//!
//! It starts to do so when a dictionary has brought as many rows as it has entries, so it never does more than twice
//! the least work. An entry that fails may be one that no row uses, so a failure only sends us back to the rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;

use super::node::{Node, Rows};
use crate::{Column, Result};

pub(super) struct PerEntry {
    position: usize,
    /// Reads the column as its only input.
    expr: Node,
    dictionary: Option<ArrayRef>,
    rows_seen: usize,
    results: Results,
}

enum Results {
    NotYet,
    Failed,
    Ready { entries: ArrayRef, null_gives_null: bool },
}

impl PerEntry {
    pub fn new(position: usize, expr: Node) -> Self {
        Self { position, expr, dictionary: None, rows_seen: 0, results: Results::NotYet }
    }

    pub fn evaluate(&mut self, rows: Rows) -> Result<Column> {
        let column = [rows.column(self.position)];
        self.look_up(&column[0]).map_or_else(|| self.expr.evaluate(Rows::all(&flat(column), rows.len)), Ok)
    }

    pub fn test(&mut self, rows: Rows) -> Result<BooleanBuffer> {
        let column = [rows.column(self.position)];
        match self.look_up(&column[0]) {
            Some(results) => Ok(results.true_rows()),
            None => self.expr.test(Rows::all(&flat(column), rows.len)),
        }
    }

    fn look_up(&mut self, column: &Column) -> Option<Column> {
        let Column::Dictionary { codes, values } = column else { return None };
        self.observe(codes, values);
        match &self.results {
            Results::Ready { entries, null_gives_null } if *null_gives_null || codes.null_count() == 0 => {
                Some(column.with_entries(entries.clone()))
            }
            _ => None,
        }
    }

    fn observe(&mut self, codes: &UInt32Array, values: &ArrayRef) {
        if !self.dictionary.as_ref().is_some_and(|known| Arc::ptr_eq(known, values)) {
            (self.dictionary, self.rows_seen, self.results) = (Some(values.clone()), 0, Results::NotYet);
        }
        self.rows_seen += codes.len();
        if matches!(self.results, Results::NotYet) && self.rows_seen >= values.len() {
            let mut of = |array: ArrayRef| {
                let len = array.len();
                self.expr.evaluate(Rows::all(&[Column::Flat(array)], len))
            };
            let null_gives_null = of(new_null_array(values.data_type(), 1)).is_ok_and(|null| null.nulls().is_some());
            let ready = |entries: Column| Results::Ready { entries: entries.flat(), null_gives_null };
            self.results = of(values.clone()).map_or(Results::Failed, ready);
        }
    }
}

/// Gathers the rows once, however often the expression reads them.
fn flat([column]: [Column; 1]) -> [Column; 1] {
    [if matches!(column, Column::Dictionary { .. }) { Column::Flat(column.flat()) } else { column }]
}

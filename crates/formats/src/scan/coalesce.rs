//! Evens out the sizes of a scan's batches, so that later steps neither leave the cache nor drown in overhead.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use rddql_expr::{BATCH_ROWS, Batch, Column, Result};

/// A batch of this many rows is not worth copying into a larger one.
const ENOUGH_ROWS: usize = BATCH_ROWS / 4;

/// The rows of `input` in order, in batches of at most [`BATCH_ROWS`], with small ones joined.
pub(super) struct Coalesced<I> {
    input: I,
    /// Rows that have been read but did not fit the last batch.
    rest: Option<Batch>,
}

impl<I: Iterator<Item = Result<Batch>>> Coalesced<I> {
    pub fn new(input: I) -> Self {
        Self { input, rest: None }
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let (mut parts, mut rows) = (Vec::new(), 0);
        while rows < ENOUGH_ROWS {
            let Some(mut batch) = self.rest.take().map(Ok).or_else(|| self.input.next()).transpose()? else { break };
            if rows + batch.len() > BATCH_ROWS {
                let len = batch.len().div_ceil(batch.len().div_ceil(BATCH_ROWS - rows));
                self.rest = Some(batch.slice(len, batch.len() - len));
                batch = batch.slice(0, len);
            }
            rows += batch.len();
            parts.push(batch);
        }
        if parts.len() <= 1 {
            return Ok(parts.pop());
        }
        let column = |position| concat(&parts.iter().map(|part| &part.columns()[position]).collect::<Vec<_>>());
        Ok(Some(Batch::new((0..parts[0].columns().len()).map(column).collect::<Result<_>>()?, rows)))
    }
}

/// [`Column::concat`], but a dictionary that all the parts share keeps its identity.
fn concat(parts: &[&Column]) -> Result<Column> {
    let values = parts[0].entries();
    let shared_codes = parts.iter().map(|part| match part {
        Column::Dictionary { codes, values: own } if Arc::ptr_eq(own, values) => Some(codes as &dyn Array),
        _ => None,
    });
    match shared_codes.collect::<Option<Vec<_>>>() {
        Some(codes) => Ok(Column::Dictionary {
            codes: arrow::compute::concat(&codes)?.as_primitive().clone(),
            values: values.clone(),
        }),
        None => Column::concat(parts.iter().copied()),
    }
}

impl<I: Iterator<Item = Result<Batch>>> Iterator for Coalesced<I> {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        self.next_batch().transpose()
    }
}

//! The order of SQL rows, for `sortByKey` and `takeOrdered`. Keys become byte strings that compare as the rows do.

use std::iter::StepBy;
use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::SortOptions;
use arrow::row::{RowConverter, Rows, SortField};
use itertools::Itertools;
use rddql_expr::{Batch, Column, Ints, SortKey};
use rddql_rdd::{Order, Pieces, Result};

use crate::keys::KeyKind;

pub struct RowOrder {
    /// Each key's position in a batch.
    keys: Vec<(usize, KeyKind, SortOptions)>,
}

impl RowOrder {
    pub fn new(keys: &[SortKey], positions: &[usize]) -> Self {
        let key = |(key, &position): (&SortKey, &usize)| {
            (
                position,
                KeyKind::of(&key.expr.ty()),
                SortOptions { descending: key.descending, nulls_first: key.nulls_first },
            )
        };
        Self { keys: keys.iter().zip(positions).map(key).collect() }
    }

    fn encode(&self, batch: &Batch) -> Result<Rows> {
        let arrays: Vec<ArrayRef> =
            self.keys.iter().map(|&(position, kind, _)| comparable(&batch.columns()[position], kind)).collect();
        let field = |(array, key): (&ArrayRef, &(_, _, SortOptions))| {
            SortField::new_with_options(array.data_type().clone(), key.2)
        };
        Ok(RowConverter::new(arrays.iter().zip(&self.keys).map(field).collect())?.convert_columns(&arrays)?)
    }
}

/// The column in a form that Arrow orders as SQL does, and whose type does not vary between batches.
fn comparable(column: &Column, kind: KeyKind) -> ArrayRef {
    let ranks = match (kind, column.ranks()) {
        (KeyKind::WideRank, Some(ranks)) => Ints::I128(ranks.to_i128()),
        (_, Some(ranks)) => Ints::I64(Column::from_ints(ranks, None).i64s()),
        (_, None) => return column.flat(),
    };
    ranks.into_array(column.nulls())
}

/// The first bytes of a key as a number, which settles most comparisons without following a pointer.
fn prefix(key: &[u8]) -> u128 {
    let mut bytes = [0; 16];
    let len = key.len().min(16);
    bytes[..len].copy_from_slice(&key[..len]);
    u128::from_be_bytes(bytes)
}

impl Order<Batch> for RowOrder {
    type Key = Box<[u8]>;

    fn keys(&self, chunk: &[Batch], rows: StepBy<Range<usize>>) -> Result<Vec<Self::Key>> {
        let rows: UInt32Array = rows.map(|row| row as u32).collect();
        Ok(self.encode(&Batch::concat(chunk)?.take(&rows))?.iter().map(|key| key.data().into()).collect())
    }

    fn split(&self, chunk: Vec<Batch>, bounds: &[Self::Key]) -> Result<Pieces<Batch>> {
        let mut pieces = Vec::new();
        for batch in chunk {
            if bounds.is_empty() {
                pieces.push((0, vec![batch]));
                continue;
            }
            let mut rows = vec![Vec::new(); bounds.len() + 1];
            for (row, key) in (0u32..).zip(&self.encode(&batch)?) {
                rows[bounds.partition_point(|bound| **bound <= *key.data())].push(row);
            }
            let ranges = rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
            pieces.extend(ranges.map(|(range, rows)| (range, vec![batch.take(&rows.into())])));
        }
        Ok(pieces)
    }

    fn sort(&self, batches: Vec<Batch>, limit: usize) -> Result<Vec<Batch>> {
        if batches.is_empty() || limit == 0 {
            return Ok(Vec::new());
        }
        let batch = Batch::concat(&batches)?;
        let keys = self.encode(&batch)?;
        let mut order = keys.iter().zip(0u32..).map(|(key, row)| (prefix(key.data()), row)).collect_vec();
        let compare = |a: &(u128, u32), b: &(u128, u32)| {
            a.0.cmp(&b.0).then_with(|| (keys.row(a.1 as usize), a.1).cmp(&(keys.row(b.1 as usize), b.1)))
        };
        if limit < order.len() {
            order.select_nth_unstable_by(limit, compare);
            order.truncate(limit);
        }
        order.sort_unstable_by(compare);
        Ok(batch.take(&order.iter().map(|&(_, row)| row).collect()).compact().into_slices().collect())
    }
}

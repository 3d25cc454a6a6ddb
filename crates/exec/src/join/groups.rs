//! One side of a join, grouped by key, for the other side to stream through.
//!
//! Only the marks change once the groups are built, so a look-up takes no lock. A NULL key matches nothing, but an
//! outer join must still emit its row, so such rows come last and are left out of the index.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rddql_expr::{Batch, Column, Error, KeyFilter};
use rddql_rdd::{Reservation, Result, Side, Task};

use super::index::{END, Index};
use super::{Join, Keep};

pub struct Groups {
    pub(super) rows: Batch,
    /// How many of the rows are in the index.
    pub(super) matchable: usize,
    pub(super) index: Index,
    /// Whether each row has found a partner, if the join needs to know.
    marks: Vec<AtomicBool>,
    /// Each key's column, and its filter once a scan has asked for it.
    keys: Vec<(Column, OnceLock<Arc<KeyFilter>>)>,
    _reserved: Reservation,
}

impl Groups {
    pub(super) fn new(join: &Join, side: Vec<Batch>, task: &Task) -> Result<Self> {
        let (mut batches, mut with_nulls) = (Vec::new(), Vec::new());
        for batch in side {
            match join.matchable(Side::Grouped, &batch) {
                None => batches.push(batch),
                Some(valid) => {
                    with_nulls.extend((join.grouped.keep != Keep::None).then(|| batch.filter(&!&valid)));
                    batches.push(batch.filter(&valid));
                }
            }
        }
        let matchable = batches.iter().map(Batch::len).sum();
        batches.append(&mut with_nulls);
        let len: usize = batches.iter().map(Batch::len).sum();
        if len >= END as usize {
            return Err(Error::unsupported("a join whose smaller side has more than four billion rows").into());
        }
        let mut reserved = task.reserve(batches.iter().map(Batch::bytes).sum())?;
        let columns = task.map_parallel(join.grouped.types.iter().enumerate(), |(position, ty)| {
            Ok(match len {
                0 => Column::from_values(&[], ty)?,
                // A scalar subquery's value stays a constant for the expressions that read it.
                1 => Column::Constant {
                    value: Column::concat(batches.iter().map(|batch| &batch.columns()[position]))?.flat(),
                    len,
                },
                _ => Column::concat(batches.iter().map(|batch| &batch.columns()[position]))?,
            })
        })?;
        let rows = Batch::new(columns, len);
        let keys = rows.project(&join.grouped.keys).slice(0, matchable);
        let index = Index::new(join, &keys, task)?;
        let marks: Vec<_> =
            (0..if join.grouped.keep == Keep::None { 0 } else { len }).map(|_| AtomicBool::new(false)).collect();
        reserved.grow(index.bytes() + marks.len())?;
        let keys = keys.into_columns().into_iter().map(|key| (key, OnceLock::new())).collect();
        Ok(Self { rows, matchable, index, marks, keys, _reserved: reserved })
    }

    /// A filter that passes the values of one key, which must be an integer that NULL does not match.
    pub fn key_filter(&self, key: usize) -> Arc<KeyFilter> {
        let (column, filter) = &self.keys[key];
        filter.get_or_init(|| Arc::new(KeyFilter::new(&column.i64s(), self.index.bitmap()))).clone()
    }

    /// How the rows are indexed, and how many are.
    pub fn method(&self) -> (&'static str, u64) {
        (self.index.method(), self.matchable as u64)
    }

    #[inline(always)]
    pub(super) fn is_marked(&self, row: usize) -> bool {
        self.marks[row].load(Relaxed)
    }

    /// Writes only a change, so that threads can share the cache line.
    #[inline(always)]
    pub(super) fn mark(&self, row: usize) {
        if !self.is_marked(row) {
            self.marks[row].store(true, Relaxed);
        }
    }
}

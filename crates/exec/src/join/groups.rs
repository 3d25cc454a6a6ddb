//! One side of a join, grouped by key, for the other side to stream through.
//!
//! Only the marks change once the groups are built, so a look-up takes no lock. A NULL key matches nothing, but an
//! outer join must still emit its row, so such rows come last and are left out of the index.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rddql_expr::{Batch, Column, Error, KeyFilter};
use rddql_rdd::{Result, Side, Task};

use super::index::{END, Index};
use super::ordered::Ordered;
use super::{Join, Keep};

pub struct Groups {
    pub(super) rows: Batch,
    /// How many of the rows are in the index.
    pub(super) matchable: usize,
    pub(super) index: Index,
    /// Each group in the order of an inequality, if the join has one and it is worth that.
    pub(super) ordered: Option<Ordered>,
    /// Whether each row has found a partner, if the join needs to know.
    marks: Vec<AtomicBool>,
    /// Each key's column, and its filter once a scan has asked for it.
    keys: Vec<(Column, OnceLock<Arc<KeyFilter>>)>,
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
        // Each column's pieces are freed as soon as it is whole.
        let mut pieces = vec![Vec::new(); join.grouped.types.len()];
        batches
            .into_iter()
            .for_each(|batch| pieces.iter_mut().zip(batch.into_columns()).for_each(|(all, one)| all.push(one)));
        let columns = task.map_parallel(pieces.into_iter().zip(&join.grouped.types), |(pieces, ty)| {
            Ok(match len {
                0 => Column::from_values(&[], ty)?,
                // A scalar subquery's value stays a constant for the expressions that read it.
                1 => Column::Constant { value: Column::concat(&pieces)?.flat(), len },
                _ => Column::concat(&pieces)?,
            })
        })?;
        let rows = Batch::new(columns, len);
        let keys = rows.project(&join.grouped.keys).slice(0, matchable);
        let index = Index::new(join, &keys, task)?;
        let marks: Vec<_> =
            (0..if join.grouped.keep == Keep::None { 0 } else { len }).map(|_| AtomicBool::new(false)).collect();
        let inequalities =
            join.inequalities.as_ref().filter(|_| matchable > 0 && (join.is_asof() || !index.next.is_empty()));
        let ordered = match inequalities {
            Some(inequalities) => {
                let columns = rows.project(&join.grouped.for_residual).slice(0, matchable);
                Ordered::new(inequalities, &columns, index.find(&join.kinds, &keys, None)?.grouped)?
            }
            None => None,
        };
        let keys = keys.into_columns().into_iter().map(|key| (key, OnceLock::new())).collect();
        Ok(Self { rows, matchable, index, ordered, marks, keys })
    }

    /// A filter that passes the values of one key, which must be an integer that NULL does not match.
    pub(super) fn key_filter(&self, key: usize) -> Arc<KeyFilter> {
        let (column, filter) = &self.keys[key];
        filter.get_or_init(|| Arc::new(KeyFilter::new(&column.i64s(), self.index.bitmap()))).clone()
    }

    /// How the rows are indexed, and how many are.
    pub fn method(&self) -> (&'static str, u64) {
        (if self.ordered.is_some() { "rows in order" } else { self.index.method() }, self.matchable as u64)
    }

    pub(super) fn bytes(&self) -> usize {
        self.rows.bytes() + self.index.bytes() + self.marks.len() + self.ordered.as_ref().map_or(0, Ordered::bytes)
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

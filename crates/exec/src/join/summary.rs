//! Key filters for a grouped side that is too large to broadcast. They spare the other side much of its shuffle.

use std::sync::Arc;

use rddql_expr::{Batch, KeyFilter, simd};
use rddql_rdd::{Chunks, GroupedRows, Reservation, Result, Task};

use super::Join;
use crate::batches;

pub struct KeySummary {
    /// For each key that the join publishes.
    filters: Vec<(usize, Arc<KeyFilter>)>,
    _reserved: Reservation,
}

impl KeySummary {
    pub(super) fn new(
        join: &Join,
        rows: usize,
        read: &dyn Fn() -> Chunks<Batch>,
        most_bytes: usize,
        task: &Task,
    ) -> Result<Self> {
        let keys = Vec::from_iter((0..join.kinds.len()).filter(|&key| join.publishes(key)));
        let for_each_key = |visit: &mut dyn FnMut(usize, &[i64])| -> Result<()> {
            for batch in batches(read()).take_while(|_| !keys.is_empty()) {
                let batch = batch?;
                for (index, &key) in keys.iter().enumerate() {
                    let column = &batch.columns()[join.grouped.keys[key]];
                    visit(
                        index,
                        &column
                            .nulls()
                            .map_or_else(|| column.clone(), |valid| column.take(&simd::positions(valid.inner()).into()))
                            .i64s(),
                    );
                }
            }
            Ok(())
        };
        let mut ranges = vec![(i64::MAX, i64::MIN); keys.len()];
        for_each_key(&mut |index, values| {
            let (min, max) = simd::range(values).into_inner();
            ranges[index] = (ranges[index].0.min(min), ranges[index].1.max(max));
        })?;
        let empty = |&(min, max): &(i64, i64)| KeyFilter::empty(rows, min..=max, most_bytes / keys.len());
        let mut filters = Vec::from_iter(ranges.iter().map(empty));
        let reserved = task.reserve(filters.iter().map(KeyFilter::bytes).sum())?;
        for_each_key(&mut |index, values| filters[index].insert(values))?;
        Ok(Self { filters: keys.iter().copied().zip(filters.into_iter().map(Arc::new)).collect(), _reserved: reserved })
    }
}

/// A filter that passes the grouped side's values of a key that the join [publishes](Join::publishes).
pub fn key_filter(rows: &GroupedRows<Join>, key: usize) -> Option<Arc<KeyFilter>> {
    match rows {
        GroupedRows::Groups(groups, _) => Some(groups.key_filter(key)),
        GroupedRows::TooLarge(summary, _) => {
            summary.as_ref()?.filters.iter().find(|(own, _)| *own == key).map(|(_, filter)| filter.clone())
        }
    }
}

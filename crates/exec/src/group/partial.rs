//! Some groups, with the state of each aggregate for them.

use arrow::buffer::BooleanBuffer;
use rddql_expr::aggregate::{Accumulator, GroupIds};
use rddql_expr::{AggregateCall, Batch, Column, Result, simd};

use super::table::{GroupTable, Method};
use crate::keys::KeyKind;

pub struct Partial {
    table: GroupTable,
    accumulators: Vec<Box<dyn Accumulator>>,
}

impl Partial {
    pub fn new(kinds: &[KeyKind], calls: &[AggregateCall], method: Method) -> Self {
        Self {
            table: GroupTable::new(kinds, method),
            accumulators: calls.iter().map(AggregateCall::accumulator).collect(),
        }
    }

    pub fn table(&self) -> &GroupTable {
        &self.table
    }

    /// The group of each row, adding those that are new.
    pub fn assign(&mut self, keys: &[Column], rows: usize) -> Result<Vec<u32>> {
        self.table.assign(keys, rows)
    }

    /// Adds every row of a batch to one aggregate.
    pub fn update(&mut self, aggregate: usize, ids: &[u32], args: &[Column]) -> Result<()> {
        let groups = GroupIds { ids, count: self.table.len(), covers_new_groups: !ids.is_empty() };
        self.accumulators[aggregate].update(groups, args)
    }

    /// Adds the rows that `passed` to one aggregate. `args` has only those rows.
    pub fn update_some(
        &mut self,
        aggregate: usize,
        ids: &[u32],
        passed: &BooleanBuffer,
        args: &[Column],
    ) -> Result<()> {
        let ids = simd::gather(ids, &simd::positions(passed));
        self.accumulators[aggregate]
            .update(GroupIds { ids: &ids, count: self.table.len(), covers_new_groups: false }, args)
    }

    /// Adds the groups of another partial result, whose aggregates' states have so many columns each.
    pub fn merge(&mut self, block: Batch, state_widths: &[usize]) -> Result<()> {
        for batch in block.into_slices() {
            let (keys, mut states) = batch.columns().split_at(self.table.key_columns());
            let ids = self.table.assign(keys, batch.len())?;
            let groups = GroupIds { ids: &ids, count: self.table.len(), covers_new_groups: true };
            for (accumulator, &width) in self.accumulators.iter_mut().zip(state_widths) {
                accumulator.merge(groups, states.split_off(..width).unwrap_or_default())?;
            }
        }
        Ok(())
    }

    /// The keys and states, unless there are no groups.
    pub fn into_block(self) -> Result<Option<Batch>> {
        let count = self.table.len();
        if count == 0 {
            return Ok(None);
        }
        let states =
            self.accumulators.into_iter().map(|accumulator| accumulator.state(count)).collect::<Result<Vec<_>>>()?;
        Ok(Some(Batch::new([self.table.into_keys()?, states.concat()].concat(), count)))
    }

    /// The keys and results.
    pub fn finish(self) -> Result<Batch> {
        let count = self.table.len();
        if count == 0 {
            return Ok(Batch::default());
        }
        let results = self.accumulators.into_iter().map(|accumulator| accumulator.finish(count));
        Ok(Batch::new(self.table.into_keys()?.into_iter().map(Ok).chain(results).collect::<Result<_>>()?, count))
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.accumulators.iter().map(|accumulator| accumulator.bytes()).sum::<usize>()
    }
}

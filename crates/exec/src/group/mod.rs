//! GROUP BY as `combineByKey`.
//!
//! Each task folds its batches into one [`Partial`], and sends it off as a block of keys and accumulator states.
//! A reducer folds its blocks into another `Partial`, and finishes it. Both sides adapt to the keys that they meet:
//!
//! - Ascending keys need no table, and their blocks meet no others unless their ranges overlap.
//! - Integer keys from a small domain index an array. So do dictionary-coded ones, once their values are numbered.
//! - Other keys are hashed, until that proves not to reduce the rows. Then the reducers do it all.

mod direct;
mod distinct;
mod hashed;
mod intern;
mod partial;
mod table;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use distinct::Distinct;
use partial::Partial;
use rddql_expr::{AggregateCall, Batch, Column, Evaluator, Expr, Field, Predicate};
use rddql_rdd::{Blocks, Buckets, Chunks, Codec, Combiner, Pieces, Reducers, Result, Task};
use table::{Method, WAYS};

use crate::keys::KeyKind;
use crate::{BATCHES, batches, scatter, sliced};

/// A reducer's table should stay in the cache.
const REDUCERS: Reducers = Reducers::Adaptive { buckets: 256, rows: 1 << 15 };

/// The columnar [`Combiner`]. Its output is the keys, then the aggregates.
pub struct Grouping {
    input: Vec<Field>,
    keys: Vec<Expr>,
    kinds: Vec<KeyKind>,
    calls: Vec<AggregateCall>,
    rows_by_way: Arc<[AtomicU64; WAYS.len()]>,
}

/// One task's side of the grouping.
pub struct Local {
    /// Gives the keys, then the arguments of each call that has no filter.
    evaluator: Evaluator,
    /// For each call with a filter: that, and the arguments, which only the rows that pass it may reach.
    filtered: Vec<Option<(Predicate, Evaluator)>>,
    partial: Partial,
}

impl Grouping {
    pub fn new(input: Vec<Field>, keys: Vec<Expr>, calls: Vec<AggregateCall>) -> Self {
        Self {
            kinds: keys.iter().map(|key| KeyKind::of(&key.ty())).collect(),
            input,
            keys,
            calls,
            rows_by_way: Arc::default(),
        }
    }

    /// Reads how the map side has found the groups of its rows.
    pub fn counters(&self) -> impl Fn() -> Vec<(&'static str, u64)> + use<> {
        let rows = self.rows_by_way.clone();
        move || WAYS.into_iter().zip(rows.iter().map(|rows| rows.load(Relaxed))).collect()
    }

    fn partial(&self, method: Method) -> Partial {
        Partial::new(&self.kinds, &self.calls, method)
    }

    /// Sends off what `local` has, and starts it afresh with `method`.
    fn restart(&self, local: &mut Local, method: Method) -> Result<Option<Batch>> {
        self.rows_by_way
            .iter()
            .zip(local.partial.table().rows_by_way)
            .for_each(|(total, rows)| _ = total.fetch_add(rows, Relaxed));
        Ok(std::mem::replace(&mut local.partial, self.partial(method)).into_block()?)
    }
}

impl Combiner for Grouping {
    type In = Batch;
    type State = Local;
    /// Keys, then the state of each aggregate.
    type Block = Batch;
    type Out = Batch;

    fn codec(&self) -> Codec<Batch> {
        BATCHES
    }

    fn reducers(&self) -> Reducers {
        if self.keys.is_empty() { Reducers::One } else { REDUCERS }
    }

    fn keeps_order(&self) -> bool {
        self.calls.iter().any(AggregateCall::needs_input_order)
    }

    fn merges_by_bucket(&self) -> bool {
        !self.keys.is_empty()
    }

    fn create(&self) -> Result<Local> {
        let unfiltered = self.calls.iter().filter(|call| call.filter.is_none()).flat_map(AggregateCall::inputs);
        let filtered = |call: &AggregateCall| {
            let compile =
                |filter| Ok((Predicate::new(filter, &self.input)?, Evaluator::new(call.inputs(), &self.input)?));
            call.filter.as_ref().map(compile).transpose()
        };
        Ok(Local {
            evaluator: Evaluator::new(self.keys.iter().chain(unfiltered), &self.input)?,
            filtered: self.calls.iter().map(filtered).collect::<Result<_>>()?,
            partial: self.partial(Method::Ascending),
        })
    }

    fn merge_values(&self, local: &mut Local, chunk: Vec<Batch>) -> Result<Vec<Batch>> {
        let mut blocks = Vec::new();
        for batch in chunk {
            let values = local.evaluator.evaluate(&batch)?;
            let (keys, mut rest) = values.columns().split_at(self.keys.len());
            let ids = local.partial.assign(keys, batch.len())?;
            for (index, (call, filtered)) in self.calls.iter().zip(&mut local.filtered).enumerate() {
                match filtered {
                    None => local.partial.update(
                        index,
                        &ids,
                        rest.split_off(..call.inputs().count()).unwrap_or_default(),
                    )?,
                    Some((filter, args)) => {
                        let passed = filter.test(&batch)?;
                        let args = args.evaluate(&batch.filter(&passed))?;
                        local.partial.update_some(index, &ids, &passed, args.columns())?;
                    }
                }
            }
            if let Some(method) = local.partial.table().wants_restart() {
                blocks.extend(self.restart(local, method)?);
            }
        }
        Ok(blocks)
    }

    /// The task's next partition is not the table's next, so a block with both would overlap other tasks' blocks.
    fn end_partition(&self, local: &mut Local) -> Result<Vec<Batch>> {
        let has_range = local.partial.table().is_ascending();
        Ok(if has_range { Vec::from_iter(self.restart(local, Method::Ascending)?) } else { Vec::new() })
    }

    fn flush(&self, mut local: Local) -> Result<Vec<Batch>> {
        Ok(Vec::from_iter(self.restart(&mut local, Method::Ascending)?))
    }

    /// Only keys that ascend are likely to stay clear of other blocks' keys.
    fn key_range(&self, blocks: &[Batch]) -> Option<RangeInclusive<i64>> {
        let ([block], [KeyKind::Integer]) = (blocks, &self.kinds[..]) else { return None };
        let ascending = |keys: &Column| Some(keys.i64s()).filter(|values| keys.nulls().is_none() && values.is_sorted());
        ascending(&block.columns()[0].slice(0, block.len().min(64)))?;
        ascending(&block.columns()[0]).map(|keys| keys[0]..=keys[keys.len() - 1])
    }

    fn split(&self, blocks: Vec<Batch>, buckets: Buckets) -> Result<Pieces<Batch>> {
        scatter::by_hash(blocks, &self.kinds, &Vec::from_iter(0..self.kinds.len()), buckets)
    }

    fn merge_combiners(self: Arc<Self>, blocks: Blocks<Batch>, task: &Task) -> Result<Chunks<Batch>> {
        let width = |call: &AggregateCall| Ok(call.accumulator().state(0)?.len());
        let state_widths = self.calls.iter().map(width).collect::<Result<Vec<_>>>()?;
        let (mut partial, mut reservation) = (self.partial(Method::Ascending), task.reserve(0)?);
        for block in batches(blocks.read(task)) {
            partial.merge(block?, &state_widths)?;
            reservation.resize(partial.bytes())?;
        }
        Ok(Box::new(sliced(partial.finish()?).inspect(move |_| _ = &reservation)))
    }

    fn state_bytes(&self, local: &Local) -> usize {
        local.partial.bytes()
    }
}

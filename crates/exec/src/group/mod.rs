//! GROUP BY as `combineByKey`.
//!
//! Each task folds its batches into one [`Partial`], and sends it off as a [`Block`] of keys and accumulator states.
//! A reducer folds its blocks into another `Partial`, and finishes it. Both sides adapt to the keys that they meet:
//!
//! - Ascending keys need no table, and their blocks meet no others unless their ranges overlap.
//! - Keys from a small domain index an array.
//! - Other keys are hashed, until that proves not to reduce the rows. Then the reducers do it all.

mod block;
mod direct;
mod hashed;
mod partial;
mod table;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use block::Block;
use partial::Partial;
use rddql_expr::{AggregateCall, Batch, Evaluator, Expr, Field, Predicate};
use rddql_rdd::{Chunks, Combiner, Result, Task};
use table::{Method, WAYS};

use crate::keys::KeyKind;
use crate::sliced;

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
    fn restart(&self, local: &mut Local, method: Method) -> Result<Option<Block>> {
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
    type Block = Block;
    type Out = Batch;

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

    fn merge_values(&self, local: &mut Local, chunk: Vec<Batch>) -> Result<Vec<Block>> {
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
    fn end_partition(&self, local: &mut Local) -> Result<Vec<Block>> {
        let has_range = local.partial.table().ascending_range().is_some();
        Ok(if has_range { Vec::from_iter(self.restart(local, Method::Ascending)?) } else { Vec::new() })
    }

    fn flush(&self, mut local: Local) -> Result<Vec<Block>> {
        Ok(Vec::from_iter(self.restart(&mut local, Method::Ascending)?))
    }

    fn route(&self, blocks: Vec<Block>, task: &Task) -> Result<Vec<Vec<Block>>> {
        block::route(blocks, &self.kinds, task)
    }

    fn merge_combiners(self: Arc<Self>, blocks: Vec<Block>, task: &Task) -> Result<Chunks<Batch>> {
        let (mut partial, mut reservation) = (self.partial(Method::Ascending), task.reserve(0)?);
        for block in blocks {
            task.check_cancelled()?;
            partial.merge(block)?;
            reservation.resize(partial.bytes())?;
        }
        Ok(Box::new(sliced(partial.finish()?).inspect(move |_| _ = &reservation)))
    }

    fn state_bytes(&self, local: &Local) -> usize {
        local.partial.bytes()
    }

    fn block_bytes(&self, block: &Block) -> usize {
        block.rows.bytes()
    }
}

//! SQL's joins as a [`CoGroup`]: one table of groups and one probe routine, however the lineage runs them.
//!
//! Every kind of join is some mix of three outputs: the matching pairs, and the rows of each side according to
//! whether they found a partner. So any kind can group either side.

mod groups;
mod index;
mod ordered;
mod probe;
mod summary;

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
pub use groups::Groups;
pub use ordered::{Inequalities, Inequality};
use probe::Probe;
use rddql_expr::{BATCH_ROWS, Batch, Column, Expr, Field, Type, Value};
use rddql_rdd::{Buckets, Chunks, CoGroup, Codec, Pass, Pieces, Reducers, Result, Side, Task};
use summary::KeySummary;
pub use summary::key_filter;

use crate::keys::KeyKind;
use crate::{BATCHES, chunks, scatter};

/// One join. Its output is the streamed side's columns, then the grouped side's, then any mark.
pub struct Join {
    pub kinds: Vec<KeyKind>,
    /// For each key, whether NULL matches NULL.
    pub null_safe: Vec<bool>,
    pub grouped: Input,
    pub streamed: Input,
    /// A further condition on each pair, and the columns that it reads, the streamed side's first.
    pub residual: Option<(Expr, Vec<Field>)>,
    /// The parts of the residual that an order of each group can answer.
    pub inequalities: Option<Inequalities>,
    pub emits_pairs: bool,
    /// Whether a second partner for a streamed row is an error.
    pub at_most_one: bool,
}

/// One side of a join. The lists are positions among its columns.
pub struct Input {
    pub types: Vec<Type>,
    pub keys: Vec<usize>,
    pub for_residual: Vec<usize>,
    pub output: Vec<usize>,
    pub keep: Keep,
}

/// Which of a side's rows the join emits on their own, with NULL for the other side's columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    None,
    Matched,
    Unmatched,
    /// All of them, with whether they matched.
    Marked,
}

impl Keep {
    /// Whether the join emits rows of this side that have no partner.
    pub fn preserves(self) -> bool {
        matches!(self, Self::Unmatched | Self::Marked)
    }
}

impl Join {
    /// Whether the streamed side's scans may drop the rows whose value of this key the grouped side lacks.
    pub fn publishes(&self, key: usize) -> bool {
        !self.streamed.keep.preserves() && self.kinds[key] == KeyKind::Integer && !self.null_safe[key]
    }

    fn is_asof(&self) -> bool {
        self.inequalities.as_ref().is_some_and(|inequalities| inequalities.only_nearest)
    }

    fn input(&self, side: Side) -> &Input {
        if side == Side::Grouped { &self.grouped } else { &self.streamed }
    }

    /// The rows of one side that can have a partner, or `None` if that is all: NULL matches nothing, as a rule.
    fn matchable(&self, side: Side, batch: &Batch) -> Option<BooleanBuffer> {
        let strict = self.input(side).keys.iter().zip(&self.null_safe).filter(|(_, null_safe)| !**null_safe);
        strict.filter_map(|(&key, _)| Some(batch.columns()[key].nulls()?.into_inner())).reduce(|a, b| &a & &b)
    }

    /// What a side's [`Keep`] makes of some of its rows.
    fn keep(&self, side: Side, batch: &Batch, matched: BooleanBuffer) -> Result<Batch> {
        let (own, other) =
            if side == Side::Grouped { (&self.grouped, &self.streamed) } else { (&self.streamed, &self.grouped) };
        let (batch, mark) = match (own.keep, batch.project(&own.output)) {
            (Keep::None, _) => return Ok(Batch::default()),
            (Keep::Matched, batch) => (batch.filter(&matched), None),
            (Keep::Unmatched, batch) => (batch.filter(&!&matched), None),
            (Keep::Marked, batch) => (batch, Some(Column::from_bools(matched, None))),
        };
        let rows = batch.len();
        let padding = other.output.iter().map(|&position| Column::constant(&Value::Null, &other.types[position], rows));
        let mut parts = [batch.into_columns(), padding.collect::<Result<_, _>>()?, Vec::from_iter(mark)];
        if side == Side::Grouped {
            parts.swap(0, 1);
        }
        Ok(Batch::new(parts.concat(), rows))
    }
}

impl CoGroup for Join {
    type In = Batch;
    type Groups = Groups;
    type Summary = KeySummary;
    type Out = Batch;

    const CODEC: Codec<Batch> = BATCHES;

    fn reducers(&self) -> Reducers {
        Reducers::Adaptive { buckets: 64, rows: 1 << 20 }
    }

    fn has_unmatched(&self) -> bool {
        self.grouped.keep != Keep::None
    }

    fn needs_streamed(&self, groups: &Groups) -> bool {
        groups.matchable > 0 || self.streamed.keep.preserves()
    }

    /// The nearest row of a slice need not be the nearest of all.
    fn can_slice(&self) -> bool {
        !self.is_asof()
    }

    fn split(&self, side: Side, batches: Vec<Batch>, buckets: Buckets) -> Result<Pieces<Batch>> {
        scatter::by_hash(batches, &self.kinds, &self.input(side).keys, buckets)
    }

    fn bytes(&self, groups: &Groups) -> usize {
        groups.bytes()
    }

    fn summarise(
        &self,
        rows: usize,
        read: &dyn Fn() -> Chunks<Batch>,
        most_bytes: usize,
        task: &Task,
    ) -> Result<KeySummary> {
        KeySummary::new(self, rows, read, most_bytes, task)
    }

    fn group(&self, side: Vec<Batch>, task: &Task) -> Result<Groups> {
        Groups::new(self, side, task)
    }

    fn probe(
        self: Arc<Self>,
        groups: Arc<Groups>,
        streamed: Chunks<Batch>,
        pass: Option<Pass>,
        task: &Task,
    ) -> Result<Chunks<Batch>> {
        let mut probe = Probe::new(self, groups, streamed, pass, task.clone())?;
        Ok(chunks(std::iter::from_fn(move || probe.next_batch().transpose())))
    }

    fn unmatched(self: Arc<Self>, groups: Arc<Groups>, part: usize, parts: usize) -> Chunks<Batch> {
        let (start, end) = (groups.rows.len() * part / parts, groups.rows.len() * (part + 1) / parts);
        chunks((start..end).step_by(BATCH_ROWS).map(move |offset| {
            let rows = BATCH_ROWS.min(end - offset);
            let matched = BooleanBuffer::collect_bool(rows, |row| groups.is_marked(offset + row));
            self.keep(Side::Grouped, &groups.rows.slice(offset, rows), matched)
        }))
    }
}

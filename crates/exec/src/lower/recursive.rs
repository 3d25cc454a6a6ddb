//! Lowers a recursive query. Its step is lowered again for each round, over the rows of the round before.
//!
//! The parts of the step that do not read those rows are lowered once: they are cached, or if they are a join's
//! grouped side, grouped once.

use std::sync::Arc;

use hashbrown::HashMap;
use rddql_expr::{Batch, Error, Expr, Field, Result};
use rddql_rdd::{Context, GroupedSide, JoinStrategy, Rdd, Recursion, Reservation};
use rddql_sql::plan::Plan;

use super::key_filters::KeyFilters;
use super::{Demand, Lowered, Lowering, Reused};
use crate::group::Distinct;
use crate::join::Join;
use crate::{BATCHES, Source, Sources, step};

/// What the rounds of one recursive query share, by the address of its node in the step.
#[derive(Default)]
pub(super) struct Unchanging {
    inputs: HashMap<usize, Lowered>,
    pub sides: HashMap<usize, Arc<GroupedSide<Join>>>,
}

pub(super) fn address(plan: &Plan) -> usize {
    std::ptr::from_ref(plan).addr()
}

/// Whether a plan gives the same rows in every round.
pub(super) fn is_unchanging(plan: &Plan) -> bool {
    !plan.reads_working_table() && !plan.nodes().flat_map(Plan::exprs).any(Expr::is_volatile)
}

impl Sources for HashMap<String, Source> {
    fn source(&self, table: &str) -> Result<Source> {
        self.get(table).cloned().ok_or_else(|| Error::internal(format_args!("the table {table} was not opened")))
    }
}

/// All that lowering a round needs.
struct Step {
    id: u32,
    plan: Plan,
    sources: HashMap<String, Source>,
    context: Context,
    strategy: JoinStrategy,
}

struct Rounds {
    step: Arc<Step>,
    reused: Reused,
    unchanging: Unchanging,
    seen: Option<(Distinct, Reservation)>,
}

impl Recursion<Batch> for Rounds {
    fn admit(&mut self, chunk: Vec<Batch>) -> rddql_rdd::Result<Vec<Batch>> {
        let Some((seen, reserved)) = &mut self.seen else { return Ok(chunk) };
        let new = chunk.iter().map(|batch| Ok(seen.new_rows(batch)?.compact())).collect();
        reserved.resize(seen.bytes()).and(new)
    }

    fn next_round(&mut self, last: Rdd<Batch>) -> rddql_rdd::Result<Rdd<Batch>> {
        let Step { id, plan, sources, context, strategy } = &*self.step;
        let mut lowering = Lowering::new(sources, context, *strategy);
        (lowering.reused, lowering.unchanging) = (self.reused.clone(), Some(std::mem::take(&mut self.unchanging)));
        lowering.reused.working_tables.insert(*id, last);
        let round = lowering.whole(plan)?.compact().rdd;
        self.unchanging = lowering.unchanging.unwrap_or_default();
        Ok(round)
    }
}

impl Lowering<'_> {
    pub(super) fn recursive(
        &mut self,
        id: u32,
        anchor: &Plan,
        plan: &Plan,
        distinct: bool,
        fields: &[Field],
    ) -> Result<Lowered> {
        let tables = plan.nodes().filter_map(|node| if let Plan::Scan(scan) = node { Some(&scan.table) } else { None });
        let sources = tables.map(|table| Ok((table.clone(), self.sources.source(table)?))).collect::<Result<_>>()?;
        let (lazy, first) = (self.may_stop_early, self.whole(anchor)?.compact().rdd);
        // A subplan that is shared with the rest of the query must be computed once for both.
        for node in plan.nodes().filter(|node| !node.reads_working_table()) {
            if let Plan::Shared { id, input, columns } = node {
                self.shared(*id, input, columns)?;
            }
        }
        let rounds =
            Arc::new(Step { id, plan: plan.clone(), sources, context: self.context.local(), strategy: self.strategy });
        let (reused, columns) = (self.reused.clone(), fields.to_vec());
        let described = step("recurse", if distinct { "until no row is new" } else { "until a round is empty" });
        let rdd = first.recurse(described, BATCHES, lazy, move |task| {
            let seen =
                distinct.then(|| task.reserve(0).map(|reserved| (Distinct::new(&columns), reserved))).transpose()?;
            Ok(Box::new(Rounds {
                step: rounds.clone(),
                reused: reused.clone(),
                unchanging: Unchanging::default(),
                seen,
            }))
        });
        Ok(Lowered { rdd, fields: fields.to_vec() })
    }

    pub(super) fn working_table(&self, id: u32, fields: &[Field]) -> Result<Lowered> {
        let rdd = self
            .reused
            .working_tables
            .get(&id)
            .ok_or_else(|| Error::internal("a working table is outside its query"))?;
        Ok(Lowered { rdd: rdd.clone(), fields: fields.to_vec() })
    }

    /// A part of a step that is the same in every round.
    pub(super) fn once(&mut self, plan: &Plan, demand: Demand) -> Result<Lowered> {
        let mut unchanging = self.unchanging.take().unwrap_or_default();
        if !unchanging.inputs.contains_key(&address(plan)) {
            unchanging.inputs.insert(
                address(plan),
                self.lower(plan, Demand { key_filters: KeyFilters::default(), ..demand })?.cached(),
            );
        }
        Ok(self.unchanging.insert(unchanging).inputs[&address(plan)].clone())
    }
}

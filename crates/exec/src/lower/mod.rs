//! Turns each node of a plan into RDD operations.
//!
//! Two things travel down the plan as a [`Demand`]: the columns that anything above reads, and the key filters of the
//! joins above. What comes back up is an RDD and the fields of its batches.

mod generate;
mod inequalities;
mod join;
mod key_filters;
mod recursive;
mod scan;
mod top_k;
mod window;

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use key_filters::KeyFilters;
use rddql_expr::{AggregateCall, Batch, ColumnId, Error, Evaluator, Expr, Field, Predicate, Result, SortKey};
use rddql_rdd::{Context, JoinStrategy, Rdd, Step, StorageLevel};
use rddql_sql::plan::Plan;

use crate::group::Grouping;
use crate::sort::{Direction, RowOrder};
use crate::{BATCHES, Sources, batches, chunks, step};

/// The lineage that computes `plan`. Its batches have the plan's [fields](Plan::fields).
pub fn lower(plan: &Plan, sources: &dyn Sources, context: &Context, strategy: JoinStrategy) -> Result<Rdd<Batch>> {
    Ok(Lowering::new(sources, context, strategy).whole(plan)?.rdd)
}

struct Lowering<'a> {
    sources: &'a dyn Sources,
    context: &'a Context,
    strategy: JoinStrategy,
    reused: Reused,
    /// Present while a round of a recursive query is lowered.
    unchanging: Option<recursive::Unchanging>,
    /// Whether a limit above may leave the rest of this node's rows unread.
    may_stop_early: bool,
    /// Counts down, as the planner's ids count up.
    fresh_ids: u32,
}

/// The RDDs that several nodes may read, by their ids in the plan.
#[derive(Clone, Default)]
struct Reused {
    shared: HashMap<u32, Lowered>,
    working_tables: HashMap<u32, Rdd<Batch>>,
}

/// What the rest of the query asks of a node.
#[derive(Clone, Default)]
struct Demand {
    columns: HashSet<ColumnId>,
    key_filters: KeyFilters,
}

impl Demand {
    fn reading<'a>(mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Self {
        self.columns.extend(exprs.into_iter().flat_map(Expr::columns).map(|field| field.id));
        self
    }

    fn wants(&self, field: &Field) -> bool {
        self.columns.contains(&field.id)
    }
}

/// An RDD whose batches have `fields`: those that were demanded, and perhaps others.
#[derive(Clone)]
struct Lowered {
    rdd: Rdd<Batch>,
    fields: Vec<Field>,
}

impl Lowered {
    fn positions<'a>(&self, fields: impl IntoIterator<Item = &'a Field>) -> Result<Vec<usize>> {
        let known: HashMap<ColumnId, usize> =
            self.fields.iter().enumerate().map(|(position, field)| (field.id, position)).collect();
        let missing = |field| Error::internal(format_args!("column {field} is not among the inputs"));
        fields.into_iter().map(|field| known.get(&field.id).copied().ok_or_else(|| missing(field))).collect()
    }

    /// A narrow step. `start` makes each task's function from one batch to another.
    fn map<F>(
        &self,
        step: Step<Batch>,
        fields: Vec<Field>,
        start: impl Fn() -> Result<F> + Send + Sync + 'static,
    ) -> Self
    where
        F: FnMut(Batch) -> Result<Batch> + Send + 'static,
    {
        let rdd = self.rdd.transform(step, move |_, input, _| {
            let mut f = start()?;
            Ok(chunks(batches(input).map(move |batch| batch.and_then(|batch| Ok(f(batch)?)))))
        });
        Self { rdd, fields }
    }

    /// Exactly these columns. A step is added only if the batches would differ.
    fn project(self, columns: Vec<(Field, Expr)>) -> Self {
        let (fields, exprs): (Vec<Field>, Vec<Expr>) = columns.into_iter().unzip();
        if exprs.iter().map(|expr| expr.without_widening().as_column()).eq(self.fields.iter().map(Some)) {
            return Self { fields, ..self };
        }
        let (step, input) =
            (step("mapPartitions", format_args!("select {}", exprs.iter().join(", "))), self.fields.clone());
        self.map(step.repeatable(is_repeatable(&exprs)), fields, move || {
            let mut evaluator = Evaluator::new(&exprs, &input)?;
            Ok(move |batch| evaluator.evaluate(&batch))
        })
    }

    /// Lets go of the pages and dictionaries behind each batch, before a step that keeps them all.
    fn compact(&self) -> Self {
        self.map(step("mapPartitions", "compact"), self.fields.clone(), || Ok(|batch: Batch| Ok(batch.compact())))
    }

    fn cached(&self) -> Self {
        Self { rdd: self.compact().rdd.persist_with(StorageLevel::MemoryAndDisk, BATCHES), fields: self.fields.clone() }
    }
}

fn passed_on(field: Field) -> (Field, Expr) {
    (field.clone(), field.into())
}

fn is_repeatable<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> bool {
    !exprs.into_iter().any(Expr::is_volatile)
}

impl<'a> Lowering<'a> {
    fn new(sources: &'a dyn Sources, context: &'a Context, strategy: JoinStrategy) -> Self {
        let (reused, unchanging, may_stop_early) = Default::default();
        Self { sources, context, strategy, reused, unchanging, may_stop_early, fresh_ids: u32::MAX }
    }

    fn lower(&mut self, plan: &Plan, demand: Demand) -> Result<Lowered> {
        if self.unchanging.is_some() && recursive::is_unchanging(plan) {
            return self.once(plan, demand);
        }
        let above = self.may_stop_early;
        self.may_stop_early = match plan {
            Plan::Limit { count: Some(_), .. } => true,
            Plan::Aggregate { .. }
            | Plan::Sort { .. }
            | Plan::TopK { .. }
            | Plan::Window { .. }
            | Plan::Shared { .. } => false,
            _ => above,
        };
        let lowered = stacker::maybe_grow(1 << 18, 1 << 22, || self.node(plan, demand));
        self.may_stop_early = above;
        lowered
    }

    fn node(&mut self, plan: &Plan, demand: Demand) -> Result<Lowered> {
        match plan {
            Plan::Scan(scan) => self.scan(scan, &demand, None),
            Plan::Values { fields, rows } => Ok(self.values(fields, rows)),
            Plan::Filter { input, predicate } => self.filter(input, predicate, demand),
            Plan::Project { input, columns } => {
                let columns = columns.iter().filter(|(field, _)| demand.wants(field)).cloned().collect_vec();
                let key_filters = demand.key_filters.through(&columns);
                self.computed(input, columns, key_filters)
            }
            Plan::Aggregate { input, keys, aggregates } => self.aggregate(input, keys, aggregates, &demand),
            Plan::Join(join) => self.join(join, demand),
            Plan::Sort { input, keys } => self.sort(input, keys, None, demand),
            Plan::TopK { input, keys, count } => self.sort(input, keys, Some(*count), demand),
            Plan::Limit { input, offset, count } => self.limit(input, *offset, *count, demand),
            Plan::Union { inputs, fields } => self.union(inputs, fields, &demand),
            Plan::Shared { id, input, columns } => self.shared(*id, input, columns),
            Plan::Window { input, partition, order, calls } => self.window(input, partition, order, calls, demand),
            Plan::Expand { input, fields, projections } => self.expand(input, fields, projections, &demand),
            Plan::Unnest { input, lists } => self.unnest(input, lists, demand),
            Plan::Series { field, rows } => Ok(self.series(field, *rows)),
            Plan::Recursive { id, anchor, step, distinct, fields } => {
                self.recursive(*id, anchor, step, *distinct, fields)
            }
            Plan::WorkingTable { id, fields } => self.working_table(*id, fields),
        }
    }

    /// Lowers `plan`, and computes exactly these columns from it.
    fn computed(&mut self, plan: &Plan, columns: Vec<(Field, Expr)>, key_filters: KeyFilters) -> Result<Lowered> {
        let demand = Demand { key_filters, ..Demand::default() }.reading(columns.iter().map(|(_, expr)| expr));
        Ok(self.lower(plan, demand)?.project(columns))
    }

    /// Lowers `plan` to batches with all its fields, in their order.
    fn whole(&mut self, plan: &Plan) -> Result<Lowered> {
        self.computed(plan, plan.fields().into_iter().map(passed_on).collect(), KeyFilters::default())
    }

    /// The demanded ones of `fields` together with `keys`, as columns to compute, and the position of each key.
    fn with_keys(&mut self, fields: &[Field], keys: &[&Expr], demand: &Demand) -> (Vec<(Field, Expr)>, Vec<usize>) {
        let keys = keys.iter().map(|key| key.without_widening()).collect_vec();
        let is_kept = |field: &&Field| demand.wants(field) || keys.iter().any(|key| key.as_column() == Some(field));
        let mut columns = fields.iter().filter(is_kept).cloned().map(passed_on).collect_vec();
        let position = |key: &&Expr| {
            columns.iter().position(|(_, expr)| expr == *key && !key.is_volatile()).unwrap_or_else(|| {
                self.fresh_ids -= 1;
                columns.push((
                    Field { id: ColumnId(self.fresh_ids), name: key.to_string().into(), ty: key.ty() },
                    (*key).clone(),
                ));
                columns.len() - 1
            })
        };
        let positions = keys.iter().map(position).collect();
        (columns, positions)
    }

    fn filter(&mut self, input: &Plan, predicate: &Expr, demand: Demand) -> Result<Lowered> {
        let input = self.lower(input, demand.clone().reading([predicate]))?;
        let fields = input.fields.iter().filter(|field| demand.wants(field)).cloned().collect_vec();
        let (kept, all, predicate) = (input.positions(&fields)?, input.fields.clone(), predicate.clone());
        let step = step("mapPartitions", format_args!("where {predicate}")).repeatable(is_repeatable([&predicate]));
        Ok(input.map(step, fields, move || {
            let (mut predicate, kept) = (Predicate::new(&predicate, &all)?, kept.clone());
            Ok(move |batch: Batch| Ok(batch.project(&kept).filter(&predicate.test(&batch)?)))
        }))
    }

    fn aggregate(
        &mut self,
        input: &Plan,
        keys: &[(Field, Expr)],
        aggregates: &[(Field, AggregateCall)],
        demand: &Demand,
    ) -> Result<Lowered> {
        let key_filters = demand.key_filters.through(keys);
        let (mut fields, keys): (Vec<Field>, Vec<Expr>) = keys.iter().cloned().unzip();
        let (results, calls): (Vec<_>, Vec<_>) =
            aggregates.iter().filter(|(field, _)| demand.wants(field)).cloned().unzip();
        fields.extend(results);
        let demand = Demand { key_filters, ..Demand::default() }
            .reading(keys.iter().chain(calls.iter().flat_map(AggregateCall::exprs)));
        let input = self.lower(input, demand)?;
        let step = match (keys.iter().join(", "), calls.iter().join(", ")) {
            (_, calls) if keys.is_empty() => step("aggregate", calls),
            (keys, _) if calls.is_empty() => step("combineByKey", format_args!("by {keys}")),
            (keys, calls) => step("combineByKey", format_args!("by {keys}: {calls}")),
        };
        let step = step.repeatable(is_repeatable(keys.iter().chain(calls.iter().flat_map(AggregateCall::exprs))));
        let grouping = Grouping::new(input.fields, keys, calls);
        Ok(Lowered { rdd: input.rdd.combine(step.counters(grouping.counters()), grouping), fields })
    }

    fn sort(&mut self, input: &Plan, keys: &[SortKey], count: Option<usize>, demand: Demand) -> Result<Lowered> {
        let (columns, positions) =
            self.with_keys(&input.fields(), &keys.iter().map(|key| &key.expr).collect_vec(), &demand);
        // Removing rows below a limit would let others through it.
        let input = match (count, keys.first()) {
            (Some(count), Some(key)) => self.candidates(input, columns, key, count)?,
            (Some(_), None) => self.computed(input, columns, KeyFilters::default())?,
            (None, _) => self.computed(input, columns, demand.key_filters)?,
        };
        let (order, by) =
            (RowOrder(positions.into_iter().zip(keys.iter().map(Direction::of)).collect()), keys.iter().join(", "));
        let rdd = match count {
            Some(count) => input.rdd.top_by_order(step("takeOrdered", format_args!("{count} by {by}")), order, count),
            None => input.compact().rdd.sort_by_order(step("sortByKey", format_args!("by {by}")), order),
        };
        Ok(Lowered { rdd, fields: input.fields })
    }

    fn limit(&mut self, input: &Plan, offset: usize, count: Option<usize>, demand: Demand) -> Result<Lowered> {
        let input = self.lower(input, Demand { key_filters: KeyFilters::default(), ..demand })?.compact();
        let end = count.map_or(usize::MAX, |count| count.saturating_add(offset));
        let rows = count.map_or_else(|| format!("rows {offset}.."), |_| format!("rows {offset}..{end}"));
        let leading =
            Lowered { rdd: input.rdd.leading(step("take", &rows), BATCHES, offset..end), fields: input.fields.clone() };
        Ok(leading.map(step("mapPartitions", format_args!("keep {rows}")), input.fields, move || {
            let mut left = end - offset;
            Ok(move |batch: Batch| {
                let kept = left.min(batch.len());
                left -= kept;
                Ok(batch.slice(0, kept))
            })
        }))
    }

    fn union(&mut self, inputs: &[Plan], fields: &[Field], demand: &Demand) -> Result<Lowered> {
        let lower = |input: &Plan| {
            let columns = fields.iter().cloned().zip(input.fields().into_iter().map(Expr::from));
            let columns = columns.filter(|(field, _)| demand.wants(field)).collect_vec();
            let key_filters = demand.key_filters.through(&columns);
            Ok(self.computed(input, columns, key_filters)?.rdd)
        };
        let inputs = inputs.iter().map(lower).collect::<Result<_>>()?;
        let fields = fields.iter().filter(|field| demand.wants(field)).cloned().collect();
        Ok(Lowered { rdd: self.context.union_with(step("union", ""), inputs), fields })
    }

    /// No key filter enters a shared subplan, since its other readers would lose rows.
    fn shared(&mut self, id: u32, input: &Arc<Plan>, columns: &[(Field, Field)]) -> Result<Lowered> {
        if !self.reused.shared.contains_key(&id) {
            let all = self.whole(input)?.cached();
            self.reused.shared.insert(id, all);
        }
        Ok(self.reused.shared[&id]
            .clone()
            .project(columns.iter().map(|(own, shown)| (own.clone(), shown.clone().into())).collect()))
    }
}

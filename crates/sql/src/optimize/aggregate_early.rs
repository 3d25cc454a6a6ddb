//! Aggregates one input of a join before the join, where that leaves it much less to do.

use itertools::Itertools;
use rddql_expr::{AggregateCall, Expr, Field, Result};

use super::estimate::Estimator;
use super::join_order::{cost, order_joins};
use super::partial::TwoSteps;
use super::{Context, Rule};
use crate::plan::{JoinKind, Plan, Side};
use crate::scalar::{Columns, ExprExt, unchanged};

/// If all arguments of an aggregate come from one input of the joins below it, that input is first grouped by its
/// columns that the joins and the keys read. The aggregate then merges those partial results (Yan and Larson, 1995).
///
/// The arguments come to see rows that the joins would drop, so they must not be able to fail. Below the optional side
/// of a left join they must also be NULL for a padded row, as `count(*)` is not.
pub(super) const AGGREGATE_EARLY: Rule = Rule::bottom_up("aggregate_early", aggregate_early);

/// The estimated cost must fall to this fraction at least.
const REQUIRED_GAIN: f64 = 0.9;

/// A place for the first step.
struct Place {
    /// The way down through the joins.
    path: Vec<Side>,
    keys: Vec<Field>,
    /// As a fraction of the cost without it.
    cost: f64,
}

struct Search<'a> {
    estimator: Estimator<'a>,
    calls: &'a [(Field, AggregateCall)],
    /// The rows that reach the aggregate as it is.
    rows: f64,
    best: Option<Place>,
}

fn aggregate_early(node: &mut Plan, context: &Context) -> Result<()> {
    let fields = node.fields();
    let Plan::Aggregate { input, keys, aggregates } = node else { return Ok(()) };
    let can_split = |call: &AggregateCall| TwoSteps::suits(call) && call.exprs().all(Expr::moves_freely);
    if !matches!(**input, Plan::Join(_))
        || !aggregates.iter().all(|(_, call)| can_split(call))
        || keys.iter().any(|(_, key)| key.is_volatile())
    {
        return Ok(());
    }
    let mut estimator = Estimator::new(context);
    let estimate = estimator.estimate(input)?;
    let groups = estimate.groups(keys.iter().map(|(_, key)| key));
    let per_row = cost::aggregating(keys.iter().map(|(field, _)| &field.ty), groups);
    let mut read = Columns::default();
    read.include(keys.iter().map(|(_, key)| key));
    let mut search = Search { estimator, calls: aggregates, rows: estimate.rows, best: None };
    search.below(input, &[], read, per_row)?;
    let Some(Place { path, keys: early_keys, .. }) = search.best else { return Ok(()) };

    let steps = aggregates.drain(..).map(|(field, call)| TwoSteps::new(field, call, &context.ids));
    let steps: Vec<_> = steps.collect::<Result<_>>()?;
    let (first, second, results): (Vec<_>, Vec<_>, Vec<_>) =
        steps.into_iter().map(|steps| (steps.first, steps.second, steps.result)).multiunzip();
    let place = path.into_iter().fold(&mut **input, |plan, side| plan.inputs_mut().swap_remove(side as usize));
    *place = place.take().aggregate(unchanged(early_keys).collect(), first);
    *aggregates = second;
    // The joins now have a much smaller input, which may change their order and the sides that they group.
    order_joins(node, context)?;
    *node = node.take().extend(results).select(fields);
    Ok(())
}

impl Search<'_> {
    /// Tries each input of `plan`. Above it, the columns in `read` are needed, and a row costs `per_row`.
    fn below(&mut self, plan: &Plan, path: &[Side], mut read: Columns, per_row: f64) -> Result<()> {
        let Plan::Join(join) = plan else { return Ok(()) };
        if !matches!(join.kind, JoinKind::Inner | JoinKind::Left) || join.exprs().any(Expr::is_volatile) {
            return Ok(());
        }
        read.include(join.exprs());
        for side in [Side::Left, Side::Right] {
            let (input, path) = (join.input(side), [path, &[side]].concat());
            let columns = input.columns();
            let fits = |call: &AggregateCall| {
                let ignores_padding = || call.args.first().is_some_and(|arg| arg.propagates_nulls(&columns));
                call.exprs().all(|expr| columns.covers(expr)) && (!join.kind.pads(side) || ignores_padding())
            };
            let keys = input.fields().into_iter().filter(|field| read.has(field)).collect_vec();
            // With no keys there would be a row even for no input.
            if keys.is_empty() || !self.calls.iter().all(|(_, call)| fits(call)) {
                continue;
            }
            let estimate = self.estimator.estimate(input)?;
            let per_row = per_row + cost::passing_join(self.estimator.estimate(join.input(side.other()))?.rows);
            let groups = estimate.groups(&keys.iter().cloned().map(Expr::from).collect_vec());
            let first_step = estimate.rows * cost::aggregating(keys.iter().map(|key| &key.ty), groups);
            let cost = first_step / (self.rows * per_row) + groups / estimate.rows;
            if cost < self.best.as_ref().map_or(REQUIRED_GAIN, |best| best.cost) {
                self.best = Some(Place { path: path.clone(), keys, cost });
            }
            self.below(input, &path, read.clone(), per_row)?;
        }
        Ok(())
    }
}

//! Replaces `DISTINCT` in aggregate calls by groupings, which run in parallel and spill.

use itertools::Itertools;
use rddql_expr::{AggregateCall, Comparison, Expr, Field, Result};

use super::partial::TwoSteps;
use super::{Context, Rule};
use crate::plan::{Ids, JoinKind, Plan};
use crate::scalar::{ExprExt, Substitution, unchanged};

/// `count(DISTINCT x) … GROUP BY k` groups by `k, x` first, and then counts `x` by `k`. Other aggregates ride along in
/// two steps. Calls that cannot share such a grouping each get their own, and the results are joined on the keys.
pub(super) const DISTINCT_AGGREGATES: Rule = Rule::bottom_up("distinct_aggregates", distinct_aggregates).required();

type Calls = Vec<(Field, AggregateCall)>;

fn distinct_aggregates(node: &mut Plan, context: &Context) -> Result<()> {
    let fields = node.fields();
    let Plan::Aggregate { input, keys, aggregates } = node else { return Ok(()) };
    // The groupings would lose the order of the rows.
    if !aggregates.iter().any(|(_, call)| is_groupable(call)) || aggregates.iter().any(|(_, it)| it.needs_input_order())
    {
        return Ok(());
    }
    let (ids, mut parts) = (&context.ids, compatible_sets(std::mem::take(aggregates)));
    let (input, keys) = (input.take(), std::mem::take(keys));
    let combined = if parts.len() == 1 {
        aggregate(input, keys, parts.remove(0), ids)?
    } else {
        aggregate_apart(input, keys, parts, ids)?
    };
    *node = combined.select(fields);
    Ok(())
}

/// Any other `DISTINCT` is left to the call's accumulator.
fn is_groupable(call: &AggregateCall) -> bool {
    call.distinct && !call.function.keeps_nulls && call.order.is_empty()
}

/// Splits calls into sets that one grouping can serve.
fn compatible_sets(calls: Calls) -> Vec<Calls> {
    let (distinct, plain): (Calls, Calls) = calls.into_iter().partition(|(_, call)| is_groupable(call));
    let mut sets: Vec<Calls> = Vec::new();
    for (field, call) in distinct {
        match sets.iter_mut().find(|set| set[0].1.args == call.args && set[0].1.filter == call.filter) {
            Some(set) => set.push((field, call)),
            None => sets.push(vec![(field, call)]),
        }
    }
    if plain.iter().all(|(_, call)| TwoSteps::suits(call)) {
        sets[0].extend(plain)
    } else {
        sets.push(plain)
    }
    sets
}

/// Computes one compatible set of calls.
fn aggregate(input: Plan, keys: Vec<(Field, Expr)>, calls: Calls, ids: &Ids) -> Result<Plan> {
    let Some((_, distinct)) = calls.iter().find(|(_, call)| is_groupable(call)) else {
        return Ok(input.aggregate(keys, calls));
    };
    // A row that the filter rejects becomes a NULL, which aggregates ignore. Its group must not vanish.
    let filter = distinct.filter.clone().unwrap_or(Expr::bool(true));
    let values = distinct.args.iter().map(|arg| ids.column(arg.clone().only_if(filter.clone()))).collect_vec();
    let args = values.iter().map(|(field, _)| Expr::from(field.clone())).collect_vec();

    let outer_keys = unchanged(keys.iter().map(|(field, _)| field.clone())).collect_vec();
    let (mut first, mut second, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for (field, call) in calls {
        if call.distinct {
            second.push((field, AggregateCall { args: args.clone(), filter: None, distinct: false, ..call }));
        } else {
            let steps = TwoSteps::new(field, call, ids)?;
            first.push(steps.first);
            second.push(steps.second);
            results.push(steps.result);
        }
    }
    let inner_keys = keys.into_iter().chain(values).unique_by(|(field, _)| field.id).collect();
    Ok(input.aggregate(inner_keys, first).aggregate(outer_keys, second).extend(results))
}

/// Computes each set of calls from a reader of its own, and joins the results.
fn aggregate_apart(input: Plan, keys: Vec<(Field, Expr)>, sets: Vec<Calls>, ids: &Ids) -> Result<Plan> {
    // Keys are computed once, before the readers part, so that all see the same groups.
    let key_fields = keys.iter().map(|(field, _)| field.clone()).collect_vec();
    let shared = ids.share(input.extend(keys));
    let mut combined = None;
    for mut calls in sets {
        let Some(earlier) = combined else {
            let reader = shared.read_as(shared.fields());
            combined = Some(aggregate(reader, unchanged(key_fields.clone()).collect(), calls, ids)?);
            continue;
        };
        let reader = shared.read(ids);
        let own: Substitution = shared.fields().into_iter().zip(reader.fields()).collect();
        calls.iter_mut().flat_map(|(_, call)| call.exprs_mut()).for_each(|expr| own.apply(expr));
        let own_keys = key_fields.iter().map(|key| ids.column(own.applied(key.clone().into()))).collect_vec();
        let same = |(key, (_, own)): (&Field, &(_, Expr))| {
            Expr::from(key.clone()).compared(Comparison::NotDistinct, own.clone())
        };
        let conditions = key_fields.iter().zip(&own_keys).map(same).collect();
        combined = Some(Plan::join(earlier, JoinKind::Inner, aggregate(reader, own_keys, calls, ids)?, conditions));
    }
    Ok(combined.expect("there are several sets"))
}

//! Turns the conditional arguments of a hand-written pivot into filters.

use rddql_expr::{Expr, Result, Value};

use super::{Context, Rule};
use crate::plan::Plan;

/// `sum(CASE WHEN c THEN x END)` becomes `sum(x) FILTER (c)`, which visits only the rows that count.
pub(super) const FILTER_AGGREGATES: Rule = Rule::bottom_up("filter_aggregates", filter_aggregates);

fn filter_aggregates(node: &mut Plan, _: &Context) -> Result<()> {
    let Plan::Aggregate { aggregates, .. } = node else { return Ok(()) };
    for (_, call) in aggregates.iter_mut().filter(|(_, call)| !call.function.keeps_nulls && call.exprs().count() == 1) {
        if let [Expr::Case(branches, otherwise)] = &call.args[..]
            && let ([(condition, value)], Expr::Literal(Value::Null, _)) = (&branches[..], &**otherwise)
        {
            (call.filter, call.args) = (Some(condition.clone()), vec![value.clone()]);
        }
    }
    Ok(())
}

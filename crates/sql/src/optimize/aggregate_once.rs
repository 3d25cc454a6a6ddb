//! Aggregates the rows once by all keys of the grouping sets, so that only groups are repeated for each set.

use itertools::Itertools;
use rddql_expr::{Expr, Field, Result};

use super::partial::TwoSteps;
use super::{Context, Rule};
use crate::plan::Plan;
use crate::scalar::{Columns, unchanged};

/// `Aggregate(Expand(x))` becomes `Aggregate(Expand(Aggregate(x)))`. Every call must be one that can be merged, and
/// read only columns that the expansion passes through.
pub(super) const AGGREGATE_ONCE: Rule = Rule::bottom_up("aggregate_once", aggregate_once);

fn aggregate_once(node: &mut Plan, context: &Context) -> Result<()> {
    let output = node.fields();
    let Plan::Aggregate { input: expansion, keys, aggregates } = node else { return Ok(()) };
    let Plan::Expand { input, fields, projections } = &mut **expansion else { return Ok(()) };
    let passes = |(at, field): &(usize, &Field)| projections.iter().all(|it| it[*at].as_column() == Some(field));
    let passed: Columns = fields.iter().enumerate().filter(passes).map(|(_, field)| field).collect();
    let mut read = Columns::default();
    read.include(keys.iter().map(|(_, key)| key));
    let kept = fields.iter().positions(|field| read.has(field)).collect_vec();
    let key_exprs = || projections.iter().flat_map(|projection| kept.iter().map(|&at| &projection[at]));
    let early_keys = key_exprs().flat_map(Expr::columns).unique().cloned().collect_vec();
    let mut exprs = key_exprs().chain(keys.iter().map(|(_, key)| key));
    if early_keys.is_empty()
        || exprs.any(|key| key.as_column().is_none() && key.as_literal().is_none())
        || !aggregates.iter().all(|(_, call)| TwoSteps::suits(call) && call.exprs().all(|expr| passed.covers(expr)))
    {
        return Ok(());
    }
    let steps = aggregates.drain(..).map(|(field, call)| TwoSteps::new(field, call, &context.ids));
    let steps: Vec<_> = steps.collect::<Result<_>>()?;
    let (first, second, results): (Vec<_>, Vec<_>, Vec<_>) =
        steps.into_iter().map(|steps| (steps.first, steps.second, steps.result)).multiunzip();
    let parts = || first.iter().map(|(field, _)| field.clone());
    *fields = kept.iter().map(|&at| fields[at].clone()).chain(parts()).collect();
    for projection in projections {
        *projection = kept.iter().map(|&at| projection[at].clone()).chain(parts().map(Expr::from)).collect();
    }
    **input = input.take().aggregate(unchanged(early_keys).collect(), first);
    *aggregates = second;
    *node = node.take().extend(results).select(output);
    Ok(())
}

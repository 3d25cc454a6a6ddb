//! Restates aggregates in terms of sums and counts, which several of them can then share.

use foldhash::HashMap;
use rddql_expr::{AggregateCall, Expr, Field, Result, Type};

use super::{Context, Rule};
use crate::plan::Plan;
use crate::scalar::unchanged;

/// `avg(x)` becomes `sum(x) / count(x)`, `count(x)` becomes `count(*)` where `x` is never NULL, and equal calls become
/// one. Sums and counts can also be computed in parts, as a mean cannot.
pub(super) const SPLIT_MEANS: Rule = Rule::bottom_up("split_means", split_means);

fn split_means(node: &mut Plan, context: &Context) -> Result<()> {
    let Plan::Aggregate { input, keys, aggregates } = node else { return Ok(()) };
    if aggregates.iter().any(|(_, call)| call.exprs().any(Expr::is_volatile)) {
        return Ok(());
    }
    let (mut calls, mut known) = (Vec::new(), HashMap::<AggregateCall, Field>::default());
    let mut compute = |mut call: AggregateCall, field: Option<&Field>| -> Result<Expr> {
        if let [counted] = call.args.as_slice()
            && call.function.name == "count"
            && !call.distinct
            && !counted.can_fail()
            && input.is_never_null(counted, context.catalog)
        {
            call = AggregateCall { filter: call.filter, ..AggregateCall::new("count", Vec::new())? };
        }
        if let Some(same) = known.get(&call) {
            return Ok(same.clone().into());
        }
        let field = field.cloned().unwrap_or_else(|| context.ids.field(call.to_string(), call.ty.clone()));
        known.insert(call.clone(), field.clone());
        calls.push((field.clone(), call));
        Ok(field.into())
    };
    let mut columns: Vec<_> = unchanged(keys.iter().map(|(field, _)| field.clone())).collect();
    for (field, call) in aggregates.drain(..) {
        let result = if call.function.is_mean && call.ty == Type::Float64 {
            let mut part = |name| {
                let part = AggregateCall::new(name, call.args.clone())?;
                compute(AggregateCall { filter: call.filter.clone(), distinct: call.distinct, ..part }, None)
            };
            Expr::call("/", vec![part("sum")?.cast(&Type::Float64)?, part("count")?])?
        } else {
            compute(call, Some(&field))?
        };
        columns.push((field, result));
    }
    *aggregates = calls;
    if columns.iter().any(|(field, result)| result.as_column() != Some(field)) {
        *node = node.take().project(columns);
    }
    Ok(())
}

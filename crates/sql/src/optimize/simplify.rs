//! Folds constants and normalises every expression of a plan.

use rddql_expr::{Expr, Result};

use super::{Context, Rule};
use crate::plan::Plan;
use crate::scalar::{simplify, simplify_condition};

/// `NOT (day >= DATE '2024-01-01' + INTERVAL 1 MONTH)` becomes `day < DATE '2024-02-01'`. A constant that fails is
/// left alone, since no row may ever reach it.
pub(super) const SIMPLIFY: Rule = Rule::bottom_up("simplify", simplify_node);

fn simplify_node(node: &mut Plan, _: &Context) -> Result<()> {
    match node {
        Plan::Filter { input, predicate } => {
            simplify_condition(predicate);
            *node = input.take().filter([predicate.clone()]);
        }
        Plan::Scan(scan) if !scan.filters.is_empty() => {
            let mut all = Expr::and(scan.filters.drain(..));
            simplify_condition(&mut all);
            scan.filters = all.into_conjuncts();
        }
        Plan::Join(join) => {
            join.keys.iter_mut().flat_map(|key| [&mut key.left, &mut key.right]).for_each(simplify);
            join.residual.iter_mut().for_each(simplify_condition);
            join.residual.take_if(|residual| *residual == Expr::bool(true));
        }
        other => other.exprs_mut().into_iter().for_each(simplify),
    }
    Ok(())
}

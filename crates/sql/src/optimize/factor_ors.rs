//! Takes what all arms of an `OR` have in common out of it.

use rddql_expr::Result;

use super::{Context, Rule};
use crate::plan::{Join, Plan};
use crate::scalar::factor_disjunction;

/// `(a.k = b.k AND x) OR (a.k = b.k AND y)` becomes `a.k = b.k AND (x OR y)`, which gives the join a key.
pub(super) const FACTOR_ORS: Rule = Rule::bottom_up("factor_ors", factor_ors).required();

fn factor_ors(node: &mut Plan, _: &Context) -> Result<()> {
    match node {
        Plan::Filter { predicate, .. } => factor_disjunction(predicate),
        Plan::Join(join) if join.residual.is_some() => {
            join.residual.iter_mut().for_each(factor_disjunction);
            let conditions = join.conditions();
            *join = Join::new(join.kind.clone(), join.left.take(), join.right.take(), conditions);
        }
        _ => {}
    }
    Ok(())
}

//! Removes the projections that derived tables and other rules leave behind.

use foldhash::HashMap;
use rddql_expr::{Expr, Field, Result};

use super::{Context, Rule};
use crate::plan::Plan;
use crate::scalar::{ExprExt, Substitution};

/// A projection below a projection or an aggregate is merged into it, unless that would compute something twice.
pub(super) const MERGE_PROJECTIONS: Rule = Rule::bottom_up("merge_projections", merge_projections);

/// A projection that changes nothing is dropped. This comes last, because until then a projection is what keeps the
/// columns in order while the joins below it move.
pub(super) const DROP_PROJECTIONS: Rule = Rule::bottom_up("drop_projections", drop_projections);

/// The most nodes of an expression that is merged, so that a tower of projections does not become one deep tree.
const MAX_MERGED_SIZE: usize = 100;

fn merge_projections(node: &mut Plan, _: &Context) -> Result<()> {
    let (Plan::Project { input, .. } | Plan::Aggregate { input, .. }) = &*node else { return Ok(()) };
    let Plan::Project { columns, .. } = &**input else { return Ok(()) };
    let mut uses: HashMap<&Field, usize> = HashMap::default();
    for expr in node.exprs() {
        expr.any(&mut |inner| {
            inner.as_column().into_iter().for_each(|field| *uses.entry(field).or_default() += 1);
            false
        });
    }
    let is_mergeable = |(field, definition): &(Field, Expr)| match definition {
        Expr::Column(_) | Expr::Literal(..) => true,
        computed => {
            uses.get(field).is_none_or(|uses| *uses == 1)
                && !computed.is_volatile()
                && computed.size() <= MAX_MERGED_SIZE
        }
    };
    if columns.iter().all(is_mergeable) {
        let definitions: Substitution = columns.iter().cloned().collect();
        node.exprs_mut().into_iter().for_each(|expr| definitions.apply(expr));
        node.inputs_mut().into_iter().for_each(|projection| *projection = projection.inputs_mut()[0].take());
    }
    Ok(())
}

fn drop_projections(node: &mut Plan, context: &Context) -> Result<()> {
    merge_projections(node, context)?;
    if let Plan::Project { input, columns } = node
        && columns.iter().all(|(field, expr)| expr.as_column() == Some(field))
        && columns.iter().map(|(field, _)| field).eq(&input.fields())
    {
        *node = input.take();
    }
    Ok(())
}

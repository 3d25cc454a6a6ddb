//! Puts a shared subplan in the place of its reader, where sharing gains nothing.

use itertools::Itertools;
use rddql_expr::Result;

use super::{Context, Rule};
use crate::plan::Plan;
use crate::scalar::Substitution;

/// A subplan with one reader is inlined, so that filters can reach into it. So is a bare scan, which is as cheap to
/// repeat as to keep.
pub(super) const INLINE_SHARED: Rule = Rule::once("inline_shared", inline_shared);

fn inline_shared(plan: &mut Plan, context: &Context) -> Result<()> {
    let readers = plan.nodes().filter_map(|node| if let Plan::Shared { id, .. } = node { Some(*id) } else { None });
    let readers = readers.counts();
    let mut inline = |node: &mut Plan| {
        if let Plan::Shared { id, input, columns } = node
            && (readers[id] == 1 || is_bare_scan(input))
        {
            let copy = context.ids.copy(input);
            let copies: Substitution = input.fields().into_iter().zip(copy.fields()).collect();
            *node = copy.project(columns.drain(..).map(|(own, source)| (own, copies.applied(source.into()))));
        }
        Ok(())
    };
    plan.rewrite_roots(&mut |root| root.rewrite(&mut inline))
}

fn is_bare_scan(plan: &Plan) -> bool {
    match plan {
        Plan::Scan(scan) => scan.filters.is_empty(),
        Plan::Project { input, columns } => {
            columns.iter().all(|(_, it)| it.as_column().is_some()) && is_bare_scan(input)
        }
        _ => false,
    }
}

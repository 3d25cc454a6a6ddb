//! Computes once what a query spells out twice.

use itertools::Itertools;
use rddql_expr::Result;

use super::estimate::Estimator;
use super::{Context, Rule};
use crate::plan::Plan;

/// Equal aggregates, or equal joins under different aggregates, become readers of one [`Plan::Shared`].
///
/// A shared result is kept in memory, and no reader's keys can filter its scans. So nothing else is shared, and a join
/// only if it is much smaller than what it reads. This runs before columns are pruned, while the copies are still equal.
pub(super) const SHARE_SUBPLANS: Rule = Rule::once("share_subplans", share_subplans);

/// A join is worth keeping if it has at most this many rows for each row that it scans.
const MAX_KEPT_FRACTION: f64 = 0.1;

fn share_subplans(plan: &mut Plan, context: &Context) -> Result<()> {
    loop {
        // Copies made from one state of the counter are equal if the originals differ only in their ids.
        let base = context.ids.clone();
        let normalized = |plan: &Plan| base.clone().copy(plan);
        let Some(repeated) = find_repeated(plan, &normalized, context)? else { return Ok(()) };
        let (shape, shared) = (normalized(repeated), context.ids.share(context.ids.copy(repeated)));
        let (kind, depth) = (std::mem::discriminant(&shape), shape.depth());
        let mut replace = |node: &mut Plan| {
            if std::mem::discriminant(node) == kind && node.depth() == depth && normalized(node) == shape {
                *node = shared.read_as(node.fields());
            }
            Ok(())
        };
        plan.rewrite_roots(&mut |root| root.rewrite(&mut replace))?;
    }
}

/// The highest subplan that is worth sharing and occurs twice.
fn find_repeated<'p>(
    plan: &'p Plan,
    normalized: &dyn Fn(&Plan) -> Plan,
    context: &Context,
) -> Result<Option<&'p Plan>> {
    let candidates = plan.nodes().flat_map(|node| match node {
        Plan::Aggregate { input, .. } if input.nodes().any(|below| matches!(below, Plan::Join(_))) => vec![node, input],
        Plan::Aggregate { .. } => vec![node],
        _ => Vec::new(),
    });
    let candidates =
        candidates.filter(|it| !matches!(it, Plan::Shared { .. })).map(|it| (it, it.depth())).collect_vec();
    for (at, &(candidate, depth)) in candidates.iter().enumerate() {
        let mut rivals =
            candidates[at + 1..].iter().filter(|it| it.1 == depth && !std::ptr::eq(it.0, candidate)).peekable();
        if rivals.peek().is_none() || candidate.is_volatile() || candidate.reads_working_table() {
            continue;
        }
        let shape = normalized(candidate);
        if rivals.any(|(rival, _)| normalized(rival) == shape) && is_worth_keeping(candidate, context)? {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

fn is_worth_keeping(plan: &Plan, context: &Context) -> Result<bool> {
    if matches!(plan, Plan::Aggregate { .. }) {
        return Ok(true);
    }
    let mut scanned = 0.0;
    for node in plan.nodes() {
        if let Plan::Scan(scan) = node {
            scanned += context.table(scan)?.rows() as f64;
        }
    }
    Ok(Estimator::new(context).estimate(plan)?.rows <= scanned * MAX_KEPT_FRACTION)
}

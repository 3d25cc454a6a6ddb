//! Drops the columns that nothing reads, and the work that only they need.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use rddql_expr::Result;

use super::{Context, Rule};
use crate::plan::{JoinKind, Plan};
use crate::scalar::Columns;

/// Scans, projections, aggregates and unions lose their unread columns, and a shared subplan those that none of its
/// readers needs. A join that only adds unread columns goes too, unless it could repeat a row or fail.
pub(super) const PRUNE_COLUMNS: Rule = Rule::once("prune_columns", prune_columns);

fn prune_columns(plan: &mut Plan, _: &Context) -> Result<()> {
    // Each shared subplan comes after those that it reads.
    let mut shared = Vec::new();
    gather_shared(plan, &mut shared);

    let mut demands = HashMap::default();
    prune(plan, plan.columns(), &mut demands);
    let mut pruned = HashMap::default();
    for (id, input) in shared.into_iter().rev() {
        if let Some(needed) = demands.remove(&id) {
            let mut input = Plan::clone(&input);
            prune(&mut input, needed.clone(), &mut demands);
            let kept = input.fields().into_iter().filter(|field| needed.has(field)).collect();
            pruned.insert(id, input.select(kept));
        }
    }
    relink(plan, &mut pruned, &mut HashMap::default())
}

fn gather_shared(plan: &Plan, found: &mut Vec<(u32, Arc<Plan>)>) {
    match plan {
        Plan::Shared { id, input, .. } if !found.iter().any(|(known, _)| known == id) => {
            gather_shared(input, found);
            found.push((*id, input.clone()));
        }
        other => other.inputs().into_iter().for_each(|input| gather_shared(input, found)),
    }
}

/// Points every reader at the pruned form of its subplan.
fn relink(root: &mut Plan, pruned: &mut HashMap<u32, Plan>, linked: &mut HashMap<u32, Arc<Plan>>) -> Result<()> {
    root.rewrite(&mut |node| {
        if let Plan::Shared { id, input, .. } = node {
            if let Some(mut subplan) = pruned.remove(id) {
                relink(&mut subplan, pruned, linked)?;
                linked.insert(*id, Arc::new(subplan));
            }
            *input = linked[id].clone();
        }
        Ok(())
    })
}

/// Keeps at least the `needed` columns of `plan`, and notes in `demands` what it needs of each shared subplan.
fn prune(plan: &mut Plan, mut needed: Columns, demands: &mut HashMap<u32, Columns>) {
    match plan {
        Plan::Scan(scan) => {
            needed.include(&scan.filters);
            scan.columns.retain(|(field, _)| needed.has(field));
        }
        Plan::Values { fields, rows } | Plan::Expand { fields, projections: rows, .. } => {
            for row in rows {
                *row = row.drain(..).zip(&*fields).filter(|(_, field)| needed.has(field)).map(|(it, _)| it).collect();
            }
            fields.retain(|field| needed.has(field));
            needed = Columns::default();
        }
        Plan::Project { columns, .. } => {
            columns.retain(|(field, _)| needed.has(field));
            needed = Columns::default();
        }
        Plan::Aggregate { keys, aggregates, .. } => {
            aggregates.retain(|(field, _)| needed.has(field));
            if keys.is_empty() && aggregates.is_empty() {
                *plan = Plan::unit();
            }
            needed = Columns::default();
        }
        Plan::Union { inputs, fields } => {
            for input in inputs {
                let kept = input.fields().into_iter().zip(&*fields).filter(|(_, field)| needed.has(field));
                let kept = kept.map(|(own, _)| own).collect_vec();
                prune(input, kept.iter().collect(), demands);
                *input = input.take().select(kept);
            }
            return fields.retain(|field| needed.has(field));
        }
        Plan::Shared { id, columns, .. } => {
            columns.retain(|(field, _)| needed.has(field));
            demands.entry(*id).or_default().extend(columns.iter().map(|(_, source)| source));
        }
        Plan::Join(join) => {
            let is_idle = match &join.kind {
                JoinKind::Mark(mark) => !needed.has(mark),
                JoinKind::Left => {
                    !join.right.fields().iter().any(|it| needed.has(it)) && join.has_one_partner_at_most()
                }
                _ => false,
            };
            if is_idle {
                *plan = join.left.take();
                return prune(plan, needed, demands);
            }
        }
        Plan::Window { input, calls, .. } => {
            calls.retain(|(field, _)| needed.has(field));
            if calls.is_empty() {
                *plan = input.take();
                return prune(plan, needed, demands);
            }
        }
        // The working table has every column.
        Plan::Recursive { anchor, step, .. } => {
            return [anchor, step].into_iter().for_each(|input| {
                let fields = input.fields();
                prune(input, fields.iter().collect(), demands);
                **input = input.take().select(fields);
            });
        }
        Plan::Filter { .. } | Plan::Sort { .. } | Plan::Limit { .. } | Plan::TopK { .. } => {}
        Plan::Unnest { .. } | Plan::Series { .. } | Plan::WorkingTable { .. } => {}
    }
    needed.include(plan.exprs());
    plan.inputs_mut().into_iter().for_each(|input| prune(input, needed.clone(), demands));
    if let Plan::Join(join) = plan
        && join.kind == JoinKind::Inner
        && join.exprs().next().is_none()
        && *join.right == Plan::unit()
    {
        *plan = join.left.take();
    }
}

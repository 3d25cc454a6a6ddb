//! Reads a table once where a join compares some of its rows with a summary of those same rows.

use itertools::Itertools;
use rddql_expr::{Comparison, Expr, Field, Result};

use super::estimate::Estimator;
use super::{Context, Rule};
use crate::plan::{Join, JoinKind, Plan, Scan};
use crate::scalar::{Columns, ExprExt};

/// In "the sales of these few products that are below their product's average", both scans of the sales need only the
/// rows of those products. Those rows are found once, by a semi join, and both scans become readers of it.
///
/// No other join's keys can filter a shared scan. So this runs once the joins are in order, and only where the streamed
/// scan had no other filter to lose and reads all the columns that its twin does.
pub(super) const SHARE_SCANS: Rule = Rule::per_root("share_scans", share_scans);

/// The rows are worth keeping in memory if they are at most this share of the table.
const MAX_KEPT_FRACTION: f64 = 0.02;

fn share_scans(root: &mut Plan, context: &Context) -> Result<()> {
    let joins = root.nodes().filter_map(|node| if let Plan::Join(join) = node { Some(join) } else { None });
    let filtered_by_each = joins.map(streamed_keys).collect_vec();
    root.rewrite(&mut |node| {
        let Plan::Join(join @ Join { kind: JoinKind::Inner, .. }) = node else { return Ok(()) };
        let Plan::Scan(scan) = join.input(join.grouped.other()) else { return Ok(()) };
        let filters_scan = |keys: &&Columns| scan.columns.iter().any(|(field, _)| keys.has(field));
        if scan.filters.is_empty() && filtered_by_each.iter().filter(filters_scan).count() == 1 {
            share_with_twin(join, context)?;
        }
        Ok(())
    })
}

fn streamed_keys(join: &Join) -> Columns {
    let streamed = join.input(join.grouped.other()).columns();
    join.keys
        .iter()
        .flat_map(|key| [&key.left, &key.right])
        .flat_map(Expr::columns)
        .filter(|it| streamed.has(it))
        .collect()
}

fn share_with_twin(join: &mut Join, context: &Context) -> Result<()> {
    let Plan::Scan(scan) = join.input(join.grouped.other()).clone() else { return Ok(()) };
    for (key, grouped_key) in equated(join).into_iter().flat_map(|(a, b)| [(a.clone(), b.clone()), (b, a)]) {
        let Some(key_position) = position_of(&scan, &key) else { continue };
        let mut sources = Vec::new();
        find_sources(join.input_mut(join.grouped), &grouped_key, &mut sources);
        let is_twin = |(source, field): &(&mut Plan, Field)| {
            matches!(source, Plan::Scan(twin) if twin.table == scan.table
                && position_of(twin, field) == Some(key_position)
                && twin.columns.iter().all(|(_, position)| scan.columns.iter().any(|(_, own)| own == position)))
        };
        let Some(twin) = sources.iter().position(is_twin).map(|at| sources.remove(at).0) else { continue };
        for (chooser, chosen) in sources.into_iter().filter(|(it, field)| !it.is_volatile() && field.ty == key.ty) {
            let (ids, choices) = (&context.ids, context.ids.share(context.ids.copy(chooser)));
            let chosen_at = chooser.fields().iter().position(|field| *field == chosen).expect("a scan shows its key");
            let (all, chosen_keys) = (ids.copy(&Plan::Scan(scan.clone())), choices.read(ids));
            let own_key =
                all.fields().swap_remove(scan.columns.iter().position(|it| it.0 == key).expect("found above"));
            let is_chosen =
                Expr::from(own_key).compared(Comparison::Eq, chosen_keys.fields().swap_remove(chosen_at).into());
            let kept = all.join(JoinKind::Semi, chosen_keys, vec![is_chosen]);
            if Estimator::new(context).estimate(&kept)?.rows > context.table(&scan)?.rows() as f64 * MAX_KEPT_FRACTION {
                continue;
            }
            let (kept, positions) = (ids.share(kept), scan.columns.iter().map(|(_, position)| *position).collect_vec());
            let read = |plan: &mut Plan| {
                let Plan::Scan(Scan { columns, filters, .. }) = plan.take() else { unreachable!("both are scans") };
                let source = |position| {
                    kept.fields().swap_remove(positions.iter().position(|own| *own == position).expect("checked"))
                };
                *plan =
                    kept.read_columns(columns.into_iter().map(|(own, at)| (own, source(at))).collect()).filter(filters);
            };
            *chooser = choices.read_as(chooser.fields());
            read(twin);
            read(join.input_mut(join.grouped.other()));
            return Ok(());
        }
    }
    Ok(())
}

fn position_of(scan: &Scan, field: &Field) -> Option<usize> {
    scan.columns.iter().find(|(own, _)| own == field).map(|&(_, position)| position)
}

/// The plain columns, left and right, that are equal and not NULL in every match.
fn equated(join: &Join) -> Vec<(Field, Field)> {
    let keys = join.keys.iter().filter(|key| !key.null_matches_null);
    keys.filter_map(|key| Some((key.left.as_column()?.clone(), key.right.as_column()?.clone()))).collect()
}

/// Adds each scan, with a column of it, such that a row of `plan` needs rows there with the value of its `field`, and
/// depends on no others.
fn find_sources<'p>(plan: &'p mut Plan, field: &Field, sources: &mut Vec<(&'p mut Plan, Field)>) {
    match plan {
        Plan::Scan(_) => sources.push((plan, field.clone())),
        Plan::Filter { input, .. } => find_sources(input, field, sources),
        Plan::Project { input, columns } | Plan::Aggregate { input, keys: columns, .. } => {
            if let Some((_, Expr::Column(source))) = columns.iter().find(|(own, _)| own == field) {
                find_sources(input, source, sources);
            }
        }
        Plan::Join(join @ Join { kind: JoinKind::Inner | JoinKind::Semi, .. }) => {
            match equated(join).into_iter().find(|(left, right)| left == field || right == field) {
                Some((left, right)) => {
                    find_sources(&mut join.left, &left, sources);
                    find_sources(&mut join.right, &right, sources);
                }
                None if join.left.columns().has(field) => find_sources(&mut join.left, field, sources),
                None => find_sources(&mut join.right, field, sources),
            }
        }
        _ => {}
    }
}

//! Lowers a join. The grouped side comes first, so that the streamed side's scans can read its keys.

use std::sync::Arc;

use itertools::Itertools;
use rddql_expr::{Comparison, Expr, Field, Result};
use rddql_rdd::{GroupedRows, GroupedSide};
use rddql_sql::plan::{self, JoinKind, Plan, Side};

use super::key_filters::{KeyFilterSource, KeyFilters, filterable};
use super::recursive::{address, is_unchanging};
use super::{Demand, Lowered, Lowering, inequalities, is_repeatable};
use crate::join::{Input, Join, Keep};
use crate::keys::KeyKind;
use crate::step;

/// One side of a join in the plan.
struct Half<'a> {
    plan: &'a Plan,
    fields: Vec<Field>,
    keys: Vec<&'a Expr>,
    keep: Keep,
}

/// A join's name, and what it keeps of the left and right sides.
fn shape(kind: &JoinKind) -> (&'static str, Keep, Keep) {
    match kind {
        JoinKind::Inner => ("inner", Keep::None, Keep::None),
        JoinKind::Left => ("left", Keep::Unmatched, Keep::None),
        JoinKind::Right => ("right", Keep::None, Keep::Unmatched),
        JoinKind::Full => ("full", Keep::Unmatched, Keep::Unmatched),
        JoinKind::Semi => ("semi", Keep::Matched, Keep::None),
        JoinKind::Anti => ("anti", Keep::Unmatched, Keep::None),
        JoinKind::Mark(_) => ("mark", Keep::Marked, Keep::None),
        JoinKind::Single => ("single", Keep::Unmatched, Keep::None),
        JoinKind::AsOf { keeps_unmatched: true } => ("asof left", Keep::Unmatched, Keep::None),
        JoinKind::AsOf { keeps_unmatched: false } => ("asof", Keep::None, Keep::None),
    }
}

/// The grouped half, then the streamed one.
fn halves(join: &plan::Join, is_in_round: bool) -> (Half<'_>, Half<'_>) {
    let (_, keep_left, keep_right) = shape(&join.kind);
    let (left_keys, right_keys) = join.keys.iter().map(|key| (&key.left, &key.right)).unzip();
    let left = Half { plan: &join.left, fields: join.left.fields(), keys: left_keys, keep: keep_left };
    let right = Half { plan: &join.right, fields: join.right.fields(), keys: right_keys, keep: keep_right };
    let groups_left = match join.kind {
        JoinKind::Single | JoinKind::AsOf { .. } => false,
        // A streamed row can stop at its first partner, but a grouped one is met by every row that it suits.
        JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) if join.keys.is_empty() => false,
        _ if is_in_round && is_unchanging(left.plan) && keep_left == Keep::None => true,
        _ if is_in_round && is_unchanging(right.plan) && keep_right == Keep::None => false,
        _ => join.grouped == Side::Left,
    };
    if groups_left { (left, right) } else { (right, left) }
}

/// The filters from above that each half may apply: the grouped half's, then the streamed one's.
fn pass_down(above: &KeyFilters, join: &plan::Join, grouped: &Half, streamed: &Half) -> (KeyFilters, KeyFilters) {
    // Dropping a row that the other side is padded for would make up new rows.
    let own =
        |half: &Half, other: &Half| if other.keep.preserves() { KeyFilters::default() } else { above.on(&half.fields) };
    let (mut for_grouped, mut for_streamed) = (own(grouped, streamed), own(streamed, grouped));
    if let JoinKind::AsOf { .. } = join.kind {
        // With its nearest partner dropped, a row would take the next.
        for_grouped = KeyFilters::default();
    }
    if matches!(join.kind, JoinKind::Inner | JoinKind::Semi) {
        // A filter on a key does more good on the grouped side, whose own filter then brings it across.
        let keys = streamed.keys.iter().zip(&grouped.keys).zip(&join.keys).filter(|(_, key)| !key.null_matches_null);
        let equal = keys.filter_map(|((streamed, grouped), _)| {
            Some((filterable(streamed)?.clone(), filterable(grouped)?.clone().into()))
        });
        let equal = equal.collect_vec();
        for_grouped.0.extend(for_streamed.through(&equal).0);
        for_streamed.0.retain(|filter| equal.iter().all(|(field, _)| field.id != filter.column));
    }
    (for_grouped, for_streamed)
}

impl Lowering<'_> {
    pub(super) fn join(&mut self, join: &plan::Join, demand: Demand) -> Result<Lowered> {
        let (grouped, streamed) = halves(join, self.unchanging.is_some());
        let is_grouped_once = self.unchanging.is_some() && grouped.keep == Keep::None && is_unchanging(grouped.plan);
        let emits_pairs = !matches!(join.kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_));
        let above = if is_grouped_once { &KeyFilters::default() } else { &demand.key_filters };
        let (for_grouped, mut for_streamed) = pass_down(above, join, &grouped, &streamed);
        let (read, residual) = (demand.clone().reading(&join.residual), Demand::default().reading(&join.residual));
        let mut lay_out = |half: &Half| {
            let (columns, keys) = self.with_keys(&half.fields, &half.keys, &read);
            let fields = || columns.iter().map(|(field, _)| field);
            let input = Input {
                types: fields().map(|field| field.ty.clone()).collect(),
                keys,
                for_residual: fields().positions(|field| residual.wants(field)).collect(),
                output: fields()
                    .positions(|field| demand.wants(field) && (emits_pairs || half.keep != Keep::None))
                    .collect(),
                keep: half.keep,
            };
            (columns, input)
        };
        let ((grouped_columns, grouped_input), (streamed_columns, streamed_input)) =
            (lay_out(&grouped), lay_out(&streamed));
        let side_by_side = |list: fn(&Input) -> &Vec<usize>| {
            let streamed = list(&streamed_input).iter().map(|&position| streamed_columns[position].0.clone());
            streamed
                .chain(list(&grouped_input).iter().map(|&position| grouped_columns[position].0.clone()))
                .collect_vec()
        };
        let mut fields = side_by_side(|input| &input.output);
        if let JoinKind::Mark(mark) = &join.kind {
            fields.push(mark.clone());
        }
        let mut for_residual = side_by_side(|input| &input.for_residual);
        let residual = join.residual.clone().map(|condition| (condition, for_residual.clone()));
        let (of_grouped, is_asof) =
            (for_residual.split_off(streamed_input.for_residual.len()), matches!(join.kind, JoinKind::AsOf { .. }));
        let cogroup = Join {
            kinds: join.keys.iter().map(|key| KeyKind::common(&key.left, &key.right)).collect(),
            null_safe: join.keys.iter().map(|key| key.null_matches_null).collect(),
            residual,
            inequalities: join
                .residual
                .as_ref()
                .and_then(|residual| inequalities::find(residual, of_grouped, for_residual, is_asof)),
            grouped: grouped_input,
            streamed: streamed_input,
            emits_pairs,
            at_most_one: join.kind == JoinKind::Single,
        };
        let by =
            if join.keys.is_empty() { "as one group".into() } else { format!("by {}", grouped.keys.iter().join(", ")) };
        let published = (0..join.keys.len()).filter(|&key| cogroup.publishes(key)).collect_vec();
        let group = |lowering: &mut Self| {
            let rows = lowering.computed(grouped.plan, grouped_columns, for_grouped)?.compact();
            Ok::<_, rddql_expr::Error>(Arc::new(GroupedSide::new(&rows.rdd, cogroup, by, lowering.strategy)))
        };
        let side = match self.unchanging.take_if(|_| is_grouped_once) {
            Some(mut unchanging) => {
                let side = unchanging.sides.remove(&address(grouped.plan)).map_or_else(|| group(self), Ok)?;
                self.unchanging.insert(unchanging).sides.entry(address(grouped.plan)).or_insert(side).clone()
            }
            None => group(self)?,
        };

        let mut step = step("flatMapValues", describe(join)).repeatable(is_repeatable(&join.residual));
        if let Some(rows) = side.rows().cloned() {
            for_streamed.0.extend(published.into_iter().filter_map(|key| {
                Some(KeyFilterSource { column: filterable(streamed.keys[key])?.id, rows: rows.clone(), key })
            }));
            step = step.counters(move || match rows.ready().map(|rows| &**rows) {
                Some(GroupedRows::Groups(groups, _)) => vec![groups.method()],
                Some(GroupedRows::TooLarge(_, side)) => vec![("rows too many to broadcast", side.rows() as u64)],
                None => Vec::new(),
            });
        }
        let streamed_rows = self.computed(streamed.plan, streamed_columns, for_streamed)?;
        Ok(Lowered { rdd: side.join(&streamed_rows.rdd, step), fields })
    }
}

fn describe(join: &plan::Join) -> String {
    let equality = |key: &plan::JoinKey| {
        let op = if key.null_matches_null { Comparison::NotDistinct } else { Comparison::Eq };
        Expr::Compare(op, key.left.clone().into(), key.right.clone().into())
    };
    match join.keys.iter().map(equality).chain(join.residual.clone()).collect_vec() {
        none if none.is_empty() && join.kind == JoinKind::Inner => "cross join".into(),
        conditions => format!("{} join on {}", shape(&join.kind).0, Expr::and(conditions)),
    }
}

//! Lowers a join. The grouped side comes first, so that the streamed side's scans can read its keys.

use itertools::Itertools;
use rddql_expr::{Comparison, Expr, Field, Result};
use rddql_rdd::GroupedSide;
use rddql_sql::plan::{self, JoinKind, Plan, Side};

use super::key_filters::{KeyFilterSource, KeyFilters, filterable};
use super::{Demand, Lowered, Lowering};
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

impl Half<'_> {
    /// Whether the join emits rows of this side that have no partner.
    fn is_preserved(&self) -> bool {
        matches!(self.keep, Keep::Unmatched | Keep::Marked)
    }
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
fn halves(join: &plan::Join) -> (Half<'_>, Half<'_>) {
    let (_, keep_left, keep_right) = shape(&join.kind);
    let (left_keys, right_keys) = join.keys.iter().map(|key| (&key.left, &key.right)).unzip();
    let left = Half { plan: &join.left, fields: join.left.fields(), keys: left_keys, keep: keep_left };
    let right = Half { plan: &join.right, fields: join.right.fields(), keys: right_keys, keep: keep_right };
    if join.grouped == Side::Left && join.kind != JoinKind::Single { (left, right) } else { (right, left) }
}

/// The filters from above that each half may apply: the grouped half's, then the streamed one's.
fn pass_down(above: &KeyFilters, join: &plan::Join, grouped: &Half, streamed: &Half) -> (KeyFilters, KeyFilters) {
    // Dropping a row that the other side is padded for would make up new rows.
    let own =
        |half: &Half, other: &Half| if other.is_preserved() { KeyFilters::default() } else { above.on(&half.fields) };
    let (mut for_grouped, mut for_streamed) = (own(grouped, streamed), own(streamed, grouped));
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
        let (grouped, streamed) = halves(join);
        let emits_pairs = !matches!(join.kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_));
        let (for_grouped, mut for_streamed) = pass_down(&demand.key_filters, join, &grouped, &streamed);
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
        let kinds = join.keys.iter().map(key_kind).collect_vec();
        let cogroup = Join {
            kinds: kinds.clone(),
            null_safe: join.keys.iter().map(|key| key.null_matches_null).collect(),
            residual: join.residual.clone().map(|condition| (condition, side_by_side(|input| &input.for_residual))),
            grouped: grouped_input,
            streamed: streamed_input,
            emits_pairs,
            at_most_one: join.kind == JoinKind::Single,
        };
        let by =
            if join.keys.is_empty() { "as one group".into() } else { format!("by {}", grouped.keys.iter().join(", ")) };
        let grouped_rows = self.computed(grouped.plan, grouped_columns, for_grouped)?;
        let side = GroupedSide::new(&grouped_rows.compact().rdd, cogroup, by, self.strategy);

        let mut step = step("flatMapValues", describe(join));
        if let Some(groups) = side.groups().cloned() {
            let publishes = |key: &usize| {
                !streamed.is_preserved() && kinds[*key] == KeyKind::Integer && !join.keys[*key].null_matches_null
            };
            for_streamed.0.extend((0..kinds.len()).filter(publishes).filter_map(|key| {
                Some(KeyFilterSource { column: filterable(streamed.keys[key])?.id, groups: groups.clone(), key })
            }));
            step = step.counters(move || Vec::from_iter(groups.ready().map(|groups| groups.method())));
        }
        let streamed_rows = self.computed(streamed.plan, streamed_columns, for_streamed)?;
        Ok(Lowered { rdd: side.join(&streamed_rows.rdd, step), fields })
    }
}

/// A kind that holds both sides of a key, which may be integers of different widths.
fn key_kind(key: &plan::JoinKey) -> KeyKind {
    let (left, right) =
        (KeyKind::of(&key.left.without_widening().ty()), KeyKind::of(&key.right.without_widening().ty()));
    if left == right { left } else { KeyKind::WideRank }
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

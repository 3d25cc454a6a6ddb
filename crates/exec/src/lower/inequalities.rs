//! Finds the parts of a join's residual that compare a value of one side with a value of the other.

use itertools::Itertools;
use rddql_expr::{Comparison, Expr, Field};

use crate::join::{Inequalities, Inequality};
use crate::keys::KeyKind;
use crate::sort::Direction;

/// The inequalities of `residual` that best narrow a search, given the columns that it reads of each side.
pub(super) fn find(
    residual: &Expr,
    grouped: Vec<Field>,
    streamed: Vec<Field>,
    only_nearest: bool,
) -> Option<Inequalities> {
    let reads_only = |expr: &Expr, fields: &[Field]| {
        let columns = expr.columns();
        !columns.is_empty() && columns.into_iter().all(|column| fields.contains(column)) && !expr.is_volatile()
    };
    let inequality = |condition: Expr| {
        let Expr::Compare(op @ (Comparison::Lt | Comparison::LtEq | Comparison::Gt | Comparison::GtEq), left, right) =
            condition
        else {
            return None;
        };
        let (op, own, other) =
            if reads_only(&left, &grouped) { (op, *left, *right) } else { (op.flipped(), *right, *left) };
        let direction = Direction { kind: KeyKind::common(&own, &other), ..Direction::ascending(&own.ty()) };
        (reads_only(&own, &grouped) && reads_only(&other, &streamed)).then(|| Inequality {
            grouped: own.without_widening().clone(),
            op,
            streamed: other,
            direction,
        })
    };
    let all = residual.clone().into_conjuncts().into_iter().filter_map(inequality).collect_vec();
    let are_alike = |a: &Inequality, b: &Inequality| a.grouped == b.grouped && a.direction.kind == b.direction.kind;
    let most_bounded =
        all.iter().rev().max_by_key(|own| all.iter().filter(|other| are_alike(own, other)).count())?.clone();
    let (sorted, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|other| are_alike(&most_bounded, other));
    let second = others.into_iter().find(|other| matches!(other.direction.kind, KeyKind::Integer | KeyKind::Rank));
    Some(Inequalities { sorted, second, grouped_fields: grouped, streamed_fields: streamed, only_nearest })
}

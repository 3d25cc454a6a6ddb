//! Conditions that a disjunction implies. They can be join keys and scan filters where the whole cannot.

use itertools::Itertools;
use rddql_expr::Expr;

use super::{Columns, ExprExt};

/// `(a AND b) OR (a AND c)` becomes `a AND (b OR c)`, at the top of `condition`.
///
/// A factor that can fail stays in the arms, behind its guards.
pub(crate) fn factor_disjunction(condition: &mut Expr) {
    match condition {
        Expr::And(all) => {
            all.iter_mut().for_each(factor_disjunction);
            *condition = Expr::and(std::mem::take(all));
        }
        Expr::Or(arms) => {
            let has = |arm: &Expr, factor: &Expr| conjuncts(arm).iter().any(|own| is_same_condition(own, factor));
            let is_common = |factor: &&Expr| arms[1..].iter().all(|arm| has(arm, factor)) && factor.moves_freely();
            let common = conjuncts(&arms[0]).iter().filter(is_common).cloned().collect_vec();
            if !common.is_empty() {
                let is_own = |own: &Expr| !common.iter().any(|factor| is_same_condition(own, factor));
                let rest = arms.drain(..).map(|arm| Expr::and(arm.into_conjuncts().into_iter().filter(is_own)));
                let rest = rest.collect_vec();
                let rest = (!rest.contains(&Expr::bool(true))).then(|| Expr::or(rest));
                *condition = Expr::and(common.into_iter().chain(rest));
            }
        }
        _ => {}
    }
}

/// A condition on `columns` alone that holds wherever `condition` does, if there is one.
pub(crate) fn implied_on(condition: &Expr, columns: &Columns) -> Option<Expr> {
    match condition {
        Expr::Or(arms) => arms.iter().map(|arm| implied_on(arm, columns)).collect::<Option<Vec<_>>>().map(Expr::or),
        Expr::And(all) => {
            let implied = all.iter().filter_map(|each| implied_on(each, columns)).collect_vec();
            (!implied.is_empty()).then(|| Expr::and(implied))
        }
        other => (columns.covers(other) && other.moves_freely()).then(|| other.clone()),
    }
}

fn conjuncts(condition: &Expr) -> &[Expr] {
    if let Expr::And(all) = condition { all } else { std::slice::from_ref(condition) }
}

fn is_same_condition(a: &Expr, b: &Expr) -> bool {
    match (a, b) {
        (Expr::Compare(op, a1, a2), Expr::Compare(other, b1, b2)) if op.flipped() == *other && a1 == b2 => a2 == b1,
        _ => a == b,
    }
}

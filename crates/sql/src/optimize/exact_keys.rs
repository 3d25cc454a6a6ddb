//! Lets an equality such as `a.day = b.day + 1` be one of several keys of a join.

use rddql_expr::{Expr, Result, Type};

use super::{Context, Rule};
use crate::plan::{Join, Plan};
use crate::scalar::ExprExt;

/// A sum of integers can overflow, so it must wait for the join's other keys to pick its rows. The same sum in
/// decimals cannot. Where there is no other key, the integers are one already, and a narrower one.
pub(super) const EXACT_KEYS: Rule = Rule::bottom_up("exact_keys", exact_keys).required();

fn exact_keys(node: &mut Plan, _: &Context) -> Result<()> {
    match node {
        Plan::Filter { input, predicate } if matches!(**input, Plan::Join(_)) => {
            if let Some(conditions) = with_exact_keys(predicate.clone().into_conjuncts())? {
                *predicate = Expr::and(conditions);
            }
        }
        Plan::Join(join) if !join.kind.must_group_right() => {
            if let Some(conditions) = with_exact_keys(join.conditions())? {
                *join = Join::new(join.kind.clone(), join.left.take(), join.right.take(), conditions);
            }
        }
        _ => {}
    }
    Ok(())
}

/// The conditions, if any of them changes.
fn with_exact_keys(mut conditions: Vec<Expr>) -> Result<Option<Vec<Expr>>> {
    let is_key = |condition: &Expr| {
        condition.as_equality().is_some_and(|(_, a, b)| !a.columns().is_empty() && !b.columns().is_empty())
    };
    let (has_safe_key, mut has_changed) = (conditions.iter().any(|it| is_key(it) && it.moves_freely()), false);
    for condition in conditions.iter_mut().filter(|it| has_safe_key && is_key(it) && it.can_fail()) {
        let Some((op, left, right)) = condition.as_equality().filter(|(_, left, _)| is_narrow(&left.ty())) else {
            continue;
        };
        let exact = Expr::compare(op, in_decimals(left)?, in_decimals(right)?)?;
        if exact.moves_freely() {
            (*condition, has_changed) = (exact, true);
        }
    }
    Ok(has_changed.then_some(conditions))
}

fn is_narrow(ty: &Type) -> bool {
    ty.is_integer() && ty.fits_i64()
}

fn in_decimals(expr: &Expr) -> Result<Expr> {
    match (expr.without_widening(), expr.without_widening().ty().digits()) {
        (Expr::Call(call), _) if matches!(call.name(), "+" | "-") && call.args.iter().all(|it| is_narrow(&it.ty())) => {
            Expr::call(call.name(), call.args.iter().map(in_decimals).collect::<Result<_>>()?)
        }
        (operand, Some((digits, _))) => operand.clone().cast(&Type::Decimal(digits, 0)),
        _ => Ok(expr.clone()),
    }
}

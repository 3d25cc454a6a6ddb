//! Constant folding, and rewrites to the forms that scans and other rules recognise.
//!
//! Each keeps the value for every row, NULLs included, and never brings about a failure.

use itertools::Itertools;
use rddql_expr::{Comparison, Expr, Type, Value, power_of_ten};

use super::ExprExt;

const MICROS_PER_DAY: i128 = 86_400_000_000;

pub(crate) fn simplify(expr: &mut Expr) {
    expr.children_mut().into_iter().for_each(simplify);
    *expr = simplify_node(expr.take());
}

/// Simplifies a condition of which only truth matters, so that NULL is as good as false.
pub(crate) fn simplify_condition(condition: &mut Expr) {
    fn null_to_false(condition: &mut Expr) {
        match condition {
            Expr::Literal(Value::Null, _) => *condition = Expr::bool(false),
            Expr::And(all) | Expr::Or(all) => {
                all.iter_mut().for_each(null_to_false);
                *condition = simplify_node(condition.take());
            }
            _ => {}
        }
    }
    simplify(condition);
    null_to_false(condition);
}

/// Simplifies an expression whose operands are already simple.
fn simplify_node(expr: Expr) -> Expr {
    if let Some(value) = constant(&expr) {
        return Expr::Literal(value, expr.ty());
    }
    match expr {
        Expr::Not(operand) => negate(*operand),
        Expr::And(all) => connect(Expr::and(all), false),
        Expr::Or(all) => connect(Expr::or(gather_lists(all)), true),
        Expr::Compare(op, left, right) if left.as_literal().is_some() => compare(op.flipped(), *right, *left),
        Expr::Compare(op, left, right) => compare(op, *left, *right),
        Expr::Case(mut branches, mut otherwise) => {
            branches.retain(|(when, _)| when.as_literal().is_none_or(|value| *value == Value::Bool(true)));
            if let Some(taken) = branches.iter().position(|(when, _)| when.as_literal().is_some()) {
                *otherwise = branches[taken].1.take();
                branches.truncate(taken);
            }
            if branches.is_empty() { *otherwise } else { Expr::Case(branches, otherwise) }
        }
        other => other,
    }
}

/// The value of an operation that has the same one for every row. One that fails is left for a row to reach.
fn constant(expr: &Expr) -> Option<Value> {
    let operands = expr.children();
    let is_strict = match expr {
        Expr::Column(_) | Expr::Literal(..) => return None,
        Expr::Call(call) if call.is_volatile() => return None,
        Expr::Call(call) => call.function.strict,
        Expr::Compare(op, ..) => op.is_strict(),
        _ => false,
    };
    if is_strict && operands.iter().any(|operand| operand.as_literal().is_some_and(Value::is_null)) {
        return Some(Value::Null);
    }
    operands.iter().all(|operand| operand.as_literal().is_some()).then(|| expr.constant_value().ok())?
}

fn negate(condition: Expr) -> Expr {
    match condition {
        Expr::Not(operand) => *operand,
        Expr::Compare(op, left, right) => Expr::Compare(op.negated(), left, right),
        Expr::And(all) => simplify_node(Expr::Or(all.into_iter().map(negate).collect())),
        Expr::Or(all) => simplify_node(Expr::And(all.into_iter().map(negate).collect())),
        Expr::Literal(Value::Bool(value), _) => Expr::bool(!value),
        null @ Expr::Literal(..) => null,
        other => other.negated(),
    }
}

/// Drops the operands of an `AND` or `OR` that add nothing. One equal to `decisive` settles the whole.
fn connect(expr: Expr, decisive: bool) -> Expr {
    let operands = match (expr, decisive) {
        (Expr::And(all), false) | (Expr::Or(all), true) => all,
        (single, _) => return single,
    };
    if operands.contains(&Expr::bool(decisive)) {
        return Expr::bool(decisive);
    }
    let mut seen = foldhash::HashSet::default();
    let adds = |operand| operand != &Expr::bool(!decisive) && (seen.insert(operand) || Expr::is_volatile(operand));
    let adds = operands.iter().map(adds).collect_vec();
    let kept = operands.into_iter().zip(adds).filter_map(|(operand, adds)| adds.then_some(operand));
    if decisive { Expr::or(kept) } else { Expr::and(kept) }
}

/// `x = 1 OR x = 2` becomes `x IN (1, 2)`.
fn gather_lists(arms: Vec<Expr>) -> Vec<Expr> {
    fn as_list(arm: &Expr) -> Option<(&Expr, &[Value])> {
        let (operand, values) = match arm {
            Expr::Compare(Comparison::Eq, operand, value) => (operand, std::slice::from_ref(value.as_literal()?)),
            Expr::InList(operand, values) => (operand, &values[..]),
            _ => return None,
        };
        operand.moves_freely().then_some((operand, values))
    }
    let mut lists = arms.iter().filter_map(as_list).into_group_map();
    let gathered = arms.iter().filter_map(|arm| {
        let Some((operand, _)) = as_list(arm) else { return Some(arm.clone()) };
        Some(match lists.remove(operand)?.as_slice() {
            [_] => arm.clone(),
            parts => Expr::InList(Box::new(operand.clone()), parts.concat().into_iter().unique().collect()),
        })
    });
    gathered.collect()
}

/// Moves a cast from the left operand to a literal on the right, so that a scan can test the column as it is stored.
fn compare(op: Comparison, left: Expr, right: Expr) -> Expr {
    let unwrapped = || {
        let (Expr::Cast { input, to, or_null: false }, Some(&Value::Int(value))) = (&left, right.as_literal()) else {
            return None;
        };
        let from = input.ty();
        let factor = match (&from, to) {
            (Type::Date, Type::Timestamp) => MICROS_PER_DAY,
            _ => {
                let ((from_digits, from_scale), (to_digits, to_scale)) = (from.digits()?, to.digits()?);
                let widens = to.holds(&from) || (!to.is_integer() && from_digits - from_scale <= to_digits - to_scale);
                power_of_ten(to_scale.checked_sub(from_scale).filter(|_| widens)?)
            }
        };
        let floor = Some(value.div_euclid(factor)).filter(|floor| from.range().is_some_and(|it| it.contains(floor)))?;
        let op = match op {
            exact if value % factor == 0 => exact,
            Comparison::Lt | Comparison::LtEq => Comparison::LtEq,
            Comparison::Gt | Comparison::GtEq => Comparison::Gt,
            _ => return None,
        };
        Some(compare(op, (**input).clone(), Expr::Literal(Value::Int(floor), from)))
    };
    unwrapped().unwrap_or_else(|| left.compared(op, right))
}

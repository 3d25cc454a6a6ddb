//! Carries comparisons with constants across the keys of joins.

use rddql_expr::{Expr, Field, Result};

use super::push_filters::push;
use super::{Context, Rule};
use crate::plan::{Join, Plan, Side};
use crate::scalar::{Substitution, equal_means_same};

/// With `a.k = b.k` and `a.k < 10`, the scan of `b` gets `b.k < 10`. A side whose unmatched rows count gets nothing.
pub(super) const INFER_FILTERS: Rule = Rule::per_root("infer_filters", infer_filters);

/// Facts travel up to the highest join that they reach, and from there down again.
fn infer_filters(root: &mut Plan, _: &Context) -> Result<()> {
    fn top_down(plan: &mut Plan) {
        transfer(plan);
        plan.inputs_mut().into_iter().for_each(top_down);
    }
    root.rewrite(&mut |node| {
        transfer(node);
        Ok(())
    })?;
    top_down(root);
    Ok(())
}

fn transfer(node: &mut Plan) {
    let Plan::Join(join) = node else { return };
    for side in [Side::Left, Side::Right] {
        let inferred = if join.kind.preserves(side) { Vec::new() } else { inferred_for(join, side) };
        if !inferred.is_empty() {
            let input = join.input_mut(side);
            *input = push(input.take(), inferred);
        }
    }
}

fn inferred_for(join: &Join, side: Side) -> Vec<Expr> {
    let mut inferred = Vec::new();
    for key in &join.keys {
        let (Expr::Column(left), Expr::Column(right)) = (&key.left, &key.right) else { continue };
        let (from, to) = if side == Side::Right { (left, right) } else { (right, left) };
        if equal_means_same(&from.ty) {
            let tests = restated(tests_of(join.input(side.other()), from), from, to);
            if !tests.is_empty() {
                let known = tests_of(join.input(side), to);
                inferred.extend(tests.into_iter().filter(|test| !known.contains(test)));
            }
        }
    }
    inferred
}

/// Comparisons of `field` with constants that every row of `plan` passes.
fn tests_of(plan: &Plan, field: &Field) -> Vec<Expr> {
    let is_test = |condition: &&Expr| match condition {
        Expr::Compare(_, operand, constant) => operand.as_column() == Some(field) && constant.as_literal().is_some(),
        Expr::InList(operand, _) => operand.as_column() == Some(field),
        _ => false,
    };
    match plan {
        Plan::Scan(scan) => scan.filters.iter().filter(is_test).cloned().collect(),
        Plan::Filter { input, predicate } => {
            let own = predicate.clone().into_conjuncts();
            own.iter().filter(is_test).cloned().chain(tests_of(input, field)).collect()
        }
        Plan::Project { input, columns } | Plan::Aggregate { input, keys: columns, .. } => {
            let source = columns.iter().find(|(own, _)| own == field).and_then(|(_, source)| source.as_column());
            source.map(|source| restated(tests_of(input, source), source, field)).unwrap_or_default()
        }
        Plan::Join(join) => {
            let sides = [Side::Left, Side::Right].into_iter().filter(|side| !join.kind.pads(*side));
            sides.flat_map(|side| tests_of(join.input(side), field)).collect()
        }
        _ => Vec::new(),
    }
}

fn restated(tests: Vec<Expr>, from: &Field, to: &Field) -> Vec<Expr> {
    let substitution: Substitution = [(from.clone(), to.clone())].into_iter().collect();
    tests.into_iter().map(|test| substitution.applied(test)).collect()
}

//! Guesses at the fraction of rows that pass a condition.

use rddql_expr::{Comparison, Expr, Value};

use super::estimate::{Estimate, Profile, number};

/// For a pattern or another test whose meaning the optimizer does not know.
const OPAQUE: f64 = 0.1;
/// For an inequality that statistics cannot place.
const INEQUALITY: f64 = 0.4;
/// For a range that lies outside the one expected, which may itself be a guess.
const OUT_OF_RANGE: f64 = 1e-4;

impl Estimate {
    /// What is left after `conditions`.
    pub(super) fn filtered(mut self, conditions: &[Expr]) -> Self {
        conditions.iter().for_each(|condition| {
            self.apply(condition);
        });
        self
    }

    pub(super) fn selectivity(&self, condition: &Expr) -> f64 {
        let selectivity = match condition {
            Expr::And(_) => self.clone().apply(condition),
            Expr::Or(arms) => 1.0 - arms.iter().map(|arm| 1.0 - self.selectivity(arm)).product::<f64>(),
            Expr::Not(inner) => 1.0 - self.selectivity(inner),
            Expr::IsNull(operand) => self.column(operand).profile().null_fraction,
            Expr::Literal(value, _) => f64::from(*value == Value::Bool(true)),
            Expr::Column(_) => 0.5,
            _ if let Some((_, before, after)) = self.against_constants(condition) => after.rows / before.rows,
            Expr::Compare(op, left, right) => {
                let equal = || 1.0 / self.column(left).profile().distinct.max(self.column(right).profile().distinct);
                match op {
                    Comparison::Eq | Comparison::NotDistinct => equal(),
                    Comparison::NotEq | Comparison::Distinct => (1.0 - equal()).max(0.5),
                    _ => INEQUALITY,
                }
            }
            _ => OPAQUE,
        };
        selectivity.clamp(1e-12, 1.0)
    }

    /// Filters the rows, and returns the fraction that is left. A column is narrowed by each test of it, so that the
    /// two ends of a range are not taken to be independent.
    fn apply(&mut self, condition: &Expr) -> f64 {
        if let Expr::And(all) = condition {
            return all.iter().map(|each| self.apply(each)).product();
        }
        let selectivity = self.selectivity(condition);
        if let Some((Expr::Column(field), _, narrowed)) = self.against_constants(condition) {
            self.narrow(field, narrowed, selectivity);
        }
        self.thin(selectivity);
        selectivity
    }

    /// For a comparison of something with constants: that operand, and its profile before and after.
    fn against_constants<'e>(&self, condition: &'e Expr) -> Option<(&'e Expr, Profile, Profile)> {
        let (Expr::Compare(_, operand, _) | Expr::InList(operand, _)) = condition else { return None };
        let before = self.column(operand).profile();
        let only = |values: usize| (values as f64 / before.distinct).min(1.0);
        let (fraction, range) = match condition {
            Expr::InList(_, values) => (only(values.len()), before.range),
            Expr::Compare(op, _, constant) => match (op, number(constant.as_literal()?)) {
                (Comparison::Eq | Comparison::NotDistinct, value) => (only(1), value.zip(value)),
                (Comparison::NotEq | Comparison::Distinct, _) => ((1.0 - only(1)).max(0.5), before.range),
                (op, Some(value)) if let Some(range) = before.range => {
                    let step = if operand.ty().is_float() { f64::MIN_POSITIVE } else { 1.0 };
                    let (min, max) = cut(range, *op, value, step);
                    let fraction = (max - min + step) / (range.1 - range.0 + step);
                    if fraction > 0.0 { (fraction.min(1.0), Some((min, max))) } else { (OUT_OF_RANGE, None) }
                }
                _ => (INEQUALITY, None),
            },
            _ => return None,
        };
        let rows = before.rows * fraction * (1.0 - before.null_fraction).max(OUT_OF_RANGE);
        let distinct = (before.distinct * fraction).max(1.0);
        Some((operand, before, Profile { rows: rows.max(f64::MIN_POSITIVE), distinct, null_fraction: 0.0, range }))
    }
}

/// The part of a range whose values pass an inequality. Neighbouring values are `step` apart.
fn cut((min, max): (f64, f64), op: Comparison, value: f64, step: f64) -> (f64, f64) {
    match op {
        Comparison::Lt => (min, max.min(value - step)),
        Comparison::LtEq => (min, max.min(value)),
        Comparison::Gt => (min.max(value + step), max),
        _ => (min.max(value), max),
    }
}

//! The joins of `FROM`.

use itertools::Itertools;
use rddql_expr::{Comparison, Error, Expr, Result};
use sqlparser::ast::{self, Ident, JoinConstraint, JoinOperator};

use super::from::Source;
use super::scope::{Frame, Scope, ScopeColumn};
use super::{Binder, check_depth, refuse, same_name, simple_name, unknown};
use crate::plan::{JoinKind, Plan};
use crate::scalar::ExprExt;
use crate::unnest;

impl Binder<'_> {
    /// Joins `right` as `join` says. `ASOF` and `POSITIONAL` joins come from the parser marked as global.
    pub(super) fn join_as(&mut self, left: Source, join: &ast::Join, right: Source) -> Result<Source> {
        let (kind, constraint) = match (&join.join_operator, join.global) {
            (JoinOperator::CrossJoin(_), true) => return Ok(self.join_by_position(left, right)),
            (operator, false) => join_kind(operator)?,
            (operator, true) => match join_kind(operator)? {
                (JoinKind::Inner, constraint) => (JoinKind::AsOf { keeps_unmatched: false }, constraint),
                (JoinKind::Left, constraint) => (JoinKind::AsOf { keeps_unmatched: true }, constraint),
                _ => return Err(Error::unsupported("an ASOF JOIN other than an inner or left one")),
            },
        };
        self.join(left, kind, right, constraint)
    }

    fn join_by_position(&self, left: Source, right: Source) -> Source {
        let [(left_rows, a), (right_rows, b)] =
            [left.plan, right.plan].map(|it| it.numbered(vec![], vec![], &self.ids));
        let position = Expr::Coalesce(vec![a.clone(), b.clone()]);
        let keys = vec![rddql_expr::SortKey { expr: position, descending: false, nulls_first: false }];
        let input = Box::new(left_rows.join(JoinKind::Full, right_rows, vec![a.compared(Comparison::Eq, b)]));
        let scope = left.scope.beside(right.scope);
        Source { plan: Plan::Sort { input, keys }, scope }
    }

    /// Each condition compares the two sides, and all but one by equality. Their operands become columns, so that no
    /// rule can change the form of a condition.
    fn join_as_of(&self, mut left: Plan, kind: JoinKind, mut right: Plan, conditions: Vec<Expr>) -> Result<Plan> {
        let (left_columns, right_columns) = (left.columns(), right.columns());
        refuse([(right.outer_fields().iter().any(|field| left_columns.has(field)), "a lateral ASOF JOIN")])?;
        let (mut comparisons, mut inequalities) = (Vec::new(), 0);
        for condition in conditions.into_iter().flat_map(Expr::into_conjuncts) {
            let (op, a, b) = match condition {
                Expr::Compare(op, a, b) if left_columns.covers(&a) && right_columns.covers(&b) => (op, a, b),
                Expr::Compare(op, b, a) if left_columns.covers(&a) && right_columns.covers(&b) => (op.flipped(), a, b),
                _ => return Err(Error::unsupported("a condition of ASOF JOIN that does not compare its two sides")),
            };
            refuse([(matches!(op, Comparison::NotEq | Comparison::Distinct), "<> in an ASOF JOIN")])?;
            inequalities += usize::from(!matches!(op, Comparison::Eq | Comparison::NotDistinct));
            let (a, b) = (self.ids.column(*a), self.ids.column(*b));
            comparisons.push(Expr::from(a.0.clone()).compared(op, b.0.clone().into()));
            (left, right) = (left.extend([a]), right.extend([b]));
        }
        if inequalities != 1 {
            return Err(Error::invalid("ASOF JOIN needs exactly one inequality"));
        }
        Ok(left.join(kind, right, comparisons))
    }

    fn join_plans(&self, left: Plan, kind: JoinKind, right: Plan, conditions: Vec<Expr>) -> Result<Plan> {
        match kind {
            JoinKind::AsOf { .. } => self.join_as_of(left, kind, right, conditions),
            _ => unnest::join(left, kind, right, conditions, &self.ids),
        }
    }

    pub(super) fn join(
        &mut self,
        left: Source,
        kind: JoinKind,
        right: Source,
        constraint: &JoinConstraint,
    ) -> Result<Source> {
        let left_scope = matches!(kind, JoinKind::Semi | JoinKind::Anti).then(|| left.scope.clone());
        let mut joined = match constraint {
            JoinConstraint::None => self.join_on(left, kind, right, None)?,
            JoinConstraint::On(condition) => self.join_on(left, kind, right, Some(condition))?,
            JoinConstraint::Using(names) => {
                let names: Vec<_> = names.iter().map(|name| simple_name(name).cloned()).collect::<Result<_>>()?;
                self.join_using(left, kind, right, &names)?
            }
            JoinConstraint::Natural => {
                let is_common =
                    |it: &&ScopeColumn| right.scope.star(None).any(|other| same_name(&it.name, &other.name));
                let names = left.scope.star(None).filter(is_common).map(|it| Ident::new(&*it.name)).collect_vec();
                if names.is_empty() {
                    return Err(Error::invalid("the sides of the NATURAL JOIN have no column name in common"));
                }
                self.join_using(left, kind, right, &names)?
            }
            JoinConstraint::UsingAlias(..) => return Err(Error::unsupported("an alias for USING")),
        };
        joined.scope = left_scope.unwrap_or(joined.scope);
        check_depth(&joined.plan)?;
        Ok(joined)
    }

    fn join_on(&mut self, left: Source, kind: JoinKind, right: Source, on: Option<&ast::Expr>) -> Result<Source> {
        let scope = left.scope.beside(right.scope);
        let (mut condition, Frame { scope, .. }) = self.within(Frame::plain(scope, "ON"), |binder| {
            on.map_or(Ok(Expr::bool(true)), |condition| binder.condition(condition))
        })?;
        let (mut left, mut right) = (left.plan, right.plan);
        if kind != JoinKind::Inner && self.has_subquery(&condition) {
            left = self.join_subqueries_without(left, &mut condition, &right.columns())?;
            right = self.join_subqueries_without(right, &mut condition, &left.columns())?;
        }
        if !self.has_subquery(&condition) {
            return Ok(Source { plan: self.join_plans(left, kind, right, vec![condition])?, scope });
        }
        // A subquery on both sides needs joins of its own. It filters the optional side, which makes that lateral.
        let plan = match kind {
            JoinKind::Inner => self.filter(unnest::join(left, kind, right, Vec::new(), &self.ids)?, condition)?,
            JoinKind::Full | JoinKind::AsOf { .. } => {
                return Err(Error::unsupported("a subquery on both sides of a FULL or ASOF JOIN"));
            }
            JoinKind::Right => unnest::join(right, JoinKind::Left, self.filter(left, condition)?, vec![], &self.ids)?,
            kind => unnest::join(left, kind, self.filter(right, condition)?, Vec::new(), &self.ids)?,
        };
        Ok(Source { plan, scope })
    }

    /// Each pair of columns becomes one, in the place of the left one.
    fn join_using(&mut self, mut left: Source, kind: JoinKind, mut right: Source, names: &[Ident]) -> Result<Source> {
        let (mut conditions, mut computed) = (Vec::new(), Vec::new());
        for (name, number) in names.iter().zip(1..) {
            let find = |scope: &Scope| {
                scope.find(None, name)?.ok_or_else(|| unknown("column", name, scope.star(None).map(|it| &it.name)))
            };
            let (at, right_at) = (find(&left.scope)?, find(&right.scope)?);
            let [a, b] = [&mut left.scope.columns_mut()[at], &mut right.scope.columns_mut()[right_at]].map(|column| {
                column.is_merged = true;
                column.field.clone()
            });
            let is_time = matches!(kind, JoinKind::AsOf { .. }) && number == names.len();
            let op = if is_time { Comparison::GtEq } else { Comparison::Eq };
            conditions.push(Expr::compare(op, a.clone().into(), b.clone().into())?);
            let field = match kind {
                JoinKind::Right => b,
                JoinKind::Full => {
                    let either = Expr::coalesce(vec![a.clone().into(), b.into()])?;
                    let field = self.ids.field(a.name, either.ty());
                    computed.push((field.clone(), either));
                    field
                }
                _ => a,
            };
            let name = left.scope.columns()[at].name.clone();
            left.scope.columns_mut().insert(at, ScopeColumn::new(None, name, field));
        }
        let plan = self.join_plans(left.plan, kind, right.plan, conditions)?.extend(computed);
        Ok(Source { plan, scope: left.scope.beside(right.scope) })
    }
}

fn join_kind(operator: &JoinOperator) -> Result<(JoinKind, &JoinConstraint)> {
    use JoinOperator as Op;
    let (kind, constraint) = match operator {
        Op::CrossJoin(constraint) => return Ok((JoinKind::Inner, constraint)),
        Op::Join(constraint) | Op::Inner(constraint) => (JoinKind::Inner, constraint),
        Op::Left(constraint) | Op::LeftOuter(constraint) => (JoinKind::Left, constraint),
        Op::Right(constraint) | Op::RightOuter(constraint) => (JoinKind::Right, constraint),
        Op::FullOuter(constraint) => (JoinKind::Full, constraint),
        Op::Semi(constraint) | Op::LeftSemi(constraint) => (JoinKind::Semi, constraint),
        Op::Anti(constraint) | Op::LeftAnti(constraint) => (JoinKind::Anti, constraint),
        Op::RightSemi(_) | Op::RightAnti(_) => return Err(Error::unsupported("RIGHT SEMI or RIGHT ANTI JOIN")),
        Op::CrossApply | Op::OuterApply => return Err(Error::unsupported("APPLY")),
        Op::AsOf { .. } => return Err(Error::unsupported("MATCH_CONDITION")),
        Op::StraightJoin(_) => return Err(Error::unsupported("STRAIGHT_JOIN")),
        Op::ArrayJoin | Op::LeftArrayJoin | Op::InnerArrayJoin => return Err(Error::unsupported("ARRAY JOIN")),
    };
    if matches!(constraint, JoinConstraint::None) {
        let hint = "write CROSS JOIN to pair every row with every other".to_string();
        return Err(Error::invalid("this join needs ON or USING").with_hint(hint));
    }
    Ok((kind, constraint))
}

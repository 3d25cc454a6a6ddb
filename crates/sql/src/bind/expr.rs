//! Operators and predicates.

use itertools::Itertools;
use rddql_expr::function::is_scalar;
use rddql_expr::{Comparison, Error, Expr, Result, Type, common_type};
use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::subquery::SubqueryKind;
use super::{Binder, MAX_DEPTH, literal, refuse, types};
use crate::scalar::ExprExt;

/// The most nodes that a statement may gain from operands that are read twice, which nesting makes exponential.
const MAX_REPEATED_NODES: usize = 1_000_000;

impl Binder<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.descend(1, |binder| binder.expr_by_kind(expr)).map_err(|error| match error.span() {
            Some(_) => error,
            None => error.at(self.span(expr)),
        })
    }

    pub(super) fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        as_condition(self.expr(expr)?).map_err(|error| error.at(self.span(expr)))
    }

    /// A copy of an expression that is needed once more.
    pub(super) fn repeat(&mut self, expr: &Expr) -> Result<Expr> {
        self.repeated_nodes += expr.size();
        if self.repeated_nodes > MAX_REPEATED_NODES {
            return Err(Error::invalid("the expression is too large once its repeated parts are written out"));
        }
        self.descend(expr.depth(), |_| Ok(expr.clone()))
    }

    pub(super) fn descend(&mut self, levels: usize, bind: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        if self.expr_depth + levels > MAX_DEPTH {
            return Err(Error::invalid(format_args!("the expression is more than {MAX_DEPTH} operators deep")));
        }
        self.expr_depth += levels;
        let bound = bind(self);
        self.expr_depth -= levels;
        bound
    }

    /// Only dispatches, to keep the stack frame of the recursion small.
    fn expr_by_kind(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr as E;
        match expr {
            E::Identifier(name) => self.column_or_row(name),
            E::CompoundIdentifier(parts) => self.dotted(&parts.iter().collect_vec()),
            E::Value(value) if let ast::Value::Placeholder(name) = &value.value => self.parameters.value(&name[1..]),
            E::Value(value) => literal::value(&value.value),
            E::TypedString(typed) => literal::typed(typed),
            E::Interval(interval) => self.interval(interval),
            E::Nested(inner) => self.expr(inner),
            E::UnaryOp { op, expr } => self.unary(op, expr),
            E::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => self.connective(op, expr),
            E::BinaryOp { left, op, right } if let Some(op) = comparison(op) => self.comparison(op, left, right),
            E::BinaryOp { .. } => self.operator_chain(expr),
            E::IsDistinctFrom(left, right) => self.comparison(Comparison::Distinct, left, right),
            E::IsNotDistinctFrom(left, right) => self.comparison(Comparison::NotDistinct, left, right),
            E::IsNull(operand) | E::IsUnknown(operand) => self.expr(operand).map(Expr::null_test),
            E::IsNotNull(operand) | E::IsNotUnknown(operand) => self.expr(operand).map(|it| it.null_test().negated()),
            E::IsTrue(operand) => self.truth_test(operand, Comparison::NotDistinct, true),
            E::IsNotTrue(operand) => self.truth_test(operand, Comparison::Distinct, true),
            E::IsFalse(operand) => self.truth_test(operand, Comparison::NotDistinct, false),
            E::IsNotFalse(operand) => self.truth_test(operand, Comparison::Distinct, false),
            E::Between { expr, negated, low, high } => self.between(expr, low, high).map(negated_if(*negated)),
            E::In { expr, target, negated, global: false } => self.membership(expr, target).map(negated_if(*negated)),
            E::Like { negated, any: false, expr, pattern, escape_char } => {
                self.call("like", [expr, pattern].into_iter().chain(escape_char)).map(negated_if(*negated))
            }
            E::ILike { negated, any: false, expr, pattern, escape_char } => {
                self.call("ilike", [expr, pattern].into_iter().chain(escape_char)).map(negated_if(*negated))
            }
            E::AnyOp { left, compare_op, right, is_some: _ } => self.quantified(left, compare_op, right, false),
            E::AllOp { left, compare_op, right } => self.quantified(left, compare_op, right, true),
            E::Exists { subquery, negated } => {
                self.subquery(SubqueryKind::Exists, Vec::new(), subquery).map(negated_if(*negated))
            }
            E::Subquery(query) => self.subquery(SubqueryKind::Scalar, Vec::new(), query),
            E::Cast { kind, expr, data_type, format: None } => self.cast(kind, expr, data_type),
            E::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            E::Function(function) => self.function(function),
            other => self.special_function(other),
        }
    }

    fn unary(&mut self, op: &UnaryOperator, operand: &ast::Expr) -> Result<Expr> {
        match (op, operand) {
            (UnaryOperator::Not, _) => Ok(self.condition(operand)?.negated()),
            // The sign is part of the number, or the least integer of a type would not be of that type.
            (UnaryOperator::Minus, ast::Expr::Value(it)) if let ast::Value::Number(digits, _) = &it.value => {
                literal::number(&format!("-{digits}"))
            }
            (UnaryOperator::Plus, _) => match self.expr(operand)? {
                number if number.ty().is_numeric() || number.ty() == Type::Null => Ok(number),
                other => Err(Error::invalid(format_args!("\"+\" does not take ({})", other.ty()))),
            },
            (UnaryOperator::PGPostfixFactorial, _) => self.call("factorial", [operand]),
            (UnaryOperator::PGAbs, _) => self.call("abs", [operand]),
            _ => call_operator(&op.to_string(), vec![self.expr(operand)?]),
        }
    }

    /// A run of `AND`s or of `OR`s, as one node.
    fn connective(&mut self, connective: &BinaryOperator, mut expr: &ast::Expr) -> Result<Expr> {
        let mut operands = Vec::new();
        while let ast::Expr::BinaryOp { left, op, right } = expr
            && op == connective
        {
            operands.push(&**right);
            expr = left;
        }
        operands.push(expr);
        let operands: Vec<_> = operands.into_iter().rev().map(|it| self.condition(it)).collect::<Result<_>>()?;
        Ok(if *connective == BinaryOperator::And { Expr::and(operands) } else { Expr::or(operands) })
    }

    /// Arithmetic and the like. A chain leans to the left, so a loop binds it without recursion.
    fn operator_chain(&mut self, mut expr: &ast::Expr) -> Result<Expr> {
        let mut steps = Vec::new();
        while let ast::Expr::BinaryOp { left, op, right } = expr
            && comparison(op).is_none()
            && !matches!(op, BinaryOperator::And | BinaryOperator::Or)
        {
            steps.push((expr, op, right));
            expr = left;
        }
        self.descend(steps.len(), |binder| {
            steps.into_iter().rev().try_fold(binder.expr(expr)?, |left, (whole, op, right)| {
                let right = binder.expr(right)?;
                binder.operator(op, vec![left, right]).map_err(|error| error.at(binder.span(whole)))
            })
        })
    }

    fn operator(&self, op: &BinaryOperator, operands: Vec<Expr>) -> Result<Expr> {
        let truncates = self.options.integer_division && operands.iter().all(|operand| operand.ty().is_integer());
        match op {
            BinaryOperator::Divide if truncates => call_operator("//", operands),
            BinaryOperator::BitwiseXor => call_operator("pow", operands),
            BinaryOperator::PGLikeMatch => call_operator("like", operands),
            BinaryOperator::PGILikeMatch => call_operator("ilike", operands),
            BinaryOperator::PGNotLikeMatch => call_operator("like", operands).map(Expr::negated),
            BinaryOperator::PGNotILikeMatch => call_operator("ilike", operands).map(Expr::negated),
            BinaryOperator::Glob => call_operator("glob", operands),
            BinaryOperator::PGRegexMatch => call_operator("regexp_full_match", operands),
            BinaryOperator::PGRegexNotMatch => call_operator("regexp_full_match", operands).map(Expr::negated),
            BinaryOperator::PGRegexIMatch | BinaryOperator::PGRegexNotIMatch => {
                let matches = call_operator("regexp_full_match", [operands, vec![Expr::text("i")]].concat());
                matches.map(negated_if(*op == BinaryOperator::PGRegexNotIMatch))
            }
            other => call_operator(&other.to_string(), operands),
        }
    }

    /// The values of a row such as `(a, b)`, or else the one value.
    fn row(&mut self, expr: &ast::Expr) -> Result<Vec<Expr>> {
        match expr {
            ast::Expr::Tuple(values) => self.exprs(values),
            ast::Expr::Nested(inner) => self.row(inner),
            single => self.exprs([single]),
        }
    }

    fn comparison(&mut self, op: Comparison, left: &ast::Expr, right: &ast::Expr) -> Result<Expr> {
        let (left, right) = (self.row(left)?, self.row(right)?);
        self.compare_rows(op, left, right)
    }

    fn compare_rows(&mut self, op: Comparison, left: Vec<Expr>, right: Vec<Expr>) -> Result<Expr> {
        // A row against a single value compares as a struct.
        if left.len().min(right.len()) == 1 && left.len() != right.len() {
            let whole = |mut row: Vec<Expr>| if row.len() == 1 { Ok(row.remove(0)) } else { Expr::call("row", row) };
            return Expr::compare(op, whole(left)?, whole(right)?);
        }
        if left.len() != right.len() {
            return Err(Error::invalid(format_args!("cannot compare {} values with {}", left.len(), right.len())));
        }
        let pairs = left.into_iter().zip(right);
        let strictly = match op {
            Comparison::Lt | Comparison::LtEq => Comparison::Lt,
            Comparison::Gt | Comparison::GtEq => Comparison::Gt,
            _ => {
                let each: Vec<_> = pairs.map(|(a, b)| Expr::compare(op, a, b)).collect::<Result<_>>()?;
                let needs_all = matches!(op, Comparison::Eq | Comparison::NotDistinct);
                return Ok(if needs_all { Expr::and(each) } else { Expr::or(each) });
            }
        };
        // The first pair that differs decides.
        let mut rest = None;
        for (a, b) in pairs.rev() {
            rest = Some(match rest {
                None => Expr::compare(op, a, b)?,
                Some(rest) => {
                    let decides = Expr::compare(strictly, self.repeat(&a)?, self.repeat(&b)?)?;
                    Expr::or([decides, Expr::and([Expr::compare(Comparison::Eq, a, b)?, self.repeat(&rest)?])])
                }
            });
        }
        rest.ok_or_else(|| Error::invalid("cannot compare empty rows"))
    }

    fn truth_test(&mut self, operand: &ast::Expr, op: Comparison, value: bool) -> Result<Expr> {
        Ok(self.condition(operand)?.compared(op, Expr::bool(value)))
    }

    fn between(&mut self, operand: &ast::Expr, low: &ast::Expr, high: &ast::Expr) -> Result<Expr> {
        let operand = self.expr(operand)?;
        self.reading(operand, |binder, operand| {
            let above = Expr::compare(Comparison::GtEq, binder.repeat(&operand)?, binder.expr(low)?)?;
            Ok(Expr::and([above, Expr::compare(Comparison::LtEq, operand, binder.expr(high)?)?]))
        })
    }

    fn membership(&mut self, operand: &ast::Expr, target: &ast::InTarget) -> Result<Expr> {
        if let ast::InTarget::Unnest(collection) = target {
            return self.call("contains", [&**collection, operand]);
        }
        let mut operands = self.row(operand)?;
        let list = match target {
            ast::InTarget::Subquery(query) => return self.subquery(SubqueryKind::Any(Comparison::Eq), operands, query),
            ast::InTarget::List(list) => list,
            ast::InTarget::Unnest(_) | ast::InTarget::Table { .. } => {
                return Err(Error::unsupported("IN without a list"));
            }
        };
        let rows: Vec<_> = list.iter().map(|item| self.row(item)).collect::<Result<_>>()?;
        if let [operand] = operands.as_slice()
            && let Some(test) = constant_list(operand, &rows)?
        {
            return Ok(test);
        }
        self.reading(operands.remove(0), |binder, first| {
            let tests = rows.into_iter().map(|row| {
                let operands =
                    [&first].into_iter().chain(&operands).map(|it| binder.repeat(it)).collect::<Result<_>>()?;
                binder.compare_rows(Comparison::Eq, operands, row)
            });
            Ok(Expr::or(tests.collect::<Result<Vec<_>>>()?))
        })
    }

    fn quantified(&mut self, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr, for_all: bool) -> Result<Expr> {
        let Some(op) = comparison(op).filter(|op| op.is_strict()) else {
            return Err(Error::unsupported(format_args!("{op} with ANY or ALL")));
        };
        let (operands, op) = (self.row(left)?, if for_all { op.negated() } else { op });
        let any = match right {
            ast::Expr::Subquery(query) => self.subquery(SubqueryKind::Any(op), operands, query),
            list => self.expr(list).and_then(|list| self.any_element(op, operands, list)),
        };
        any.map(negated_if(for_all))
    }

    fn cast(&mut self, kind: &ast::CastKind, operand: &ast::Expr, to: &ast::DataType) -> Result<Expr> {
        if *to == ast::DataType::JSON && matches!(kind, ast::CastKind::Cast | ast::CastKind::DoubleColon) {
            let operand = self.expr(operand)?;
            return Expr::call(
                if matches!(operand.ty(), Type::Text | Type::Null) { "json" } else { "to_json" },
                vec![operand],
            );
        }
        let (operand, to) = (self.expr(operand)?, types::convert(to)?);
        match kind {
            ast::CastKind::Cast | ast::CastKind::DoubleColon => operand.cast(&to),
            ast::CastKind::TryCast | ast::CastKind::SafeCast => operand.try_cast(&to),
        }
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        whens: &[ast::CaseWhen],
        other: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let Some(operand) = operand else { return self.branches(None, whens, other) };
        let operand = self.expr(operand)?;
        self.reading(operand, |binder, operand| binder.branches(Some(operand), whens, other))
    }

    fn branches(&mut self, operand: Option<Expr>, whens: &[ast::CaseWhen], other: Option<&ast::Expr>) -> Result<Expr> {
        let mut branches = Vec::new();
        for ast::CaseWhen { condition, result } in whens {
            let when = match &operand {
                Some(operand) => Expr::compare(Comparison::Eq, self.repeat(operand)?, self.expr(condition)?)?,
                None => self.condition(condition)?,
            };
            branches.push((when, self.expr(result)?));
        }
        Expr::case(branches, other.map_or(Ok(Expr::null(Type::Null)), |otherwise| self.expr(otherwise))?)
    }
}

pub(super) fn as_condition(expr: Expr) -> Result<Expr> {
    match expr.ty() {
        ty if matches!(ty, Type::Bool | Type::Null) || ty.is_numeric() || expr.is_text_literal() => {
            expr.cast(&Type::Bool)
        }
        ty => Err(Error::invalid(format_args!("a condition must be BOOLEAN, not {ty}"))),
    }
}

pub(super) fn negated_if(negated: bool) -> impl Fn(Expr) -> Expr {
    move |condition| if negated { condition.negated() } else { condition }
}

fn comparison(op: &BinaryOperator) -> Option<Comparison> {
    Some(match op {
        BinaryOperator::Eq => Comparison::Eq,
        BinaryOperator::NotEq => Comparison::NotEq,
        BinaryOperator::Lt => Comparison::Lt,
        BinaryOperator::LtEq => Comparison::LtEq,
        BinaryOperator::Gt => Comparison::Gt,
        BinaryOperator::GtEq => Comparison::GtEq,
        BinaryOperator::Spaceship => Comparison::NotDistinct,
        _ => return None,
    })
}

fn call_operator(name: &str, operands: Vec<Expr>) -> Result<Expr> {
    refuse([(!is_scalar(name), &format!("the operator {name}"))])?;
    Expr::call(name, operands)
}

/// `operand IN (rows)` as one look-up, if each row is a single constant.
fn constant_list(operand: &Expr, rows: &[Vec<Expr>]) -> Result<Option<Expr>> {
    if !rows.iter().all(|row| matches!(row.as_slice(), [item] if item.columns().is_empty() && !item.is_volatile())) {
        return Ok(None);
    }
    let ty = common_type(rows.iter().flatten().chain([operand]))?;
    let mut values = Vec::new();
    for item in rows.iter().flatten() {
        match item.clone().cast(&ty)? {
            Expr::Literal(value, _) => values.push(value),
            computed if let Ok(value) = computed.constant_value() => values.push(value),
            _ => return Ok(None),
        }
    }
    let is_ready = operand.ty().is_held_like(&ty) && !ty.is_float();
    let operand = if is_ready { operand.clone() } else { operand.clone().cast(&ty)? };
    Ok(Some(Expr::InList(Box::new(operand), values.into_iter().unique().collect())))
}

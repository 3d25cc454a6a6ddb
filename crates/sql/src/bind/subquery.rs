//! Subqueries in expressions.
//!
//! While a clause is bound, a column stands for each subquery. Once the clause's input is known, the subquery is joined
//! to that input, and the column gives way to an expression over the join's output.

use itertools::Itertools;
use rddql_expr::{AggregateCall, Comparison, Error, Expr, Field, Result, Span, Type};
use sqlparser::ast;

use super::{Binder, check_depth};
use crate::plan::{JoinKind, Plan};
use crate::scalar::{Columns, ExprExt, Substitution, factor_disjunction, simplify, simplify_condition};
use crate::unnest;

#[derive(Clone)]
pub(super) struct Subquery {
    kind: SubqueryKind,
    pub plan: Plan,
    /// What [`SubqueryKind::Any`] compares with each row.
    pub operands: Vec<Expr>,
    span: Option<Span>,
}

#[derive(Clone, Copy)]
pub(super) enum SubqueryKind {
    Scalar,
    Exists,
    /// `IN` is `= ANY`, and `x < ALL` is `NOT x >= ANY`.
    Any(Comparison),
}

impl Binder<'_> {
    /// Binds a subquery, and returns the column that stands for it.
    pub(super) fn subquery(&mut self, kind: SubqueryKind, operands: Vec<Expr>, query: &ast::Query) -> Result<Expr> {
        // One that is spelled twice must be one column, for GROUP BY to match the select list.
        let text = matches!(kind, SubqueryKind::Scalar).then(|| query.to_string());
        if let Some(same) = text.as_ref().and_then(|text| self.frame().scalar_subqueries.get(text)) {
            return Ok(same.clone());
        }
        let plan = self.query(query)?.plan;
        let (frame, read) = (self.frame(), plan.outer_fields());
        let text = text.filter(|_| !plan.is_volatile() && read.iter().all(|field| frame.scope.has(field)));
        let span = query.body.as_select().and_then(|select| crate::parse::convert_span(select.select_token.0.span));
        let column = self.note_subquery(kind, operands, plan, span)?;
        self.frame().scalar_subqueries.extend(text.map(|text| (text, column.clone())));
        Ok(column)
    }

    /// `ARRAY(query)`: the values of its one column, in its order.
    pub(super) fn array_subquery(&mut self, query: &ast::Query) -> Result<Expr> {
        let plan = self.query(query)?.plan;
        let [field] = &plan.fields()[..] else { return Err(Error::invalid("the subquery of ARRAY needs one column")) };
        let call = AggregateCall::new("list", vec![field.clone().into()])?;
        let plan = plan.aggregate(Vec::new(), vec![(self.ids.field("list", call.ty.clone()), call)]);
        let list = self.note_subquery(SubqueryKind::Scalar, Vec::new(), plan, None)?;
        Expr::coalesce(vec![list, Expr::call("list_value", Vec::new())?])
    }

    /// `operands op ANY (list)`, as a comparison with a subquery of the list's elements.
    pub(super) fn any_element(&mut self, op: Comparison, operands: Vec<Expr>, list: Expr) -> Result<Expr> {
        let list = match operands.as_slice() {
            [operand] if list.is_text_literal() => list.cast(&Type::list(operand.ty()))?,
            _ => list,
        };
        let (field, list) = self.elements(list)?;
        let plan = self.unnest(Plan::unit(), vec![(field.clone(), list)])?.select(vec![field]);
        self.note_subquery(SubqueryKind::Any(op), operands, plan, None)
    }

    fn note_subquery(
        &mut self,
        kind: SubqueryKind,
        operands: Vec<Expr>,
        mut plan: Plan,
        span: Option<Span>,
    ) -> Result<Expr> {
        self.check_outside_lambda(plan.outer_fields().iter().chain(operands.iter().flat_map(Expr::columns)))?;
        let fields = plan.fields();
        let (name, ty, width) = match kind {
            SubqueryKind::Scalar => ("subquery", fields[0].ty.clone(), 1),
            SubqueryKind::Exists => ("exists", Type::Bool, fields.len()),
            SubqueryKind::Any(_) => ("any", Type::Bool, operands.len()),
        };
        if fields.len() != width {
            return Err(Error::invalid(format_args!("the subquery has {} columns, not {width}", fields.len())));
        }
        if self.options.optimizer {
            // Unnesting does best when it sees plain equalities, and constants that cannot fail.
            plan.rewrite(&mut |node| {
                match node {
                    Plan::Filter { predicate, .. } => {
                        simplify_condition(predicate);
                        factor_disjunction(predicate);
                    }
                    other => other.exprs_mut().into_iter().for_each(simplify),
                }
                Ok(())
            })?;
        }
        let field = self.ids.field(name, ty);
        self.subqueries.insert(field.id, Subquery { kind, plan, operands, span });
        Ok(field.into())
    }

    pub(super) fn has_subquery(&self, expr: &Expr) -> bool {
        expr.any(&mut |inner| inner.as_column().is_some_and(|field| self.subqueries.contains_key(&field.id)))
    }

    /// The rows of `plan` that pass `condition`. Its plain parts go first, so that subqueries see few rows.
    pub(super) fn filter(&self, mut plan: Plan, condition: Expr) -> Result<Plan> {
        let (mut first, mut later) = (Vec::new(), Vec::new());
        for part in condition.into_conjuncts() {
            // A subquery may be the guard of a part that can fail. But what may be a join's key cannot wait for it.
            let is_key = |(_, a, b): (_, &Expr, &Expr)| !a.columns().is_empty() && !b.columns().is_empty();
            let may_go_first = later.is_empty() || part.moves_freely() || part.as_equality().is_some_and(is_key);
            if may_go_first && !self.has_subquery(&part) { first.push(part) } else { later.push(part) }
        }
        plan = plan.filter(first);
        for mut part in later {
            plan = self.join_subqueries_of(plan, vec![&mut part], true)?.filter([part]);
        }
        Ok(plan)
    }

    /// Joins the subqueries of `exprs` to `plan`, and rewrites `exprs` to read their results.
    pub(super) fn join_subqueries(&self, plan: Plan, exprs: Vec<&mut Expr>) -> Result<Plan> {
        self.join_subqueries_of(plan, exprs, false)
    }

    /// [`Self::join_subqueries`] for those subqueries of `expr` that read none of `absent`.
    pub(super) fn join_subqueries_without(&self, plan: Plan, expr: &mut Expr, absent: &Columns) -> Result<Plan> {
        let fields =
            expr.columns().into_iter().filter(|it| self.subqueries.contains_key(&it.id) && !self.reads(it, absent));
        let mut results = fields.map(|field| (field.clone(), Expr::from(field.clone()))).collect_vec();
        let plan = self.join_subqueries(plan, results.iter_mut().map(|(_, result)| result).collect())?;
        Substitution::from_iter(results).apply(expr);
        Ok(plan)
    }

    /// Whether `field` is one of `columns`, or stands for a subquery that reads one.
    fn reads(&self, field: &Field, columns: &Columns) -> bool {
        let Some(Subquery { plan, operands, .. }) = self.subqueries.get(&field.id) else { return columns.has(field) };
        plan.outer_fields().iter().chain(operands.iter().flat_map(Expr::columns)).any(|it| self.reads(it, columns))
    }

    fn join_subqueries_of(&self, mut plan: Plan, exprs: Vec<&mut Expr>, is_filter: bool) -> Result<Plan> {
        let mut results = Vec::new();
        for field in exprs.iter().flat_map(|expr| expr.columns()).unique() {
            let Some(subquery) = self.subqueries.get(&field.id) else { continue };
            let only_truth_matters = is_filter && exprs.iter().all(|expr| only_truth_matters(expr, field));
            let result = self.join_subquery(&mut plan, subquery, only_truth_matters);
            results.push((field.clone(), result.map_err(|error| error.at(subquery.span))?));
            check_depth(&plan)?;
        }
        let results: Substitution = results.into_iter().collect();
        exprs.into_iter().for_each(|expr| results.apply(expr));
        Ok(plan)
    }

    fn join_subquery(&self, outer: &mut Plan, subquery: &Subquery, only_truth_matters: bool) -> Result<Expr> {
        let mut operands = subquery.operands.clone();
        *outer = self.join_subqueries(outer.take(), operands.iter_mut().collect())?;
        let plan = self.ids.copy(&subquery.plan);
        match subquery.kind {
            SubqueryKind::Scalar => self.scalar(outer, plan),
            SubqueryKind::Exists => self.exists(outer, without_output(plan), Vec::new()),
            SubqueryKind::Any(op) => {
                // Each operand is read several times, and must have one value.
                for operand in operands.iter_mut().filter(|operand| operand.is_volatile()) {
                    let (field, volatile) = self.ids.column(operand.take());
                    *outer = outer.take().extend([(field.clone(), volatile)]);
                    *operand = field.into();
                }
                match (op, operands.as_slice()) {
                    (Comparison::Eq, _) => self.is_in(outer, &operands, plan, only_truth_matters),
                    (op, [operand]) => self.compares_with_any(outer, op, operand, plan),
                    _ => Err(Error::unsupported("comparing a row with ANY or ALL")),
                }
            }
        }
    }

    fn attach(&self, outer: &mut Plan, kind: JoinKind, plan: Plan, conditions: Vec<Expr>) -> Result<()> {
        *outer = unnest::join(outer.take(), kind, plan, conditions, &self.ids)?;
        Ok(())
    }

    fn scalar(&self, outer: &mut Plan, plan: Plan) -> Result<Expr> {
        let columns = outer.columns();
        let is_correlated = plan.outer_fields().iter().any(|field| columns.has(field));
        let value = Expr::from(plan.fields().swap_remove(0));
        let (kind, plan, value) = match (plan.has_exactly_one_row(), plan) {
            // Computed in the outer expression, the value stays behind the guards that it has there.
            (true, Plan::Project { input, mut columns }) if is_correlated && !columns[0].1.is_volatile() => {
                (JoinKind::Inner, *input, columns.swap_remove(0).1)
            }
            (true, plan) => (JoinKind::Inner, plan, value),
            (false, plan) if is_correlated => (JoinKind::Single, plan, value),
            // As a table of exactly one row, it can take any place in the join order.
            (false, plan) => (JoinKind::Inner, Plan::unit().join(JoinKind::Single, plan, Vec::new()), value),
        };
        self.attach(outer, kind, plan, Vec::new())?;
        Ok(value)
    }

    fn exists(&self, outer: &mut Plan, plan: Plan, conditions: Vec<Expr>) -> Result<Expr> {
        let mark = self.ids.field("found", Type::Bool);
        self.attach(outer, JoinKind::Mark(mark.clone()), plan, conditions)?;
        Ok(mark.into())
    }

    /// True if a row equals the operands; else NULL if one might, were its NULLs and theirs known; else false.
    fn is_in(&self, outer: &mut Plan, operands: &[Expr], plan: Plan, only_truth_matters: bool) -> Result<Expr> {
        let equalities = |plan: &Plan| -> Result<Vec<Expr>> {
            let pairs = operands.iter().cloned().zip(plan.fields());
            pairs.map(|(operand, field)| Expr::compare(Comparison::Eq, operand, field.into())).collect()
        };
        let is_known = |plan: &Plan, expr: &Expr| self.options.optimizer && plan.is_never_null(expr, self.catalog);
        let pairs = operands.iter().zip(plan.fields()).filter(|_| !only_truth_matters);
        let certain = pairs.map(|(it, field)| is_known(outer, it) && is_known(&plan, &field.into())).collect_vec();
        if certain.iter().all(|certain| *certain) {
            let conditions = equalities(&plan)?;
            return self.exists(outer, plan, conditions);
        }

        let (plan, again) = if plan.outer_fields().is_empty() {
            let shared = self.ids.share(plan);
            (shared.read(&self.ids), shared.read(&self.ids))
        } else {
            (self.ids.copy(&plan), plan)
        };
        let conditions = equalities(&plan)?;
        let found = self.exists(outer, plan, conditions)?;
        let might_match = if let [operand] = operands {
            let [rows, values] = self.totals(outer, again, ["count"; 2])?;
            meets_null(operand, rows, values)
        } else {
            let not_false = |equal: Expr| equal.compared(Comparison::Distinct, Expr::bool(false));
            let conditions = equalities(&again)?.into_iter().zip(certain);
            let conditions = conditions.map(|(equal, certain)| if certain { equal } else { not_false(equal) });
            self.exists(outer, again, conditions.collect())?
        };
        Ok(three_valued(found, might_match))
    }

    /// An inequality holds for some value if it holds for the least or the greatest.
    fn compares_with_any(&self, outer: &mut Plan, op: Comparison, operand: &Expr, plan: Plan) -> Result<Expr> {
        let [rows, values, min, max] = self.totals(outer, plan, ["count", "count", "min", "max"])?;
        let extremes = match op {
            Comparison::Lt | Comparison::LtEq => vec![max],
            Comparison::Gt | Comparison::GtEq => vec![min],
            _ => vec![min, max],
        };
        let holds = extremes.into_iter().map(|extreme| Expr::compare(op, operand.clone(), extreme));
        let found = Expr::coalesce(vec![Expr::or(holds.collect::<Result<Vec<_>>>()?), Expr::bool(false)])?;
        Ok(three_valued(found, meets_null(operand, rows, values)))
    }

    /// Joins in aggregates of a subquery. The first takes no argument, and the others its only column.
    fn totals<const N: usize>(&self, outer: &mut Plan, plan: Plan, functions: [&str; N]) -> Result<[Expr; N]> {
        let column = Expr::from(plan.fields().swap_remove(0));
        let mut aggregates = Vec::new();
        for (at, function) in functions.into_iter().enumerate() {
            let call = AggregateCall::new(function, if at == 0 { Vec::new() } else { vec![column.clone()] })?;
            aggregates.push((self.ids.field(call.to_string(), call.ty.clone()), call));
        }
        let results = std::array::from_fn(|at| aggregates[at].0.clone().into());
        self.attach(outer, JoinKind::Inner, plan.aggregate(Vec::new(), aggregates), Vec::new())?;
        Ok(results)
    }
}

/// Whether comparing `operand` with each of `rows` rows, of which `values` are not NULL, meets a NULL.
fn meets_null(operand: &Expr, rows: Expr, values: Expr) -> Expr {
    let has_rows = rows.clone().compared(Comparison::Gt, Expr::bigint(0));
    Expr::or([rows.compared(Comparison::Gt, values), Expr::and([operand.clone().null_test(), has_rows])])
}

fn three_valued(is_true: Expr, else_is_null: Expr) -> Expr {
    Expr::or([is_true, Expr::and([else_is_null, Expr::null(Type::Bool)])])
}

/// Whether `condition` passes the same rows if `field` is false where it should be NULL.
fn only_truth_matters(condition: &Expr, field: &Field) -> bool {
    match condition {
        Expr::And(all) | Expr::Or(all) => all.iter().all(|each| only_truth_matters(each, field)),
        Expr::Column(_) => true,
        other => !other.columns().contains(&field),
    }
}

/// Strips the last operators of a plan, as far as they cannot change whether it has rows.
fn without_output(plan: Plan) -> Plan {
    match plan {
        Plan::Project { input, .. } | Plan::Sort { input, .. } => without_output(*input),
        Plan::Limit { input, offset: 0, count: None | Some(1..) } => without_output(*input),
        Plan::Aggregate { keys, .. } if keys.is_empty() => Plan::unit(),
        Plan::Aggregate { input, .. } => without_output(*input),
        other => other,
    }
}

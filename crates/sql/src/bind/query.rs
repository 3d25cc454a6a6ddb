//! Whole queries, with `VALUES` and `LIMIT`.

use itertools::Itertools;
use rddql_expr::{Error, Result, Type, Value, common_type};
use sqlparser::ast;

use super::order::by_position;
use super::scope::{Frame, Scope};
use super::{Binder, Query, check_depth, refuse};
use crate::catalog::ColumnDefinition;
use crate::parse::convert_span;
use crate::plan::Plan;
use crate::scalar::ExprExt;

impl Binder<'_> {
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Query> {
        self.query_for(query, &[])
    }

    /// A query whose rows go into these columns of a table. A `VALUES` takes their types and defaults.
    pub(super) fn query_for(&mut self, query: &ast::Query, targets: &[&ColumnDefinition]) -> Result<Query> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        refuse([
            (!locks.is_empty(), "FOR UPDATE or FOR SHARE"),
            (for_clause.is_some(), "FOR XML or FOR JSON"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (!pipe_operators.is_empty(), "the pipe operator"),
        ])?;
        let enclosing_ctes = self.ctes.len();
        with.iter().try_for_each(|with| self.define_ctes(with))?;
        let mut query = match (&**body, order_by) {
            (ast::SetExpr::Select(select), _) => self.select(select, order_by.as_ref())?,
            (ast::SetExpr::Values(values), None) => self.values(values, targets)?,
            (body, None) => self.set_expr(body)?,
            (body, Some(order_by)) => {
                let unordered = self.set_expr(body)?;
                let order_by = by_position(order_by.clone(), body, &unordered.names);
                self.order_result(unordered, &order_by)?
            }
        };
        query.plan = self.limit(query.plan, limit_clause.as_ref(), fetch.as_ref())?;
        self.ctes.truncate(enclosing_ctes);
        check_depth(&query.plan)?;
        Ok(query)
    }

    pub(super) fn set_expr(&mut self, body: &ast::SetExpr) -> Result<Query> {
        match body {
            ast::SetExpr::Select(select) => self.select(select, None),
            ast::SetExpr::Query(query) => self.query(query),
            ast::SetExpr::Values(values) => self.values(values, &[]),
            ast::SetExpr::SetOperation { .. } => self.set_operations(body),
            ast::SetExpr::Table(_) => Err(Error::unsupported("TABLE as a query")),
            ast::SetExpr::Insert(_) | ast::SetExpr::Update(_) | ast::SetExpr::Delete(_) | ast::SetExpr::Merge(_) => {
                Err(Error::unsupported("changing a table inside a query"))
            }
        }
    }

    fn values(&mut self, values: &ast::Values, targets: &[&ColumnDefinition]) -> Result<Query> {
        let ast::Values { explicit_row: _, value_keyword: _, rows } = values;
        let width = rows.first().map_or(0, |row| row.content.len());
        if let Some(row) = rows.iter().find(|row| row.content.len() != width || width == 0) {
            let span = convert_span(row.opening_token.0.span.union(&row.closing_token.0.span));
            return Err(Error::invalid("the rows of VALUES must all have the same number of values").at(span));
        }
        let (mut rows, _) = self.within(Frame::plain(Scope::default(), "VALUES"), |binder| {
            let mut value = |(at, value): (usize, &ast::Expr)| match (targets.get(at), value) {
                (Some(column), ast::Expr::Identifier(word)) if word.to_string().eq_ignore_ascii_case("DEFAULT") => {
                    binder.default_value(column)
                }
                (Some(column), _) => binder.expr(value)?.cast(&column.ty).map_err(|error| error.at(binder.span(value))),
                (None, _) => binder.expr(value),
            };
            let row = |row: &Vec<_>| row.iter().enumerate().map(&mut value).collect::<Result<Vec<_>>>();
            rows.iter().map(|row| &row.content).map(row).collect::<Result<Vec<_>>>()
        })?;
        let names = (0..width).map(|at| format!("col{at}")).collect_vec();
        let mut fields = Vec::new();
        for (at, name) in names.iter().enumerate() {
            let ty = common_type(rows.iter().map(|row| &row[at]))?;
            rows.iter_mut().try_for_each(|row| row[at].take().cast(&ty).map(|value| row[at] = value))?;
            fields.push(self.ids.field(name.as_str(), ty));
        }
        if rows.iter().flatten().all(|value| value.columns().is_empty()) {
            return Ok(Query { plan: Plan::Values { fields, rows }, names });
        }
        // A row with a subquery or an outer column needs a plan of its own.
        let arms = rows.into_iter().map(|mut row| {
            let input = self.join_subqueries(Plan::unit(), row.iter_mut().collect())?;
            Ok(input.project(fields.iter().map(|field| self.ids.like(field)).zip(row)).into())
        });
        let arms = arms.collect::<Result<_>>()?;
        Ok(Query { plan: self.union(arms, false)?, names })
    }

    fn limit(&mut self, plan: Plan, limit: Option<&ast::LimitClause>, fetch: Option<&ast::Fetch>) -> Result<Plan> {
        let (count, offset) = match limit {
            None => (None, None),
            Some(ast::LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
            Some(ast::LimitClause::LimitOffset { limit, offset, limit_by }) => {
                refuse([(!limit_by.is_empty(), "LIMIT BY")])?;
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
        };
        let count = match fetch {
            None => self.row_count(count, "LIMIT")?,
            Some(ast::Fetch { with_ties, percent, quantity }) => {
                refuse([
                    (*with_ties, "WITH TIES"),
                    (*percent, "FETCH PERCENT"),
                    (count.is_some(), "LIMIT with FETCH"),
                ])?;
                if quantity.is_some() { self.row_count(quantity.as_ref(), "FETCH")? } else { Some(1) }
            }
        };
        Ok(match (self.row_count(offset, "OFFSET")?.unwrap_or(0), count) {
            (0, None) => plan,
            (offset, count) => Plan::Limit { input: Box::new(plan), offset, count },
        })
    }

    /// The number that `count` stands for. NULL means no bound.
    pub(super) fn row_count(&mut self, count: Option<&ast::Expr>, clause: &'static str) -> Result<Option<usize>> {
        let Some(count) = count else { return Ok(None) };
        match self.constant(count, &Type::Int64, clause)? {
            Value::Int(..0) => Err(Error::invalid(format_args!("{clause} cannot be negative")).at(self.span(count))),
            value => Ok(value.as_int().map(|rows| usize::try_from(rows).unwrap_or(usize::MAX))),
        }
    }

    /// The value of an expression that the plan's shape depends on. Its subqueries run now.
    pub(super) fn constant(&mut self, expr: &ast::Expr, ty: &Type, clause: &'static str) -> Result<Value> {
        let (bound, _) = self.within(Frame::plain(Scope::default(), clause), |binder| binder.expr(expr))?;
        let value = || {
            let mut bound = bound.cast(ty)?;
            if bound.columns().is_empty() {
                return bound.constant_value();
            }
            let plan = self.join_subqueries(Plan::unit(), vec![&mut bound])?.project([self.ids.column(bound)]);
            Ok(self.evaluate(plan, clause)?.concat().pop().unwrap_or(Value::Null))
        };
        value().map_err(|error| error.at(self.span(expr)))
    }

    pub(super) fn evaluate(&self, plan: Plan, clause: &str) -> Result<Vec<Vec<Value>>> {
        let varies = !plan.outer_fields().is_empty() || plan.reads_working_table();
        refuse([(varies, &format!("a column of an enclosing query in {clause}"))])?;
        self.catalog.evaluate(plan)
    }
}

/// Gives the leading columns the names that `alias` lists.
pub(super) fn rename_columns<N: for<'a> From<&'a str>>(names: &mut [N], alias: &ast::TableAlias) -> Result<()> {
    let ast::TableAlias { explicit: _, name, columns, at } = alias;
    let is_typed = columns.iter().any(|column| column.data_type.is_some());
    refuse([(at.is_some(), "AT in a table alias"), (is_typed, "a type in a table alias")])?;
    if columns.len() > names.len() {
        let message = format!("\"{}\" has {} columns, but {} are named", name.value, names.len(), columns.len());
        return Err(Error::invalid(message).at(convert_span(name.span)));
    }
    names.iter_mut().zip(columns).for_each(|(name, column)| *name = column.name.value.as_str().into());
    Ok(())
}

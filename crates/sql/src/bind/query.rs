//! Whole queries: `WITH`, set operations, `VALUES`, and the `ORDER BY` and `LIMIT` around them.

use itertools::Itertools;
use rddql_expr::{AggregateCall, Comparison, Error, Expr, Field, Result, Type, Value, common_type};
use sqlparser::ast::{self, SetOperator, SetQuantifier};

use super::scope::{Frame, Scope};
use super::{Binder, Query, check_depth, refuse, same_name};
use crate::parse::convert_span;
use crate::plan::{Plan, SharedPlan};
use crate::scalar::{ExprExt, unchanged};

/// A query named by `WITH`. Every use reads one shared subplan; the optimizer inlines those with a single reader.
pub(super) struct Cte {
    pub name: String,
    /// The plan and its columns' names, or `None` within the definition of a recursive query.
    pub body: Option<(SharedPlan, Vec<String>)>,
}

impl Binder<'_> {
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Query> {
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
            (body, None) => self.set_expr(body)?,
            (body, Some(order_by)) => {
                let unordered = self.set_expr(body)?;
                self.order_result(unordered, order_by)?
            }
        };
        query.plan = self.limit(query.plan, limit_clause.as_ref(), fetch.as_ref())?;
        self.ctes.truncate(enclosing_ctes);
        check_depth(&query.plan)?;
        Ok(query)
    }

    fn define_ctes(&mut self, with: &ast::With) -> Result<()> {
        let ast::With { with_token: _, recursive, cte_tables } = with;
        let first = self.ctes.len();
        // MATERIALIZED is only a hint: it changes no answer.
        for ast::Cte { alias, query, from, materialized: _, closing_paren_token: _ } in cte_tables {
            refuse([(from.is_some(), "FROM after a WITH query")])?;
            let name = alias.name.value.clone();
            if self.ctes[first..].iter().any(|cte| same_name(&cte.name, &name)) {
                let error = Error::invalid(format_args!("WITH defines \"{name}\" twice"));
                return Err(error.at(convert_span(alias.name.span)));
            }
            let defined = self.ctes.len();
            self.ctes.extend(recursive.then(|| Cte { name: name.clone(), body: None }));
            let Query { plan, mut names } = self.query(query)?;
            rename_columns(&mut names, alias)?;
            self.ctes.truncate(defined);
            self.ctes.push(Cte { name, body: Some((self.ids.share(plan), names)) });
        }
        Ok(())
    }

    fn set_expr(&mut self, body: &ast::SetExpr) -> Result<Query> {
        match body {
            ast::SetExpr::Select(select) => self.select(select, None),
            ast::SetExpr::Query(query) => self.query(query),
            ast::SetExpr::Values(values) => self.values(values),
            ast::SetExpr::SetOperation { .. } => self.set_operations(body),
            ast::SetExpr::Table(_) => Err(Error::unsupported("TABLE as a query")),
            ast::SetExpr::Insert(_) | ast::SetExpr::Update(_) | ast::SetExpr::Delete(_) | ast::SetExpr::Merge(_) => {
                Err(Error::unsupported("changing a table inside a query"))
            }
        }
    }

    /// A chain of set operations, from left to right. A run of unions becomes one node, however long it is.
    fn set_operations(&mut self, mut body: &ast::SetExpr) -> Result<Query> {
        let mut steps = Vec::new();
        while let ast::SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            steps.push((op, set_quantifier, &**right));
            body = left;
        }
        let Query { plan, names } = self.set_expr(body)?;
        let (mut arms, mut is_distinct) = (vec![plan], false);
        for (op, quantifier, right) in steps.into_iter().rev() {
            let keeps_duplicates = match (op, quantifier) {
                (_, SetQuantifier::None | SetQuantifier::Distinct) => false,
                (SetOperator::Union, SetQuantifier::All) => true,
                _ => return Err(Error::unsupported(format_args!("{op} {quantifier}")).at(self.span(right))),
            };
            let arm = self.set_expr(right)?;
            if arm.names.len() != names.len() {
                let message = format!("the sides of {op} have {} and {} columns", names.len(), arm.names.len());
                return Err(Error::invalid(message).at(self.span(right)));
            }
            if *op != SetOperator::Union || (is_distinct && keeps_duplicates) {
                arms = vec![self.union(arms, is_distinct)?];
            }
            arms.push(arm.plan);
            is_distinct = *op == SetOperator::Union && !keeps_duplicates;
            if *op != SetOperator::Union {
                arms = vec![self.compare_sides(arms, *op == SetOperator::Intersect)?];
            }
        }
        Ok(Query { plan: self.union(arms, is_distinct)?, names })
    }

    fn union(&self, arms: Vec<Plan>, is_distinct: bool) -> Result<Plan> {
        let arms = match <[Plan; 1]>::try_from(arms) {
            Ok([only]) => return check_depth(&only).map(|()| only),
            Err(arms) => arms,
        };
        let columns = arms.iter().map(|arm| arm.fields().into_iter().map(Expr::from).collect_vec()).collect_vec();
        let field = |(at, first): (usize, &Field)| {
            Ok(self.ids.field(first.name.clone(), common_type(columns.iter().map(|arm| &arm[at]))?))
        };
        let fields: Vec<Field> = arms[0].fields().iter().enumerate().map(field).collect::<Result<_>>()?;
        let inputs = arms.into_iter().zip(columns).map(|(arm, columns)| {
            let converted = columns.into_iter().zip(&fields).map(|(it, to)| Ok(self.ids.column(it.cast(&to.ty)?)));
            Ok(arm.project(converted.collect::<Result<Vec<_>>>()?))
        });
        let union = Plan::Union { inputs: inputs.collect::<Result<_>>()?, fields };
        check_depth(&union)?;
        Ok(if is_distinct { union.distinct() } else { union })
    }

    /// `INTERSECT` or `EXCEPT`: tags the two sides, groups their union, and looks at the tags of each group.
    fn compare_sides(&self, sides: Vec<Plan>, is_intersect: bool) -> Result<Plan> {
        let tag = |(side, tag): (Plan, i64)| side.extend([(self.ids.field("side", Type::Int64), Expr::bigint(tag))]);
        let union = self.union(sides.into_iter().zip(0..).map(tag).collect(), false)?;
        let mut fields = union.fields();
        let tag = fields.pop().map(Expr::from).into_iter().collect_vec();
        let [first, last] = ["first_side", "last_side"].map(|name| self.ids.field(name, Type::Int64));
        let (min, max) = (AggregateCall::new("min", tag.clone())?, AggregateCall::new("max", tag)?);
        let groups =
            union.aggregate(unchanged(fields.clone()).collect(), vec![(first.clone(), min), (last.clone(), max)]);
        let is = |field: Field, tag| Expr::from(field).compared(Comparison::Eq, Expr::bigint(tag));
        Ok(groups.filter([is(first, 0), is(last, is_intersect.into())]).select(fields))
    }

    fn values(&mut self, values: &ast::Values) -> Result<Query> {
        let ast::Values { explicit_row: _, value_keyword: _, rows } = values;
        let width = rows.first().map_or(0, |row| row.content.len());
        if let Some(row) = rows.iter().find(|row| row.content.len() != width || width == 0) {
            let span = convert_span(row.opening_token.0.span.union(&row.closing_token.0.span));
            return Err(Error::invalid("the rows of VALUES must all have the same number of values").at(span));
        }
        let (mut rows, _) = self.within(Frame::plain(Scope::default(), "VALUES"), |binder| {
            rows.iter().map(|row| binder.exprs(&row.content)).collect::<Result<Vec<_>>>()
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
            Ok(input.project(fields.iter().map(|field| self.ids.like(field)).zip(row)))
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
    fn row_count(&mut self, count: Option<&ast::Expr>, clause: &'static str) -> Result<Option<usize>> {
        let Some(count) = count else { return Ok(None) };
        let (bound, _) = self.within(Frame::plain(Scope::default(), clause), |binder| binder.expr(count))?;
        let rows = || {
            refuse([(!bound.columns().is_empty(), &format!("a {clause} that is not a constant"))])?;
            match bound.cast(&Type::Int64)?.constant_value()? {
                Value::Int(..0) => Err(Error::invalid(format_args!("{clause} cannot be negative"))),
                value => Ok(value.as_int().map(|rows| usize::try_from(rows).unwrap_or(usize::MAX))),
            }
        };
        rows().map_err(|error| error.at(self.span(count)))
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

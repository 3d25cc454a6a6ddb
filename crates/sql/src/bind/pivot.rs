//! `PIVOT`, which is a grouping with one filtered aggregate for each value, and `UNPIVOT`, which repeats rows.

use itertools::Itertools;
use rddql_expr::{AggregateCall, Comparison, Error, Expr, Field, Result, Type, common_type};
use sqlparser::ast::{self, ExprWithAlias, PivotValueSource};

use super::define::distinct_names;
use super::from::Source;
use super::function::Call;
use super::scope::{Frame, Stage};
use super::select::Item;
use super::{Binder, Query, refuse};
use crate::parse::marker;
use crate::plan::Plan;
use crate::scalar::{Columns, ExprExt, Substitution};

/// The most columns that `PIVOT` makes.
const MAX_COLUMNS: usize = 10_000;

/// The rows that one column of a pivot takes, and its name.
#[derive(Clone)]
struct Cell {
    name: String,
    condition: Expr,
}

impl Binder<'_> {
    pub(super) fn pivot(
        &mut self,
        source: Source,
        measures: &[ExprWithAlias],
        on: &[ast::Expr],
        values: &PivotValueSource,
        default: Option<&ast::Expr>,
    ) -> Result<Query> {
        let by = match default {
            None => None,
            Some(ast::Expr::Function(by)) if by.name.0[0].as_ident().and_then(marker).is_some() => {
                Some(Call::new(by)?.args)
            }
            Some(_) => return Err(Error::unsupported("DEFAULT ON NULL")),
        };
        let ((cells, results, by), frame) = self.within(Frame::new(source.scope), |binder| {
            let results = binder.exprs(measures.iter().map(|measure| &measure.expr))?;
            binder.before(Stage::Aggregate, "PIVOT", |binder| {
                let by = by.map(|keys| keys.into_iter().map(|key| binder.item(key)).collect::<Result<Vec<_>>>());
                Ok((binder.cells(&source.plan, on, values)?, results, by.transpose()?))
            })
        })?;
        let mut read = Columns::default();
        read.include(frame.aggregates.iter().flat_map(|(_, call)| call.exprs()));
        read.include(cells.iter().map(|cell| &cell.condition));
        read.extend(frame.mentions.iter().map(|(field, _)| field));
        let unread = frame.scope.star(None).filter(|column| !read.has(&column.field));
        let by = by.unwrap_or_else(|| unread.map(Item::from).collect());
        let (mut names, keys): (Vec<_>, Vec<_>) =
            by.into_iter().map(|key| (key.name.clone(), (self.ids.field(key.name, key.expr.ty()), key.expr))).unzip();
        let mut columns = keys.iter().map(|(field, _)| (field.clone(), field.clone().into())).collect_vec();
        let mut aggregates = Vec::new();
        for cell in &cells {
            let filtered = frame.aggregates.iter().map(|(field, call)| {
                let filter = Expr::and([cell.condition.clone()].into_iter().chain(call.filter.clone()));
                aggregates.push((self.ids.like(field), AggregateCall { filter: Some(filter), ..call.clone() }));
                (field.clone(), aggregates[aggregates.len() - 1].0.clone())
            });
            let filtered: Substitution = filtered.collect();
            for (ExprWithAlias { expr, alias }, result) in measures.iter().zip(&results) {
                if !result.columns().into_iter().all(|field| filtered.get(field).is_some()) {
                    return Err(Error::invalid("PIVOT needs an aggregate here").at(self.span(expr)));
                }
                let suffix =
                    alias.as_ref().map(|it| it.value.clone()).or((measures.len() > 1).then(|| expr.to_string()));
                names.push([cell.name.clone()].into_iter().chain(suffix).join("_"));
                columns.push((
                    self.ids.field(names[names.len() - 1].as_str(), result.ty()),
                    filtered.applied(result.clone()),
                ));
            }
        }
        let (mut keys, arguments) = (keys, aggregates.iter_mut().flat_map(|(_, call)| call.exprs_mut()));
        let plan = self.join_subqueries(source.plan, keys.iter_mut().map(|(_, key)| key).chain(arguments).collect())?;
        if columns.is_empty() {
            return Err(Error::invalid("PIVOT finds no values, and so has no columns"));
        }
        Ok(Query { plan: plan.aggregate(keys, aggregates).project(columns), names: distinct_names(&names) })
    }

    /// One cell for each listed value, or for each combination of the values of the columns in `on`.
    fn cells(&mut self, rows: &Plan, on: &[ast::Expr], values: &PivotValueSource) -> Result<Vec<Cell>> {
        let mut each = Vec::new();
        match (values, on) {
            (PivotValueSource::List(values), _) => {
                let columns = self.pivot_columns(on)?;
                let cell = |it: &ExprWithAlias| self.listed_cell(&columns, &it.expr, it.alias.as_ref());
                each.push(values.iter().map(cell).collect::<Result<Vec<_>>>()?);
            }
            (PivotValueSource::Subquery(query), [_]) => {
                let (column, values) = (self.pivot_columns(on)?.remove(0), self.query(query)?.plan);
                each.push(self.found_cells(&column, values)?);
            }
            (PivotValueSource::Any(order), _) if order.is_empty() => {
                for column in on {
                    each.push(self.cells_of(rows, column)?);
                }
            }
            _ => return Err(Error::unsupported("this list of values in PIVOT")),
        }
        if each.iter().fold(1usize, |count, cells| count.saturating_mul(cells.len())) > MAX_COLUMNS {
            return Err(Error::invalid(format_args!("PIVOT would make more than {MAX_COLUMNS} columns")));
        }
        let combine = |cells: Vec<Cell>| Cell {
            name: cells.iter().map(|cell| &cell.name).join("_"),
            condition: Expr::and(cells.into_iter().map(|cell| cell.condition)),
        };
        Ok(each.into_iter().multi_cartesian_product().map(combine).collect())
    }

    /// Binds the columns of `ON`, and notes that they are no keys even if they have no values.
    fn pivot_columns(&mut self, on: &[ast::Expr]) -> Result<Vec<Expr>> {
        let columns = self.exprs(on)?;
        self.frame().mentions.extend(columns.iter().flat_map(Expr::columns).map(|field| (field.clone(), None)));
        Ok(columns)
    }

    /// The cells of `column` or of `column IN (values)`.
    fn cells_of(&mut self, rows: &Plan, column: &ast::Expr) -> Result<Vec<Cell>> {
        match column {
            ast::Expr::Nested(inner) => self.cells_of(rows, inner),
            ast::Expr::In { expr, target: ast::InTarget::List(values), negated: false, global: false } => {
                let columns = self.pivot_columns(std::slice::from_ref(expr))?;
                values.iter().map(|value| self.listed_cell(&columns, value, None)).collect()
            }
            _ => {
                let mut column = self.pivot_columns(std::slice::from_ref(column))?.remove(0);
                let original = column.clone();
                let rows = self.join_subqueries(rows.clone(), vec![&mut column])?;
                self.found_cells(&original, rows.project([self.ids.column(column)]))
            }
        }
    }

    /// Runs `values`, and makes a cell of each distinct one but NULL.
    fn found_cells(&self, column: &Expr, values: Plan) -> Result<Vec<Cell>> {
        let [Field { ty, .. }] = &values.fields()[..] else {
            return Err(Error::invalid("the values of PIVOT must be one column"));
        };
        let found = Plan::Limit { input: Box::new(values.distinct()), offset: 0, count: Some(MAX_COLUMNS + 2) };
        let found = self.evaluate(found, "PIVOT")?.into_iter().flatten().filter(|value| !value.is_null());
        let cell = |value: rddql_expr::Value| {
            let name = value.to_text(ty);
            Ok(Cell {
                name,
                condition: Expr::compare(Comparison::Eq, column.clone(), Expr::Literal(value, ty.clone()))?,
            })
        };
        found.sorted_by(|a, b| a.compare(b)).map(cell).collect()
    }

    fn listed_cell(&mut self, columns: &[Expr], values: &ast::Expr, alias: Option<&ast::Ident>) -> Result<Cell> {
        let values = parts(values);
        if values.len() != columns.len() {
            return Err(Error::invalid(format_args!("each value of PIVOT needs {} parts", columns.len())));
        }
        let (mut names, mut conditions) = (Vec::new(), Vec::new());
        for (column, value) in columns.iter().zip(values) {
            // A bare word is a value here, as in DuckDB.
            let value =
                if let ast::Expr::Identifier(word) = value { Expr::text(&word.value) } else { self.expr(value)? };
            refuse([(!value.columns().is_empty(), "a value of PIVOT that is not a constant")])?;
            names.push(value.constant_value()?.to_text(&value.ty()));
            conditions.push(Expr::compare(Comparison::NotDistinct, column.clone(), value)?);
        }
        Ok(Cell { name: alias.map_or(names.join("_"), |alias| alias.value.clone()), condition: Expr::and(conditions) })
    }

    pub(super) fn unpivot(
        &mut self,
        source: Source,
        name: &ast::Ident,
        values: &ast::Expr,
        columns: &[ExprWithAlias],
        keeps_nulls: bool,
    ) -> Result<Query> {
        let value_names = parts(values).iter().map(|value| match value {
            ast::Expr::Identifier(name) => Ok(name.value.clone()),
            other => Err(Error::invalid(format_args!("{other} is not a name for the values of UNPIVOT"))),
        });
        let value_names: Vec<_> = value_names.collect::<Result<_>>()?;
        let (mut rows, frame) = self.within(Frame::plain(source.scope, "UNPIVOT"), |binder| {
            let rows = columns.iter().map(|column| binder.unpivoted(column, value_names.len()));
            rows.flatten_ok().collect::<Result<Vec<_>>>()
        })?;
        let mut read = Columns::default();
        read.include(rows.iter().flatten());
        let kept = frame.scope.star(None).filter(|column| !read.has(&column.field)).collect_vec();
        let mut names = kept.iter().map(|column| column.name.to_string()).collect_vec();
        names.extend([name.value.clone()].into_iter().chain(value_names.clone()));
        let input = Box::new(self.join_subqueries(source.plan, rows.iter_mut().flatten().collect())?);
        let mut fields = kept.iter().map(|column| column.field.clone()).collect_vec();
        let kept = fields.iter().cloned().map(Expr::from).collect_vec();
        fields.push(self.ids.field(name.value.as_str(), Type::Text));
        for (name, at) in value_names.into_iter().zip(1..) {
            let ty = common_type(rows.iter().map(|row| &row[at]))?;
            rows.iter_mut().try_for_each(|row| row[at].take().cast(&ty).map(|value| row[at] = value))?;
            fields.push(self.ids.field(name, ty));
        }
        let has_value = fields[kept.len() + 1..].iter().map(|field| Expr::from(field.clone()).null_test().negated());
        let conditions = has_value.filter(|_| !keeps_nulls).collect_vec();
        let projections = rows.into_iter().map(|row| [kept.clone(), row].concat()).collect();
        Ok(Query { plan: Plan::Expand { input, fields, projections }.filter(conditions), names })
    }

    /// The name and the `width` values of each row that one item of `UNPIVOT`'s list makes.
    fn unpivoted(&mut self, item: &ExprWithAlias, width: usize) -> Result<Vec<Vec<Expr>>> {
        let row = |values: Vec<Expr>| {
            let own = || values.iter().filter_map(|value| value.columns().first().map(|it| it.name.clone())).join("_");
            let name = item.alias.as_ref().map_or_else(own, |alias| alias.value.clone());
            [vec![Expr::text(&name)], values].concat()
        };
        let mut rows = Vec::new();
        match parts(&item.expr) {
            values if values.len() != width => {
                return Err(Error::invalid(format_args!("each item of UNPIVOT needs {width} columns")));
            }
            [single] => rows.extend(self.expanded(single, Self::expr)?.into_iter().map(|(_, value)| vec![value])),
            values => rows.push(self.exprs(values)?),
        }
        // A column goes by the name that the table's alias gives it.
        for value in rows.iter_mut().flatten() {
            value.rewrite(&mut |expr| {
                if let Expr::Column(field) = expr
                    && let Some(column) = self.frame().scope.star(None).find(|column| column.field == *field)
                {
                    field.name = column.name.clone();
                }
                Ok(())
            })?;
        }
        Ok(rows.into_iter().map(row).collect())
    }
}

/// The parts of `(a, b)`, or else the one value.
fn parts(expr: &ast::Expr) -> &[ast::Expr] {
    match expr {
        ast::Expr::Tuple(parts) => parts,
        ast::Expr::Nested(inner) => parts(inner),
        single => std::slice::from_ref(single),
    }
}

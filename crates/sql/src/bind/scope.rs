//! What a column's name means.

use std::sync::Arc;

use itertools::Itertools;
use rddql_expr::{AggregateCall, Error, Expr, Field, Result, Span};
use sqlparser::ast::Ident;

use super::{Binder, same_name, unknown};
use crate::parse::convert_span;

/// The columns that a `FROM` clause, or a part of one, offers.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub columns: Vec<ScopeColumn>,
}

#[derive(Clone)]
pub(super) struct ScopeColumn {
    pub table: Option<Arc<str>>,
    pub name: Arc<str>,
    pub field: Field,
    /// Whether `USING` has merged it with another, so that only its qualified name still finds it.
    pub is_merged: bool,
}

/// One query whose expressions are being bound.
#[derive(Default)]
pub(super) struct Frame {
    pub scope: Scope,
    /// The items of the select list that have an alias, as far as they are bound.
    pub aliases: Vec<(String, Expr)>,
    /// The aggregate calls met so far, each with the column that stands for it.
    pub aggregates: Vec<(Field, AggregateCall)>,
    /// The clause being bound, if it admits no aggregate.
    pub bans_aggregates: Option<&'static str>,
    /// The grouping keys, while `HAVING` is bound. There an alias wins over a column that is not one of them.
    pub having_keys: Option<Vec<Expr>>,
    /// Where each column is named outside an aggregate, to point at one that turns out not to be grouped.
    pub mentions: Vec<(Field, Option<Span>)>,
}

impl Scope {
    pub fn new(table: Option<&str>, columns: impl IntoIterator<Item = (Arc<str>, Field)>) -> Self {
        let table: Option<Arc<str>> = table.map(Arc::from);
        let column = |(name, field)| ScopeColumn { table: table.clone(), name, field, is_merged: false };
        Self { columns: columns.into_iter().map(column).collect() }
    }

    /// The columns that `*` or `table.*` stands for.
    pub fn star<'a>(&'a self, table: Option<&'a Ident>) -> impl Iterator<Item = &'a ScopeColumn> {
        self.columns.iter().filter(move |column| column.is_in(table))
    }

    pub fn tables(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter_map(|column| column.table.as_deref()).dedup()
    }

    /// The position of the column with this name. It is an error if there are two.
    pub fn find(&self, table: Option<&Ident>, name: &Ident) -> Result<Option<usize>> {
        let mut found = self.columns.iter().positions(|it| same_name(&it.name, &name.value) && it.is_in(table));
        let first = found.next();
        let Some(second) = found.next() else { return Ok(first) };
        let tables = first.into_iter().chain([second]).filter_map(|at| self.columns[at].table.as_ref());
        let hint = tables.dedup().collect_tuple().map(|(a, b)| format!("write {a}.{name} or {b}.{name}"));
        let error = Error::invalid(format_args!("the column name \"{}\" is ambiguous", name.value));
        Err(error.with_hint(hint).at(convert_span(name.span)))
    }
}

impl ScopeColumn {
    pub fn is_in(&self, table: Option<&Ident>) -> bool {
        match table {
            Some(table) => self.table.as_ref().is_some_and(|own| same_name(own, &table.value)),
            None => !self.is_merged,
        }
    }
}

impl Frame {
    /// A frame for a clause that admits no aggregate.
    pub fn plain(scope: Scope, clause: &'static str) -> Self {
        Self { scope, bans_aggregates: Some(clause), ..Self::default() }
    }

    /// Makes `alias` stand for `expr`. An aggregate's column takes the name, for plans to show.
    pub fn define_alias(&mut self, alias: &str, mut expr: Expr) -> Expr {
        if let Some((field, _)) = self.aggregates.iter_mut().find(|(field, _)| expr.as_column() == Some(field)) {
            field.name = alias.into();
            expr = field.clone().into();
        }
        self.aliases.push((alias.to_string(), expr.clone()));
        expr
    }

    pub fn has_aggregate(&self, expr: &Expr) -> bool {
        expr.columns().into_iter().any(|read| self.aggregates.iter().any(|(field, _)| field == read))
    }
}

impl Binder<'_> {
    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("expressions are bound within a frame")
    }

    /// Runs `bind` with `frame` as the innermost one, and hands the frame back.
    pub(super) fn within<T>(&mut self, frame: Frame, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Frame)> {
        self.frames.push(frame);
        let bound = bind(self)?;
        Ok((bound, self.frames.pop().expect("pushed above")))
    }

    /// A name means a column of this query, else an alias in its select list, else a column of an enclosing query.
    pub(super) fn column(&mut self, table: Option<&Ident>, name: &Ident) -> Result<Expr> {
        let innermost = self.frames.len() - 1;
        for (level, frame) in self.frames.iter_mut().enumerate().rev() {
            let mut aliases = frame.aliases.iter().rev().filter(|_| table.is_none() && level == innermost);
            let alias = aliases.find(|(alias, _)| same_name(alias, &name.value)).map(|(_, expr)| expr);
            let field = frame.scope.find(table, name)?.map(|at| frame.scope.columns[at].field.clone());
            let is_ungrouped = |field: &Field| {
                let keys = frame.having_keys.as_ref().filter(|_| frame.bans_aggregates.is_none());
                keys.is_some_and(|keys| !keys.iter().any(|key| key.as_column() == Some(field)))
            };
            match (field, alias) {
                (Some(field), alias) if alias.is_none() || !is_ungrouped(&field) => {
                    if frame.bans_aggregates.is_none() {
                        let span = table.map_or(name.span, |table| table.span.union(&name.span));
                        frame.mentions.push((field.clone(), convert_span(span)));
                    }
                    return Ok(field.into());
                }
                (_, Some(expr)) => {
                    let expr = expr.clone();
                    return self.reuse_alias(expr).map_err(|error| error.at(convert_span(name.span)));
                }
                _ => {}
            }
        }
        Err(self.unknown_column(table, name))
    }

    fn reuse_alias(&mut self, expr: Expr) -> Result<Expr> {
        if expr.is_volatile() {
            return Err(Error::unsupported("reusing the alias of a volatile expression"));
        }
        if self.frame().has_aggregate(&expr) {
            self.check_aggregate_allowed()?;
        }
        self.repeat(&expr)
    }

    pub(super) fn check_aggregate_allowed(&mut self) -> Result<()> {
        match self.frame().bans_aggregates {
            Some(clause) => Err(Error::invalid(format_args!("an aggregate cannot be used in {clause}"))),
            None => Ok(()),
        }
    }

    fn unknown_column(&self, table: Option<&Ident>, name: &Ident) -> Error {
        let scopes = || self.frames.iter().rev().map(|frame| &frame.scope);
        let mut columns = scopes().flat_map(|scope| scope.star(table)).map(|column| &column.name).peekable();
        match table {
            Some(table) if columns.peek().is_none() => unknown("table", table, scopes().flat_map(Scope::tables)),
            _ => unknown("column", name, columns),
        }
    }
}

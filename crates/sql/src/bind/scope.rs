//! What a column's name means.

use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use rddql_expr::{AggregateCall, Error, Expr, Field, Result, Span};
use sqlparser::ast::{self, Ident};

use super::star::Expansion;
use super::window::Window;
use super::{Binder, same_name, unknown};
use crate::parse::convert_span;

/// The columns that a `FROM` clause, or a part of one, offers.
#[derive(Clone, Default)]
pub(super) struct Scope {
    columns: Vec<ScopeColumn>,
    /// The positions of the columns by their lower-case names, once a name is looked up.
    index: OnceCell<HashMap<String, Vec<usize>>>,
}

#[derive(Clone)]
pub(super) struct ScopeColumn {
    pub table: Option<Arc<str>>,
    pub name: Arc<str>,
    pub field: Field,
    /// Whether `USING` has merged it with another, so that only its qualified name still finds it.
    pub is_merged: bool,
    /// Whether the name of its table finds it too, where no column has that name.
    pub answers_to_table: bool,
}

/// The steps of a query that compute calls of their own, in the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Aggregate,
    Window,
    Unnest,
}

/// One query whose expressions are being bound.
#[derive(Default)]
pub(super) struct Frame {
    pub scope: Scope,
    /// The items of the select list that have an alias, as far as they are bound.
    pub aliases: Vec<(String, Expr)>,
    /// The aggregate calls met so far, each with the column that stands for it.
    pub aggregates: Vec<(Field, AggregateCall)>,
    aggregate_positions: HashMap<AggregateCall, usize>,
    /// Likewise the arguments of each call of `GROUPING`.
    pub groupings: Vec<(Field, Vec<Expr>)>,
    /// The column of each, by its text.
    pub scalar_subqueries: HashMap<String, Expr>,
    pub windows: Vec<Window>,
    pub unnests: Vec<(Field, Expr)>,
    pub named_windows: Vec<ast::NamedWindowDefinition>,
    /// Those of the lambdas around the expression being bound, the innermost last.
    lambda_parameters: Vec<Field>,
    /// Set where `COLUMNS` may stand.
    pub expansion: Option<Expansion>,
    /// The stage before which the clause being bound is computed, with the clause's name.
    precedes: Option<(Stage, &'static str)>,
    /// The grouping keys, while `HAVING` is bound. There an alias wins over a column that is not one of them.
    pub having_keys: Option<Vec<Expr>>,
    /// Where each column is named outside an aggregate, to point at one that turns out not to be grouped.
    pub mentions: Vec<(Field, Option<Span>)>,
}

impl Scope {
    pub fn new(table: Option<&str>, columns: impl IntoIterator<Item = (Arc<str>, Field)>) -> Self {
        let table: Option<Arc<str>> = table.map(Arc::from);
        let column = |(name, field)| ScopeColumn::new(table.clone(), name, field);
        columns.into_iter().map(column).collect()
    }

    pub fn columns(&self) -> &[ScopeColumn] {
        &self.columns
    }

    pub fn columns_mut(&mut self) -> &mut Vec<ScopeColumn> {
        self.index.take();
        &mut self.columns
    }

    /// These columns, then those of `right`.
    pub fn beside(self, right: Scope) -> Self {
        self.columns.into_iter().chain(right.columns).collect()
    }

    /// The columns that `*` or `table.*` stands for.
    pub fn star<'a>(&'a self, table: Option<&'a Ident>) -> impl Iterator<Item = &'a ScopeColumn> {
        self.columns.iter().filter(move |column| column.is_in(table))
    }

    pub fn has(&self, field: &Field) -> bool {
        self.columns.iter().any(|column| column.field == *field)
    }

    pub fn tables(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter_map(|column| column.table.as_deref()).dedup()
    }

    /// The position of the column with this name. It is an error if there are two.
    pub fn find(&self, table: Option<&Ident>, name: &Ident) -> Result<Option<usize>> {
        let index = self.index.get_or_init(|| {
            self.columns.iter().map(|column| column.name.to_lowercase()).zip(0..).into_group_map().into_iter().collect()
        });
        let named = index.get(&name.value.to_lowercase()).into_iter().flatten().copied();
        let mut found = named.filter(|&at| self.columns[at].is_in(table));
        let answers = |it: &ScopeColumn| it.answers_to_table && it.is_in(table) && it.is_in(Some(name));
        let first = found.next().or_else(|| self.columns.iter().position(answers));
        let Some(second) = found.next() else { return Ok(first) };
        let tables = first.into_iter().chain([second]).filter_map(|at| self.columns[at].table.as_ref());
        let hint = tables.dedup().collect_tuple().map(|(a, b)| format!("write {a}.{name} or {b}.{name}"));
        let error = Error::invalid(format_args!("the column name \"{}\" is ambiguous", name.value));
        Err(error.with_hint(hint).at(convert_span(name.span)))
    }
}

impl FromIterator<ScopeColumn> for Scope {
    fn from_iter<I: IntoIterator<Item = ScopeColumn>>(columns: I) -> Self {
        Self { columns: columns.into_iter().collect(), index: OnceCell::new() }
    }
}

impl ScopeColumn {
    pub fn new(table: Option<Arc<str>>, name: Arc<str>, field: Field) -> Self {
        Self { table, name, field, is_merged: false, answers_to_table: false }
    }

    pub fn is_in(&self, table: Option<&Ident>) -> bool {
        match table {
            Some(table) => self.table.as_ref().is_some_and(|own| same_name(own, &table.value)),
            None => !self.is_merged,
        }
    }
}

impl Frame {
    pub fn new(scope: Scope) -> Self {
        Self { scope, ..Self::default() }
    }

    /// A frame for a clause that admits no aggregate.
    pub fn plain(scope: Scope, clause: &'static str) -> Self {
        Self { scope, precedes: Some((Stage::Aggregate, clause)), ..Self::default() }
    }

    /// The column that stands for `call`: that of an equal call, or else `field`.
    pub fn note_aggregate(&mut self, field: Field, call: AggregateCall) -> Field {
        let next = self.aggregates.len();
        let is_volatile = call.exprs().any(Expr::is_volatile);
        let at = if is_volatile { next } else { *self.aggregate_positions.entry(call.clone()).or_insert(next) };
        if at == next {
            self.aggregates.push((field, call));
        }
        self.aggregates[at].0.clone()
    }

    /// Makes `alias` stand for `expr`. An aggregate's column takes the name, for plans to show.
    pub fn define_alias(&mut self, alias: &str, mut expr: Expr) -> Expr {
        if let Some((field, _)) = self.aggregates.last_mut().filter(|(field, _)| expr.as_column() == Some(field)) {
            field.name = alias.into();
            expr = field.clone().into();
        }
        self.aliases.push((alias.to_string(), expr.clone()));
        expr
    }

    /// The stages whose results `expr` reads.
    pub fn stages<'a>(&'a self, expr: &'a Expr) -> impl Iterator<Item = Stage> + 'a {
        fn lists<T>(calls: &[(Field, T)], field: &Field) -> bool {
            calls.iter().any(|(own, _)| own == field)
        }
        expr.columns().into_iter().filter_map(|read| match () {
            () if lists(&self.aggregates, read) || lists(&self.groupings, read) => Some(Stage::Aggregate),
            () if self.windows.iter().any(|window| lists(&window.calls, read)) => Some(Stage::Window),
            () => lists(&self.unnests, read).then_some(Stage::Unnest),
        })
    }

    /// Whether `expr` can be computed only after the grouping.
    pub fn reads_groups(&self, expr: &Expr) -> bool {
        let is_read = |field: &Field| expr.columns().contains(&field);
        self.stages(expr).any(|stage| stage != Stage::Unnest)
            || self.unnests.iter().any(|(field, list)| is_read(field) && self.reads_groups(list))
    }

    pub fn check_admits(&self, stage: Stage) -> Result<()> {
        let Some((_, clause)) = self.precedes.filter(|(later, _)| stage >= *later) else { return Ok(()) };
        let call = match stage {
            Stage::Aggregate => "an aggregate",
            Stage::Window => "a window function",
            Stage::Unnest => "UNNEST",
        };
        Err(Error::invalid(format_args!("{call} cannot be used in {clause}")))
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

    /// Binds a clause that is computed before `stage`, and so cannot use its calls or those of a later one.
    pub(super) fn before<T>(
        &mut self,
        stage: Stage,
        clause: &'static str,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let enclosing = self.frame().precedes.replace((stage, clause));
        let bound = bind(self)?;
        self.frame().precedes = enclosing;
        Ok(bound)
    }

    pub(super) fn with_lambda_parameters<T>(&mut self, fields: &[Field], bind: impl FnOnce(&mut Self) -> T) -> T {
        let enclosing = self.frame().lambda_parameters.len();
        self.frame().lambda_parameters.extend_from_slice(fields);
        let bound = bind(self);
        self.frame().lambda_parameters.truncate(enclosing);
        bound
    }

    /// What is computed by an operator of its own cannot see the parameters of a lambda around it.
    pub(super) fn check_outside_lambda<'f>(&mut self, read: impl IntoIterator<Item = &'f Field>) -> Result<()> {
        let parameters = &self.frame().lambda_parameters;
        match read.into_iter().find(|field| parameters.contains(field)) {
            Some(field) => {
                Err(Error::unsupported(format_args!("the lambda parameter \"{field}\" in this call or subquery")))
            }
            None => Ok(()),
        }
    }

    /// A name means a lambda's parameter, else a column of this query, else an alias in its select list, else what it
    /// means in the enclosing query.
    pub(super) fn column(&mut self, table: Option<&Ident>, name: &Ident) -> Result<Expr> {
        let innermost = self.frames.len() - 1;
        for (level, frame) in self.frames.iter_mut().enumerate().rev() {
            let mut parameters = frame.lambda_parameters.iter().rev().filter(|_| table.is_none());
            if let Some(parameter) = parameters.find(|parameter| same_name(&parameter.name, &name.value)) {
                return Ok(parameter.clone().into());
            }
            let reads_rows = matches!(frame.precedes, Some((Stage::Aggregate, _)));
            let field = frame.scope.find(table, name)?.map(|at| frame.scope.columns[at].field.clone());
            let is_ungrouped = |field: &Field| {
                let keys = frame.having_keys.as_ref().filter(|_| !reads_rows);
                keys.is_some_and(|keys| !keys.iter().any(|key| key.as_column() == Some(field)))
            };
            let may_be_alias = table.is_none() && field.as_ref().is_none_or(is_ungrouped);
            let alias = may_be_alias.then(|| frame.aliases.iter().rfind(|(alias, _)| same_name(alias, &name.value)));
            // A subquery sees only the aliases that are computed from the columns of the row.
            let is_seen = |expr: &&Expr| level == innermost || expr.columns().iter().all(|read| frame.scope.has(read));
            match (field, alias.flatten().map(|(_, expr)| expr).filter(is_seen)) {
                (Some(field), None) => {
                    if !reads_rows {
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
        self.check_allowed(&expr)?;
        self.repeat(&expr)
    }

    /// Fails if the clause being bound is computed before a call that `expr` reads.
    pub(super) fn check_allowed(&mut self, expr: &Expr) -> Result<()> {
        let frame = &*self.frame();
        frame.stages(expr).try_for_each(|stage| frame.check_admits(stage))
    }

    fn unknown_column(&self, table: Option<&Ident>, name: &Ident) -> Error {
        let scopes = || self.frames.iter().rev().map(|frame| &frame.scope);
        let mut columns = scopes().flat_map(|scope| scope.star(table)).map(|column| &column.name).peekable();
        match table {
            Some(table) if columns.peek().is_none() => unknown("table", table, scopes().flat_map(Scope::tables)),
            _ => match unknown("column", name, columns) {
                error if error.hint().is_none() && table.is_none() && name.quote_style == Some('"') => {
                    error.with_hint(format!("double quotes make a name; text takes single ones: '{}'", name.value))
                }
                error => error,
            },
        }
    }
}

//! `FROM`: tables, views and derived tables.

use std::sync::Arc;

use itertools::Itertools;
use rddql_expr::{Error, Result};
use sqlparser::ast::{self, Ident, JoinConstraint, TableFactor};

use super::define::distinct_names;
use super::query::rename_columns;
use super::read::READERS;
use super::scope::{Frame, Scope};
use super::{Binder, Query, refuse, same_name, simple_name, table_name, unknown};
use crate::TableInfo;
use crate::parse::{convert_span, marker};
use crate::plan::{JoinKind, Plan, Scan};

/// A plan with the names of its columns. The plan may have more columns, which no name reaches.
pub(super) struct Source {
    pub plan: Plan,
    pub scope: Scope,
}

impl Source {
    fn new(query: Query, table: Option<&str>) -> Self {
        let scope = Scope::new(table, distinct_names(&query.names).into_iter().map(Arc::from).zip(query.plan.fields()));
        Self { plan: query.plan, scope }
    }

    /// The rows of a table function. As in PostgreSQL, a bare alias also names its column.
    fn generated(query: Query, function: &str, alias: Option<&ast::TableAlias>) -> Result<Self> {
        let mut source = Self::new(query, Some(function)).aliased(alias)?;
        source.scope.columns_mut()[0].answers_to_table = alias.is_some_and(|alias| alias.columns.is_empty());
        Ok(source)
    }

    fn aliased(self, alias: Option<&ast::TableAlias>) -> Result<Self> {
        let Some(alias) = alias else { return Ok(self) };
        let (mut names, fields): (Vec<_>, Vec<_>) =
            self.scope.star(None).map(|column| (column.name.clone(), column.field.clone())).unzip();
        rename_columns(&mut names, alias)?;
        Ok(Self { plan: self.plan, scope: Scope::new(Some(&alias.name.value), names.into_iter().zip(fields)) })
    }
}

impl Binder<'_> {
    pub(super) fn from(&mut self, items: &[ast::TableWithJoins]) -> Result<Source> {
        let Some((first, rest)) = items.split_first() else {
            return Ok(Source { plan: Plan::unit(), scope: Scope::default() });
        };
        // The parser gets `USING SAMPLE` as the sample of a marker before all tables.
        if let TableFactor::Table { name, sample: sample @ Some(_), .. } = &first.relation
            && name.0[0].as_ident().and_then(marker).is_some()
        {
            let Source { plan, scope } = self.from(rest)?;
            return Ok(Source { plan: self.sample(plan, sample.as_ref())?, scope });
        }
        rest.iter().try_fold(self.joined_tables(first, &[])?, |left, item| {
            let right = self.joined_tables(item, &[&left.scope])?;
            self.join(left, JoinKind::Inner, right, &JoinConstraint::None)
        })
    }

    /// `before` is what stands to the left in `FROM`, which a lateral subquery may read.
    fn joined_tables(&mut self, item: &ast::TableWithJoins, before: &[&Scope]) -> Result<Source> {
        let ast::TableWithJoins { relation, joins } = item;
        let mut left = self.table_factor(relation, before)?;
        for join in joins {
            let right = self.table_factor(&join.relation, &[before, &[&left.scope]].concat())?;
            left = self.join_as(left, join, right).map_err(|error| error.at(self.span(&join.relation)))?;
        }
        Ok(left)
    }

    fn table_factor(&mut self, factor: &TableFactor, before: &[&Scope]) -> Result<Source> {
        self.table_factor_by_kind(factor, before).map_err(|error| error.at(self.span(factor)))
    }

    fn table_factor_by_kind(&mut self, factor: &TableFactor, before: &[&Scope]) -> Result<Source> {
        let (source, alias, sample) = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => {
                refuse([
                    (!with_hints.is_empty() || !index_directives.is_empty(), "a table hint"),
                    (version.is_some(), "a table version"),
                    (*with_ordinality && args.is_none(), "WITH ORDINALITY on a table"),
                    (args.as_ref().is_some_and(|args| args.settings.is_some()), "SETTINGS"),
                    (!partitions.is_empty(), "PARTITION"),
                    (json_path.is_some(), "a JSON path in FROM"),
                    (inheritance.is_some(), "table inheritance"),
                ])?;
                let source = match args {
                    Some(args) => self.function_table(name, &args.args, *with_ordinality, before, alias)?,
                    None => self.named_table(name)?.aliased(alias.as_ref())?,
                };
                (source, &None, sample.as_ref())
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                (self.function_table(name, args, *with_ordinality, before, alias)?, &None, None)
            }
            TableFactor::UNNEST { alias, array_exprs, with_offset, with_offset_alias: _, with_ordinality } => {
                refuse([(*with_offset, "WITH OFFSET")])?;
                let lists = array_exprs.iter().collect();
                let query = self.lateral(before, true, |binder| binder.generated("unnest", lists, *with_ordinality))?;
                (Source::generated(query, "unnest", alias.as_ref())?, &None, None)
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                let query = self.lateral(before, *lateral, |binder| binder.query(subquery))?;
                (Source::new(query, None), alias, sample.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                (self.joined_tables(table_with_joins, before)?, alias, None)
            }
            TableFactor::Pivot { table, aggregate_functions, value_column, value_source, default_on_null, alias } => {
                let table = self.table_factor(table, before)?;
                let query =
                    self.pivot(table, aggregate_functions, value_column, value_source, default_on_null.as_ref());
                (Source::new(query?, None), alias, None)
            }
            TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias } => {
                let (table, keeps_nulls) =
                    (self.table_factor(table, before)?, *null_inclusion == Some(ast::NullInclusion::IncludeNulls));
                (Source::new(self.unpivot(table, name, value, columns, keeps_nulls)?, None), alias, None)
            }
            TableFactor::MatchRecognize { .. } => return Err(Error::unsupported("MATCH_RECOGNIZE")),
            _ => return Err(Error::unsupported("this table function")),
        };
        Source { plan: self.sample(source.plan, sample)?, scope: source.scope }.aliased(alias.as_ref())
    }

    /// Binds with the tables to the left in sight. Without `LATERAL`, the standard gives a name to an enclosing query,
    /// so those tables are then the last place to look.
    fn lateral(
        &mut self,
        before: &[&Scope],
        is_said: bool,
        bind: impl FnOnce(&mut Self) -> Result<Query>,
    ) -> Result<Query> {
        let scope = before.iter().flat_map(|scope| scope.columns()).cloned().collect();
        let level = if is_said { self.frames.len() } else { 0 };
        self.frames.insert(level, Frame::plain(scope, "FROM"));
        let query = bind(self)?;
        self.frames.remove(level);
        Ok(query)
    }

    fn function_table(
        &mut self,
        name: &ast::ObjectName,
        args: &[ast::FunctionArg],
        numbered: bool,
        before: &[&Scope],
        alias: &Option<ast::TableAlias>,
    ) -> Result<Source> {
        let name = simple_name(name)?;
        let query = self.lateral(before, true, |binder| binder.table_function(name, args, numbered))?;
        if READERS.iter().any(|(reader, _)| same_name(reader, &name.value)) {
            return Source::new(query, Some(&name.value)).aliased(alias.as_ref());
        }
        Source::generated(query, &name.value, alias.as_ref())
    }

    fn named_table(&mut self, name: &ast::ObjectName) -> Result<Source> {
        let parts = name.0.iter().filter_map(ast::ObjectNamePart::as_ident).collect_vec();
        let (query, ident) = match parts.as_slice() {
            [cte] if let Some(query) = self.cte(&cte.value)? => (query, *cte),
            [.., schema, table] if same_name(&schema.value, "information_schema") => {
                (self.information_schema(table)?, *table)
            }
            _ => (self.stored(table_name(name)?)?, table_name(name)?),
        };
        // A file goes by its stem.
        let file_name = ident.value.rsplit(['/', '\\']).next().filter(|_| ident.quote_style == Some('\''));
        Ok(Source::new(query, Some(file_name.and_then(|name| name.split('.').next()).unwrap_or(&ident.value))))
    }

    /// All of a table or view of the catalog.
    pub(super) fn stored(&mut self, name: &Ident) -> Result<Query> {
        if let Some(view) = self.catalog.view(&name.value) {
            // The places within a view are not in this statement's text.
            let blame = |error: Error| match error.span() {
                Some(_) => Error::invalid(format_args!("in the view \"{}\": {error}", name.value)),
                None => error,
            };
            let has_spans = std::mem::take(&mut self.has_spans);
            let query = self.view(&name.value, &view).map_err(|error| blame(error).at(convert_span(name.span)));
            self.has_spans = has_spans;
            return query;
        }
        // A string is a path even if nothing in it says so.
        let is_bare_path =
            name.quote_style == Some('\'') && self.catalog.table(&name.value).is_ok_and(|it| it.is_none());
        let name =
            &if is_bare_path { Ident { value: format!("./{}", name.value), ..name.clone() } } else { name.clone() };
        let info = self.table_info(name)?;
        let fields = info.columns().iter().map(|(name, ty)| self.ids.field(name.as_str(), ty.clone()));
        let scan = Scan { table: name.value.clone(), columns: fields.zip(0..).collect(), filters: Vec::new() };
        Ok(Query { plan: Plan::Scan(scan), names: info.columns().iter().map(|(name, _)| name.clone()).collect() })
    }

    pub(super) fn table(&self, name: &ast::ObjectName) -> Result<(String, Arc<dyn TableInfo>)> {
        let name = table_name(name)?;
        if self.catalog.view(&name.value).is_some() {
            return Err(Error::invalid(format_args!("\"{}\" is a view", name.value)).at(convert_span(name.span)));
        }
        Ok((name.value.clone(), self.table_info(name)?))
    }

    fn table_info(&self, name: &Ident) -> Result<Arc<dyn TableInfo>> {
        match self.catalog.table(&name.value).map_err(|error| error.at(convert_span(name.span)))? {
            Some(info) => Ok(info),
            None => {
                let ctes = self.ctes.iter().map(|cte| cte.name.clone());
                Err(unknown("table", name, ctes.chain(self.catalog.table_names())))
            }
        }
    }
}

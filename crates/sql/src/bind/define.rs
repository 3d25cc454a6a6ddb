//! `CREATE`, `INSERT` and `DROP`. A constraint or option that the engine would not honour is refused by name.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use rddql_expr::{Error, Expr, Result, Type};
use sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use sqlparser::ast::{self, ColumnOption, Ident};

use super::scope::{Frame, Scope};
use super::statement::{IfExists, Statement};
use super::{Binder, Query, refuse, same_name, simple_name, table_name, types, unknown};
use crate::catalog::{ColumnDefinition, View};
use crate::parse::convert_span;
use crate::plan::Plan;

impl Binder<'_> {
    pub(super) fn create_table(&mut self, create: &ast::CreateTable) -> Result<Statement> {
        let ast::CreateTable { name, or_replace, if_not_exists, temporary, columns, constraints, query, .. } = create;
        if let Some(constraint) = constraints.first() {
            return Err(Error::unsupported(format_args!("the constraint {constraint}")).at(self.span(constraint)));
        }
        // The statement has some sixty options. It must equal one that has only those which are taken apart above.
        let bare = CreateTableBuilder::new(name.clone()).or_replace(*or_replace).if_not_exists(*if_not_exists);
        let bare = bare.temporary(*temporary).columns(columns.clone()).query(query.clone()).build();
        if bare.to_string() != create.to_string() {
            let (bare, whole) = (bare.to_string(), create.to_string());
            let own = bare.split(' ').collect::<HashSet<_>>();
            let option = whole.split(' ').filter(|word| !own.contains(word)).take(3).join(" ");
            return Err(Error::unsupported(format_args!("CREATE TABLE with {option}")));
        }
        let mut columns: Vec<_> = columns.iter().map(|column| self.column_definition(column)).collect::<Result<_>>()?;
        if let Some(twice) = columns.iter().map(|column| column.name.to_lowercase()).duplicates().next() {
            return Err(Error::invalid(format_args!("the table has two columns named \"{twice}\"")));
        }
        let rows = match query {
            Some(query) => self.query(query)?,
            None if columns.is_empty() => return Err(Error::invalid("a table needs a column")),
            None => Query { plan: Plan::empty(Vec::new()), names: Vec::new() },
        };
        if columns.is_empty() {
            let column = |(name, ty): (_, Type)| ColumnDefinition::new(name, types::storable(&ty));
            let types = rows.plan.fields().into_iter().map(|field| field.ty);
            columns = distinct_names(&rows.names).into_iter().zip(types).map(column).collect();
        }
        let filled = (0..if query.is_some() { columns.len() } else { 0 }).collect_vec();
        let rows = self.fit(rows.plan, &filled, &columns)?;
        let (name, if_exists) = (table_name(name)?.value.clone(), if_exists(*or_replace, *if_not_exists)?);
        Ok(Statement::CreateTable { name, if_exists, columns: columns.into(), rows })
    }

    fn column_definition(&mut self, column: &ast::ColumnDef) -> Result<ColumnDefinition> {
        let ast::ColumnDef { name, data_type, options } = column;
        let at_name = |error: Error| error.at(convert_span(name.span));
        let mut definition = ColumnDefinition::new(name.value.clone(), types::convert(data_type).map_err(at_name)?);
        for ast::ColumnOptionDef { name: _, option } in options {
            match option {
                ColumnOption::Null => {}
                ColumnOption::NotNull => definition.is_required = true,
                ColumnOption::Default(value) => definition.default = Some(Arc::new(value.clone())),
                other => return Err(at_name(Error::unsupported(format_args!("the constraint {other}")))),
            }
        }
        self.default_value(&definition)?;
        Ok(definition)
    }

    pub(super) fn default_value(&mut self, column: &ColumnDefinition) -> Result<Expr> {
        let Some(default) = &column.default else { return Ok(Expr::null(column.ty.clone())) };
        let (value, _) = self.within(Frame::plain(Scope::default(), "DEFAULT"), |binder| binder.expr(default))?;
        refuse([(!value.columns().is_empty(), "a subquery in DEFAULT")])?;
        value.cast(&column.ty)
    }

    pub(super) fn create_view(&mut self, create: &ast::CreateView) -> Result<Statement> {
        let ast::CreateView {
            or_alter,
            or_replace,
            materialized,
            secure,
            name,
            name_before_not_exists: _,
            columns,
            query,
            options,
            cluster_by,
            comment,
            with_no_schema_binding,
            if_not_exists,
            temporary: _,
            copy_grants,
            to,
            params,
        } = create;
        let has_options = *options != ast::CreateTableOptions::None || !cluster_by.is_empty() || comment.is_some();
        refuse([
            (*or_alter, "CREATE OR ALTER"),
            (*materialized, "a materialized view"),
            (*secure, "a secure view"),
            (has_options || *with_no_schema_binding || *copy_grants, "CREATE VIEW with options"),
            (to.is_some() || params.is_some(), "CREATE VIEW with options"),
            (columns.iter().any(|it| it.data_type.is_some() || it.options.is_some()), "a type in a view's columns"),
            (!self.parameters.is_empty(), "a parameter in a view"),
        ])?;
        let names = columns.iter().map(|column| column.name.value.clone()).collect();
        let (name, view) = (table_name(name)?.value.clone(), View { query: Arc::new((**query).clone()), names });
        self.view(&name, &view)?;
        Ok(Statement::CreateView { name, if_exists: if_exists(*or_replace, *if_not_exists)?, view })
    }

    pub(super) fn insert(&mut self, insert: &ast::Insert) -> Result<Statement> {
        let ast::Insert {
            insert_token: _,
            optimizer_hints: _,
            or,
            ignore,
            into: _,
            table,
            table_alias: _,
            columns: named,
            by_name,
            overwrite,
            source,
            assignments,
            partitioned,
            after_columns,
            overriding,
            has_table_keyword: _,
            on,
            returning,
            output,
            replace_into,
            priority,
            insert_alias,
            settings,
            format_clause,
            multi_table_insert_type,
            multi_table_into_clauses: _,
            multi_table_when_clauses: _,
            multi_table_else_clause: _,
        } = insert;
        refuse([
            (or.is_some() || *ignore || *replace_into || on.is_some(), "INSERT with a conflict clause"),
            (*overwrite, "INSERT OVERWRITE"),
            (returning.is_some() || output.is_some(), "RETURNING"),
            (partitioned.is_some() || !after_columns.is_empty(), "INSERT with PARTITION"),
            (!assignments.is_empty() || overriding.is_some() || priority.is_some(), "this form of INSERT"),
            (insert_alias.is_some() || settings.is_some() || format_clause.is_some(), "this form of INSERT"),
            (multi_table_insert_type.is_some(), "INSERT into several tables"),
        ])?;
        let ast::TableObject::TableName(name) = table else { return Err(Error::unsupported("INSERT into a query")) };
        let (table, info) = self.table(name)?;
        let Some(columns) = info.definitions() else {
            let error = Error::invalid(format_args!("\"{table}\" is read-only, as CREATE TABLE did not make it"));
            return Err(error.with_hint(format!("copy it: CREATE TABLE copy AS FROM {name}")).at(self.span(name)));
        };
        let position = |name: &Ident| {
            let found = columns.iter().position(|column| same_name(&column.name, &name.value));
            found.ok_or_else(|| unknown("column", name, columns.iter().map(|column| &column.name)))
        };
        let mut filled: Vec<_> = named.iter().map(|name| position(simple_name(name)?)).collect::<Result<_>>()?;
        if filled.is_empty() && source.is_some() {
            filled.extend(0..columns.len());
        }
        let plan = match source {
            None => Plan::unit(),
            Some(query) if *by_name => {
                let Query { plan, names } = self.query(query)?;
                filled = names.into_iter().map(|name| position(&Ident::new(name))).collect::<Result<_>>()?;
                plan
            }
            Some(query) => self.query_for(query, &filled.iter().map(|&at| &columns[at]).collect_vec())?.plan,
        };
        if let Some(&twice) = filled.iter().duplicates().next() {
            return Err(Error::invalid(format_args!("the column \"{}\" is given twice", columns[twice].name)));
        }
        Ok(Statement::Insert { table, rows: self.fit(plan, &filled, columns)? })
    }

    /// Rows for a table. The columns of `plan` go to the positions in `filled`, and the others get their defaults.
    fn fit(&mut self, plan: Plan, filled: &[usize], columns: &[ColumnDefinition]) -> Result<Query> {
        let given = plan.fields();
        if given.len() != filled.len() {
            return Err(Error::invalid(format_args!("{} values are given for {} columns", given.len(), filled.len())));
        }
        let mut values = vec![None; columns.len()];
        filled.iter().zip(given).for_each(|(&at, field)| values[at] = Some(Expr::from(field)));
        let fitted = columns.iter().zip(values).map(|(column, value)| {
            let value = value.map_or_else(|| self.default_value(column), |value| value.cast(&column.ty))?;
            Ok((self.ids.field(column.name.as_str(), column.ty.clone()), value))
        });
        let plan = plan.project(fitted.collect::<Result<Vec<_>>>()?);
        Ok(Query { plan, names: columns.iter().map(|column| column.name.clone()).collect() })
    }

    pub(super) fn drop(&self, kind: &ast::ObjectType, if_exists: bool, names: &[ast::ObjectName]) -> Result<Statement> {
        let is_view = *kind == ast::ObjectType::View;
        refuse([(!is_view && *kind != ast::ObjectType::Table, &format!("DROP {kind}"))])?;
        let (known, mut dropped) = (self.catalog.table_names(), Vec::new());
        for name in names {
            let name = table_name(name)?;
            if !known.iter().any(|known| same_name(known, &name.value)) {
                if if_exists {
                    continue;
                }
                return Err(unknown(if is_view { "view" } else { "table" }, name, known));
            }
            if self.catalog.view(&name.value).is_some() != is_view {
                let actual = if is_view { "table" } else { "view" };
                let error = Error::invalid(format_args!("\"{}\" is a {actual}", name.value));
                return Err(error.with_hint(format!("use DROP {}", actual.to_uppercase())).at(convert_span(name.span)));
            }
            dropped.push(name.value.clone());
        }
        Ok(Statement::Drop { names: dropped })
    }
}

fn if_exists(or_replace: bool, if_not_exists: bool) -> Result<IfExists> {
    match (or_replace, if_not_exists) {
        (true, true) => Err(Error::invalid("OR REPLACE and IF NOT EXISTS contradict each other")),
        (true, false) => Ok(IfExists::Replace),
        (false, true) => Ok(IfExists::Keep),
        (false, false) => Ok(IfExists::Fail),
    }
}

/// The names, with a number after each that repeats an earlier one.
pub(super) fn distinct_names(names: &[String]) -> Vec<String> {
    let mut taken = HashSet::default();
    let free = |name: &String| {
        let numbered = (1..).map(|number| format!("{name}_{number}"));
        [name.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.to_lowercase()))
    };
    names.iter().filter_map(free).collect()
}

//! Statements: what each asks of the session.

use std::sync::Arc;

use rddql_expr::{Error, Result};
use sqlparser::ast;

use super::{Binder, Query, refuse, simple_name};
use crate::CopyTarget;
use crate::catalog::{ColumnDefinition, View};
use crate::parse::convert_span;

/// A statement that is ready to be optimized and run.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Query(Query),
    Explain {
        query: Query,
        analyze: bool,
        format: ExplainFormat,
    },
    /// `SET name = value`. The name is in lower case, and the value is its text without quotes.
    Set {
        name: String,
        value: String,
    },
    Cache {
        table: String,
    },
    Uncache {
        table: String,
    },
    /// `rows` has the columns of the table, in their order and types.
    CreateTable {
        name: String,
        if_exists: IfExists,
        columns: Arc<[ColumnDefinition]>,
        rows: Query,
    },
    CreateView {
        name: String,
        if_exists: IfExists,
        view: View,
    },
    /// `rows` has the columns of the table, in their order and types.
    Insert {
        table: String,
        rows: Query,
    },
    Copy {
        query: Query,
        target: CopyTarget,
    },
    /// Each name is that of a table or view which exists.
    Drop {
        names: Vec<String>,
    },
}

/// How `EXPLAIN` shows a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExplainFormat {
    Text,
    Json,
    Dot,
    Html,
}

/// What `CREATE` does if its name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    Keep,
    Replace,
}

impl Binder<'_> {
    pub(super) fn statement(&mut self, statement: &ast::Statement) -> Result<Statement> {
        use ast::Statement as S;
        match statement {
            S::Query(query) if let ast::SetExpr::Insert(insert) = &*query.body => {
                query.with.iter().try_for_each(|with| self.define_ctes(with))?;
                self.statement(insert)
            }
            S::Query(query) => Ok(Statement::Query(self.query(query)?)),
            S::Explain { describe_alias: _, analyze, verbose, query_plan, estimate, statement, format, options } => {
                refuse([
                    (*verbose, "EXPLAIN VERBOSE"),
                    (*query_plan, "EXPLAIN QUERY PLAN"),
                    (*estimate, "EXPLAIN ESTIMATE"),
                    (format.is_some(), "EXPLAIN FORMAT without parentheses"),
                ])?;
                let (analyze, format) = explain_options(*analyze, options.as_deref().unwrap_or_default())?;
                match &**statement {
                    S::Query(query) => Ok(Statement::Explain { query: self.query(query)?, analyze, format }),
                    _ => Err(Error::unsupported("EXPLAIN of anything but a query")),
                }
            }
            S::Set(ast::Set::SingleAssignment { scope, hivevar, variable, values }) => {
                refuse([(scope.is_some() || *hivevar, "SET with a scope")])?;
                Ok(Statement::Set { name: simple_name(variable)?.value.to_lowercase(), value: setting(values)? })
            }
            S::Cache { table_flag, table_name, has_as: _, options, query } => {
                refuse([
                    (table_flag.is_some() || !options.is_empty(), "CACHE TABLE with options"),
                    (query.is_some(), "CACHE TABLE with a query"),
                ])?;
                Ok(Statement::Cache { table: self.table(table_name)?.0 })
            }
            S::UNCache { table_name, if_exists } => {
                refuse([(*if_exists, "UNCACHE TABLE IF EXISTS")])?;
                Ok(Statement::Uncache { table: self.table(table_name)?.0 })
            }
            S::CreateTable(create) => self.create_table(create),
            S::CreateView(create) => self.create_view(create),
            S::Insert(insert) => self.insert(insert),
            S::Drop { object_type, if_exists, names, cascade, restrict: _, purge, temporary, table } => {
                refuse([(*cascade, "CASCADE"), (*purge || *temporary || table.is_some(), "this form of DROP")])?;
                self.drop(object_type, *if_exists, names)
            }
            other => {
                let text = other.to_string();
                let keywords = text.split(' ').take_while(|word| word.chars().all(|ch| ch.is_ascii_uppercase()));
                Err(Error::unsupported(format_args!(
                    "the statement {}",
                    keywords.take(4).collect::<Vec<_>>().join(" ")
                )))
            }
        }
    }
}

fn explain_options(mut analyze: bool, options: &[ast::UtilityOption]) -> Result<(bool, ExplainFormat)> {
    let mut format = ExplainFormat::Text;
    for ast::UtilityOption { name, arg } in options {
        let value = arg.as_ref().map(|arg| setting(std::slice::from_ref(arg))).transpose()?.unwrap_or_default();
        match (name.value.to_lowercase().as_str(), value.to_lowercase().as_str()) {
            ("analyze", "" | "true" | "on") => analyze = true,
            ("analyze", "false" | "off") => analyze = false,
            ("format", "text") => format = ExplainFormat::Text,
            ("format", "json") => format = ExplainFormat::Json,
            ("format", "dot" | "graphviz") => format = ExplainFormat::Dot,
            ("format", "html") => format = ExplainFormat::Html,
            _ => {
                let unknown = Error::invalid(format!("EXPLAIN has no option {name} {value}").trim_end());
                let known = "the options are ANALYZE, and FORMAT text, json, dot or html".to_string();
                return Err(unknown.with_hint(known).at(convert_span(name.span)));
            }
        }
    }
    Ok((analyze, format))
}

fn setting(values: &[ast::Expr]) -> Result<String> {
    match values {
        [ast::Expr::Identifier(word)] => Ok(word.value.clone()),
        [ast::Expr::Value(value)] if !matches!(value.value, ast::Value::Placeholder(_)) => {
            Ok(value.value.clone().into_string().unwrap_or_else(|| value.to_string()))
        }
        [number @ ast::Expr::UnaryOp { .. }] => Ok(number.to_string()),
        _ => Err(Error::invalid("a setting takes one word, number or quoted text")),
    }
}

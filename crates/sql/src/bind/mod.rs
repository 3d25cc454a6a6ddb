//! The binder: from a syntax tree to a plan, with every name resolved and every type checked.
//!
//! Syntax structs are taken apart field by field, with no `..`, so that a clause which `sqlparser` learns to parse
//! fails to compile here instead of being ignored.

mod expr;
mod from;
mod function;
mod literal;
mod query;
mod scope;
mod select;
mod star;
mod subquery;
mod types;

use std::fmt::Display;

use foldhash::HashMap;
use itertools::Itertools;
use rddql_expr::{ColumnId, Error, Result, Span};
use sqlparser::ast::{self, Spanned};

use self::query::Cte;
use self::scope::Frame;
use self::subquery::Subquery;
use crate::parse::convert_span;
use crate::plan::{Ids, Plan};
use crate::{Catalog, Options, ParsedStatement};

/// The most operators on a path through a plan or an expression. Everything downstream recurses over both.
const MAX_DEPTH: usize = 400;

/// A statement that is ready to be optimized and run.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Query(Query),
    Explain {
        query: Query,
        analyze: bool,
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
}

/// A plan with the name of each of its columns. Names may repeat.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub plan: Plan,
    pub names: Vec<String>,
}

/// Checks a statement against the catalog and plans it.
pub fn bind(statement: &ParsedStatement, catalog: &dyn Catalog, options: &Options) -> Result<Statement> {
    let mut binder = Binder {
        catalog,
        options,
        ids: Ids::default(),
        frames: Vec::new(),
        ctes: Vec::new(),
        subqueries: HashMap::default(),
        expr_depth: 0,
        repeated_nodes: 0,
        has_spans: statement.longest_chain <= MAX_DEPTH / 2,
    };
    binder.statement(&statement.ast).map_err(|error| error.at(statement.span))
}

struct Binder<'a> {
    catalog: &'a dyn Catalog,
    options: &'a Options,
    ids: Ids,
    /// What names mean in each enclosing query, the innermost last.
    frames: Vec<Frame>,
    /// The `WITH` queries in sight, the innermost last.
    ctes: Vec<Cte>,
    /// Each subquery of an expression, by the column that stands for it until it is joined in.
    subqueries: HashMap<ColumnId, Subquery>,
    expr_depth: usize,
    repeated_nodes: usize,
    /// Whether the syntax tree is shallow enough for `sqlparser` to work out spans, which it does by recursion.
    has_spans: bool,
}

impl Binder<'_> {
    fn statement(&mut self, statement: &ast::Statement) -> Result<Statement> {
        match statement {
            ast::Statement::Query(query) => Ok(Statement::Query(self.query(query)?)),
            ast::Statement::Explain {
                describe_alias,
                analyze,
                verbose,
                query_plan,
                estimate,
                statement,
                format,
                options,
            } => {
                refuse([
                    (*describe_alias != ast::DescribeAlias::Explain, "DESCRIBE"),
                    (*verbose, "EXPLAIN VERBOSE"),
                    (*query_plan, "EXPLAIN QUERY PLAN"),
                    (*estimate, "EXPLAIN ESTIMATE"),
                    (format.is_some() || options.is_some(), "EXPLAIN with options"),
                ])?;
                match &**statement {
                    ast::Statement::Query(query) => {
                        Ok(Statement::Explain { query: self.query(query)?, analyze: *analyze })
                    }
                    _ => Err(Error::unsupported("EXPLAIN of anything but a query")),
                }
            }
            ast::Statement::Set(ast::Set::SingleAssignment { scope, hivevar, variable, values }) => {
                refuse([(scope.is_some() || *hivevar, "SET with a scope")])?;
                Ok(Statement::Set { name: simple_name(variable)?.value.to_lowercase(), value: setting(values)? })
            }
            ast::Statement::Cache { table_flag, table_name, has_as: _, options, query } => {
                refuse([
                    (table_flag.is_some() || !options.is_empty(), "CACHE TABLE with options"),
                    (query.is_some(), "CACHE TABLE with a query"),
                ])?;
                Ok(Statement::Cache { table: self.table(table_name)?.0 })
            }
            ast::Statement::UNCache { table_name, if_exists } => {
                refuse([(*if_exists, "UNCACHE TABLE IF EXISTS")])?;
                Ok(Statement::Uncache { table: self.table(table_name)?.0 })
            }
            other => {
                let text = other.to_string();
                let keywords = text.split(' ').take_while(|word| word.chars().all(|ch| ch.is_ascii_uppercase()));
                Err(Error::unsupported(format_args!("the statement {}", keywords.take(4).join(" "))))
            }
        }
    }

    fn span(&self, node: &impl Spanned) -> Option<Span> {
        self.has_spans.then(|| convert_span(node.span()))?
    }
}

fn setting(values: &[ast::Expr]) -> Result<String> {
    match values {
        [ast::Expr::Identifier(word)] => Ok(word.value.clone()),
        [ast::Expr::Value(value)] => Ok(value.value.clone().into_string().unwrap_or_else(|| value.to_string())),
        [number @ ast::Expr::UnaryOp { .. }] => Ok(number.to_string()),
        _ => Err(Error::invalid("a setting takes one word, number or quoted text")),
    }
}

/// Fails with the name of the first construct that is present.
fn refuse<const N: usize>(constructs: [(bool, &str); N]) -> Result<()> {
    constructs.into_iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(Error::unsupported(name)))
}

fn check_depth(plan: &Plan) -> Result<()> {
    if plan.depth() > MAX_DEPTH {
        return Err(Error::invalid(format_args!("the query stacks more than {MAX_DEPTH} operations")));
    }
    Ok(())
}

/// The one part of a name that has no schema.
fn simple_name(name: &ast::ObjectName) -> Result<&ast::Ident> {
    match name.0.as_slice() {
        [ast::ObjectNamePart::Identifier(ident)] => Ok(ident),
        _ => Err(Error::unsupported(format_args!("the qualified name {name}")).at(convert_span(name.span()))),
    }
}

/// Names match in any letter case, quoted or not.
fn same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b) || (!a.is_ascii() && a.to_lowercase() == b.to_lowercase())
}

/// The error for a name that is none of `known`, with the closest of them as a hint.
fn unknown(kind: &str, name: &ast::Ident, known: impl IntoIterator<Item = impl Display>) -> Error {
    let wanted = name.value.to_lowercase();
    let scored = known
        .into_iter()
        .map(|known| known.to_string())
        .map(|known| (strsim::normalized_damerau_levenshtein(&wanted, &known.to_lowercase()), known));
    let closest = scored.filter(|(score, _)| *score >= 0.5).min_by(|a, b| b.0.total_cmp(&a.0));
    Error::invalid(format_args!("unknown {kind} \"{}\"", name.value))
        .with_hint(closest.map(|(_, known)| format!("did you mean \"{known}\"?")))
        .at(convert_span(name.span))
}

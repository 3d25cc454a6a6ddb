//! The binder: from a syntax tree to a plan, with every name resolved and every type checked.
//!
//! Syntax structs are taken apart field by field, with no `..`, so that a clause which `sqlparser` learns to parse
//! fails to compile here instead of being ignored.

mod cte;
mod define;
mod describe;
mod expr;
mod from;
mod function;
mod group;
mod join;
mod literal;
mod nested;
mod order;
mod pivot;
mod query;
mod read;
mod scope;
mod select;
mod set_operation;
mod star;
mod statement;
mod subquery;
mod table_function;
mod types;
mod window;

use std::fmt::Display;
use std::time::{SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use rddql_expr::{ColumnId, Error, Result, Span, closest};
use sqlparser::ast::{self, Spanned};

use self::cte::Cte;
pub use self::function::function_names;
use self::scope::Frame;
pub use self::statement::{ExplainFormat, IfExists, Statement};
use self::subquery::Subquery;
use crate::parse::convert_span;
use crate::plan::{Ids, Plan};
use crate::{Catalog, Options, Parameters, ParsedStatement};

/// The most operators on a path through an expression, and through a plan. Everything downstream recurses over both.
const MAX_DEPTH: usize = 400;
const MAX_PLAN_DEPTH: usize = 1000;

/// The one catalog and schema, which may qualify the name of any table.
const CATALOG: &str = "memory";
const SCHEMA: &str = "main";

/// A plan with the name of each of its columns. Names may repeat.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub plan: Plan,
    pub names: Vec<String>,
}

/// Checks a statement against the catalog and plans it.
pub fn bind(
    statement: &ParsedStatement,
    parameters: &Parameters,
    catalog: &dyn Catalog,
    options: &Options,
) -> Result<Statement> {
    parameters.check_used_by(statement)?;
    let mut binder = Binder {
        catalog,
        options,
        parameters,
        now: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i128),
        views: Vec::new(),
        view_uses: 0,
        ids: Ids::default(),
        frames: Vec::new(),
        ctes: Vec::new(),
        subqueries: HashMap::default(),
        expr_depth: 0,
        repeated_nodes: 0,
        has_spans: statement.longest_chain <= MAX_DEPTH / 2,
    };
    let bound = match (&statement.ast, statement.copy.clone()) {
        (ast::Statement::Query(query), Some(target)) => {
            binder.query(query).map(|query| Statement::Copy { query, target })
        }
        (_, Some(_)) => Err(Error::invalid("COPY takes a table or a query")),
        (other, None) => binder.statement(other),
    };
    bound.map_err(|error| error.at(statement.span))
}

struct Binder<'a> {
    catalog: &'a dyn Catalog,
    options: &'a Options,
    parameters: &'a Parameters,
    /// When the statement began, in microseconds since 1970.
    now: i128,
    /// The views whose definitions are being bound, the innermost last.
    views: Vec<String>,
    view_uses: usize,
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
    fn span(&self, node: &impl Spanned) -> Option<Span> {
        self.has_spans.then(|| convert_span(node.span()))?
    }
}

/// Fails with the name of the first construct that is present.
fn refuse<const N: usize>(constructs: [(bool, &str); N]) -> Result<()> {
    constructs.into_iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(Error::unsupported(name)))
}

fn check_depth(plan: &Plan) -> Result<()> {
    if plan.depth() > MAX_PLAN_DEPTH {
        return Err(Error::invalid(format_args!("the query stacks more than {MAX_PLAN_DEPTH} operations")));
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

/// The name of a table, without the catalog and schema that all tables are in.
fn table_name(name: &ast::ObjectName) -> Result<&ast::Ident> {
    let parts: Option<Vec<_>> = name.0.iter().map(ast::ObjectNamePart::as_ident).collect();
    let is = |part: &ast::Ident, name| same_name(&part.value, name);
    match parts.as_deref() {
        Some([schema, table]) if is(schema, SCHEMA) || is(schema, CATALOG) => Ok(table),
        Some([catalog, schema, table]) if is(catalog, CATALOG) && is(schema, SCHEMA) => Ok(table),
        Some([.., schema, _]) => Err(unknown("schema", schema, [SCHEMA, "information_schema"])),
        _ => simple_name(name),
    }
}

/// Names match in any letter case, quoted or not.
fn same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b) || (!a.is_ascii() && a.to_lowercase() == b.to_lowercase())
}

/// The error for a name that is none of `known`, with the closest of them as a hint.
fn unknown(kind: &str, name: &ast::Ident, known: impl IntoIterator<Item = impl Display>) -> Error {
    Error::invalid(format_args!("unknown {kind} \"{}\"", name.value))
        .with_hint(closest(&name.value, known).map(|known| format!("did you mean \"{known}\"?")))
        .at(convert_span(name.span))
}

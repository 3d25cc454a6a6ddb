//! Calls of functions, by name or in the special syntax that SQL has for some.

use std::borrow::Borrow;

use itertools::Itertools;
use rddql_expr::aggregate::aggregates;
use rddql_expr::function::scalars;
use rddql_expr::{AggregateCall, Comparison, Error, Expr, Field, Result};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::expr::as_condition;
use super::{Binder, literal, refuse, simple_name, unknown};
use crate::parse::convert_span;
use crate::scalar::ExprExt;

/// The functions that evaluate only some of their arguments, and so are not in the function table.
const CONDITIONALS: [&str; 4] = ["coalesce", "ifnull", "nullif", "if"];

pub(super) fn is_scalar(name: &str) -> bool {
    scalar_names().any(|known| known == name)
}

fn scalar_names() -> impl Iterator<Item = &'static str> {
    scalars().flat_map(|function| function.aliases.iter().copied().chain([function.name]))
}

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &ast::Function) -> Result<Expr> {
        let ast::Function { name, uses_odbc_syntax: _, parameters, args, within_group, filter, null_treatment, over } =
            function;
        refuse([
            (over.is_some(), "a window function"),
            (!matches!(parameters, ast::FunctionArguments::None), "a second list of arguments"),
            (!within_group.is_empty(), "WITHIN GROUP"),
            (null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
        ])?;
        let ident = simple_name(name)?;
        let (name, (args, distinct)) = (ident.value.to_lowercase(), arguments(args, ident)?);
        if aggregates().any(|function| function.name == name) {
            self.check_aggregate_allowed().map_err(|error| error.at(convert_span(ident.span)))?;
            let call = self.aggregate_call(&name, args, distinct, filter.as_deref())?;
            return Ok(self.aggregate_column(call, function.to_string()).into());
        }
        if let ("date_part" | "datepart", [ast::Expr::Value(part), operand]) = (name.as_str(), args.as_slice())
            && let Some(part) = part.value.clone().into_string()
            && !distinct
            && filter.is_none()
        {
            return self.extract(&part, operand);
        }
        if !is_scalar(&name) && !CONDITIONALS.contains(&name.as_str()) {
            let known = scalar_names().chain(CONDITIONALS).chain(aggregates().map(|function| function.name));
            return Err(unknown("function", ident, known));
        }
        if distinct || filter.is_some() {
            return Err(Error::invalid(format_args!("\"{name}\" is no aggregate, so it takes no DISTINCT or FILTER")));
        }
        let mut args = self.exprs(args)?;
        match (name.as_str(), args.as_mut_slice()) {
            ("coalesce", _) | ("ifnull", [_, _]) => Expr::coalesce(args),
            ("if", [when, then, otherwise]) => {
                Expr::case(vec![(as_condition(when.take())?, then.take())], otherwise.take())
            }
            ("nullif", [value, other]) => {
                let is_equal = Expr::compare(Comparison::Eq, self.repeat(value)?, other.take())?;
                Ok(Expr::Case(vec![(is_equal, Expr::null(value.ty()))], Box::new(value.take())))
            }
            (name, args) if CONDITIONALS.contains(&name) => {
                Err(Error::invalid(format_args!("\"{name}\" does not take {} arguments", args.len())))
            }
            _ => Expr::call(&name, args),
        }
    }

    fn aggregate_call(
        &mut self,
        name: &str,
        args: Vec<&ast::Expr>,
        distinct: bool,
        filter: Option<&ast::Expr>,
    ) -> Result<AggregateCall> {
        let call = self.without_aggregates("another aggregate", |binder| {
            let mut call = AggregateCall::new(name, binder.exprs(args)?)?;
            call.filter = filter.map(|filter| binder.condition(filter)).transpose()?;
            call.distinct = distinct && !call.function.ignores_duplicates;
            Ok(call)
        })?;
        // By the standard, such a call belongs to the enclosing query.
        let enclosing = self.frames.iter().rev().skip(1).flat_map(|frame| &frame.scope.columns);
        let is_outer = |read: &Field| enclosing.clone().any(|column| column.field == *read);
        let read = call.exprs().flat_map(Expr::columns).collect_vec();
        refuse([(
            !read.is_empty() && read.into_iter().all(is_outer),
            "an aggregate of only an outer query's columns",
        )])?;

        Ok(call)
    }

    /// Notes a call for the query's grouping, and returns the column that stands for it.
    fn aggregate_column(&mut self, call: AggregateCall, name: String) -> Field {
        let field = self.ids.field(name, call.ty.clone());
        let known = &mut self.frame().aggregates;
        if let Some((same, _)) = known.iter().find(|(_, other)| *other == call && !call.exprs().any(Expr::is_volatile))
        {
            return same.clone();
        }
        known.push((field.clone(), call));
        field
    }

    pub(super) fn call<'e, E: Borrow<ast::Expr> + 'e>(
        &mut self,
        name: &str,
        args: impl IntoIterator<Item = &'e E>,
    ) -> Result<Expr> {
        Expr::call(name, self.exprs(args.into_iter().map(Borrow::borrow))?)
    }

    fn extract(&mut self, part: &str, operand: &ast::Expr) -> Result<Expr> {
        let name = match part.to_lowercase().as_str() {
            "dow" => "dayofweek".to_string(),
            "doy" => "dayofyear".to_string(),
            part => part.strip_suffix('s').unwrap_or(part).to_string(),
        };
        refuse([(!is_scalar(&name), &format!("the date part \"{part}\""))])?;
        self.call(&name, [operand])
    }

    /// The functions with a syntax of their own. Any other expression that gets here is not supported.
    pub(super) fn special_function(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr as E;
        let whole = ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime);
        match expr {
            E::Extract { field: ast::DateTimeField::Custom(part), syntax: _, expr } => self.extract(&part.value, expr),
            E::Extract { field, syntax: _, expr } => self.extract(&field.to_string(), expr),
            E::Ceil { expr, field } if *field == whole => self.call("ceil", [expr]),
            E::Floor { expr, field } if *field == whole => self.call("floor", [expr]),
            E::Position { expr, r#in } => self.call("strpos", [r#in, expr]),
            E::Substring { expr, substring_from, substring_for, special: _, shorthand: _ } => {
                let mut args =
                    self.exprs([expr].into_iter().chain(substring_from).chain(substring_for).map(Box::as_ref))?;
                if substring_from.is_none() {
                    args.insert(1, literal::number("1")?);
                }
                Expr::call("substring", args)
            }
            E::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(ast::TrimWhereField::Leading) => "ltrim",
                    Some(ast::TrimWhereField::Trailing) => "rtrim",
                    Some(ast::TrimWhereField::Both) | None => "trim",
                };
                self.call(
                    name,
                    [&**expr].into_iter().chain(trim_what.as_deref()).chain(trim_characters.iter().flatten()),
                )
            }
            other => Err(Error::unsupported(construct_name(other))),
        }
    }
}

/// The arguments of a call, and whether they come with `DISTINCT`. `count(*)` has none.
fn arguments<'e>(args: &'e ast::FunctionArguments, name: &ast::Ident) -> Result<(Vec<&'e ast::Expr>, bool)> {
    let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = match args {
        ast::FunctionArguments::None => return Ok((Vec::new(), false)),
        ast::FunctionArguments::Subquery(_) => {
            return Err(Error::unsupported("a query as the arguments of a function"));
        }
        ast::FunctionArguments::List(list) => list,
    };
    if let Some(clause) = clauses.first() {
        return Err(Error::unsupported(format_args!("\"{clause}\" in a function call")));
    }
    let distinct = *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
    let is_count = name.value.eq_ignore_ascii_case("count") && !distinct;
    let args = match args.as_slice() {
        [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if is_count => &[],
        [] if distinct => return Err(Error::invalid("DISTINCT needs an argument")),
        args => args,
    };
    let args = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        FunctionArg::Unnamed(_) => Err(Error::unsupported(format_args!("* as an argument of {name}"))),
        FunctionArg::Named { .. } | FunctionArg::ExprNamed { .. } => Err(Error::unsupported("a named argument")),
    });
    Ok((args.collect::<Result<_>>()?, distinct))
}

fn construct_name(expr: &ast::Expr) -> String {
    use ast::Expr as E;
    let name = match expr {
        E::CompoundIdentifier(_) => "a name of more than two parts",
        E::CompoundFieldAccess { .. } | E::JsonAccess { .. } => "a subscript or field access",
        E::Like { .. } | E::ILike { .. } => "LIKE ANY",
        E::SimilarTo { .. } => "SIMILAR TO",
        E::AtTimeZone { .. } => "AT TIME ZONE",
        E::Collate { .. } => "COLLATE",
        E::GroupingSets(_) => "GROUPING SETS",
        E::Cube(_) => "CUBE",
        E::Rollup(_) => "ROLLUP",
        E::Tuple(_) => "a row as a value",
        E::Struct { .. } | E::Dictionary(_) => "a struct literal",
        E::Map(_) => "a map literal",
        E::Array(_) => "a list literal",
        other => return format!("the expression {}", other.to_string().chars().take(60).collect::<String>()),
    };
    name.to_string()
}

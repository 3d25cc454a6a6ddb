//! Calls of functions, by name or in the special syntax that SQL has for some.

use std::borrow::Borrow;

use rddql_expr::aggregate::{self, is_aggregate};
use rddql_expr::function::{self, is_scalar, reads_clock};
use rddql_expr::{Comparison, Error, Expr, Result, Type, Value};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause, Ident};

use super::expr::as_condition;
use super::window::WINDOW_FUNCTIONS;
use super::{Binder, literal, refuse, unknown};
use crate::parse::convert_span;
use crate::scalar::ExprExt;

/// The functions that evaluate only some of their arguments, and so are not in the function table.
const CONDITIONALS: [&str; 4] = ["coalesce", "ifnull", "nullif", "if"];

/// The syntax of a call, taken apart.
pub(super) struct Call<'e> {
    ident: &'e Ident,
    /// In lower case.
    pub name: String,
    /// `count(*)` has none.
    pub args: Vec<&'e ast::Expr>,
    pub named: Vec<(&'e Ident, &'e ast::Expr)>,
    pub distinct: bool,
    pub order: &'e [ast::OrderByExpr],
    pub within_group: &'e [ast::OrderByExpr],
    pub filter: Option<&'e ast::Expr>,
    pub ignore_nulls: bool,
}

impl<'e> Call<'e> {
    /// The call by the last part of the function's name.
    pub fn new(function: &'e ast::Function) -> Result<Self> {
        let ast::Function {
            name,
            uses_odbc_syntax: _,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over: _,
        } = function;
        refuse([(!matches!(parameters, ast::FunctionArguments::None), "a second list of arguments")])?;
        let ident = name.0.last().and_then(ast::ObjectNamePart::as_ident);
        let ident = ident.ok_or_else(|| Error::unsupported(format_args!("the function name {name}")))?;
        let mut call = Self {
            ident,
            name: ident.value.to_lowercase(),
            args: Vec::new(),
            named: Vec::new(),
            distinct: false,
            order: &[],
            within_group,
            filter: filter.as_deref(),
            ignore_nulls: *null_treatment == Some(ast::NullTreatment::IgnoreNulls),
        };
        match args {
            ast::FunctionArguments::None => {}
            ast::FunctionArguments::Subquery(_) => return Err(Error::unsupported("a query as a function's arguments")),
            ast::FunctionArguments::List(list) => call.add_arguments(list)?,
        }
        Ok(call)
    }

    fn add_arguments(&mut self, list: &'e ast::FunctionArgumentList) -> Result<()> {
        let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = list;
        self.distinct = *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        if self.distinct && args.is_empty() {
            return Err(Error::invalid("DISTINCT needs an argument"));
        }
        for clause in clauses {
            match clause {
                FunctionArgumentClause::OrderBy(keys) if self.within_group.is_empty() => self.order = keys,
                FunctionArgumentClause::IgnoreOrRespectNulls(nulls) => {
                    self.ignore_nulls = *nulls == ast::NullTreatment::IgnoreNulls;
                }
                other => return Err(Error::unsupported(format_args!("\"{other}\" in this function call"))),
            }
        }
        let counts_rows = self.name == "count" && !self.distinct && args.len() == 1;
        for arg in args {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if counts_rows => {}
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) if self.name != "struct_pack" => self.args.push(expr),
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), .. } => self.named.push((name, expr)),
                // A column is a field of its own name.
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => match expr {
                    ast::Expr::Identifier(name) => self.named.push((name, expr)),
                    ast::Expr::CompoundIdentifier(parts) if let Some(name) = parts.last() => {
                        self.named.push((name, expr))
                    }
                    _ => return Err(Error::invalid("struct_pack needs a name for each field, as in a := 1")),
                },
                other => return Err(Error::invalid(format_args!("\"{}\" does not take {other}", self.name))),
            }
        }
        if !self.named.is_empty() && !["struct_pack", "struct_insert", "unnest"].contains(&self.name.as_str()) {
            return Err(Error::invalid(format_args!("\"{}\" takes no named argument", self.name)));
        }
        Ok(())
    }

    /// Fails if the call has a clause that only an aggregate takes.
    pub fn check_plain(&self) -> Result<()> {
        if self.distinct || self.filter.is_some() || !self.order.is_empty() || !self.within_group.is_empty() {
            let message = format!("\"{}\" is no aggregate, so it takes no DISTINCT, FILTER or ORDER BY", self.name);
            return Err(Error::invalid(message));
        }
        Ok(())
    }
}

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &ast::Function) -> Result<Expr> {
        let is = |name: &str| function.name.to_string().eq_ignore_ascii_case(name);
        match (&function.args, function.name.0.split_last()) {
            (ast::FunctionArguments::Subquery(query), _) if is("array") => self.array_subquery(query),
            (args, _) if is("columns") => self.columns_call(args),
            (_, Some((_, path @ [_, ..]))) => {
                let path = path.iter().filter_map(ast::ObjectNamePart::as_ident).cloned().collect();
                self.method(&ast::Expr::CompoundIdentifier(path), function)
            }
            _ => self.call_by_kind(&Call::new(function)?, function),
        }
    }

    /// `receiver.f(x)`, which means `f(receiver, x)`.
    pub(super) fn method(&mut self, receiver: &ast::Expr, function: &ast::Function) -> Result<Expr> {
        let mut call = Call::new(function)?;
        call.args.insert(0, receiver);
        self.call_by_kind(&call, function)
    }

    fn call_by_kind(&mut self, call: &Call, function: &ast::Function) -> Result<Expr> {
        let name = call.name.as_str();
        let bound = match &function.over {
            Some(over) => self.window_call(call, over, function.to_string()),
            None if WINDOW_FUNCTIONS.contains(&name) => Err(Error::invalid(format_args!("\"{name}\" needs OVER"))),
            None if call.ignore_nulls => Err(Error::invalid("IGNORE NULLS needs OVER")),
            None if self.is_aggregate(name) || !call.within_group.is_empty() => {
                self.aggregate(call, function.to_string())
            }
            None if name == "unnest" => self.unnest_call(call),
            None if name == "grouping" || name == "grouping_id" => {
                call.check_plain().and_then(|()| self.grouping_call(call))
            }
            None => return self.scalar_call(call),
        };
        bound.map_err(|error| error.at(convert_span(call.ident.span)))
    }

    /// A user's function hides any of ours that has its name.
    pub(super) fn is_aggregate(&self, name: &str) -> bool {
        self.catalog.function(name).map_or_else(|| is_aggregate(name), |function| function.is_aggregate())
    }

    fn scalar_call(&mut self, call: &Call) -> Result<Expr> {
        let name = call.name.as_str();
        if let Some(function) = self.catalog.function(name) {
            return call.check_plain().and_then(|()| function.call(self.exprs(call.args.iter().copied())?));
        }
        if !is_scalar(name) && !CONDITIONALS.contains(&name) {
            return Err(unknown("function", call.ident, function_names()));
        }
        call.check_plain()?;
        let lambda = call.args.iter().find_map(|arg| if let ast::Expr::Lambda(it) = arg { Some(it) } else { None });
        let is_value =
            |arg: &&ast::Expr| !matches!((arg, lambda), (ast::Expr::Lambda(it), Some(own)) if std::ptr::eq(it, own));
        let mut args = self.exprs(call.args.iter().copied().filter(is_value))?;
        match (name, args.as_mut_slice()) {
            _ if let Some(lambda) = lambda => self.lambda_call(name, args, lambda),
            ("coalesce", _) | ("ifnull", [_, _]) => Expr::coalesce(args),
            ("if", [when, then, otherwise]) => {
                Expr::case(vec![(as_condition(when.take())?, then.take())], otherwise.take())
            }
            ("nullif", [value, other]) => self.reading(value.take(), |binder, value| {
                let is_equal = Expr::compare(Comparison::Eq, binder.repeat(&value)?, other.take())?;
                Ok(Expr::Case(vec![(is_equal, Expr::null(value.ty()))], Box::new(value)))
            }),
            (name, args) if CONDITIONALS.contains(&name) => {
                Err(Error::invalid(format_args!("\"{name}\" does not take {} arguments", args.len())))
            }
            (name, []) if reads_clock(name) => {
                Expr::call(name, vec![Expr::Literal(Value::Int(self.now), Type::TimestampTz)])
            }
            _ => self.pack(name, args, call.named.iter().copied()),
        }
    }

    pub(super) fn call<'e, E: Borrow<ast::Expr> + 'e>(
        &mut self,
        name: &str,
        args: impl IntoIterator<Item = &'e E>,
    ) -> Result<Expr> {
        Expr::call(name, self.exprs(args.into_iter().map(Borrow::borrow))?)
    }

    fn extract(&mut self, part: &str, operand: &ast::Expr) -> Result<Expr> {
        Expr::call("date_part", vec![Expr::text(&part.to_lowercase()), self.expr(operand)?])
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
            E::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                self.call("overlay", [expr, overlay_what, overlay_from].into_iter().chain(overlay_for))
            }
            E::AtTimeZone { timestamp, time_zone } => self.call("timezone", [time_zone, timestamp]),
            E::SimilarTo { negated, expr, pattern, escape_char: None } => {
                self.call("regexp_full_match", [expr, pattern]).map(super::expr::negated_if(*negated))
            }
            E::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            E::Array(list) => self.call("list_value", &list.elem),
            E::Tuple(values) => self.call("row", values),
            E::Dictionary(fields) => {
                self.pack("struct_pack", Vec::new(), fields.iter().map(|it| (&it.key, &*it.value)))
            }
            E::Map(map) => self.map(&map.entries),
            E::Lambda(_) => Err(Error::invalid("a lambda cannot be used here")),
            other => Err(Error::unsupported(construct_name(other))),
        }
    }
}

fn construct_name(expr: &ast::Expr) -> String {
    use ast::Expr as E;
    let name = match expr {
        E::Like { .. } | E::ILike { .. } => "LIKE ANY",
        E::SimilarTo { .. } => "SIMILAR TO with ESCAPE",
        E::Collate { .. } => "COLLATE",
        other => return format!("the expression {}", other.to_string().chars().take(60).collect::<String>()),
    };
    name.to_string()
}

/// The name of every built-in function.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    let all = function::names().chain(aggregate::names()).chain(CONDITIONALS).chain(WINDOW_FUNCTIONS);
    all.filter(|name| name.starts_with(char::is_alphabetic))
}

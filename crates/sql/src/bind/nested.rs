//! The syntax of lists, structs and maps: literals, subscripts, lambdas and `UNNEST`.

use itertools::Itertools;
use rddql_expr::function::lambda_parameters;
use rddql_expr::{Error, Expr, Field, Result, Type};
use sqlparser::ast::{self, AccessExpr, Ident, Subscript};

use super::function::Call;
use super::scope::{Frame, Stage};
use super::select::Item;
use super::{Binder, CATALOG, SCHEMA, same_name};
use crate::plan::Plan;
use crate::scalar::Columns;

impl Binder<'_> {
    /// A column, or else the row of the table with this name, as a struct.
    pub(super) fn column_or_row(&mut self, name: &Ident) -> Result<Expr> {
        let is_table = |frame: &&Frame| frame.scope.star(Some(name)).next().is_some();
        let is_column = |frame: &Frame| !matches!(frame.scope.find(None, name), Ok(None));
        self.column(None, name).or_else(|error| {
            let frame =
                self.frames.iter().rfind(is_table).filter(|_| !self.frames.iter().any(is_column)).ok_or(error)?;
            let fields = frame.scope.star(Some(name)).flat_map(|it| [Expr::text(&it.name), it.field.clone().into()]);
            Expr::call("struct_pack", fields.collect())
        })
    }

    /// `table.column`, `column.field`, and longer chains of these. A table wins over a column of the same name.
    pub(super) fn dotted(&mut self, parts: &[&Ident]) -> Result<Expr> {
        let is_table = |table, name| self.frames.iter().any(|it| !matches!(it.scope.find(Some(table), name), Ok(None)));
        let (column, fields) = match parts {
            [table, name, fields @ ..] if is_table(table, name) => (self.column(Some(table), name)?, fields),
            [schema, table, name, fields @ ..] if same_name(&schema.value, SCHEMA) && is_table(table, name) => {
                (self.column(Some(table), name)?, fields)
            }
            [catalog, schema, _, _, ..] if same_name(&catalog.value, CATALOG) && same_name(&schema.value, SCHEMA) => {
                return self.dotted(&parts[1..]);
            }
            [first, second, ..] => match self.column(None, first) {
                Ok(column) if column.ty().is_nested() || column.ty() == Type::Null => (column, &parts[1..]),
                _ => (self.column(Some(first), second)?, &parts[2..]),
            },
            _ => return self.column(None, parts[0]),
        };
        fields.iter().try_fold(column, |value, field| member(value, &field.value))
    }

    /// A value followed by subscripts, fields and calls.
    pub(super) fn access(&mut self, root: &ast::Expr, chain: &[AccessExpr]) -> Result<Expr> {
        let Some((last, before)) = chain.split_last() else { return self.expr(root) };
        let steps = chain.iter().map(|step| if let AccessExpr::Dot(name) = step { Some(name) } else { None });
        let names = [Some(root)].into_iter().chain(steps);
        let names = names.map(|part| if let ast::Expr::Identifier(name) = part? { Some(name) } else { None });
        if let Some(names) = names.collect::<Option<Vec<_>>>() {
            return self.dotted(&names);
        }
        if let AccessExpr::Dot(ast::Expr::Function(method)) = last {
            let receiver =
                ast::Expr::CompoundFieldAccess { root: Box::new(root.clone()), access_chain: before.to_vec() };
            return self.method(&receiver, method);
        }
        let value = self.descend(1, |binder| binder.access(root, before))?;
        match last {
            AccessExpr::Dot(ast::Expr::Identifier(field)) => member(value, &field.value),
            AccessExpr::Dot(other) => Err(Error::invalid(format_args!("{other} is not the name of a field"))),
            AccessExpr::Subscript(Subscript::Index { index }) => {
                Expr::call("array_extract", vec![value, self.expr(index)?])
            }
            AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride }) => {
                let stride = stride.as_ref().map(|stride| self.expr(stride)).transpose()?;
                let goes_back = stride.as_ref().and_then(|it| it.as_literal()?.as_int()).is_some_and(|step| step < 0);
                let first = if goes_back { -1 } else { 1 };
                let mut bound =
                    |bound: &Option<_>, end| bound.as_ref().map_or(Ok(Expr::bigint(end)), |it| self.expr(it));
                let args = [value, bound(lower_bound, first)?, bound(upper_bound, -first)?];
                Expr::call("array_slice", args.into_iter().chain(stride).collect())
            }
        }
    }

    /// `{'a': 1}` and `struct_pack(a := 1)`, as a call whose arguments are `first`, then names and values in turn.
    pub(super) fn pack<'e>(
        &mut self,
        function: &str,
        mut first: Vec<Expr>,
        fields: impl IntoIterator<Item = (&'e Ident, &'e ast::Expr)>,
    ) -> Result<Expr> {
        for (name, value) in fields {
            first.extend([Expr::text(&name.value), self.expr(value)?]);
        }
        Expr::call(function, first)
    }

    pub(super) fn map(&mut self, entries: &[ast::MapEntry]) -> Result<Expr> {
        let keys = self.call("list_value", entries.iter().map(|entry| &entry.key))?;
        Expr::call("map", vec![keys, self.call("list_value", entries.iter().map(|entry| &entry.value))?])
    }

    pub(super) fn lambda_call(&mut self, name: &str, args: Vec<Expr>, lambda: &ast::LambdaFunction) -> Result<Expr> {
        let types = lambda_parameters(name, &args)?;
        if lambda.params.len() > types.len() {
            return Err(Error::invalid(format_args!("the lambda of {name} takes at most {} parameters", types.len())));
        }
        let fields = lambda.params.iter().zip(types).map(|(it, ty)| self.ids.field(it.name.value.as_str(), ty));
        let fields = fields.collect_vec();
        let body = self.with_lambda_parameters(&fields, |binder| binder.expr(&lambda.body))?;
        Expr::call_with_lambda(name, args, &fields, body)
    }

    /// Binds something that reads `operand` several times. A volatile one is computed once, as a lambda's argument.
    pub(super) fn reading(
        &mut self,
        operand: Expr,
        bind: impl FnOnce(&mut Self, Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        if !operand.is_volatile() {
            return bind(self, operand);
        }
        let field = self.ids.field("value", operand.ty());
        let (body, list) = (bind(self, field.clone().into())?, Expr::call("list_value", vec![operand])?);
        let results = Expr::call_with_lambda("list_transform", vec![list], &[field], body)?;
        Expr::call("array_extract", vec![results, Expr::bigint(1)])
    }

    /// `unnest(list)` in a select list. Returns the column that stands for the elements.
    pub(super) fn unnest_call(&mut self, call: &Call) -> Result<Expr> {
        self.frame().check_admits(Stage::Unnest)?;
        let (list, is_recursive) = self.unnest_argument(call)?;
        self.note_unnests(list, is_recursive)
    }

    /// `unnest` as a whole item of a select list, where it also spreads a struct into columns.
    pub(super) fn unnest_items(&mut self, call: &Call, name: &str) -> Result<Vec<Item>> {
        let (value, is_recursive) = self.unnest_argument(call)?;
        let mut item = Item { name: name.to_string(), expr: value };
        if matches!(item.expr.ty(), Type::Struct(_)) {
            return spread(item, is_recursive);
        }
        item.expr = self.note_unnests(item.expr, is_recursive)?;
        if is_recursive { spread(item, true) } else { Ok(vec![item]) }
    }

    fn unnest_argument(&mut self, call: &Call) -> Result<(Expr, bool)> {
        call.check_plain()?;
        let is_recursive = match call.named.as_slice() {
            [] => false,
            [(name, value)] if same_name(&name.value, "recursive") => {
                self.constant(value, &Type::Bool, "recursive")? == rddql_expr::Value::Bool(true)
            }
            _ => return Err(Error::invalid("the only option of unnest is \"recursive\"")),
        };
        let [list] = call.args.as_slice() else { return Err(Error::invalid("unnest takes one list")) };
        let list = self.expr(list)?;
        self.check_outside_lambda(list.columns())?;
        Ok((list, is_recursive))
    }

    fn note_unnests(&mut self, list: Expr, is_recursive: bool) -> Result<Expr> {
        let (mut field, list) = self.elements(list)?;
        let unnests = &mut self.frame().unnests;
        match unnests.iter().find(|(_, other)| *other == list && !list.is_volatile()) {
            Some((same, _)) => field = same.clone(),
            None => unnests.push((field.clone(), list)),
        }
        if is_recursive && matches!(field.ty, Type::List(_)) {
            self.note_unnests(field.into(), true)
        } else {
            Ok(field.into())
        }
    }

    /// A field for the elements of a list, with the list.
    pub(super) fn elements(&self, list: Expr) -> Result<(Field, Expr)> {
        match list.ty() {
            Type::List(element) => Ok((self.ids.field("unnest", Type::clone(&element)), list)),
            Type::Null => self.elements(list.cast(&Type::list(Type::Null))?),
            other => Err(Error::invalid(format_args!("unnest takes a list, not {other}"))),
        }
    }

    /// Unnests the lists side by side. One that is made of another's elements waits for those.
    pub(super) fn unnest(&self, mut plan: Plan, mut pending: Vec<(Field, Expr)>) -> Result<Plan> {
        while !pending.is_empty() {
            let elements: Columns = pending.iter().map(|(field, _)| field).collect();
            let mut lists = pending.extract_if(.., |(_, list)| !elements.touches(list)).collect_vec();
            let input = self.join_subqueries(plan, lists.iter_mut().map(|(_, list)| list).collect())?;
            plan = Plan::Unnest { input: Box::new(input), lists };
        }
        Ok(plan)
    }
}

fn member(value: Expr, name: &str) -> Result<Expr> {
    Expr::call("array_extract", vec![value, Expr::text(name)])
}

/// The fields of a struct, and with `is_recursive` those of the structs in it. Any other item stays as it is.
fn spread(item: Item, is_recursive: bool) -> Result<Vec<Item>> {
    match item.expr.ty() {
        Type::Struct(_) if is_recursive => {
            members(&item.expr)?.into_iter().map(|it| spread(it, true)).flatten_ok().collect()
        }
        Type::Struct(_) => members(&item.expr),
        _ => Ok(vec![item]),
    }
}

/// Each field of a struct.
pub(super) fn members(value: &Expr) -> Result<Vec<Item>> {
    let Type::Struct(fields) = value.ty() else {
        return Err(Error::invalid(format_args!("only a struct has fields, not {}", value.ty())));
    };
    let item = |((name, _), position): (&(String, Type), i64)| {
        let expr = Expr::call("array_extract", vec![value.clone(), Expr::bigint(position)]);
        match name.as_str() {
            "" => Ok(Item { name: format!("element{position}"), expr: expr? }),
            name => Ok(Item { name: name.to_string(), expr: member(value.clone(), name)? }),
        }
    };
    fields.iter().zip(1..).map(item).collect()
}

//! `*` and `table.*`, with `EXCLUDE`, `REPLACE` and `RENAME`, and `COLUMNS`.

use itertools::Itertools;
use rddql_expr::{Error, Expr, Result, Type, Value};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, Ident};

use super::nested::members;
use super::scope::ScopeColumn;
use super::select::Item;
use super::{Binder, refuse, same_name, simple_name, table_name, unknown};
use crate::parse::convert_span;
use crate::scalar::Substitution;

/// The state of an expression that is bound once for each column that a `COLUMNS` in it matches.
#[derive(Default)]
pub(super) struct Expansion {
    /// Empty until a `COLUMNS` is met.
    columns: Vec<Item>,
    pattern: Option<Expr>,
    at: usize,
}

/// The column for which an expression with `COLUMNS` was bound.
pub(super) struct Match {
    pub name: String,
    pattern: Option<Expr>,
}

impl Match {
    /// `alias` with the column's name for `\0`, and the groups of the pattern for `\1` to `\9`.
    pub fn fill(&self, alias: &str) -> Result<String> {
        let mut pieces = alias.split('\\');
        let mut filled = pieces.next().unwrap_or_default().to_string();
        for piece in pieces {
            match (piece.chars().next().and_then(|digit| digit.to_digit(10)), &self.pattern) {
                (Some(0), _) => filled += &self.name,
                (Some(group), Some(pattern)) => {
                    let args =
                        vec![Expr::text(&self.name), pattern.clone(), super::literal::number(&group.to_string())?];
                    filled += Expr::call("regexp_extract", args)?.constant_value()?.as_text().unwrap_or_default();
                }
                _ => return Err(Error::invalid("a backslash in the alias of COLUMNS needs the number of a group")),
            }
            filled += &piece[1..];
        }
        Ok(filled)
    }
}

impl Binder<'_> {
    /// Binds `expr` once, or if it has a `COLUMNS`, once for each column.
    pub(super) fn expanded(
        &mut self,
        expr: &ast::Expr,
        bind: fn(&mut Self, &ast::Expr) -> Result<Expr>,
    ) -> Result<Vec<(Option<Match>, Expr)>> {
        let (mut expansion, mut bound) = (Expansion::default(), Vec::new());
        while expansion.at < expansion.columns.len().max(1) {
            self.frame().expansion = Some(expansion);
            let value = bind(self, expr)?;
            expansion = self.frame().expansion.take().unwrap_or_default();
            let column = expansion.columns.get(expansion.at);
            bound.push((column.map(|it| Match { name: it.name.clone(), pattern: expansion.pattern.clone() }), value));
            expansion.at += 1;
        }
        Ok(bound)
    }

    /// `COLUMNS(…)`: the column whose turn it is.
    pub(super) fn columns_call(&mut self, args: &ast::FunctionArguments) -> Result<Expr> {
        let Some(mut expansion) = self.frame().expansion.take() else {
            return Err(Error::invalid("COLUMNS cannot be used here"));
        };
        let ast::FunctionArguments::List(ast::FunctionArgumentList { args, .. }) = args else {
            return Err(Error::invalid("COLUMNS takes one argument"));
        };
        let mentioned = self.frame().mentions.len();
        let columns = match args.as_slice() {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] => self.star(None, &Default::default())?,
            [FunctionArg::Unnamed(FunctionArgExpr::WildcardWithOptions(options))] => self.star(None, options)?,
            [FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table))] => {
                self.star(Some(table), &Default::default())?
            }
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(selector))] => self.selected(selector, &mut expansion)?,
            _ => return Err(Error::invalid("COLUMNS takes one argument")),
        };
        self.frame().mentions.truncate(mentioned);
        if columns.is_empty() {
            return Err(Error::invalid("COLUMNS matches no column"));
        }
        if !expansion.columns.is_empty() && expansion.columns != columns {
            return Err(Error::invalid("every COLUMNS in one expression must match the same columns"));
        }
        let column = columns[expansion.at].expr.clone();
        self.frame().expansion = Some(Expansion { columns, ..expansion });
        Ok(column)
    }

    /// The columns whose names match a pattern, pass a lambda, or are in a list.
    fn selected(&mut self, selector: &ast::Expr, expansion: &mut Expansion) -> Result<Vec<Item>> {
        let all = self.star(None, &Default::default())?;
        let names = Expr::call("list_value", all.iter().map(|column| Expr::text(&column.name)).collect())?;
        let names = match selector {
            ast::Expr::Lambda(lambda) => self.lambda_call("list_filter", vec![names], lambda)?,
            _ => match self.expr(selector)? {
                pattern if pattern.ty() == Type::Text => {
                    let name = self.ids.field("name", Type::Text);
                    let matches = Expr::call("regexp_matches", vec![name.clone().into(), pattern.clone()])?;
                    expansion.pattern = Some(pattern);
                    Expr::call_with_lambda("list_filter", vec![names], &[name], matches)?
                }
                list => list.cast(&Type::list(Type::Text))?,
            },
        };
        refuse([(!names.columns().is_empty(), "an argument of COLUMNS that is not a constant")])?;
        let Value::Nested(names) = names.constant_value()? else { return Ok(Vec::new()) };
        let names = names.iter().filter_map(Value::as_text).collect_vec();
        if let Some(missing) = names.iter().find(|name| !all.iter().any(|column| same_name(&column.name, name))) {
            return Err(unknown("column", &Ident::new(*missing), all.iter().map(|column| &column.name)));
        }
        Ok(all.into_iter().filter(|column| names.iter().any(|name| same_name(&column.name, name))).collect())
    }

    /// The fields of a struct column, as the columns of a table of that name.
    fn struct_columns(&mut self, name: &ast::ObjectName) -> Option<Vec<(ScopeColumn, Expr)>> {
        let value = self.dotted(&name.0.iter().filter_map(ast::ObjectNamePart::as_ident).collect_vec()).ok()?;
        let column =
            |Item { name, expr }| (ScopeColumn::new(None, name.as_str().into(), self.ids.field(name, expr.ty())), expr);
        Some(members(&value).ok()?.into_iter().map(column).collect())
    }

    pub(super) fn star(
        &mut self,
        table: Option<&ast::ObjectName>,
        options: &ast::WildcardAdditionalOptions,
    ) -> Result<Vec<Item>> {
        let ast::WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        refuse([(opt_ilike.is_some(), "* ILIKE"), (opt_except.is_some(), "* EXCEPT"), (opt_alias.is_some(), "* AS")])?;
        let (qualifier, span) = (table.map(table_name).transpose(), convert_span(wildcard_token.0.span));
        let mut columns = qualifier
            .iter()
            .flat_map(|it| self.frames.last().map(|frame| frame.scope.star(*it)))
            .flatten()
            .cloned()
            .collect_vec();
        let mut members = Substitution::default();
        if let Some(fields) = table.filter(|_| columns.is_empty()).and_then(|name| self.struct_columns(name)) {
            members = fields.iter().map(|(column, value)| (column.field.clone(), value.clone())).collect();
            columns = fields.into_iter().map(|(column, _)| column).collect();
        }
        let scope = &self.frame().scope;
        match if columns.is_empty() { qualifier? } else { None } {
            Some(table) => return Err(unknown("table", table, scope.tables())),
            None if columns.is_empty() => return Err(Error::invalid("* needs a FROM clause").at(span)),
            _ => {}
        }

        let excluded = match opt_exclude {
            Some(ast::ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ast::ExcludeSelectItem::Multiple(names)) => names,
            None => &[],
        };
        for name in excluded {
            let (table, name) = match name.0.as_slice() {
                [table, column] if let Some(column) = column.as_ident() => (table.as_ident(), column),
                _ => (None, simple_name(name)?),
            };
            for at in positions(&columns, table, name)?.into_iter().rev() {
                columns.remove(at);
            }
        }

        let mut items = columns.iter().map(Item::from).collect_vec();
        items.iter_mut().for_each(|item| members.apply(&mut item.expr));
        self.frame().mentions.extend(columns.iter().map(|column| (column.field.clone(), span)));
        for replacement in opt_replace.iter().flat_map(|replace| &replace.items) {
            let ast::ReplaceSelectElement { expr, column_name, as_keyword: _ } = &**replacement;
            for at in positions(&columns, None, column_name)? {
                items[at].expr = self.expr(expr)?;
            }
        }

        let renamed = match opt_rename {
            Some(ast::RenameSelectItem::Single(rename)) => std::slice::from_ref(rename),
            Some(ast::RenameSelectItem::Multiple(renames)) => renames,
            None => &[],
        };
        for ast::IdentWithAlias { ident, alias } in renamed {
            positions(&columns, None, ident)?.into_iter().for_each(|at| items[at].name = alias.value.clone());
        }
        Ok(items)
    }
}

/// Where the columns with this name are. There must be one at least.
fn positions(columns: &[ScopeColumn], table: Option<&Ident>, name: &Ident) -> Result<Vec<usize>> {
    let is_named = |it: &ScopeColumn| same_name(&it.name, &name.value) && (table.is_none() || it.is_in(table));
    let found = columns.iter().positions(is_named).collect_vec();
    if found.is_empty() { Err(unknown("column", name, columns.iter().map(|column| &column.name))) } else { Ok(found) }
}

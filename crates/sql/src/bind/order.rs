//! `ORDER BY`, and the names and positions by which a clause refers to the select list.

use itertools::Itertools;
use rddql_expr::{Error, Expr, Field, Result, SortKey};
use sqlparser::ast;

use super::select::Item;
use super::{Binder, refuse, same_name};

/// One key of a query's `ORDER BY`.
pub(super) struct Ordering {
    /// The position among the items. Keys that are not selected are appended to them, for the time of the sort.
    item: usize,
    descending: bool,
    nulls_first: bool,
}

impl Ordering {
    fn new(item: usize, options: &ast::OrderByOptions) -> Result<Self> {
        let ast::OrderByOptions { sort, nulls_first } = options;
        refuse([(matches!(sort, Some(ast::OrderBySort::Using(_))), "ORDER BY with USING")])?;
        let descending = matches!(sort, Some(ast::OrderBySort::Desc));
        Ok(Self { item, descending, nulls_first: nulls_first.unwrap_or(false) })
    }

    /// The key, given the field of each item.
    pub fn key(&self, fields: &[Field]) -> SortKey {
        SortKey { expr: fields[self.item].clone().into(), descending: self.descending, nulls_first: self.nulls_first }
    }
}

impl Binder<'_> {
    /// The first `width` items are the selected ones. With `distinct`, a key must follow from those.
    pub(super) fn order_by(
        &mut self,
        order_by: Option<&ast::OrderBy>,
        items: &mut Vec<Item>,
        width: usize,
        distinct: bool,
    ) -> Result<Vec<Ordering>> {
        let Some(ast::OrderBy { kind, interpolate }) = order_by else { return Ok(Vec::new()) };
        refuse([(interpolate.is_some(), "INTERPOLATE")])?;
        let keys = match kind {
            ast::OrderByKind::All(options) => return (0..width).map(|item| Ordering::new(item, options)).collect(),
            ast::OrderByKind::Expressions(keys) => keys,
        };
        let mut order = Vec::new();
        for ast::OrderByExpr { expr, options, with_fill } in keys {
            refuse([(with_fill.is_some(), "WITH FILL")])?;
            for item in self.key_items(expr, items, width)? {
                if distinct && !follows_from(&items[item].expr, &items[..width]) {
                    let error = Error::invalid("with DISTINCT, ORDER BY can only use what is selected");
                    return Err(error.at(self.span(expr)));
                }
                order.push(Ordering::new(item, options)?);
            }
        }
        Ok(order)
    }

    /// The items that a key of `ORDER BY` or `DISTINCT ON` stands for, which are added if they are not selected.
    pub(super) fn key_items(&mut self, key: &ast::Expr, items: &mut Vec<Item>, width: usize) -> Result<Vec<usize>> {
        if let Some(item) = self.item_named_by(key, &items[..width])? {
            return Ok(vec![item]);
        }
        if matches!(key, ast::Expr::Value(it) if matches!(it.value, ast::Value::SingleQuotedString(_))) {
            let error = Error::invalid(format_args!("the text {key} is the same for every row, so it is no key"));
            return Err(error.with_hint("put a column's name in double quotes".to_string()).at(self.span(key)));
        }
        let position = |(_, expr)| {
            items.iter().position(|item| item.expr == expr).unwrap_or_else(|| {
                items.push(Item { name: key.to_string(), expr });
                items.len() - 1
            })
        };
        Ok(self.expanded(key, Self::expr)?.into_iter().map(position).collect())
    }

    /// The item that `expr` names, if it is a position or the bare name of one.
    pub(super) fn item_named_by(&self, expr: &ast::Expr, items: &[Item]) -> Result<Option<usize>> {
        let error = match expr {
            ast::Expr::Nested(inner) => return self.item_named_by(inner, items),
            ast::Expr::Value(literal) if let ast::Value::Number(digits, _) = &literal.value => match digits.parse() {
                Ok(position) if (1..=items.len()).contains(&position) => return Ok(Some(position - 1)),
                _ => format!("the select list has no position {digits}"),
            },
            ast::Expr::Identifier(name) => {
                let named = items.iter().positions(|item| same_name(&item.name, &name.value)).collect_vec();
                if named.iter().map(|&at| &items[at].expr).all_equal() {
                    return Ok(named.first().copied());
                }
                format!("the column name \"{}\" is ambiguous", name.value)
            }
            _ => return Ok(None),
        };
        Err(Error::invalid(error).at(self.span(expr)))
    }

    /// The keys of an aggregate or a window, which know nothing of the select list.
    pub(super) fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        let key = |ast::OrderByExpr { expr, options, with_fill }: &ast::OrderByExpr| {
            refuse([(with_fill.is_some(), "WITH FILL")])?;
            let Ordering { descending, nulls_first, .. } = Ordering::new(0, options)?;
            Ok(SortKey { expr: self.expr(expr)?, descending, nulls_first })
        };
        keys.iter().map(key).collect()
    }
}

/// The `ORDER BY` of a set operation, with positions for the keys that only some arm's select list explains.
pub(super) fn by_position(mut order_by: ast::OrderBy, body: &ast::SetExpr, names: &[String]) -> ast::OrderBy {
    let (mut pending, mut lists) = (vec![body], Vec::new());
    while let Some(arm) = pending.pop() {
        match arm {
            ast::SetExpr::Select(select) if select.projection.len() == names.len() => lists.push(&select.projection),
            ast::SetExpr::Query(query) => pending.push(&query.body),
            ast::SetExpr::SetOperation { left, set_quantifier, right, .. } => {
                let is_by_name = set_quantifier.to_string().ends_with("BY NAME");
                pending.extend((!is_by_name).then_some(&**right).into_iter().chain([&**left]));
            }
            _ => {}
        }
    }
    let ast::OrderByKind::Expressions(keys) = &mut order_by.kind else { return order_by };
    for ast::OrderByExpr { expr: key, .. } in keys {
        let name = match &*key {
            ast::Expr::Identifier(name) if names.iter().any(|known| same_name(known, &name.value)) => continue,
            ast::Expr::Value(_) => continue,
            ast::Expr::Identifier(name) => Some(name),
            ast::Expr::CompoundIdentifier(parts) => parts.last(),
            _ => None,
        };
        let is_named = |own: &ast::Ident| name.is_some_and(|name| same_name(&own.value, &name.value));
        let is_key = |item: &ast::SelectItem| match item {
            ast::SelectItem::UnnamedExpr(ast::Expr::Identifier(own)) => is_named(own),
            ast::SelectItem::UnnamedExpr(expr) => expr == key,
            ast::SelectItem::ExprWithAlias { expr, alias } => expr == key || is_named(alias),
            _ => false,
        };
        if let Some(at) = lists.iter().find_map(|list| list.iter().position(is_key)) {
            *key = ast::Expr::value(ast::Value::Number((at + 1).to_string(), false));
        }
    }
    order_by
}

/// Whether rows that agree on `items` agree on `expr`.
fn follows_from(expr: &Expr, items: &[Item]) -> bool {
    items.iter().any(|item| item.expr == *expr)
        || (expr.as_column().is_none()
            && !expr.is_volatile()
            && expr.children().iter().all(|it| follows_from(it, items)))
}

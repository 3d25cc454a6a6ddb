//! One `SELECT`. Its clauses are all bound against the columns of `FROM` first, and then stacked in SQL's order.

use std::sync::Arc;

use itertools::Itertools;
use rddql_expr::{Comparison, Error, Expr, Result};
use sqlparser::ast::{self, SelectItem};

use super::from::Source;
use super::function::Call;
use super::group::Grouping;
use super::order::Ordering;
use super::scope::{Frame, Scope, ScopeColumn, Stage};
use super::window::Window;
use super::{Binder, Query, refuse};
use crate::plan::Plan;
use crate::scalar::{Columns, ExprExt};

/// One column of the select list.
#[derive(PartialEq)]
pub(super) struct Item {
    pub name: String,
    pub expr: Expr,
}

impl From<&ScopeColumn> for Item {
    fn from(column: &ScopeColumn) -> Self {
        Self { name: column.name.to_string(), expr: column.field.clone().into() }
    }
}

/// The clauses of a `SELECT`, bound. Aggregates, window calls and subqueries appear in them as columns.
#[derive(Default)]
struct Clauses {
    /// The first `width` are selected. The others are keys of `ORDER BY` and `DISTINCT ON`.
    items: Vec<Item>,
    width: usize,
    filter: Option<Expr>,
    grouping: Option<Grouping>,
    having: Option<Expr>,
    qualify: Option<Expr>,
    is_distinct: bool,
    /// Positions among the items.
    distinct_on: Vec<usize>,
    order: Vec<Ordering>,
}

impl Binder<'_> {
    pub(super) fn select(&mut self, select: &ast::Select, order_by: Option<&ast::OrderBy>) -> Result<Query> {
        let ast::Select {
            select_token: _,
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor: _,
        } = select;
        refuse([
            (select_modifiers.is_some(), "a SELECT modifier"),
            (top.is_some(), "TOP"),
            (exclude.is_some(), "EXCLUDE after the select list"),
            (into.is_some(), "SELECT INTO"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY"),
            (value_table_mode.is_some(), "SELECT AS STRUCT or VALUE"),
        ])?;
        let Source { plan, scope } = self.from(from)?;
        let (clauses, frame) = self.within(Frame::new(scope), |binder| {
            binder.frame().named_windows = named_window.clone();
            let mut items = binder.items(projection)?;
            let width = items.len();
            let filter = binder.clause(selection.as_ref(), Stage::Aggregate, "WHERE")?;
            let grouping =
                binder.before(Stage::Aggregate, "GROUP BY", |binder| binder.group_by(group_by, &mut items))?;
            binder.frame().having_keys = Some(grouping.as_ref().map_or_else(Vec::new, |it| it.keys.clone()));
            let having = binder.clause(having.as_ref(), Stage::Window, "HAVING")?;
            binder.frame().having_keys = None;
            let qualify = binder.clause(qualify.as_ref(), Stage::Unnest, "QUALIFY")?;
            let mut distinct_on = Vec::new();
            for key in if let Some(ast::Distinct::On(keys)) = distinct { &keys[..] } else { &[] } {
                distinct_on.extend(binder.key_items(key, &mut items, width)?);
            }
            let is_distinct = matches!(distinct, Some(ast::Distinct::Distinct));
            let order = binder.order_by(order_by, &mut items, width, is_distinct)?;
            if qualify.is_some() && binder.frame().windows.is_empty() {
                return Err(Error::invalid("QUALIFY needs a window function").with_hint("use WHERE".to_string()));
            }
            Ok(Clauses { items, width, filter, grouping, having, qualify, is_distinct, distinct_on, order })
        })?;
        self.stack(plan, clauses, frame)
    }

    /// `ORDER BY` on the result of anything but a plain `SELECT`.
    pub(super) fn order_result(&mut self, query: Query, order_by: &ast::OrderBy) -> Result<Query> {
        let (fields, width) = (query.plan.fields(), query.names.len());
        let scope = Scope::new(None, query.names.iter().map(|name| Arc::from(name.as_str())).zip(fields.clone()));
        let mut items = query.names.into_iter().zip(fields).map(|(name, it)| Item { name, expr: it.into() }).collect();
        let (order, frame) = self.within(Frame::plain(scope, "ORDER BY"), |binder| {
            binder.order_by(Some(order_by), &mut items, width, false)
        })?;
        self.stack(query.plan, Clauses { items, width, order, ..Clauses::default() }, frame)
    }

    /// A condition that is tested before `stage`. With `COLUMNS`, it must hold for each column.
    fn clause(&mut self, condition: Option<&ast::Expr>, stage: Stage, name: &'static str) -> Result<Option<Expr>> {
        let Some(condition) = condition else { return Ok(None) };
        let each = self.before(stage, name, |binder| binder.expanded(condition, Self::condition))?;
        Ok(Some(Expr::and(each.into_iter().map(|(_, condition)| condition))))
    }

    fn items(&mut self, projection: &[SelectItem]) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for item in projection {
            match item {
                SelectItem::UnnamedExpr(expr) => items.extend(self.items_of(expr, None)?),
                SelectItem::ExprWithAlias { expr, alias } => {
                    for Item { name, expr } in self.items_of(expr, Some(&alias.value))? {
                        items.push(Item { expr: self.frame().define_alias(&name, expr), name });
                    }
                }
                SelectItem::Wildcard(options) => items.extend(self.star(None, options)?),
                SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    items.extend(self.star(Some(table), options)?);
                }
                SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::Expr(value), options) => {
                    refuse([(!options.to_string().is_empty(), "an option of .* after an expression")])?;
                    items.extend(super::nested::members(&self.expr(value)?)?);
                }
                SelectItem::ExprWithAliases { .. } => return Err(Error::unsupported("a list of aliases")),
            }
        }
        if items.is_empty() {
            return Err(Error::invalid("the select list is empty"));
        }
        Ok(items)
    }

    /// One item, or several for `COLUMNS` and for `unnest` of a struct.
    fn items_of(&mut self, expr: &ast::Expr, alias: Option<&str>) -> Result<Vec<Item>> {
        if let ast::Expr::Function(function) = expr
            && let Ok(call) = Call::new(function)
            && call.name == "unnest"
            && function.over.is_none()
        {
            let name = alias.map_or_else(|| expr.to_string(), String::from);
            return self.unnest_items(&call, &name).map_err(|error| error.at(self.span(expr)));
        }
        let mut items = Vec::new();
        for (matched, bound) in self.expanded(expr, Self::expr)? {
            let name = match (matched, alias) {
                (Some(matched), Some(alias)) => matched.fill(alias)?,
                (Some(matched), None) => matched.name,
                (None, Some(alias)) => alias.to_string(),
                (None, None) => self.name_for(expr),
            };
            items.push(Item { name, expr: bound });
        }
        Ok(items)
    }

    /// An expression with the name that it has without an alias.
    pub(super) fn item(&mut self, expr: &ast::Expr) -> Result<Item> {
        Ok(Item { expr: self.expr(expr)?, name: self.name_for(expr) })
    }

    /// A column keeps the spelling that its table gives it. Anything else is named by its text.
    fn name_for(&mut self, expr: &ast::Expr) -> String {
        let (table, name) = match expr {
            ast::Expr::Nested(inner) => return self.name_for(inner),
            ast::Expr::Identifier(name) => (None, name),
            ast::Expr::CompoundIdentifier(parts) if let [.., table, name] = parts.as_slice() => (Some(table), name),
            other => return other.to_string(),
        };
        let scope = &self.frame().scope;
        scope.find(table, name).ok().flatten().map_or(name.value.clone(), |at| scope.columns()[at].name.to_string())
    }

    /// Builds the plan.
    fn stack(&mut self, mut plan: Plan, clauses: Clauses, mut frame: Frame) -> Result<Query> {
        let Clauses { mut items, width, filter, grouping, mut having, mut qualify, is_distinct, distinct_on, order } =
            clauses;
        if let Some(condition) = filter {
            plan = self.filter(plan, condition)?;
        }
        if grouping.iter().flat_map(|it| &it.keys).any(|key| frame.stages(key).next().is_some()) {
            if frame.unnests.iter().any(|(_, list)| frame.reads_groups(list)) {
                return Err(Error::unsupported("UNNEST both before and after a grouping"));
            }
            plan = self.unnest(plan, std::mem::take(&mut frame.unnests))?;
        }
        let (mut windows, mut unnests) = (std::mem::take(&mut frame.windows), std::mem::take(&mut frame.unnests));
        if grouping.is_some() || having.is_some() || !frame.aggregates.is_empty() || !frame.groupings.is_empty() {
            let grouping = grouping.unwrap_or_else(Grouping::total);
            let name =
                |key: &Expr| items.iter().find(|it| it.expr == *key).map_or(key.to_string(), |it| it.name.clone());
            let key_names = grouping.keys.iter().map(name).collect();
            let results = items.iter_mut().map(|item| &mut item.expr).chain(&mut having).chain(&mut qualify);
            let results = results.chain(windows.iter_mut().flat_map(Window::exprs_mut));
            let results = results.chain(unnests.iter_mut().map(|(_, list)| list)).collect();
            plan = self.group(plan, &grouping, key_names, results, frame)?;
        }
        if let Some(condition) = having {
            plan = self.filter(plan, condition)?;
        }
        for mut window in windows {
            plan = self.join_subqueries(plan, window.exprs_mut().collect())?;
            plan = window.over(plan);
        }
        if let Some(condition) = qualify {
            plan = self.filter(plan, condition)?;
        }
        plan = self.unnest(plan, unnests)?;
        plan = self.join_subqueries(plan, items.iter_mut().map(|item| &mut item.expr).collect())?;

        let (available, mut passed) = (plan.columns(), Columns::default());
        let mut field_for = |Item { name, expr }: &Item| match expr.as_column() {
            Some(field) if available.has(field) && !passed.has(field) => {
                passed.extend([field]);
                field.clone()
            }
            _ => self.ids.field(name.as_str(), expr.ty()),
        };
        let mut fields = items.iter().map(&mut field_for).collect_vec();
        let (mut names, exprs): (Vec<_>, Vec<_>) = items.into_iter().map(|item| (item.name, item.expr)).unzip();
        plan = plan.project(fields.iter().cloned().zip(exprs));
        if is_distinct {
            plan = plan.distinct();
        }
        let keys = order.iter().map(|ordering| ordering.key(&fields)).collect_vec();
        if !distinct_on.is_empty() {
            let partition = distinct_on.into_iter().map(|at| Expr::from(fields[at].clone())).collect_vec();
            let within = keys.iter().filter(|key| !partition.contains(&key.expr)).cloned().collect();
            let (numbered, number) = plan.numbered(partition, within, &self.ids);
            plan = numbered.filter([number.compared(Comparison::LtEq, Expr::bigint(1))]);
        }
        if !keys.is_empty() {
            plan = Plan::Sort { input: Box::new(plan), keys };
        }
        fields.truncate(width);
        names.truncate(width);
        Ok(Query { plan: plan.select(fields), names })
    }
}

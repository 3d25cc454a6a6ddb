//! One `SELECT`. Its clauses are all bound against the columns of `FROM` first, and then stacked in SQL's order.

use std::sync::Arc;

use itertools::Itertools;
use rddql_expr::{Error, Expr, Field, Result, SortKey};
use sqlparser::ast::{self, SelectItem};

use super::from::Source;
use super::scope::{Frame, Scope};
use super::{Binder, Query, refuse, same_name};
use crate::plan::Plan;
use crate::scalar::Columns;

/// One column of the select list.
pub(super) struct Item {
    pub name: String,
    pub expr: Expr,
}

/// The clauses of a `SELECT`, bound. Aggregates and subqueries appear in them as columns.
#[derive(Default)]
struct Clauses {
    items: Vec<Item>,
    filter: Option<Expr>,
    /// `None` if there is no `GROUP BY`.
    keys: Option<Vec<Expr>>,
    having: Option<Expr>,
    is_distinct: bool,
    order: Vec<Ordering>,
}

/// One key of `ORDER BY`.
struct Ordering {
    /// The position among the items. Keys that are not selected are appended to them, for the time of the sort.
    item: usize,
    descending: bool,
    nulls_first: bool,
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
            flavor,
        } = select;
        refuse([
            (matches!(distinct, Some(ast::Distinct::On(_))), "DISTINCT ON"),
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
            (!named_window.is_empty(), "WINDOW"),
            (qualify.is_some(), "QUALIFY"),
            (value_table_mode.is_some(), "SELECT AS STRUCT or VALUE"),
        ])?;
        let Source { plan, scope } = self.from(from)?;
        let ((clauses, width), frame) = self.within(Frame { scope, ..Frame::default() }, |binder| {
            let mut items = match flavor {
                ast::SelectFlavor::FromFirstNoSelect => binder.star(None, &Default::default())?,
                ast::SelectFlavor::Standard | ast::SelectFlavor::FromFirst => binder.items(projection)?,
            };
            let width = items.len();
            let filter =
                selection.as_ref().map(|it| binder.without_aggregates("WHERE", |b| b.condition(it))).transpose()?;
            let keys = binder.without_aggregates("GROUP BY", |binder| binder.group_by(group_by, &items))?;
            binder.frame().having_keys = Some(keys.clone().unwrap_or_default());
            let having = having.as_ref().map(|condition| binder.condition(condition)).transpose()?;
            binder.frame().having_keys = None;
            let is_distinct = matches!(distinct, Some(ast::Distinct::Distinct));
            let order = binder.order_by(order_by, &mut items, is_distinct)?;
            Ok((Clauses { items, filter, keys, having, is_distinct, order }, width))
        })?;
        self.stack(plan, clauses, width, frame)
    }

    /// `ORDER BY` on the result of anything but a plain `SELECT`.
    pub(super) fn order_result(&mut self, query: Query, order_by: &ast::OrderBy) -> Result<Query> {
        let (fields, width) = (query.plan.fields(), query.names.len());
        let scope = Scope::new(None, query.names.iter().map(|name| Arc::from(name.as_str())).zip(fields.clone()));
        let mut items = query.names.into_iter().zip(fields).map(|(name, it)| Item { name, expr: it.into() }).collect();
        let (order, frame) =
            self.within(Frame::plain(scope, "ORDER BY"), |binder| binder.order_by(Some(order_by), &mut items, false))?;
        self.stack(query.plan, Clauses { items, order, ..Clauses::default() }, width, frame)
    }

    pub(super) fn without_aggregates<T>(
        &mut self,
        clause: &'static str,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let before = self.frame().bans_aggregates.replace(clause);
        let bound = bind(self)?;
        self.frame().bans_aggregates = before;
        Ok(bound)
    }

    fn items(&mut self, projection: &[SelectItem]) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for item in projection {
            match item {
                SelectItem::UnnamedExpr(expr) => items.push(Item { expr: self.expr(expr)?, name: self.name_for(expr) }),
                SelectItem::ExprWithAlias { expr, alias } => {
                    let expr = self.expr(expr)?;
                    let expr = self.frame().define_alias(&alias.value, expr);
                    items.push(Item { name: alias.value.clone(), expr });
                }
                SelectItem::Wildcard(options) => items.extend(self.star(None, options)?),
                SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    items.extend(self.star(Some(table), options)?);
                }
                SelectItem::QualifiedWildcard(..) => return Err(Error::unsupported(".* after an expression")),
                SelectItem::ExprWithAliases { .. } => return Err(Error::unsupported("a list of aliases")),
            }
        }
        if items.is_empty() {
            return Err(Error::invalid("the select list is empty"));
        }
        Ok(items)
    }

    /// A column keeps the spelling that its table gives it. Anything else is named by its text.
    fn name_for(&mut self, expr: &ast::Expr) -> String {
        let (table, name) = match expr {
            ast::Expr::Nested(inner) => return self.name_for(inner),
            ast::Expr::Identifier(name) => (None, name),
            ast::Expr::CompoundIdentifier(parts) if let [table, name] = parts.as_slice() => (Some(table), name),
            other => return other.to_string(),
        };
        let scope = &self.frame().scope;
        scope.find(table, name).ok().flatten().map_or(name.value.clone(), |at| scope.columns[at].name.to_string())
    }

    fn group_by(&mut self, group_by: &ast::GroupByExpr, items: &[Item]) -> Result<Option<Vec<Expr>>> {
        let (ast::GroupByExpr::All(modifiers) | ast::GroupByExpr::Expressions(_, modifiers)) = group_by;
        refuse([(!modifiers.is_empty(), "GROUP BY with a modifier")])?;
        let ast::GroupByExpr::Expressions(exprs, _) = group_by else {
            let keys = items.iter().map(|item| &item.expr).filter(|expr| !self.frame().has_aggregate(expr));
            return Ok(Some(keys.cloned().collect()));
        };
        let mut keys = Vec::new();
        for expr in exprs {
            let is_column = |name| self.frames.last().is_some_and(|it| !matches!(it.scope.find(None, name), Ok(None)));
            let item = match expr {
                ast::Expr::Identifier(name) if is_column(name) => None,
                _ => self.item_named_by(expr, items)?,
            };
            match (item, expr) {
                (Some(at), _) if self.frame().has_aggregate(&items[at].expr) => {
                    self.check_aggregate_allowed().map_err(|error| error.at(self.span(expr)))?;
                }
                (Some(at), _) => keys.push(items[at].expr.clone()),
                (None, ast::Expr::Tuple(parts)) => keys.extend(self.exprs(parts)?),
                (None, _) => keys.push(self.expr(expr)?),
            }
        }
        Ok((!exprs.is_empty()).then_some(keys))
    }

    fn order_by(&mut self, by: Option<&ast::OrderBy>, items: &mut Vec<Item>, distinct: bool) -> Result<Vec<Ordering>> {
        let Some(ast::OrderBy { kind, interpolate }) = by else { return Ok(Vec::new()) };
        refuse([(interpolate.is_some(), "INTERPOLATE")])?;
        let width = items.len();
        let keys = match kind {
            ast::OrderByKind::All(options) => return (0..width).map(|item| ordering(item, options)).collect(),
            ast::OrderByKind::Expressions(keys) => keys,
        };
        let key = |ast::OrderByExpr { expr, options, with_fill }: &ast::OrderByExpr| {
            refuse([(with_fill.is_some(), "WITH FILL")])?;
            if let Some(item) = self.item_named_by(expr, &items[..width])? {
                return ordering(item, options);
            }
            let key = self.expr(expr)?;
            if let Some(item) = items.iter().position(|item| item.expr == key) {
                return ordering(item, options);
            }
            if distinct {
                return Err(Error::invalid("with DISTINCT, ORDER BY can only use what is selected").at(self.span(expr)));
            }
            items.push(Item { name: expr.to_string(), expr: key });
            ordering(items.len() - 1, options)
        };
        keys.iter().map(key).collect()
    }

    /// The item that `expr` names, if it is a position or the bare name of one.
    fn item_named_by(&self, expr: &ast::Expr, items: &[Item]) -> Result<Option<usize>> {
        let error = match expr {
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

    /// Builds the plan. Its columns are the first `width` items.
    fn stack(&mut self, mut plan: Plan, clauses: Clauses, width: usize, frame: Frame) -> Result<Query> {
        let Clauses { mut items, filter, keys, mut having, is_distinct, order } = clauses;
        if let Some(condition) = filter {
            plan = self.filter(plan, condition)?;
        }
        if keys.is_some() || having.is_some() || !frame.aggregates.is_empty() {
            let keys = self.grouping_keys(keys.unwrap_or_default(), &items, &plan.columns());
            let results = items.iter_mut().map(|item| &mut item.expr).chain(&mut having).collect();
            plan = self.group(plan, keys, results, frame)?;
        }
        if let Some(condition) = having {
            plan = self.filter(plan, condition)?;
        }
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
        if !order.is_empty() {
            let key = |Ordering { item, descending, nulls_first }| SortKey {
                expr: fields[item].clone().into(),
                descending,
                nulls_first,
            };
            plan = Plan::Sort { input: Box::new(plan), keys: order.into_iter().map(key).collect() };
        }
        fields.truncate(width);
        names.truncate(width);
        Ok(Query { plan: plan.select(fields), names })
    }

    /// A key that is a column of `rows` keeps its field. Any other is named after the item that selects it.
    fn grouping_keys(&self, keys: Vec<Expr>, items: &[Item], rows: &Columns) -> Vec<(Field, Expr)> {
        let field = |key: &Expr| match (key.as_column(), items.iter().find(|item| item.expr == *key)) {
            (Some(field), _) if rows.has(field) => field.clone(),
            (_, Some(item)) => self.ids.field(item.name.as_str(), key.ty()),
            (_, None) => self.ids.field(key.to_string(), key.ty()),
        };
        keys.into_iter().unique().map(|key| (field(&key), key)).collect()
    }

    /// Aggregates `plan`, and rewrites `results` to read the groups instead of the rows.
    fn group(
        &mut self,
        plan: Plan,
        mut keys: Vec<(Field, Expr)>,
        results: Vec<&mut Expr>,
        frame: Frame,
    ) -> Result<Plan> {
        let rows = plan.columns();

        for result in results {
            if let Some(field) = self.read_groups(result, &keys, &rows) {
                let span = frame.mentions.iter().find(|(mentioned, _)| *mentioned == field).and_then(|(_, span)| *span);
                let error = Error::invalid(format_args!("the column \"{field}\" is neither grouped nor aggregated"));
                return Err(error
                    .with_hint("add it to GROUP BY, or use an aggregate such as min".to_string())
                    .at(span));
            }
        }
        let mut aggregates = frame.aggregates;
        let arguments = aggregates.iter_mut().flat_map(|(_, call)| call.exprs_mut());
        let plan = self.join_subqueries(plan, keys.iter_mut().map(|(_, key)| key).chain(arguments).collect())?;
        Ok(plan.aggregate(keys, aggregates))
    }

    /// Replaces each grouping key in `expr` by its field. Returns a column of `rows` that is still read, if any is.
    fn read_groups(&mut self, expr: &mut Expr, keys: &[(Field, Expr)], rows: &Columns) -> Option<Field> {
        if let Some((field, _)) = keys.iter().find(|(_, key)| key == expr && key.as_literal().is_none()) {
            *expr = field.clone().into();
            return None;
        }
        let Expr::Column(field) = expr else {
            return expr.children_mut().into_iter().find_map(|operand| self.read_groups(operand, keys, rows));
        };
        let Some(mut subquery) = self.subqueries.get(&field.id).cloned() else {
            return rows.has(field).then(|| field.clone());
        };
        let is_ungrouped = |read: &Field| rows.has(read) && !keys.iter().any(|(key, _)| key == read);
        let ungrouped = subquery.plan.outer_fields().into_iter().find(is_ungrouped);
        let ungrouped =
            ungrouped.or_else(|| subquery.operands.iter_mut().find_map(|it| self.read_groups(it, keys, rows)));
        // An alias may have put the same subquery below the grouping too, where it must stay as it is.
        *field = self.ids.like(field);
        self.subqueries.insert(field.id, subquery);
        ungrouped
    }
}

fn ordering(item: usize, options: &ast::OrderByOptions) -> Result<Ordering> {
    let ast::OrderByOptions { sort, nulls_first } = options;
    refuse([(matches!(sort, Some(ast::OrderBySort::Using(_))), "ORDER BY with USING")])?;
    let descending = matches!(sort, Some(ast::OrderBySort::Desc));
    Ok(Ordering { item, descending, nulls_first: nulls_first.unwrap_or(false) })
}

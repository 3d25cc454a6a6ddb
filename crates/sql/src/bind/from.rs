//! `FROM`: tables, derived tables and joins.

use std::sync::Arc;

use itertools::Itertools;
use rddql_expr::{Comparison, Error, Expr, Result};
use sqlparser::ast::{self, Ident, JoinConstraint, JoinOperator, TableFactor};

use super::query::rename_columns;
use super::scope::{Frame, Scope, ScopeColumn};
use super::{Binder, Query, check_depth, refuse, same_name, simple_name, unknown};
use crate::parse::convert_span;
use crate::plan::{JoinKind, Plan, Scan};
use crate::{TableInfo, unnest};

/// A plan with the names of its columns. The plan may have more columns, which no name reaches.
pub(super) struct Source {
    pub plan: Plan,
    pub scope: Scope,
}

impl Source {
    fn new(query: Query, table: Option<&str>) -> Self {
        let scope = Scope::new(table, query.names.into_iter().map(Arc::from).zip(query.plan.fields()));
        Self { plan: query.plan, scope }
    }

    fn aliased(self, alias: Option<&ast::TableAlias>) -> Result<Self> {
        let Some(alias) = alias else { return Ok(self) };
        let (mut names, fields): (Vec<_>, Vec<_>) =
            self.scope.star(None).map(|column| (column.name.clone(), column.field.clone())).unzip();
        rename_columns(&mut names, alias)?;
        Ok(Self { plan: self.plan, scope: Scope::new(Some(&alias.name.value), names.into_iter().zip(fields)) })
    }
}

impl Binder<'_> {
    pub(super) fn from(&mut self, items: &[ast::TableWithJoins]) -> Result<Source> {
        let Some((first, rest)) = items.split_first() else {
            return Ok(Source { plan: Plan::unit(), scope: Scope::default() });
        };
        rest.iter().try_fold(self.joined_tables(first, &[])?, |left, item| {
            let right = self.joined_tables(item, &[&left.scope])?;
            self.join(left, JoinKind::Inner, right, &JoinConstraint::None)
        })
    }

    /// `before` is what stands to the left in `FROM`, which a lateral subquery may read.
    fn joined_tables(&mut self, item: &ast::TableWithJoins, before: &[&Scope]) -> Result<Source> {
        let ast::TableWithJoins { relation, joins } = item;
        let mut left = self.table_factor(relation, before)?;
        for ast::Join { relation, global, join_operator } in joins {
            refuse([(*global, "GLOBAL JOIN")])?;
            let right = self.table_factor(relation, &[before, &[&left.scope]].concat())?;
            let joined =
                join_kind(join_operator).and_then(|(kind, constraint)| self.join(left, kind, right, constraint));
            left = joined.map_err(|error| error.at(self.span(relation)))?;
        }
        Ok(left)
    }

    fn table_factor(&mut self, factor: &TableFactor, before: &[&Scope]) -> Result<Source> {
        let source = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => refuse([
                (args.is_some(), &format!("the table function {name}")),
                (!with_hints.is_empty() || !index_directives.is_empty(), "a table hint"),
                (version.is_some(), "a table version"),
                (*with_ordinality, "WITH ORDINALITY"),
                (!partitions.is_empty(), "PARTITION"),
                (json_path.is_some(), "a JSON path in FROM"),
                (sample.is_some(), "TABLESAMPLE"),
                (inheritance.is_some(), "table inheritance"),
            ])
            .and_then(|()| self.named_table(name)?.aliased(alias.as_ref())),
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                refuse([(sample.is_some(), "TABLESAMPLE")])?;
                let visible = before.iter().filter(|_| *lateral).flat_map(|scope| scope.columns.clone());
                let frame = Frame::plain(Scope { columns: visible.collect() }, "FROM");
                let (query, _) = self.within(frame, |binder| binder.query(subquery))?;
                Source::new(query, None).aliased(alias.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                self.joined_tables(table_with_joins, before)?.aliased(alias.as_ref())
            }
            TableFactor::UNNEST { .. } => Err(Error::unsupported("UNNEST")),
            TableFactor::Pivot { .. } => Err(Error::unsupported("PIVOT")),
            TableFactor::Unpivot { .. } | TableFactor::UnpivotExpr { .. } => Err(Error::unsupported("UNPIVOT")),
            TableFactor::MatchRecognize { .. } => Err(Error::unsupported("MATCH_RECOGNIZE")),
            _ => Err(Error::unsupported("this table function")),
        };
        source.map_err(|error| error.at(self.span(factor)))
    }

    fn named_table(&mut self, name: &ast::ObjectName) -> Result<Source> {
        let ident = simple_name(name)?;
        if let Some(cte) = self.ctes.iter().rev().find(|cte| same_name(&cte.name, &ident.value)) {
            let (shared, names) = cte.body.as_ref().ok_or_else(|| Error::unsupported("a recursive query"))?;
            return Ok(Source::new(Query { plan: shared.read(&self.ids), names: names.clone() }, Some(&cte.name)));
        }
        let (table, info) = self.table(name)?;
        let fields = info.columns().iter().map(|(name, ty)| self.ids.field(name.as_str(), ty.clone())).collect_vec();
        // A file goes by its stem.
        let file_name = table.rsplit(['/', '\\']).next().filter(|_| ident.quote_style == Some('\''));
        let qualifier = file_name.and_then(|name| name.split('.').next()).unwrap_or(&table);
        let scope = Scope::new(Some(qualifier), fields.iter().map(|field| (field.name.clone(), field.clone())));
        let columns = fields.into_iter().zip(0..).collect();
        Ok(Source { plan: Plan::Scan(Scan { table, columns, filters: Vec::new() }), scope })
    }

    pub(super) fn table(&self, name: &ast::ObjectName) -> Result<(String, Arc<dyn TableInfo>)> {
        let name = simple_name(name)?;
        match self.catalog.table(&name.value).map_err(|error| error.at(convert_span(name.span)))? {
            Some(info) => Ok((name.value.clone(), info)),
            None => {
                let ctes = self.ctes.iter().map(|cte| cte.name.clone());
                Err(unknown("table", name, ctes.chain(self.catalog.table_names())))
            }
        }
    }

    fn join(&mut self, left: Source, kind: JoinKind, right: Source, constraint: &JoinConstraint) -> Result<Source> {
        let left_scope = matches!(kind, JoinKind::Semi | JoinKind::Anti).then(|| left.scope.clone());
        let mut joined = match constraint {
            JoinConstraint::None => self.join_on(left, kind, right, None)?,
            JoinConstraint::On(condition) => self.join_on(left, kind, right, Some(condition))?,
            JoinConstraint::Using(names) => {
                let names: Vec<_> = names.iter().map(|name| simple_name(name).cloned()).collect::<Result<_>>()?;
                self.join_using(left, kind, right, &names)?
            }
            JoinConstraint::Natural => {
                let is_common =
                    |it: &&ScopeColumn| right.scope.star(None).any(|other| same_name(&it.name, &other.name));
                let names = left.scope.star(None).filter(is_common).map(|it| Ident::new(&*it.name)).collect_vec();
                if names.is_empty() {
                    return Err(Error::invalid("the sides of the NATURAL JOIN have no column name in common"));
                }
                self.join_using(left, kind, right, &names)?
            }
            JoinConstraint::UsingAlias(..) => return Err(Error::unsupported("an alias for USING")),
        };
        joined.scope = left_scope.unwrap_or(joined.scope);
        check_depth(&joined.plan)?;
        Ok(joined)
    }

    fn join_on(&mut self, left: Source, kind: JoinKind, right: Source, on: Option<&ast::Expr>) -> Result<Source> {
        let mut scope = left.scope;
        scope.columns.extend(right.scope.columns);
        let (condition, Frame { scope, .. }) = self.within(Frame::plain(scope, "ON"), |binder| {
            on.map_or(Ok(Expr::bool(true)), |condition| binder.condition(condition))
        })?;
        let (left, right) = (left.plan, right.plan);
        if !self.has_subquery(&condition) {
            return Ok(Source { plan: unnest::join(left, kind, right, vec![condition], &self.ids)?, scope });
        }
        // A condition with a subquery needs joins of its own. It filters the optional side, which makes that lateral.
        let plan = match kind {
            JoinKind::Inner => self.filter(unnest::join(left, kind, right, Vec::new(), &self.ids)?, condition)?,
            JoinKind::Full => return Err(Error::unsupported("a subquery in the condition of a FULL JOIN")),
            JoinKind::Right => unnest::join(right, JoinKind::Left, self.filter(left, condition)?, vec![], &self.ids)?,
            kind => unnest::join(left, kind, self.filter(right, condition)?, Vec::new(), &self.ids)?,
        };
        Ok(Source { plan, scope })
    }

    /// Each pair of columns becomes one, in the place of the left one.
    fn join_using(&mut self, mut left: Source, kind: JoinKind, mut right: Source, names: &[Ident]) -> Result<Source> {
        let (mut conditions, mut computed) = (Vec::new(), Vec::new());
        for name in names {
            let find = |scope: &Scope| {
                scope.find(None, name)?.ok_or_else(|| unknown("column", name, scope.star(None).map(|it| &it.name)))
            };
            let (at, right_at) = (find(&left.scope)?, find(&right.scope)?);
            let [a, b] = [&mut left.scope.columns[at], &mut right.scope.columns[right_at]].map(|column| {
                column.is_merged = true;
                column.field.clone()
            });
            conditions.push(Expr::compare(Comparison::Eq, a.clone().into(), b.clone().into())?);
            let field = match kind {
                JoinKind::Right => b,
                JoinKind::Full => {
                    let either = Expr::coalesce(vec![a.clone().into(), b.into()])?;
                    let field = self.ids.field(a.name, either.ty());
                    computed.push((field.clone(), either));
                    field
                }
                _ => a,
            };
            let name = left.scope.columns[at].name.clone();
            left.scope.columns.insert(at, ScopeColumn { table: None, name, field, is_merged: false });
        }
        left.scope.columns.extend(right.scope.columns);
        let plan = unnest::join(left.plan, kind, right.plan, conditions, &self.ids)?.extend(computed);
        Ok(Source { plan, scope: left.scope })
    }
}

fn join_kind(operator: &JoinOperator) -> Result<(JoinKind, &JoinConstraint)> {
    use JoinOperator as Op;
    let (kind, constraint) = match operator {
        Op::CrossJoin(constraint) => return Ok((JoinKind::Inner, constraint)),
        Op::Join(constraint) | Op::Inner(constraint) => (JoinKind::Inner, constraint),
        Op::Left(constraint) | Op::LeftOuter(constraint) => (JoinKind::Left, constraint),
        Op::Right(constraint) | Op::RightOuter(constraint) => (JoinKind::Right, constraint),
        Op::FullOuter(constraint) => (JoinKind::Full, constraint),
        Op::Semi(constraint) | Op::LeftSemi(constraint) => (JoinKind::Semi, constraint),
        Op::Anti(constraint) | Op::LeftAnti(constraint) => (JoinKind::Anti, constraint),
        Op::RightSemi(_) | Op::RightAnti(_) => return Err(Error::unsupported("RIGHT SEMI or RIGHT ANTI JOIN")),
        Op::CrossApply | Op::OuterApply => return Err(Error::unsupported("APPLY")),
        Op::AsOf { .. } => return Err(Error::unsupported("ASOF JOIN")),
        Op::StraightJoin(_) => return Err(Error::unsupported("STRAIGHT_JOIN")),
        Op::ArrayJoin | Op::LeftArrayJoin | Op::InnerArrayJoin => return Err(Error::unsupported("ARRAY JOIN")),
    };
    if matches!(constraint, JoinConstraint::None) {
        let hint = "write CROSS JOIN to pair every row with every other".to_string();
        return Err(Error::invalid("this join needs ON or USING").with_hint(hint));
    }
    Ok((kind, constraint))
}

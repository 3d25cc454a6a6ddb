//! Queries with a name: those of `WITH`, and views.

use itertools::Itertools;
use rddql_expr::{Error, Expr, Field, Result, Type};
use sqlparser::ast::{self, SetOperator, SetQuantifier};

use super::define::distinct_names;
use super::query::rename_columns;
use super::{Binder, Query, refuse, same_name};
use crate::catalog::View;
use crate::parse::convert_span;
use crate::plan::{Plan, SharedPlan};

/// How deeply views may be built on views.
const MAX_VIEW_DEPTH: usize = 64;

/// How often one statement may read views. Each use is planned anew, so nesting can double their number at each level.
const MAX_VIEW_USES: usize = 10_000;

/// A query named by `WITH`.
pub(super) struct Cte {
    pub name: String,
    names: Vec<String>,
    body: Body,
}

enum Body {
    /// Every use reads one shared subplan. The optimizer inlines those with a single reader.
    Defined(SharedPlan),
    /// Within its own first part, where a recursive query cannot be read yet.
    Pending,
    /// Within its own step, where the name means the rows of the round before.
    Working { id: u32, fields: Vec<Field> },
}

impl Binder<'_> {
    pub(super) fn define_ctes(&mut self, with: &ast::With) -> Result<()> {
        let ast::With { with_token: _, recursive, cte_tables } = with;
        let first = self.ctes.len();
        // MATERIALIZED is only a hint: it changes no answer.
        for ast::Cte { alias, query, from, materialized: _, closing_paren_token: _ } in cte_tables {
            refuse([(from.is_some(), "FROM after a WITH query")])?;
            let (name, span) = (alias.name.value.clone(), convert_span(alias.name.span));
            if self.ctes[first..].iter().any(|cte| same_name(&cte.name, &name)) {
                return Err(Error::invalid(format_args!("WITH defines \"{name}\" twice")).at(span));
            }
            let defined = self.ctes.len();
            let bound = if *recursive { self.recursive(alias, query) } else { self.query(query) };
            let Query { plan, mut names } = bound.map_err(|error| error.at(span))?;
            rename_columns(&mut names, alias)?;
            self.ctes.truncate(defined);
            self.ctes.push(Cte { name, names, body: Body::Defined(self.ids.share(plan)) });
        }
        Ok(())
    }

    /// A query of `WITH RECURSIVE`. It is recursive if it is a union whose last arm reads its name.
    fn recursive(&mut self, alias: &ast::TableAlias, query: &ast::Query) -> Result<Query> {
        let is_bare = query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none();
        if let ast::SetExpr::Query(inner) = &*query.body
            && is_bare
            && query.fetch.is_none()
        {
            return self.recursive(alias, inner);
        }
        let own = self.ctes.len();
        self.ctes.push(Cte { name: alias.name.value.clone(), names: Vec::new(), body: Body::Pending });
        let ast::SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } = &*query.body else {
            return self.query(query);
        };
        query.with.iter().try_for_each(|with| self.define_ctes(with))?;
        let (Query { plan: anchor, mut names }, id) = (self.set_expr(left)?, self.ids.next());
        rename_columns(&mut names, alias)?;
        let mut fields = anchor.fields().iter().map(|field| self.ids.like(field)).collect_vec();
        let step = loop {
            let cte = &mut self.ctes[own];
            (cte.names, cte.body) = (names.clone(), Body::Working { id, fields: fields.clone() });
            let step = self.set_expr(right)?.plan;
            // The anchor decides the types, except where it is a bare NULL.
            let untyped =
                fields.iter_mut().zip(step.fields()).filter(|(own, it)| own.ty == Type::Null && own.ty != it.ty);
            if untyped.map(|(own, it)| own.ty = it.ty).count() == 0 {
                break step;
            }
        };
        if !step.nodes().any(|node| matches!(node, Plan::WorkingTable { id: read, .. } if *read == id)) {
            self.ctes.truncate(own + 1);
            return self.query(query);
        }
        let distinct = matches!(set_quantifier, SetQuantifier::None | SetQuantifier::Distinct);
        let is_cut = query.order_by.is_some() || query.limit_clause.is_some() || query.fetch.is_some();
        refuse([
            (!distinct && *set_quantifier != SetQuantifier::All, "BY NAME in a recursive query"),
            (is_cut || !query.locks.is_empty(), "ORDER BY, LIMIT or FOR at the end of a recursive query"),
        ])?;
        if step.fields().len() != fields.len() {
            let message = format!("the sides of UNION have {} and {} columns", fields.len(), step.fields().len());
            return Err(Error::invalid(message));
        }
        let [anchor, step] = [anchor, step].map(|part| {
            let columns = part.fields().into_iter().map(Expr::from).collect();
            self.converted(part, columns, &fields).map(Box::new)
        });
        Ok(Query { plan: Plan::Recursive { id, anchor: anchor?, step: step?, distinct, fields }, names })
    }

    /// A use of the innermost `WITH` query with this name, if there is one.
    pub(super) fn cte(&self, name: &str) -> Result<Option<Query>> {
        let mut named = self.ctes.iter().rev().filter(|cte| same_name(&cte.name, name)).peekable();
        let is_pending = named.peek().is_some();
        for Cte { names, body, .. } in named {
            let plan = match body {
                Body::Defined(shared) => shared.read(&self.ids),
                Body::Working { id, fields } => {
                    Plan::WorkingTable { id: *id, fields: fields.iter().map(|field| self.ids.like(field)).collect() }
                }
                Body::Pending => continue,
            };
            return Ok(Some(Query { plan, names: names.clone() }));
        }
        if is_pending && !self.catalog.table_names().iter().any(|table| same_name(table, name)) {
            let error = Error::invalid(format_args!("\"{name}\" reads itself before it has any rows"));
            return Err(error.with_hint("write it as: first rows UNION ALL a query that reads it".to_string()));
        }
        Ok(None)
    }

    /// Plans a view, which sees no name of the statement that reads it.
    pub(super) fn view(&mut self, name: &str, view: &View) -> Result<Query> {
        self.view_uses += 1;
        if self.views.iter().any(|enclosing| same_name(enclosing, name)) {
            return Err(Error::invalid(format_args!("the view \"{name}\" reads itself")));
        }
        if self.views.len() == MAX_VIEW_DEPTH || self.view_uses > MAX_VIEW_USES {
            let message =
                format!("views are nested more than {MAX_VIEW_DEPTH} deep, or read over {MAX_VIEW_USES} times");
            return Err(Error::invalid(message));
        }
        let enclosing = (std::mem::take(&mut self.frames), std::mem::take(&mut self.ctes));
        self.views.push(name.to_string());
        let bound = self.query(&view.query);
        self.views.pop();
        (self.frames, self.ctes) = enclosing;
        let Query { plan, mut names } = bound?;
        if view.names.len() > names.len() {
            let message = format!("\"{name}\" has {} columns, but {} are named", names.len(), view.names.len());
            return Err(Error::invalid(message));
        }
        names.splice(..view.names.len(), view.names.iter().cloned());
        Ok(Query { plan, names: distinct_names(&names) })
    }
}

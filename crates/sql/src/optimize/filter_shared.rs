//! Keeps out of a shared subplan the rows that none of its readers wants.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use rddql_expr::{Expr, Result};

use super::push_filters::push;
use super::{Context, Rule};
use crate::plan::Plan;
use crate::scalar::{ExprExt, Substitution, factor_disjunction, implied_on};

/// If every reader has a filter, the subplan gets their disjunction, and what that implies for each column alone,
/// which can sink further. The readers keep their filters.
pub(super) const FILTER_SHARED: Rule = Rule::once("filter_shared", filter_shared);

fn filter_shared(plan: &mut Plan, _: &Context) -> Result<()> {
    let readers = plan.nodes().filter_map(|node| if let Plan::Shared { id, .. } = node { Some(*id) } else { None });
    let readers = readers.counts();
    let mut wanted: HashMap<u32, Vec<Expr>> = HashMap::default();
    for node in plan.nodes() {
        if let Plan::Filter { input, predicate } = node
            && let Plan::Shared { id, columns, .. } = &**input
        {
            let sources: Substitution = columns.iter().cloned().collect();
            let safe = predicate.clone().into_conjuncts().into_iter().filter(Expr::moves_freely);
            wanted.entry(*id).or_default().push(sources.applied(Expr::and(safe)));
        }
    }
    wanted.retain(|id, filters| filters.len() == readers[id] && !filters.contains(&Expr::bool(true)));
    if wanted.is_empty() {
        return Ok(());
    }
    let mut filtered: HashMap<u32, Arc<Plan>> = HashMap::default();
    plan.rewrite_roots(&mut |root| {
        root.rewrite(&mut |node| {
            if let Plan::Shared { id, input, .. } = node {
                if let Some(filters) = wanted.remove(id) {
                    filtered.insert(*id, Arc::new(push(Plan::clone(input), conditions(filters))));
                }
                *input = filtered.get(id).unwrap_or(input).clone();
            }
            Ok(())
        })
    })
}

fn conditions(filters: Vec<Expr>) -> Vec<Expr> {
    let mut any = Expr::or(filters.into_iter().unique());
    factor_disjunction(&mut any);
    let each = any.columns().into_iter().filter_map(|column| implied_on(&any, &[column].into_iter().collect()));
    each.chain([any.clone()]).flat_map(Expr::into_conjuncts).unique().collect()
}

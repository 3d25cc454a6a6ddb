//! The optimizer: an ordered list of rules, each of which rewrites the plan into one with the same answer.
//!
//! Every rule keeps to two limits. An expression that [can fail](rddql_expr::Expr::can_fail) never comes to see a row
//! that it would not have seen, and a [volatile](rddql_expr::Expr::is_volatile) one is never moved, copied or shared.

mod aggregate_early;
mod aggregate_once;
mod connect_joins;
mod distinct_aggregates;
mod estimate;
mod exact_keys;
mod factor_ors;
mod filter_aggregates;
mod filter_shared;
mod infer_filters;
mod inline_shared;
mod join_order;
mod merge_projections;
mod partial;
mod prune_columns;
mod push_filters;
mod selectivity;
mod share_scans;
mod share_subplans;
mod simplify;
mod split_means;
mod top_k;

use std::sync::Arc;

use rddql_expr::{Error, Result};

use crate::plan::{Ids, Plan, Scan};
use crate::{Catalog, Options, TableInfo};

const RULES: &[Rule] = &[
    inline_shared::INLINE_SHARED,
    simplify::SIMPLIFY,
    factor_ors::FACTOR_ORS,
    exact_keys::EXACT_KEYS,
    connect_joins::CONNECT_JOINS,
    push_filters::PUSH_FILTERS,
    filter_shared::FILTER_SHARED,
    infer_filters::INFER_FILTERS,
    simplify::SIMPLIFY,
    share_subplans::SHARE_SUBPLANS,
    split_means::SPLIT_MEANS,
    aggregate_once::AGGREGATE_ONCE,
    distinct_aggregates::DISTINCT_AGGREGATES,
    top_k::TOP_K,
    prune_columns::PRUNE_COLUMNS,
    merge_projections::MERGE_PROJECTIONS,
    join_order::ORDER_JOINS,
    aggregate_early::AGGREGATE_EARLY,
    filter_aggregates::FILTER_AGGREGATES,
    merge_projections::DROP_PROJECTIONS,
    share_scans::SHARE_SCANS,
];

/// Rewrites a plan to run faster, with the same columns in the same order.
///
/// A plan must pass through here before it is lowered, even with [`Options::optimizer`] off.
pub fn optimize(plan: Plan, catalog: &dyn Catalog, options: &Options) -> Result<Plan> {
    optimize_observed(plan, catalog, options, |_, _| {})
}

/// [`optimize`], showing `observe` each rule's name and the plan after it.
pub(crate) fn optimize_observed(
    mut plan: Plan,
    catalog: &dyn Catalog,
    options: &Options,
    mut observe: impl FnMut(&str, &Plan),
) -> Result<Plan> {
    let context = Context { catalog, ids: Ids::after(&plan) };
    let fields = plan.fields();
    let check = |plan: &Plan, culprit: &str| {
        let flaw = || plan.flaw().or_else(|| (plan.fields() != fields).then(|| "the output changed".to_string()));
        match cfg!(debug_assertions).then(flaw).flatten() {
            Some(flaw) => Err(Error::internal(format_args!("after {culprit}, {flaw}"))),
            None => Ok(()),
        }
    };
    check(&plan, "binding")?;
    for rule in RULES.iter().filter(|rule| options.optimizer || rule.is_required) {
        rule.apply(&mut plan, &context)?;
        check(&plan, rule.name)?;
        observe(rule.name, &plan);
    }
    Ok(plan)
}

/// What a rule may use besides the plan.
struct Context<'a> {
    catalog: &'a dyn Catalog,
    ids: Ids,
}

impl Context<'_> {
    fn table(&self, scan: &Scan) -> Result<Arc<dyn TableInfo>> {
        self.catalog.table(&scan.table)?.ok_or_else(|| Error::invalid(format_args!("unknown table \"{}\"", scan.table)))
    }
}

type Rewrite = fn(&mut Plan, &Context) -> Result<()>;

struct Rule {
    name: &'static str,
    reach: Reach,
    rewrite: Rewrite,
    is_required: bool,
}

/// What a rule's function is called with.
enum Reach {
    /// Every node, inputs first.
    Nodes,
    /// Each shared subplan, then the whole plan.
    Roots,
    /// The whole plan, once.
    Statement,
}

impl Rule {
    const fn bottom_up(name: &'static str, rewrite: Rewrite) -> Self {
        Self { name, reach: Reach::Nodes, rewrite, is_required: false }
    }

    const fn per_root(name: &'static str, rewrite: Rewrite) -> Self {
        Self { reach: Reach::Roots, ..Self::bottom_up(name, rewrite) }
    }

    const fn once(name: &'static str, rewrite: Rewrite) -> Self {
        Self { reach: Reach::Statement, ..Self::bottom_up(name, rewrite) }
    }

    /// Runs even with the optimizer off, since a plan cannot run without it, or not in reasonable time.
    const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    fn apply(&self, plan: &mut Plan, context: &Context) -> Result<()> {
        let mut rewrite = |plan: &mut Plan| (self.rewrite)(plan, context);
        match self.reach {
            Reach::Nodes => plan.rewrite_roots(&mut |root| root.rewrite(&mut rewrite)),
            Reach::Roots => plan.rewrite_roots(&mut rewrite),
            Reach::Statement => rewrite(plan),
        }
    }
}

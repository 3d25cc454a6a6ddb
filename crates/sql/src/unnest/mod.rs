//! Turns a join whose right side reads columns of its left into ordinary joins.
//!
//! This is Neumann and Kemper's "Unnesting Arbitrary Queries" (2015), run from the leaves up. [`lift`] moves each
//! correlated condition out of the right side, to become a condition of the join. Where an operator is in the way,
//! an aggregate say, it is computed for all outer rows at once: by the inner columns that the conditions equate with
//! outer ones if there are such, and else by joining in the *domain*, the distinct values of the outer columns.
//!
//! The binder unnests each subquery as it meets it, so no plan ever holds a dependent join. References that skip a
//! level are constants here, and are dealt with when their own level's turn comes.

mod lift;

use itertools::Itertools;
use rddql_expr::{AggregateCall, Error, Expr, Field, Result, SortKey};

use self::lift::{Lifted, Lifter};
use crate::plan::{Ids, Join, JoinKind, Plan};
use crate::scalar::unchanged;

/// Joins each row of `left` with the rows that `right` gives for it.
pub(crate) fn join(left: Plan, kind: JoinKind, right: Plan, conditions: Vec<Expr>, ids: &Ids) -> Result<Plan> {
    if kind == JoinKind::Inner && right == Plan::unit() {
        return Ok(left.filter(conditions));
    }
    let mut lifter = Lifter::new(left, ids);
    if !lifter.is_correlated(&right) {
        return Ok(join_lifted(lifter.into_outer(), kind, Lifted::from(right), conditions));
    }
    match (kind, right) {
        (JoinKind::Right | JoinKind::Full, _) => {
            Err(Error::invalid("the right side of a RIGHT or FULL join cannot refer to its left side"))
        }
        // What comes last in the subquery can as well come after an inner join, where the outer row is at hand.
        (JoinKind::Inner, Plan::Project { input, columns }) => {
            Ok(join(lifter.into_outer(), JoinKind::Inner, *input, Vec::new(), ids)?.extend(columns).filter(conditions))
        }
        (JoinKind::Inner, Plan::Unnest { input, lists }) => {
            let input = Box::new(join(lifter.into_outer(), JoinKind::Inner, *input, Vec::new(), ids)?);
            Ok(Plan::Unnest { input, lists }.filter(conditions))
        }
        (JoinKind::Inner, Plan::Filter { input, predicate }) => {
            let joined = join(lifter.into_outer(), JoinKind::Inner, *input, vec![predicate], ids)?;
            Ok(joined.filter(conditions))
        }
        (JoinKind::Inner, Plan::Aggregate { input, keys, aggregates }) if keys.is_empty() => {
            let totals = Totals::new(&mut lifter, *input, aggregates)?;
            Ok(totals.for_each_row_of(lifter.into_outer()).filter(conditions))
        }
        (kind, right) => {
            let right = lifter.lift(right)?;
            Ok(join_lifted(lifter.into_outer(), kind, right, conditions))
        }
    }
}

fn join_lifted(left: Plan, kind: JoinKind, right: Lifted, conditions: Vec<Expr>) -> Plan {
    let mut join = Join::new(kind, left, right.plan, [right.conditions, conditions].concat());
    if join.kind == JoinKind::Single && join.has_one_partner_at_most() {
        join.kind = JoinKind::Left;
    }
    Plan::Join(join)
}

/// Joins lose the order of their input, so calls such as `list` take the keys of its sort as their own.
fn order_calls(input: Plan, aggregates: &mut [(Field, AggregateCall)]) -> Plan {
    if !aggregates.iter().any(|(_, call)| call.needs_input_order()) {
        return input;
    }
    let (input, keys) = with_sort_keys(input);
    for (_, call) in aggregates.iter_mut().filter(|(_, call)| call.needs_input_order()) {
        *call = call.clone().ordered_by(keys.clone());
    }
    input
}

/// The keys that a plan's rows are sorted by, and the plan with the columns of those keys.
fn with_sort_keys(mut plan: Plan) -> (Plan, Vec<SortKey>) {
    let mut keys = Vec::new();
    match &mut plan {
        Plan::Sort { keys: own, .. } => keys.clone_from(own),
        Plan::Filter { input, .. } | Plan::Limit { input, .. } => (**input, keys) = with_sort_keys(input.take()),
        Plan::Project { input, columns } => {
            (**input, keys) = with_sort_keys(input.take());
            let read = keys.iter().flat_map(|key| key.expr.columns()).unique();
            let hidden = read.filter(|field| columns.iter().all(|(own, _)| own != *field)).cloned().collect_vec();
            columns.extend(unchanged(hidden));
        }
        _ => {}
    }
    (plan, keys)
}

/// An aggregate without keys, computed for all outer rows at once.
///
/// It has a row even for an outer row that matches nothing, which no grouping would give it. So the groups are joined
/// with a left join, and a missing count is made zero.
struct Totals {
    groups: Lifted,
    counts: Vec<(Field, Expr)>,
}

impl Totals {
    fn new(lifter: &mut Lifter, input: Plan, mut aggregates: Vec<(Field, AggregateCall)>) -> Result<Self> {
        let counts = lifter.ids.zero_for_missing_counts(&mut aggregates);
        let input = lifter.lift(order_calls(input, &mut aggregates))?;
        let (input, keys) = lifter.partition(input, aggregates.iter_mut().flat_map(|(_, call)| call.exprs_mut()));
        Ok(Self { groups: input.map(|plan| plan.aggregate(unchanged(keys).collect(), aggregates)), counts })
    }

    fn for_each_row_of(self, outer: Plan) -> Plan {
        outer.join(JoinKind::Left, self.groups.plan, self.groups.conditions).extend(self.counts)
    }
}

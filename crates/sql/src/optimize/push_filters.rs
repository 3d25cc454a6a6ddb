//! Moves conditions toward the scans, and weakens the joins that they pass.

use rddql_expr::{Expr, Field};

use super::Rule;
use crate::plan::{Join, JoinKind, Plan, Side};
use crate::scalar::{Columns, ExprExt, Substitution, equal_means_same, implied_on, unchanged};

/// Each condition sinks as far as it can, into [`Scan::filters`](crate::plan::Scan::filters) if possible. On the way:
///
/// - an outer join whose padded rows a condition rejects becomes an inner join;
/// - a mark join whose mark is the condition becomes a semi or anti join;
/// - a left join whose matched rows a condition rejects, as `right.key IS NULL` does, becomes an anti join;
/// - an `OR` over both sides of a join leaves with each side what it implies for that side.
///
/// Nothing passes a limit, which would then pick other rows, or enters a shared subplan, which has other readers.
pub(super) const PUSH_FILTERS: Rule = Rule::per_root("push_filters", |root, _| {
    *root = push(root.take(), Vec::new());
    Ok(())
});

/// How many nodes a condition may gain when it takes in the expressions of a projection.
const MAX_GROWTH: usize = 200;

/// How deep a condition may become on its way through a tower of projections.
const MAX_GROWN_DEPTH: usize = 24;

/// The rows of `plan` that pass each of `conditions` in turn.
pub(super) fn push(mut plan: Plan, mut conditions: Vec<Expr>) -> Plan {
    if conditions.contains(&Expr::bool(false)) {
        return Plan::empty(plan.fields());
    }
    if let Plan::Join(join) = plan {
        return push_into_join(join, conditions);
    }
    match &mut plan {
        Plan::Filter { input, predicate } => {
            return push(input.take(), [predicate.take().into_conjuncts(), conditions].concat());
        }
        Plan::Scan(scan) => scan.filters.extend(sink(&mut conditions, |condition| Some(condition.clone()))),
        Plan::Sort { input, .. } => **input = push(input.take(), sink(&mut conditions, |it| Some(it.clone()))),
        Plan::Project { input, columns } => **input = push(input.take(), sink_through(&mut conditions, columns)),
        Plan::Aggregate { input, keys, .. } if !keys.is_empty() => {
            let keys: Vec<_> = keys.iter().filter(|(field, _)| equal_means_same(&field.ty)).cloned().collect();
            **input = push(input.take(), sink_through(&mut conditions, &keys));
        }
        // A condition on the partition's keys drops whole partitions.
        Plan::Window { input, partition, .. } => {
            let keys = partition.iter().filter_map(Expr::as_column).filter(|key| equal_means_same(&key.ty));
            let keys: Vec<_> = unchanged(keys.cloned()).collect();
            **input = push(input.take(), sink_through(&mut conditions, &keys));
        }
        Plan::Expand { input, fields, projections } => {
            let is_common = |(at, _): &(usize, &Field)| projections.iter().all(|it| it[*at] == projections[0][*at]);
            let common = fields.iter().enumerate().filter(is_common);
            let common: Vec<_> = common.map(|(at, field)| (field.clone(), projections[0][at].clone())).collect();
            **input = push(input.take(), sink_through(&mut conditions, &common));
        }
        // A row whose lists are empty is dropped, so what can fail stays.
        Plan::Unnest { input, .. } => {
            let columns = input.columns();
            let sunk = sink(&mut conditions, |it| (columns.covers(it) && !it.can_fail()).then(|| it.clone()));
            **input = push(input.take(), sunk);
        }
        Plan::Union { inputs, fields } => {
            let sunk = sink(&mut conditions, |condition| Some(condition.clone()));
            for input in inputs {
                let own: Substitution = fields.iter().cloned().zip(input.fields()).collect();
                *input = push(input.take(), sunk.iter().map(|condition| own.applied(condition.clone())).collect());
            }
        }
        other => other.inputs_mut().into_iter().for_each(|input| *input = push(input.take(), Vec::new())),
    }
    plan.filter(conditions)
}

/// Takes out the conditions that `below` can restate for an input. One that can fail does not overtake another.
fn sink(conditions: &mut Vec<Expr>, below: impl Fn(&Expr) -> Option<Expr>) -> Vec<Expr> {
    let (mut sunk, mut is_first) = (Vec::new(), true);
    conditions.retain(|condition| {
        let may_move = !condition.is_volatile() && (is_first || !condition.can_fail());
        let restated = may_move.then(|| below(condition)).flatten();
        let stays = restated.is_none();
        is_first &= !stays;
        sunk.extend(restated.into_iter().flat_map(Expr::into_conjuncts));
        stays
    });
    sunk
}

/// Takes out the conditions on `columns` alone, restated in terms of their definitions.
fn sink_through(conditions: &mut Vec<Expr>, columns: &[(Field, Expr)]) -> Vec<Expr> {
    if conditions.is_empty() {
        return Vec::new();
    }
    let defined: Columns = columns.iter().map(|(field, _)| field).collect();
    let definitions: Substitution = columns.iter().cloned().collect();
    sink(conditions, |condition| {
        let restated = defined.covers(condition).then(|| definitions.applied(condition.clone()))?;
        let is_small = restated.size() <= condition.size() + MAX_GROWTH
            && restated.depth() <= condition.depth().max(MAX_GROWN_DEPTH);
        (is_small && !restated.is_volatile()).then_some(restated)
    })
}

fn push_into_join(mut join: Join, mut above: Vec<Expr>) -> Plan {
    if let JoinKind::Mark(mark) = &join.kind {
        let (mark, found) = (mark.clone(), Expr::from(mark.clone()));
        let tests = [(found.clone(), JoinKind::Semi, true), (found.negated(), JoinKind::Anti, false)];
        if let Some((test, kind, value)) = tests.into_iter().find(|(test, ..)| above.contains(test)) {
            above.retain(|condition| *condition != test);
            let marked = Plan::Join(Join { kind, ..join }).extend([(mark, Expr::bool(value))]);
            return push(marked, above);
        }
    }
    let strict_keys = || join.keys.iter().filter(|key| !key.null_matches_null);
    let wants_unmatched = |test: &Expr| matches!(test, Expr::IsNull(it) if strict_keys().any(|key| key.right == **it && it.as_column().is_some()));
    if join.kind == JoinKind::Left
        && let Some(test) = above.iter().position(wants_unmatched)
    {
        above.remove(test);
        let padding = join.right.fields().into_iter().map(|field| (field.clone(), Expr::null(field.ty)));
        return push(Plan::Join(Join { kind: JoinKind::Anti, ..join }).extend(padding), above);
    }
    let (left, right) = (join.left.columns(), join.right.columns());
    let keeps_padded = |side, columns| join.kind.pads(side) && !above.iter().any(|it| it.rejects_nulls(columns));
    if matches!(join.kind, JoinKind::Left | JoinKind::Right | JoinKind::Full) {
        join.kind = match (keeps_padded(Side::Right, &right), keeps_padded(Side::Left, &left)) {
            (true, true) => JoinKind::Full,
            (true, false) => JoinKind::Left,
            (false, true) => JoinKind::Right,
            (false, false) => JoinKind::Inner,
        };
    }

    let mut on = join.conditions();
    if join.kind == JoinKind::Inner {
        on.extend(sink(&mut above, |condition| Some(condition.clone())));
    }
    for (side, columns) in [(Side::Left, &left), (Side::Right, &right)] {
        let mut sunk = Vec::new();
        if !join.kind.preserves(side) {
            sunk.extend(on.extract_if(.., |condition| columns.covers(condition) && condition.moves_freely()));
            sunk.extend(implied(&on, columns));
        }
        let is_in_output = side == Side::Left || matches!(join.kind, JoinKind::Right);
        if is_in_output && !join.kind.pads(side) {
            // What can fail may go where the join drops no row.
            let drops_none = join.kind.preserves(side) && join.kind != JoinKind::Anti;
            let fits = |condition: &Expr| columns.covers(condition) && (drops_none || !condition.can_fail());
            sunk.extend(sink(&mut above, |condition| fits(condition).then(|| condition.clone())));
            sunk.extend(implied(&above, columns));
        }
        let input = join.input_mut(side);
        *input = push(input.take(), sunk);
    }
    join.left.join(join.kind, *join.right, on).filter(above)
}

/// What the disjunctions among `conditions` imply for one side.
fn implied<'a>(conditions: &'a [Expr], side: &'a Columns) -> impl Iterator<Item = Expr> + 'a {
    let disjunctions = conditions.iter().filter(|condition| matches!(condition, Expr::Or(_)));
    disjunctions.filter_map(|condition| implied_on(condition, side)).flat_map(Expr::into_conjuncts)
}

//! Chooses the order of joins, and the side that each of them groups.
//!
//! A region of inner, left, semi and anti joins is taken apart into a [`Graph`] of relations and conditions. The [`search`]
//! finds the cheapest tree over that graph, by the prices in [`cost`], and the graph then builds that tree's plan.
//! Any other join keeps its place, as a graph of two relations in which only the side is open.

pub(super) mod cost;
mod graph;
mod search;

use rddql_expr::{Expr, Result};

use self::graph::{Graph, MAX_RELATIONS, Region};
use super::estimate::Estimator;
use super::{Context, Rule};
use crate::plan::{Join, JoinKind, Plan};
use crate::scalar::{Columns, ExprExt};

/// Joins move only where that cannot change the answer: never into the optional side of an outer join, and never so that a condition
/// which can fail comes before a join that guarded it.
pub(super) const ORDER_JOINS: Rule = Rule::per_root("order_joins", order_joins);

pub(super) fn order_joins(root: &mut Plan, context: &Context) -> Result<()> {
    let mut carried = root.columns();
    for node in root.nodes() {
        match node {
            Plan::Scan(_) => {}
            Plan::Join(join) => carried.include(&join.residual),
            other => carried.include(other.exprs()),
        }
    }
    Orderer { estimator: Estimator::new(context), carried }.order(root)
}

struct Orderer<'a> {
    estimator: Estimator<'a>,
    /// The columns that joins must carry along, as opposed to those that only scans and keys read.
    carried: Columns,
}

impl Orderer<'_> {
    fn order(&mut self, plan: &mut Plan) -> Result<()> {
        let Plan::Join(join) = plan else { return plan.inputs_mut().into_iter().try_for_each(|it| self.order(it)) };
        let can_move = is_movable(join) || (join.kind == JoinKind::Inner && !join.exprs().any(Expr::is_volatile));
        let join = Join { left: join.left.take().into(), right: join.right.take().into(), ..join.clone() };
        let mut region = Region::default();
        if can_move && count_relations(&join) <= MAX_RELATIONS {
            take_apart(join, &mut region);
        } else {
            let conditions = join.conditions();
            region.relations.push(*join.left);
            region.attach(*join.right, join.kind, conditions);
        }
        region.relations.iter_mut().try_for_each(|relation| self.order(relation))?;
        let graph = Graph::new(region, &mut self.estimator, &self.carried)?;
        let tree = search::cheapest_tree(&graph);
        *plan = graph.into_plan(&tree);
        Ok(())
    }
}

/// Whether a join may take any place in a region.
fn is_movable(join: &Join) -> bool {
    let has_place = match join.kind {
        JoinKind::Inner | JoinKind::Semi | JoinKind::Anti => true,
        JoinKind::Left => !join.keys.is_empty(),
        _ => false,
    };
    has_place && join.exprs().all(Expr::moves_freely)
}

/// The movable join that `plan` is, apart from projections that only choose among its columns.
fn as_movable(plan: &Plan) -> Option<&Join> {
    match plan {
        Plan::Join(join) => is_movable(join).then_some(join),
        Plan::Project { input, columns } if columns.iter().all(|(field, it)| it.as_column() == Some(field)) => {
            as_movable(input)
        }
        _ => None,
    }
}

fn count_relations(join: &Join) -> usize {
    let count = |input: &Plan| as_movable(input).map_or(1, count_relations);
    count(&join.left) + if join.kind == JoinKind::Inner { count(&join.right) } else { 1 }
}

fn take_apart(join: Join, region: &mut Region) {
    fn add(input: Plan, region: &mut Region) {
        match (as_movable(&input).is_some(), input) {
            (true, Plan::Join(join)) => take_apart(join, region),
            (true, Plan::Project { input, .. }) => add(*input, region),
            (_, relation) => region.relations.push(relation),
        }
    }
    let conditions = join.conditions();
    add(*join.left, region);
    if join.kind == JoinKind::Inner {
        add(*join.right, region);
        region.conditions.extend(conditions);
    } else {
        region.attach(*join.right, join.kind, conditions);
    }
}

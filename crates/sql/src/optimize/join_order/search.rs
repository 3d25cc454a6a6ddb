//! The search for the cheapest tree over a join graph.
//!
//! Small graphs get dynamic programming over their connected subgraphs, which finds bushy trees. Large ones, and the
//! parts of a graph that nothing connects, are joined greedily, the smallest result first.
//!
//! A grouped side's keys filter the scans of the streamed side, and so make all the work downstream of those scans
//! cheaper. Each candidate therefore keeps its cost as a list of steps, for the joins above it to discount.

use std::rc::Rc;

use itertools::Itertools;

use super::cost;
use super::graph::{Class, Graph, Set, is_subset, members};
use crate::plan::Side;

/// The most relations for which every tree is tried.
const MAX_EXHAUSTIVE: usize = 10;

pub(super) enum Tree {
    Relation(usize),
    Join { left: Rc<Tree>, right: Rc<Tree>, grouped: Side },
}

/// A way to join a set of relations.
struct Candidate {
    tree: Rc<Tree>,
    set: Set,
    rows: f64,
    width: f64,
    /// The cost of each step, with the relations whose rows flow into it.
    steps: Vec<(Set, f64)>,
    cost: f64,
}

pub(super) fn cheapest_tree(graph: &Graph) -> Rc<Tree> {
    let relations = members(graph.all()).map(|at| Candidate::relation(graph, at)).collect_vec();
    let mut parts = if relations.len() <= MAX_EXHAUSTIVE { connected_parts(graph, relations) } else { relations };
    while parts.len() > 1 {
        let pairs = (0..parts.len()).array_combinations().map(|[a, b]| (a, b, parts[a].set, parts[b].set));
        let (connected, apart): (Vec<_>, Vec<_>) =
            pairs.filter(|&(.., a, b)| may_join(graph, a, b)).partition(|&(.., a, b)| is_connected(graph, a, b));
        let pairs = if connected.is_empty() { apart } else { connected };
        let sized = pairs.into_iter().map(|(a, b, a_set, b_set)| (a, b, graph.rows(a_set | b_set)));
        let (a, b, rows) =
            sized.min_by(|x, y| x.2.total_cmp(&y.2)).expect("inner joins can bring any relations together");
        let second = parts.remove(b);
        parts[a] = Candidate::join(graph, &parts[a], &second, rows);
    }
    parts.remove(0).tree
}

/// The best way to join each largest connected set of relations.
fn connected_parts(graph: &Graph, relations: Vec<Candidate>) -> Vec<Candidate> {
    let mut best: Vec<Option<Candidate>> = (0..=graph.all()).map(|_| None).collect();
    for relation in relations {
        let set = relation.set as usize;
        best[set] = Some(relation);
    }
    for set in (1..best.len()).filter(|set| !set.is_power_of_two()) {
        let mut rows = None;
        let subsets =
            std::iter::successors(Some(set), |subset| Some((subset - 1) & set).filter(|next| *next > set ^ next));
        let candidates = subsets.skip(1).filter_map(|subset| {
            let (a, b) = (best[subset].as_ref()?, best[set ^ subset].as_ref()?);
            (may_join(graph, a.set, b.set) && is_connected(graph, a.set, b.set))
                .then(|| Candidate::join(graph, a, b, *rows.get_or_insert_with(|| graph.rows(set as Set))))
        });
        best[set] = candidates.min_by(|a, b| a.cost.total_cmp(&b.cost));
    }
    let mut parts: Vec<Candidate> = Vec::new();
    for candidate in best.into_iter().flatten().sorted_by_key(|candidate| candidate.set.count_zeros()) {
        if parts.iter().all(|part| part.set & candidate.set == 0) {
            parts.push(candidate);
        }
    }
    parts
}

fn may_join(graph: &Graph, a: Set, b: Set) -> bool {
    match (graph.attachment(a), graph.attachment(b)) {
        (Some(_), Some(_)) => false,
        (Some(attachment), None) => is_subset(attachment.needs, b),
        (None, Some(attachment)) => is_subset(attachment.needs, a),
        (None, None) => true,
    }
}

/// Whether joining the two sets applies some condition.
fn is_connected(graph: &Graph, a: Set, b: Set) -> bool {
    let spans = |set: Set| set & a != 0 && set & b != 0;
    graph.attachment(a).or(graph.attachment(b)).is_some()
        || graph.classes.iter().any(|class| spans(class.relations))
        || graph.predicates.iter().any(|predicate| spans(predicate.needs) && is_subset(predicate.needs, a | b))
}

impl Candidate {
    fn relation(graph: &Graph, at: usize) -> Self {
        let (relation, set) = (&graph.relations[at], 1 << at);
        let (rows, cost) = (relation.estimate.rows, relation.estimate.work);
        Self { tree: Rc::new(Tree::Relation(at)), set, rows, width: relation.width, steps: vec![(set, cost)], cost }
    }

    /// The cheaper way to join `a` and `b` into `rows` rows.
    fn join(graph: &Graph, a: &Self, b: &Self, rows: f64) -> Self {
        let (left, right) = if graph.attachment(a.set).is_some() { (b, a) } else { (a, b) };
        let attachment = graph.attachment(right.set);
        let sides =
            [Side::Right, Side::Left].into_iter().filter(|side| attachment.is_none_or(|it| it.may_group(*side)));
        let priced = sides.map(|grouped| {
            let steps = steps(graph, left, right, grouped, rows);
            (grouped, steps.iter().map(|(_, cost)| cost).sum::<f64>(), steps)
        });
        let (grouped, cost, steps) = priced.min_by(|a, b| a.1.total_cmp(&b.1)).expect("the right side can be grouped");
        // An inner join is written with its grouped side on the right.
        let (first, second, grouped) = match (attachment, grouped) {
            (None, Side::Left) => (right, left, Side::Right),
            _ => (left, right, grouped),
        };
        let tree = Rc::new(Tree::Join { left: first.tree.clone(), right: second.tree.clone(), grouped });
        let width =
            left.width + if attachment.is_some_and(|it| !it.kind.pads(Side::Right)) { 0.0 } else { right.width };
        Self { tree, set: left.set | right.set, rows, width, steps, cost }
    }
}

/// The steps of both inputs, with the streamed side's discounted, and then those of the join itself.
fn steps(graph: &Graph, left: &Candidate, right: &Candidate, grouped_side: Side, rows: f64) -> Vec<(Set, f64)> {
    let (grouped, streamed) = if grouped_side == Side::Left { (left, right) } else { (right, left) };
    let (set, attachment) = (left.set | right.set, graph.attachment(right.set));
    let spans = |relations: Set| relations & left.set != 0 && relations & right.set != 0;
    let keys = attachment.map_or(&graph.classes, |it| &it.keys).iter().filter(|class| spans(class.relations));
    let is_new = |needs: Set| spans(needs) && is_subset(needs, set);
    let predicates = graph.predicates.iter().filter(|predicate| is_new(predicate.needs));

    let mut steps = Vec::with_capacity(streamed.steps.len() + grouped.steps.len() + 3);
    steps.extend(&streamed.steps);
    steps.push((streamed.set, streamed.rows * cost::probing(grouped.rows)));
    if attachment.is_none_or(|it| !it.kind.preserves(grouped_side.other())) {
        for (reached, passing) in keys.clone().map(|class| key_filter(graph, class, grouped, streamed)) {
            steps.iter_mut().filter(|(inputs, _)| inputs & reached != 0).for_each(|(_, cost)| *cost *= passing);
        }
    }
    steps.extend(&grouped.steps);
    steps.push((grouped.set, grouped.rows * cost::grouping(grouped.width)));

    let pairs = if keys.count() > 0 || predicates.clone().any(|predicate| predicate.is_equality) {
        rows / predicates.filter(|it| !it.is_equality).map(|it| it.selectivity).product::<f64>()
    } else {
        left.rows * right.rows
    };
    steps.push((set, pairs * cost::PAIR + rows * cost::emitting(streamed.width, grouped.width)));
    steps
}

/// The streamed relations whose scans one key of `grouped` filters, and the fraction of their work that is left.
fn key_filter(graph: &Graph, class: &Class, grouped: &Candidate, streamed: &Candidate) -> (Set, f64) {
    let distinct = class.members_in(grouped.set).map(|member| {
        member.column.distinct_among((grouped.rows / graph.relations[member.relation].estimate.rows).min(1.0))
    });
    let filtered = class.members_in(streamed.set).filter(|it| it.column.is_scanned && it.expr.ty().fits_i64());
    let domain =
        [grouped, streamed].map(|side| class.members_in(side.set).map(|it| it.domain).fold(f64::MAX, f64::min));
    let passing = (distinct.fold(grouped.rows, f64::min) / domain[0].max(domain[1])).min(1.0);
    (filtered.fold(0, |set, member| set | 1 << member.relation), cost::UNFILTERED + (1.0 - cost::UNFILTERED) * passing)
}

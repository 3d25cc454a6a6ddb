//! The relations of a region of joins, the conditions between them, and the sizes of their combinations.

use itertools::Itertools;
use rddql_expr::{Comparison, Expr, Result};

use super::cost;
use super::search::Tree;
use crate::optimize::estimate::{self, Column, Estimate, Estimator};
use crate::plan::{Join, JoinKind, Plan, Side};
use crate::scalar::{Columns, ExprExt};

/// A set of relations, one bit each.
pub(super) type Set = u128;

pub(super) const MAX_RELATIONS: usize = Set::BITS as usize;

pub(super) fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(first)
    })
}

pub(super) fn is_subset(part: Set, whole: Set) -> bool {
    part & !whole == 0
}

/// Joins, taken apart.
#[derive(Default)]
pub(super) struct Region {
    pub relations: Vec<Plan>,
    /// The position, kind and conditions of each relation whose join is not a plain inner join.
    attached: Vec<(usize, JoinKind, Vec<Expr>)>,
    /// The conditions of the inner joins.
    pub conditions: Vec<Expr>,
}

impl Region {
    /// Adds the right side of a join whose left side is whatever its conditions read.
    pub fn attach(&mut self, plan: Plan, kind: JoinKind, conditions: Vec<Expr>) {
        self.attached.push((self.relations.len(), kind, conditions));
        self.relations.push(plan);
    }
}

pub(super) struct Graph {
    pub relations: Vec<Relation>,
    /// The equalities of the inner joins. Any two members of one class can be a join's key.
    pub classes: Vec<Class>,
    /// Their other conditions, in order.
    pub predicates: Vec<Predicate>,
    /// For pairs of relations with several keys: how many times more rows they give than independent keys would.
    composites: Vec<(usize, usize, f64)>,
}

pub(super) struct Relation {
    plan: Plan,
    columns: Columns,
    pub estimate: Estimate,
    /// Of the columns that joins carry along.
    pub width: f64,
    pub attachment: Option<Attachment>,
}

/// The join of a relation that has to be the whole of a right side.
pub(super) struct Attachment {
    pub kind: JoinKind,
    conditions: Vec<Expr>,
    /// What the left side must contain.
    pub needs: Set,
    /// The rows that it gives for each row of the left side.
    yields: f64,
    pub keys: Vec<Class>,
}

/// Expressions that are all equal in the output, each of another relation.
#[derive(Clone)]
pub(super) struct Class {
    op: Comparison,
    pub members: Vec<Member>,
    pub relations: Set,
}

#[derive(Clone)]
pub(super) struct Member {
    pub relation: usize,
    pub expr: Expr,
    pub column: Column,
    /// The distinct values before any filter but those on the expression itself.
    pub domain: f64,
    /// Those within the range of the other members. It is less only for a calendar.
    near_domain: f64,
    /// The distinct values after the relation's own filters.
    left: f64,
}

pub(super) struct Predicate {
    condition: Expr,
    /// It is applied as soon as these are joined.
    pub needs: Set,
    pub selectivity: f64,
    pub is_equality: bool,
}

impl Graph {
    pub fn new(region: Region, estimator: &mut Estimator, carried: &Columns) -> Result<Self> {
        let mut graph =
            Self { relations: Vec::new(), classes: Vec::new(), predicates: Vec::new(), composites: Vec::new() };
        for plan in region.relations {
            let fields = plan.fields();
            let width = cost::width(fields.iter().filter(|field| carried.has(field)).map(|field| &field.ty));
            let (columns, estimate) = (fields.iter().collect(), estimator.estimate(&plan)?);
            graph.relations.push(Relation { plan, columns, estimate, width, attachment: None });
        }
        let all = Estimate::combined(graph.relations.iter().map(|relation| &relation.estimate));
        // A condition on the optional side of a left join waits for that join, so it is no member of a class.
        let attached: Set = region.attached.iter().map(|(at, ..)| 1 << at).sum();
        let is_other = |condition: &Expr| graph.read_by(condition) & attached != 0 || !graph.add_equality(condition);
        let others = region.conditions.into_iter().filter(is_other).collect_vec();
        graph.keep_one_member_per_relation();
        graph.find_composites();
        for (relation, kind, conditions) in region.attached {
            graph.attach(relation, kind, conditions);
        }
        others.into_iter().for_each(|condition| graph.add_predicate(condition, &all));
        Ok(graph)
    }

    pub fn all(&self) -> Set {
        Set::MAX >> (MAX_RELATIONS - self.relations.len())
    }

    fn read_by(&self, expr: &Expr) -> Set {
        self.relations.iter().positions(|relation| relation.columns.touches(expr)).map(|at| 1 << at).sum()
    }

    /// The relations that must be joined for `expr` to have its value.
    fn needed_by(&self, expr: &Expr) -> Set {
        let read = self.read_by(expr);
        members(read).filter_map(|at| self.attachment(1 << at)).fold(read, |set, attachment| set | attachment.needs)
    }

    /// `expr` as a member of a class, if it reads exactly one relation.
    fn member(&self, expr: &Expr) -> Option<Member> {
        let relation = members(self.read_by(expr)).exactly_one().ok()?;
        let column = self.relations[relation].estimate.column(expr);
        let (domain, left) = (column.profile().distinct, column.distinct_among(1.0));
        Some(Member { relation, expr: expr.clone(), domain, near_domain: domain, left, column })
    }

    /// Adds `condition` to the classes, if it belongs there.
    fn add_equality(&mut self, condition: &Expr) -> bool {
        let Some((op, left, right)) = condition.as_equality().filter(|_| condition.moves_freely()) else {
            return false;
        };
        let (Some(a), Some(b)) = (self.member(left), self.member(right)) else { return false };
        let overlaps =
            |class: &mut Class| class.op == op && class.members.iter().any(|it| [left, right].contains(&&it.expr));
        let merged = self.classes.extract_if(.., overlaps).flat_map(|class| class.members);
        let members = merged.chain([a, b]).unique_by(|member| member.expr.clone()).collect();
        self.classes.push(Class::new(op, members));
        true
    }

    /// Two members in one relation must equal each other, which is a filter on that relation.
    fn keep_one_member_per_relation(&mut self) {
        for class in &mut self.classes {
            let mut kept: Vec<Member> = Vec::new();
            let is_lone = class.members.len() == 1;
            for member in class.members.drain(..) {
                let first = kept.iter().find(|first| first.relation == member.relation).or(is_lone.then_some(&member));
                if let Some(first) = first {
                    let plan = &mut self.relations[member.relation].plan;
                    *plan = plan.take().filter([first.expr.clone().compared(class.op, member.expr.clone())]);
                } else {
                    kept.push(member);
                }
            }
            class.members = kept;
        }
    }

    fn find_composites(&mut self) {
        let pairs = self.classes.iter().flat_map(|class| {
            let sorted = class.members.iter().sorted_by_key(|member| member.relation).collect_vec();
            sorted.into_iter().array_combinations().map(|[a, b]| ((b.relation, a.relation), (a, b)))
        });
        for ((later, earlier), keys) in pairs.into_group_map().into_iter().sorted_by_key(|(pair, _)| *pair) {
            if keys.len() > 1 {
                let profiles = keys.iter().map(|(a, b)| (a.column.profile(), b.column.profile())).collect_vec();
                let independent: f64 = keys.iter().map(|(a, b)| a.domain.max(b.domain)).product();
                self.composites.push((later, earlier, independent / estimate::key_combinations(&profiles)));
            }
        }
    }

    fn attach(&mut self, at: usize, kind: JoinKind, conditions: Vec<Expr>) {
        let needs = conditions.iter().fold(0, |needs, condition| needs | self.read_by(condition)) & !(1 << at);
        // The join is judged as if the relations that it reads were its whole left side.
        let read = members(if needs == 0 { 1 } else { needs }).map(|read| &self.relations[read]).collect_vec();
        let mut left = Estimate::combined(read.iter().map(|relation| &relation.estimate));
        left.rows = read.iter().map(|relation| relation.estimate.rows).fold(1.0, f64::max);
        let left_plan = Plan::empty(read.iter().flat_map(|relation| relation.plan.fields()).collect());
        let join =
            Join::new(kind.clone(), left_plan, Plan::empty(self.relations[at].plan.fields()), conditions.clone());
        let yields = estimate::joined(&join, &left, &self.relations[at].estimate).rows / left.rows;

        let keys = join.keys.iter().map(|key| {
            let class = self.classes.iter().find(|class| class.members.iter().any(|member| member.expr == key.left));
            let left =
                class.map_or_else(|| self.member(&key.left).into_iter().collect(), |class| class.members.clone());
            Class::new(Comparison::Eq, left.into_iter().chain(self.member(&key.right)).collect())
        });
        let keys = keys.collect();
        self.relations[at].attachment = Some(Attachment { kind, conditions, needs, yields, keys });
    }

    /// A condition that can fail waits for every join. If only it can be the key between two parts of the graph, it
    /// waits for the joins within those parts, and takes along the earlier ones that may be its guards.
    fn add_predicate(&mut self, condition: Expr, all: &Estimate) {
        let read = self.needed_by(&condition);
        let parts = condition.as_equality().map(|(_, a, b)| [a, b].map(|side| self.tied_to(self.read_by(side))));
        let is_equality = parts.is_some_and(|[a, b]| a != 0 && b != 0 && a & b == 0);
        let needs = match parts {
            _ if read != 0 && condition.moves_freely() => read,
            Some([a, b]) if is_equality => a | b,
            _ => self.all(),
        };
        if !condition.moves_freely() {
            for at in 0..self.predicates.len() {
                let earlier = &self.predicates[at];
                if earlier.needs == self.all() && is_subset(self.needed_by(&earlier.condition), needs) {
                    self.predicates[at].needs = needs;
                }
            }
        }
        self.predicates.push(Predicate { selectivity: all.selectivity(&condition), condition, needs, is_equality });
    }

    /// `set` with all that equalities and attachments tie to it.
    fn tied_to(&self, set: Set) -> Set {
        let attached =
            self.relations.iter().enumerate().filter_map(|(at, it)| Some(it.attachment.as_ref()?.needs | 1 << at));
        let ties = self.classes.iter().map(|class| class.relations).chain(attached);
        let grown = ties.filter(|tie| tie & set != 0).fold(set, |set, tie| set | tie);
        if grown == set { set } else { self.tied_to(grown) }
    }

    /// The rows that joining these relations gives, in whatever order.
    pub fn rows(&self, set: Set) -> f64 {
        // In logarithms, since the product of a hundred tables' sizes overflows.
        let size =
            |at: usize| self.relations[at].attachment.as_ref().map_or(self.relations[at].estimate.rows, |it| it.yields);
        let mut rows: f64 = members(set).map(|at| size(at).ln()).sum();
        for class in self.classes.iter().filter(|class| (class.relations & set).count_ones() > 1) {
            let domains = class.members_in(set).map(|member| self.domain_in(set, member).ln());
            let (sum, least) = domains.fold((0.0, f64::MAX), |(sum, least), it| (sum + it, least.min(it)));
            rows -= sum - least;
        }
        let composites = self.composites.iter().filter(|(a, b, _)| is_subset(1 << a | 1 << b, set));
        rows += composites.dedup_by(|a, b| a.0 == b.0).map(|(.., factor)| factor.ln()).sum::<f64>();
        rows += self.predicates.iter().filter(|it| is_subset(it.needs, set)).map(|it| it.selectivity.ln()).sum::<f64>();
        rows.exp().clamp(1.0, f64::MAX.sqrt())
    }

    /// A calendar that another join thins mostly keeps days that have facts, as one that a filter thins does.
    fn domain_in(&self, set: Set, member: &Member) -> f64 {
        if member.near_domain >= member.domain {
            return member.domain;
        }
        let kept = self.classes.iter().filter_map(|class| {
            let own = class.members_in(1 << member.relation).find(|own| own.expr != member.expr)?;
            Some(class.members_in(set).map(|other| other.left / own.left).fold(1.0, f64::min))
        });
        (member.domain * kept.product::<f64>()).max(member.near_domain)
    }

    pub fn into_plan(mut self, tree: &Tree) -> Plan {
        self.build(tree).0
    }

    fn build(&mut self, tree: &Tree) -> (Plan, Set) {
        let (left, right, grouped) = match tree {
            Tree::Relation(at) => {
                let filters = self.take_predicates(1 << at);
                return (self.relations[*at].plan.take().filter(filters), 1 << at);
            }
            Tree::Join { left, right, grouped } => (left, right, *grouped),
        };
        let ((left, left_set), (right, right_set)) = (self.build(left), self.build(right));
        let (set, predicates) = (left_set | right_set, self.take_predicates(left_set | right_set));
        if let Some(Attachment { kind, conditions, .. }) = self.attachment(right_set) {
            let join = Join { grouped, ..Join::new(kind.clone(), left, right, conditions.clone()) };
            return (Plan::Join(join).filter(predicates), set);
        }
        let keys = self.classes.iter().filter_map(|class| {
            let [left, right] =
                [left_set, right_set].map(|side| class.members_in(side).next().map(|it| it.expr.clone()));
            Some(left?.compared(class.op, right?))
        });
        (Plan::Join(Join { grouped, ..Join::new(JoinKind::Inner, left, right, keys.chain(predicates).collect()) }), set)
    }

    fn take_predicates(&mut self, set: Set) -> Vec<Expr> {
        self.predicates.extract_if(.., |it| is_subset(it.needs, set)).map(|it| it.condition).collect()
    }

    /// The attachment of the only relation in `set`.
    pub fn attachment(&self, set: Set) -> Option<&Attachment> {
        set.is_power_of_two().then(|| self.relations[set.trailing_zeros() as usize].attachment.as_ref())?
    }
}

impl Class {
    fn new(op: Comparison, mut members: Vec<Member>) -> Self {
        if let Some(fewest) = members.iter().min_by(|a, b| a.domain.total_cmp(&b.domain)).map(|it| it.column.clone()) {
            for member in &mut members {
                member.domain = member.column.profile_beside(&fewest).distinct;
                member.near_domain = member.column.distinct_near(&fewest);
            }
        }
        Self { op, relations: members.iter().fold(0, |set, member| set | 1 << member.relation), members }
    }

    pub fn members_in(&self, set: Set) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| set & 1 << member.relation != 0)
    }
}

impl Attachment {
    pub fn may_group(&self, side: Side) -> bool {
        side == Side::Right || !self.kind.must_group_right()
    }
}

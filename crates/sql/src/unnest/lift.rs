//! Moves the references to an outer query up and out of a plan, one operator at a time.

use foldhash::HashMap;
use itertools::Itertools;
use rddql_expr::{Comparison, Error, Expr, Field, Result};

use super::{Totals, order_calls};
use crate::plan::{Ids, Join, JoinKind, Plan, SharedPlan};
use crate::scalar::{Columns, ExprExt, Substitution, equal_means_same, unchanged};

/// A correlated plan in two parts. Its rows for an outer row are those of `plan` that pass `conditions`.
pub(super) struct Lifted {
    /// Reads no outer column.
    pub plan: Plan,
    pub conditions: Vec<Expr>,
    /// Whether each row of `plan` belongs to some outer row. Only then may something that can fail run on them all.
    is_exact: bool,
}

impl From<Plan> for Lifted {
    fn from(plan: Plan) -> Self {
        Self { plan, conditions: Vec::new(), is_exact: true }
    }
}

impl Lifted {
    /// A plan each of whose rows belongs to the outer rows whose `outer` columns are as its `copies`.
    fn tied(plan: Plan, outer: &[Field], copies: &[Field]) -> Self {
        Self { plan, conditions: same_values(outer, copies), is_exact: true }
    }

    /// The fields of `plan` that the conditions read.
    fn tested(&self) -> Vec<Field> {
        let available = self.plan.columns();
        self.conditions.iter().flat_map(Expr::columns).filter(|field| available.has(field)).unique().cloned().collect()
    }

    pub fn map(self, change: impl FnOnce(Plan) -> Plan) -> Self {
        Self { plan: change(self.plan), ..self }
    }
}

pub(super) struct Lifter<'a> {
    pub ids: &'a Ids,
    outer: Plan,
    outer_columns: Columns,
    /// Set once a domain is needed. `outer` is then a reader of it.
    shared_outer: Option<SharedPlan>,
    /// For each correlated shared subplan, its rows for all outer rows, with the domain's columns last.
    shared: HashMap<u32, SharedPlan>,
}

impl<'a> Lifter<'a> {
    pub fn new(outer: Plan, ids: &'a Ids) -> Self {
        Self { ids, outer_columns: outer.columns(), outer, shared_outer: None, shared: HashMap::default() }
    }

    pub fn into_outer(self) -> Plan {
        self.outer
    }

    pub fn is_correlated(&self, plan: &Plan) -> bool {
        !self.references(plan).is_empty()
    }

    fn references(&self, plan: &Plan) -> Vec<Field> {
        plan.outer_fields().into_iter().filter(|field| self.outer_columns.has(field)).collect()
    }

    fn references_of<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<Field> {
        let read = exprs.into_iter().flat_map(Expr::columns);
        read.filter(|field| self.outer_columns.has(field)).unique().cloned().collect()
    }

    pub fn lift(&mut self, plan: Plan) -> Result<Lifted> {
        let references = self.references(&plan);
        if references.is_empty() {
            return Ok(plan.into());
        }
        Ok(match plan {
            Plan::Filter { input, predicate } => {
                let input = self.lift(*input)?;
                self.filter(input, predicate.into_conjuncts())
            }
            Plan::Project { input, mut columns } => {
                let input = self.lift(*input)?;
                let input = self.prepare(input, columns.iter_mut().map(|(_, expr)| expr).collect(), false);
                columns.extend(unchanged(input.tested()));
                input.map(|plan| plan.project(columns.into_iter().unique_by(|(field, _)| field.id)))
            }
            Plan::Aggregate { input, keys, aggregates } if keys.is_empty() => {
                let mut totals = Totals::new(self, *input, aggregates)?;
                let (domain, copies) = self.domain(&references);
                let substitution: Substitution = references.iter().cloned().zip(copies.clone()).collect();
                totals.groups.conditions.iter_mut().for_each(|condition| substitution.apply(condition));
                Lifted::tied(totals.for_each_row_of(domain), &references, &copies)
            }
            Plan::Aggregate { input, mut keys, mut aggregates } => {
                let input = self.lift(order_calls(*input, &mut aggregates))?;
                let arguments = aggregates.iter_mut().flat_map(|(_, call)| call.exprs_mut());
                let (input, partition) = self.partition(input, keys.iter_mut().map(|(_, key)| key).chain(arguments));
                let keys = keys.into_iter().chain(unchanged(partition)).unique_by(|(field, _)| field.id).collect();
                input.map(|plan| plan.aggregate(keys, aggregates))
            }
            Plan::Join(join) => self.lift_join(join, &references)?,
            // A limit or an aggregate has already taken the order that it needs, and nothing else can tell it.
            Plan::Sort { input, .. } => self.lift(*input)?,
            Plan::Limit { input, offset, count } => self.lift(input.numbered_limit(offset, count, self.ids))?,
            Plan::Window { input, mut partition, mut order, mut calls } => {
                let input = self.lift(*input)?;
                let keys = partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr));
                let exprs = keys.chain(calls.iter_mut().flat_map(|(_, call)| call.exprs_mut()));
                let (input, parts) = self.partition(input, exprs);
                partition.extend(parts.into_iter().map(Expr::from));
                input.map(|plan| Plan::Window { input: Box::new(plan), partition, order, calls })
            }
            Plan::Unnest { input, mut lists } => {
                let input = self.lift(*input)?;
                let input = self.prepare(input, lists.iter_mut().map(|(_, list)| list).collect(), false);
                input.map(|plan| Plan::Unnest { input: Box::new(plan), lists })
            }
            Plan::Expand { input, mut fields, mut projections } => {
                let input = self.lift(*input)?;
                let input = self.prepare(input, projections.iter_mut().flatten().collect(), false);
                let tested = input.tested();
                projections.iter_mut().for_each(|it| it.extend(tested.iter().cloned().map(Expr::from)));
                let copies = tested.iter().map(|field| self.ids.like(field)).collect_vec();
                fields.extend(copies.clone());
                let substitution: Substitution = tested.into_iter().zip(copies).collect();
                let mut lifted = input.map(|plan| Plan::Expand { input: Box::new(plan), fields, projections });
                lifted.conditions.iter_mut().for_each(|condition| substitution.apply(condition));
                lifted
            }
            Plan::Union { inputs, fields } => {
                let inputs = inputs.into_iter().map(|input| self.for_whole_domain(input, &references));
                let inputs = inputs.collect::<Result<_>>()?;
                let copies = references.iter().map(|field| self.ids.like(field)).collect_vec();
                Lifted::tied(Plan::Union { inputs, fields: [fields, copies.clone()].concat() }, &references, &copies)
            }
            Plan::Recursive { id, anchor, step, distinct, fields } => {
                let anchor = Box::new(self.for_whole_domain(*anchor, &references)?);
                let step = self.tie_working_table(*step, id, &references)?;
                let step = Box::new(self.for_whole_domain(step, &references)?);
                let copies = references.iter().map(|field| self.ids.like(field)).collect_vec();
                let fields = [fields, copies.clone()].concat();
                Lifted::tied(Plan::Recursive { id, anchor, step, distinct, fields }, &references, &copies)
            }
            Plan::Shared { id, input, mut columns } => {
                if !self.shared.contains_key(&id) {
                    let whole = self.for_whole_domain(Plan::clone(&input), &references)?;
                    self.shared.insert(id, self.ids.share(whole));
                }
                let shared = &self.shared[&id];
                let copies = references.iter().map(|field| self.ids.like(field)).collect_vec();
                columns.extend(copies.iter().cloned().zip(shared.fields().split_off(input.fields().len())));
                Lifted::tied(shared.read_columns(columns), &references, &copies)
            }
            Plan::Scan(_)
            | Plan::Values { .. }
            | Plan::Series { .. }
            | Plan::WorkingTable { .. }
            | Plan::TopK { .. } => {
                return Err(Error::internal("a leaf or a top-k reads an outer column"));
            }
        })
    }

    /// Makes the step of a recursive query read only the rows that belong to the outer row at hand.
    fn tie_working_table(&self, mut step: Plan, recursion: u32, references: &[Field]) -> Result<Plan> {
        step.rewrite_roots(&mut |root| {
            root.rewrite(&mut |node| {
                if let Plan::WorkingTable { id, fields } = node
                    && *id == recursion
                {
                    let (own, copies) = (fields.clone(), references.iter().map(|it| self.ids.like(it)).collect_vec());
                    fields.extend(copies.clone());
                    *node = node.take().filter(same_values(references, &copies)).select(own);
                }
                Ok(())
            })
        })?;
        Ok(step)
    }

    fn filter(&self, mut input: Lifted, conditions: Vec<Expr>) -> Lifted {
        let mut local = Vec::new();
        for condition in conditions {
            if self.outer_columns.touches(&condition) || !(input.is_exact || condition.moves_freely()) {
                input.conditions.push(condition);
                input.is_exact = false;
            } else {
                local.push(condition);
            }
        }
        input.map(|plan| plan.filter(local))
    }

    fn lift_join(&mut self, join: Join, references: &[Field]) -> Result<Lifted> {
        let conditions = join.conditions();
        let (kind, left, right) = match join.kind {
            JoinKind::Right => (JoinKind::Left, *join.right, *join.left),
            kind => (kind, *join.left, *join.right),
        };
        if matches!(kind, JoinKind::AsOf { .. }) {
            return Err(Error::unsupported("an ASOF JOIN that reads an outer query's columns"));
        }
        if kind == JoinKind::Full {
            return self.lift_full_join(left, right, conditions, references);
        }
        let (left, right) = (self.lift(left)?, self.lift(right)?);
        if kind == JoinKind::Inner {
            let is_exact = left.conditions.is_empty() && right.conditions.is_empty();
            let plan = left.plan.join(JoinKind::Inner, right.plan, Vec::new());
            let pairs = Lifted { plan, conditions: [left.conditions, right.conditions].concat(), is_exact };
            return Ok(self.filter(pairs, conditions));
        }
        // The right side's conditions decide what matches, so they cannot rise above this join.
        let mut conditions = [right.conditions, conditions].concat();
        let left = self.prepare(left, conditions.iter_mut().collect(), kind == JoinKind::Single);
        Ok(left.map(|plan| plan.join(kind, right.plan, conditions)))
    }

    fn lift_full_join(&mut self, left: Plan, right: Plan, on: Vec<Expr>, references: &[Field]) -> Result<Lifted> {
        let (left, right) = (self.for_whole_domain(left, references)?, self.for_whole_domain(right, references)?);
        let [left_copies, right_copies] = [&left, &right].map(|side| {
            let mut fields = side.fields();
            fields.split_off(fields.len() - references.len())
        });
        let substitution: Substitution = references.iter().cloned().zip(left_copies.clone()).collect();
        let mut conditions = same_values(&left_copies, &right_copies);
        conditions.extend(on.into_iter().map(|condition| substitution.applied(condition)));
        let copies = references.iter().map(|field| self.ids.like(field)).collect_vec();
        let either = left_copies.into_iter().zip(right_copies).map(|(a, b)| Expr::Coalesce(vec![a.into(), b.into()]));
        let plan = left.join(JoinKind::Full, right, conditions).extend(copies.iter().cloned().zip(either));
        Ok(Lifted::tied(plan, references, &copies))
    }

    /// Makes `input` ready for an operator that evaluates `exprs` on each row, and frees those of outer columns.
    fn prepare(&mut self, input: Lifted, exprs: Vec<&mut Expr>, operator_can_fail: bool) -> Lifted {
        let stand_ins = self.stand_ins(&input);
        let references = self.references_of(exprs.iter().map(|expr| &**expr));
        let is_harmless = input.is_exact || (!operator_can_fail && exprs.iter().all(|expr| expr.moves_freely()));
        if is_harmless && references.iter().all(|field| stand_ins.get(field).is_some()) {
            exprs.into_iter().for_each(|expr| stand_ins.apply(expr));
            return input;
        }
        self.join_domain(input, exprs).0
    }

    /// Like [`Self::prepare`], for an operator that combines rows. Also returns fields whose values partition the rows
    /// so that each outer row owns one whole part or none.
    pub fn partition<'e>(&mut self, input: Lifted, exprs: impl Iterator<Item = &'e mut Expr>) -> (Lifted, Vec<Field>) {
        let mut exprs = exprs.collect_vec();
        let mut input = self.prepare(input, exprs.iter_mut().map(|expr| &mut **expr).collect(), false);
        let inner = input.plan.columns();
        let is_usable = |condition: &Expr| {
            condition.moves_freely() && (!inner.touches(condition) || self.as_tie(condition, &inner).is_some())
        };
        if !input.conditions.iter().all(is_usable) {
            return self.join_domain(input, Vec::new());
        }
        let mut keys = Vec::new();
        for condition in &mut input.conditions {
            if let Some((op, outer, inner)) = self.as_tie(condition, &inner) {
                let (field, key) = self.ids.column(inner.clone());
                *condition = outer.clone().compared(op, field.clone().into());
                keys.push((field, key));
            }
        }
        let fields = keys.iter().map(|(field, _)| field.clone()).unique().collect();
        (input.map(|plan| plan.extend(keys)), fields)
    }

    /// The operator, outer side and inner side of an equality between the two queries.
    fn as_tie<'e>(&self, condition: &'e Expr, inner: &Columns) -> Option<(Comparison, &'e Expr, &'e Expr)> {
        let (op, a, b) = condition.as_equality()?;
        let is_tie = |(a, b): &(&Expr, &Expr)| !inner.touches(a) && inner.touches(b) && !self.outer_columns.touches(b);
        [(a, b), (b, a)].into_iter().find(is_tie).map(|(outer, inner)| (op, outer, inner))
    }

    /// For outer columns, the inner expressions that the conditions make equal to them.
    fn stand_ins(&self, lifted: &Lifted) -> Substitution {
        let inner = lifted.plan.columns();
        let stand_in = |condition: &Expr| {
            let (_, outer, inner) = self.as_tie(condition, &inner)?;
            let outer = outer.as_column().filter(|field| self.outer_columns.has(field))?;
            let is_same = outer.ty == inner.ty() && equal_means_same(&outer.ty) && inner.moves_freely();
            is_same.then(|| (outer.clone(), inner.clone()))
        };
        lifted.conditions.iter().filter_map(stand_in).collect()
    }

    /// Applies the conditions by joining with the domain, whose fields take the place of outer ones in `exprs`.
    fn join_domain(&mut self, input: Lifted, exprs: Vec<&mut Expr>) -> (Lifted, Vec<Field>) {
        let references = self.references_of(input.conditions.iter().chain(exprs.iter().map(|expr| &**expr)));
        let (plan, copies) = self.with_domain(input, &references, exprs);
        (Lifted::tied(plan, &references, &copies), copies)
    }

    /// The rows of `plan` for every value of `references`, which follow its own columns.
    fn for_whole_domain(&mut self, plan: Plan, references: &[Field]) -> Result<Plan> {
        let fields = plan.fields();
        let lifted = self.lift(plan)?;
        let (plan, copies) = self.with_domain(lifted, references, Vec::new());
        Ok(plan.project(unchanged([fields, copies].concat())))
    }

    fn with_domain(&mut self, input: Lifted, references: &[Field], exprs: Vec<&mut Expr>) -> (Plan, Vec<Field>) {
        let Lifted { plan, mut conditions, .. } = input;
        let (domain, copies) = self.domain(references);
        let substitution: Substitution = references.iter().cloned().zip(copies.clone()).collect();
        conditions.iter_mut().chain(exprs).for_each(|expr| substitution.apply(expr));
        (plan.join(JoinKind::Inner, domain, conditions), copies)
    }

    /// The distinct values of `references` among the outer rows, and the fields that hold them.
    fn domain(&mut self, references: &[Field]) -> (Plan, Vec<Field>) {
        let shared = self.shared_outer.get_or_insert_with(|| {
            let shared = self.ids.share(self.outer.take());
            self.outer = shared.read_as(shared.fields());
            shared
        });
        let copies = references.iter().map(|field| self.ids.like(field)).collect_vec();
        (shared.read_columns(copies.iter().cloned().zip(references.to_vec()).collect()).distinct(), copies)
    }
}

fn same_values(left: &[Field], right: &[Field]) -> Vec<Expr> {
    let same = |(a, b): (&Field, &Field)| Expr::from(a.clone()).compared(Comparison::NotDistinct, b.clone().into());
    left.iter().zip(right).map(same).collect()
}

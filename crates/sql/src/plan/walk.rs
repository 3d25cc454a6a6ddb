//! The tree walks that every rule shares.
//!
//! The input of a [`Plan::Shared`] is not a child of its readers but a root of its own, so that no walk visits it
//! twice and no rule changes it for one reader alone.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rddql_expr::{Expr, Field, Result};

use super::{Join, JoinKind, Plan};
use crate::scalar::Substitution;

impl Plan {
    /// The direct inputs. A reader of a shared subplan has none.
    pub fn inputs(&self) -> Vec<&Plan> {
        match self {
            Self::Scan(_) | Self::Values { .. } | Self::Series { .. } => Vec::new(),
            Self::Shared { .. } | Self::WorkingTable { .. } => Vec::new(),
            Self::Window { input, .. } | Self::Expand { input, .. } | Self::Unnest { input, .. } => vec![input],
            Self::Recursive { anchor, step, .. } => vec![anchor, step],
            Self::Filter { input, .. } | Self::Project { input, .. } | Self::Aggregate { input, .. } => vec![input],
            Self::Sort { input, .. } | Self::Limit { input, .. } | Self::TopK { input, .. } => vec![input],
            Self::Join(join) => vec![&join.left, &join.right],
            Self::Union { inputs, .. } => inputs.iter().collect(),
        }
    }

    pub(crate) fn inputs_mut(&mut self) -> Vec<&mut Plan> {
        match self {
            Self::Scan(_) | Self::Values { .. } | Self::Series { .. } => Vec::new(),
            Self::Shared { .. } | Self::WorkingTable { .. } => Vec::new(),
            Self::Window { input, .. } | Self::Expand { input, .. } | Self::Unnest { input, .. } => vec![input],
            Self::Recursive { anchor, step, .. } => vec![anchor, step],
            Self::Filter { input, .. } | Self::Project { input, .. } | Self::Aggregate { input, .. } => vec![input],
            Self::Sort { input, .. } | Self::Limit { input, .. } | Self::TopK { input, .. } => vec![input],
            Self::Join(join) => vec![&mut join.left, &mut join.right],
            Self::Union { inputs, .. } => inputs.iter_mut().collect(),
        }
    }

    /// The expressions of this node alone.
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Scan(scan) => scan.filters.iter().collect(),
            Self::Values { rows, .. } => rows.iter().flatten().collect(),
            Self::Filter { predicate, .. } => vec![predicate],
            Self::Project { columns, .. } => columns.iter().map(|(_, expr)| expr).collect(),
            Self::Aggregate { keys, aggregates, .. } => {
                keys.iter().map(|(_, key)| key).chain(aggregates.iter().flat_map(|(_, call)| call.exprs())).collect()
            }
            Self::Join(join) => join.exprs().collect(),
            Self::Window { partition, order, calls, .. } => {
                let keys = partition.iter().chain(order.iter().map(|key| &key.expr));
                keys.chain(calls.iter().flat_map(|(_, call)| call.exprs())).collect()
            }
            Self::Expand { projections, .. } => projections.iter().flatten().collect(),
            Self::Unnest { lists, .. } => lists.iter().map(|(_, list)| list).collect(),
            Self::Sort { keys, .. } | Self::TopK { keys, .. } => keys.iter().map(|key| &key.expr).collect(),
            Self::Limit { .. } | Self::Union { .. } | Self::Shared { .. } | Self::Series { .. } => Vec::new(),
            Self::Recursive { .. } | Self::WorkingTable { .. } => Vec::new(),
        }
    }

    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Scan(scan) => scan.filters.iter_mut().collect(),
            Self::Values { rows, .. } => rows.iter_mut().flatten().collect(),
            Self::Filter { predicate, .. } => vec![predicate],
            Self::Project { columns, .. } => columns.iter_mut().map(|(_, expr)| expr).collect(),
            Self::Aggregate { keys, aggregates, .. } => {
                let arguments = aggregates.iter_mut().flat_map(|(_, call)| call.exprs_mut());
                keys.iter_mut().map(|(_, key)| key).chain(arguments).collect()
            }
            Self::Window { partition, order, calls, .. } => {
                let keys = partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr));
                keys.chain(calls.iter_mut().flat_map(|(_, call)| call.exprs_mut())).collect()
            }
            Self::Expand { projections, .. } => projections.iter_mut().flatten().collect(),
            Self::Unnest { lists, .. } => lists.iter_mut().map(|(_, list)| list).collect(),
            Self::Join(Join { keys, residual, .. }) => {
                keys.iter_mut().flat_map(|key| [&mut key.left, &mut key.right]).chain(residual).collect()
            }
            Self::Sort { keys, .. } | Self::TopK { keys, .. } => keys.iter_mut().map(|key| &mut key.expr).collect(),
            Self::Limit { .. } | Self::Union { .. } | Self::Shared { .. } | Self::Series { .. } => Vec::new(),
            Self::Recursive { .. } | Self::WorkingTable { .. } => Vec::new(),
        }
    }

    /// The fields that this node lists itself, as opposed to those that it only lets through.
    pub(crate) fn own_fields(&self) -> Vec<Field> {
        match self {
            Self::Join(Join { kind: JoinKind::Mark(mark), .. }) => vec![mark.clone()],
            Self::Join(_) | Self::Filter { .. } | Self::Sort { .. } | Self::Limit { .. } | Self::TopK { .. } => vec![],
            Self::Window { calls, .. } => calls.iter().map(|(field, _)| field.clone()).collect(),
            Self::Unnest { lists, .. } => lists.iter().map(|(field, _)| field.clone()).collect(),
            _ => self.fields(),
        }
    }

    pub(super) fn own_fields_mut(&mut self) -> Vec<&mut Field> {
        fn firsts<T>(pairs: &mut [(Field, T)]) -> impl Iterator<Item = &mut Field> {
            pairs.iter_mut().map(|(field, _)| field)
        }
        match self {
            Self::Scan(scan) => firsts(&mut scan.columns).collect(),
            Self::Values { fields, .. } | Self::Union { fields, .. } => fields.iter_mut().collect(),
            Self::Expand { fields, .. } | Self::Recursive { fields, .. } => fields.iter_mut().collect(),
            Self::WorkingTable { fields, .. } => fields.iter_mut().collect(),
            Self::Series { field, .. } => vec![field],
            Self::Window { calls, .. } => firsts(calls).collect(),
            Self::Project { columns, .. } | Self::Unnest { lists: columns, .. } => firsts(columns).collect(),
            Self::Shared { columns, .. } => firsts(columns).collect(),
            Self::Aggregate { keys, aggregates, .. } => firsts(keys).chain(firsts(aggregates)).collect(),
            Self::Join(Join { kind: JoinKind::Mark(mark), .. }) => vec![mark],
            Self::Join(_) | Self::Filter { .. } | Self::Sort { .. } | Self::Limit { .. } | Self::TopK { .. } => vec![],
        }
    }

    /// Every node, each before its inputs, with those of a shared subplan once.
    pub fn nodes(&self) -> impl Iterator<Item = &Plan> {
        let (mut pending, mut seen) = (vec![self], HashSet::default());
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            match node {
                Self::Shared { id, input, .. } => pending.extend(seen.insert(*id).then_some(&**input)),
                _ => pending.extend(node.inputs().into_iter().rev()),
            }
            Some(node)
        })
    }

    /// Applies `change` to every node of this root, inputs first.
    pub(crate) fn rewrite(&mut self, change: &mut impl FnMut(&mut Plan) -> Result<()>) -> Result<()> {
        self.inputs_mut().into_iter().try_for_each(|input| input.rewrite(change))?;
        change(self)
    }

    /// Applies `change` to each shared subplan, before any root that reads it, and last to this plan.
    pub(crate) fn rewrite_roots(&mut self, change: &mut dyn FnMut(&mut Plan) -> Result<()>) -> Result<()> {
        type Change<'a> = &'a mut dyn FnMut(&mut Plan) -> Result<()>;
        fn rewrite_root(root: &mut Plan, change: Change, done: &mut HashMap<u32, Arc<Plan>>) -> Result<()> {
            root.rewrite(&mut |node| {
                let Plan::Shared { id, input, .. } = node else { return Ok(()) };
                if !done.contains_key(id) {
                    rewrite_root(Arc::make_mut(input), change, done)?;
                }
                *input = done.entry(*id).or_insert_with(|| input.clone()).clone();
                Ok(())
            })?;
            change(root)
        }
        rewrite_root(self, change, &mut HashMap::default())
    }

    /// Replaces columns of enclosing queries throughout.
    pub(crate) fn substitute(&mut self, substitution: &Substitution) {
        match self {
            Self::Shared { input, .. } if input.outer_fields().iter().any(|it| substitution.get(it).is_some()) => {
                Arc::make_mut(input).substitute(substitution);
            }
            _ => self.inputs_mut().into_iter().for_each(|input| input.substitute(substitution)),
        }
        self.exprs_mut().into_iter().for_each(|expr| substitution.apply(expr));
    }

    /// Moves the plan out, to build something on top of it.
    pub(crate) fn take(&mut self) -> Plan {
        std::mem::replace(self, Self::empty(Vec::new()))
    }
}

impl Join {
    /// Both sides of each key, and the residual.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.keys.iter().flat_map(|key| [&key.left, &key.right]).chain(&self.residual)
    }
}

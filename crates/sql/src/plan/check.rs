//! The invariants of a plan. Debug builds check them after every rule.

use foldhash::HashSet;
use itertools::Itertools;
use rddql_expr::{Expr, Field, Type};

use super::{Plan, Side};

impl Plan {
    /// Describes the first broken invariant, if there is one.
    pub(crate) fn flaw(&self) -> Option<String> {
        self.nodes().find_map(|node| Some(format!("{} in\n{node}", node.own_flaw()?)))
    }

    fn own_flaw(&self) -> Option<&'static str> {
        let has = |fields: &HashSet<Field>, field: &Field| fields.get(field).is_some_and(|own| own.ty == field.ty);
        let reads = |fields: &HashSet<Field>, expr: &Expr| expr.columns().into_iter().all(|field| has(fields, field));
        let set = |plan: &Plan| plan.fields().into_iter().collect::<HashSet<_>>();
        let typed = |columns: &[(Field, Expr)]| columns.iter().all(|(field, expr)| field.ty == expr.ty());
        let types = |fields: &[Field]| fields.iter().map(|field| field.ty.clone()).collect_vec();
        let readable = match self {
            Self::Scan(_) => set(self),
            _ => self.inputs().into_iter().flat_map(Plan::fields).collect(),
        };
        let fits = match self {
            Self::Scan(scan) => scan.filters.iter().all(|filter| filter.ty() == Type::Bool),
            Self::Values { fields, rows } | Self::Expand { fields, projections: rows, .. } => {
                rows.iter().all(|row| row.iter().map(Expr::ty).eq(types(fields)))
            }
            Self::Window { calls, .. } => calls.iter().all(|(field, call)| field.ty == call.ty()),
            Self::Unnest { lists, .. } => lists.iter().all(|(field, list)| Type::list(field.ty.clone()) == list.ty()),
            Self::Series { field, .. } => field.ty == Type::Int64,
            Self::Filter { predicate, .. } => predicate.ty() == Type::Bool,
            Self::Project { columns, .. } => typed(columns),
            Self::Aggregate { keys, aggregates, .. } => {
                typed(keys) && aggregates.iter().all(|(field, call)| field.ty == call.ty)
            }
            Self::Join(join) => {
                let (left, right) = (set(&join.left), set(&join.right));
                (!join.kind.must_group_right() || join.grouped == Side::Right)
                    && left.is_disjoint(&right)
                    && join.keys.iter().all(|key| reads(&left, &key.left) && reads(&right, &key.right))
                    && join.keys.iter().all(|key| key.left.ty().is_held_like(&key.right.ty()))
            }
            Self::Union { fields, .. } | Self::Recursive { fields, .. } => {
                self.inputs().iter().all(|input| types(&input.fields()) == types(fields))
            }
            Self::Shared { input, columns, .. } => {
                let shown = set(input);
                columns.iter().all(|(field, source)| field.ty == source.ty && has(&shown, source))
            }
            Self::Sort { .. } | Self::Limit { .. } | Self::TopK { .. } | Self::WorkingTable { .. } => true,
        };
        let checks = [
            (self.fields().iter().all_unique(), "a field occurs twice"),
            (self.exprs().into_iter().all(|expr| reads(&readable, expr)), "a column is read that no input has"),
            (fits, "the parts do not fit together"),
        ];
        checks.into_iter().find(|(holds, _)| !holds).map(|(_, flaw)| flaw)
    }
}

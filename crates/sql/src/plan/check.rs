//! The invariants of a plan. Debug builds check them after every rule.

use itertools::Itertools;
use rddql_expr::{Expr, Field, Type};

use super::{JoinKind, Plan, Side};

impl Plan {
    /// Describes the first broken invariant, if there is one.
    pub(crate) fn flaw(&self) -> Option<String> {
        self.nodes().find_map(|node| Some(format!("{} in\n{node}", node.own_flaw()?)))
    }

    fn own_flaw(&self) -> Option<&'static str> {
        let has = |fields: &[Field], field: &Field| fields.iter().any(|own| own == field && own.ty == field.ty);
        let reads = |fields: &[Field], expr: &Expr| expr.columns().into_iter().all(|field| has(fields, field));
        let typed = |columns: &[(Field, Expr)]| columns.iter().all(|(field, expr)| field.ty == expr.ty());
        let types = |fields: &[Field]| fields.iter().map(|field| field.ty.clone()).collect_vec();
        let readable = match self {
            Self::Scan(_) => self.fields(),
            _ => self.inputs().into_iter().flat_map(Plan::fields).collect(),
        };
        let fits = match self {
            Self::Scan(scan) => scan.filters.iter().all(|filter| filter.ty() == Type::Bool),
            Self::Values { fields, rows } => rows.iter().all(|row| row.iter().map(Expr::ty).eq(types(fields))),
            Self::Filter { predicate, .. } => predicate.ty() == Type::Bool,
            Self::Project { columns, .. } => typed(columns),
            Self::Aggregate { keys, aggregates, .. } => {
                typed(keys) && aggregates.iter().all(|(field, call)| field.ty == call.ty)
            }
            Self::Join(join) => {
                let (left, right) = (join.left.fields(), join.right.fields());
                (join.kind != JoinKind::Single || join.grouped == Side::Right)
                    && readable.iter().all_unique()
                    && join.keys.iter().all(|key| reads(&left, &key.left) && reads(&right, &key.right))
                    && join.keys.iter().all(|key| key.left.ty().is_held_like(&key.right.ty()))
            }
            Self::Union { inputs, fields } => inputs.iter().all(|input| types(&input.fields()) == types(fields)),
            Self::Shared { input, columns, .. } => {
                let shown = input.fields();
                columns.iter().all(|(field, source)| field.ty == source.ty && has(&shown, source))
            }
            Self::Sort { .. } | Self::Limit { .. } | Self::TopK { .. } => true,
        };
        let checks = [
            (self.fields().iter().all_unique(), "a field occurs twice"),
            (self.exprs().into_iter().all(|expr| reads(&readable, expr)), "a column is read that no input has"),
            (fits, "the parts do not fit together"),
        ];
        checks.into_iter().find(|(holds, _)| !holds).map(|(_, flaw)| flaw)
    }
}

//! What can be proved about a plan's rows. Answers rest on these, so no estimate enters here.

use foldhash::HashMap;
use itertools::Itertools;
use rddql_expr::{Expr, Field};

use super::{Join, JoinKind, Plan, Side};
use crate::Catalog;
use crate::scalar::{Columns, ExprExt};

impl Plan {
    /// The output's fields, as a set.
    pub(crate) fn columns(&self) -> Columns {
        self.fields().iter().collect()
    }

    /// The fields that the plan reads but does not produce: its references to enclosing queries.
    pub(crate) fn outer_fields(&self) -> Vec<Field> {
        let mut produced = Columns::default();
        self.nodes().for_each(|node| produced.extend(&node.own_fields()));
        let read = self.nodes().flat_map(Plan::exprs).flat_map(Expr::columns);
        read.filter(|field| !produced.has(field)).unique().cloned().collect()
    }

    pub(crate) fn is_volatile(&self) -> bool {
        self.nodes().flat_map(Plan::exprs).any(Expr::is_volatile)
    }

    /// Whether the rows depend on the round of a recursive query around this plan.
    pub fn reads_working_table(&self) -> bool {
        let defined =
            self.nodes().filter_map(|node| if let Self::Recursive { id, .. } = node { Some(id) } else { None });
        let defined = defined.collect_vec();
        self.nodes().any(|node| matches!(node, Self::WorkingTable { id, .. } if !defined.contains(&id)))
    }

    /// The most nodes on a path from this one to a leaf.
    pub(crate) fn depth(&self) -> usize {
        fn depth(plan: &Plan, shared: &mut HashMap<u32, usize>) -> usize {
            let Plan::Shared { id, input, .. } = plan else {
                return 1 + plan.inputs().into_iter().map(|input| depth(input, shared)).max().unwrap_or(0);
            };
            let below = shared.get(id).copied().unwrap_or_else(|| depth(input, shared));
            1 + *shared.entry(*id).or_insert(below)
        }
        depth(self, &mut HashMap::default())
    }

    pub(crate) fn has_exactly_one_row(&self) -> bool {
        match self {
            Self::Values { rows, .. } => rows.len() == 1,
            Self::Aggregate { keys, .. } => keys.is_empty(),
            Self::Project { input, .. } | Self::Sort { input, .. } => input.has_exactly_one_row(),
            Self::Shared { input, .. } => input.has_exactly_one_row(),
            _ => false,
        }
    }

    /// Whether no two rows agree on all of `fields`. For no fields, that means at most one row.
    pub(crate) fn is_unique_on(&self, fields: &[&Field]) -> bool {
        match self {
            Self::Values { rows, .. } => rows.len() <= 1,
            Self::Aggregate { keys, .. } => keys.iter().all(|(key, _)| fields.contains(&key)),
            Self::Limit { count: Some(0 | 1), .. } | Self::TopK { count: 0 | 1, .. } => true,
            Self::Filter { input, .. } | Self::Sort { input, .. } => input.is_unique_on(fields),
            Self::Limit { input, .. } | Self::TopK { input, .. } => input.is_unique_on(fields),
            Self::Project { input, columns } => {
                let shown = columns.iter().filter(|(field, _)| fields.contains(&field));
                input.is_unique_on(&shown.filter_map(|(_, expr)| expr.as_column()).collect_vec())
            }
            Self::Shared { input, columns, .. } => {
                let shown = columns.iter().filter(|(field, _)| fields.contains(&field));
                input.is_unique_on(&shown.map(|(_, source)| source).collect_vec())
            }
            Self::Join(join) => match join.kind {
                JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) | JoinKind::Single | JoinKind::AsOf { .. } => {
                    join.left.is_unique_on(fields)
                }
                JoinKind::Inner | JoinKind::Left => join.has_one_partner_at_most() && join.left.is_unique_on(fields),
                JoinKind::Right | JoinKind::Full => false,
            },
            Self::Window { input, .. } => input.is_unique_on(fields),
            Self::Series { field, .. } => fields.contains(&field),
            Self::Scan(_) | Self::Union { .. } | Self::Expand { .. } | Self::Unnest { .. } => false,
            Self::Recursive { .. } | Self::WorkingTable { .. } => false,
        }
    }

    /// Whether `expr` has a value in every row of the output.
    pub(crate) fn is_never_null(&self, expr: &Expr, catalog: &dyn Catalog) -> bool {
        match expr {
            Expr::Column(field) => self.has_no_nulls(field, catalog),
            Expr::Literal(value, _) => !value.is_null(),
            Expr::Cast { input, or_null, .. } => !or_null && self.is_never_null(input, catalog),
            Expr::Coalesce(operands) => operands.iter().any(|operand| self.is_never_null(operand, catalog)),
            other => matches!(other, Expr::IsNull(_)),
        }
    }

    fn has_no_nulls(&self, field: &Field, catalog: &dyn Catalog) -> bool {
        fn source<'a, T>(pairs: &'a [(Field, T)], field: &Field) -> Option<&'a T> {
            pairs.iter().find(|(own, _)| own == field).map(|(_, source)| source)
        }
        let rejects_null = |condition: &Expr| condition.rejects_nulls(&[field].into_iter().collect());
        match self {
            Self::Scan(scan) => source(&scan.columns, field).is_some_and(|&column| {
                let table = || catalog.table(&scan.table).ok().flatten();
                scan.filters.iter().any(rejects_null)
                    || table().is_some_and(|it| it.statistics(column).nulls == Some(0))
            }),
            Self::Values { fields, rows } => fields.iter().position(|own| own == field).is_some_and(|column| {
                rows.iter().all(|row| row[column].as_literal().is_some_and(|value| !value.is_null()))
            }),
            Self::Filter { input, predicate } => rejects_null(predicate) || input.has_no_nulls(field, catalog),
            Self::Project { input, columns } => {
                source(columns, field).is_some_and(|it| input.is_never_null(it, catalog))
            }
            Self::Aggregate { input, keys, aggregates } => match source(keys, field) {
                Some(key) => input.is_never_null(key, catalog),
                None => source(aggregates, field).is_some_and(|call| call.function.counts),
            },
            Self::Join(join) => [Side::Left, Side::Right].into_iter().any(|side| {
                let input = join.input(side);
                !join.kind.pads(side) && input.fields().contains(field) && input.has_no_nulls(field, catalog)
            }),
            Self::Sort { input, .. } | Self::Limit { input, .. } | Self::TopK { input, .. } => {
                input.has_no_nulls(field, catalog)
            }
            Self::Shared { input, columns, .. } => {
                source(columns, field).is_some_and(|it| input.has_no_nulls(it, catalog))
            }
            Self::Window { input, .. } | Self::Unnest { input, .. } => input.has_no_nulls(field, catalog),
            Self::Series { field: own, .. } => own == field,
            Self::Union { .. } | Self::Expand { .. } | Self::Recursive { .. } | Self::WorkingTable { .. } => false,
        }
    }
}

impl Join {
    /// Whether no left row can match two right rows.
    pub(crate) fn has_one_partner_at_most(&self) -> bool {
        self.right.is_unique_on(&self.keys.iter().filter_map(|key| key.right.as_column()).collect_vec())
    }
}

//! New fields, and new copies and readers of plans.

use std::cell::Cell;
use std::sync::Arc;

use foldhash::HashMap;
use rddql_expr::{AggregateCall, ColumnId, Expr, Field, Type, Value};

use super::Plan;

/// Hands out the ids of one statement's fields and shared subplans.
#[derive(Clone, Default)]
pub(crate) struct Ids {
    next: Cell<u32>,
}

/// A subplan that is computed once, however many read it.
#[derive(Clone)]
pub(crate) struct SharedPlan {
    id: u32,
    input: Arc<Plan>,
}

impl Ids {
    /// Continues after every id that `plan` uses.
    pub fn after(plan: &Plan) -> Self {
        let ids = plan.nodes().flat_map(|node| {
            let shared = if let Plan::Shared { id, .. } | Plan::Recursive { id, .. } = node { Some(*id) } else { None };
            node.own_fields().into_iter().map(|field| field.id.0).chain(shared)
        });
        Self { next: Cell::new(ids.max().map_or(0, |last| last + 1)) }
    }

    pub fn next(&self) -> u32 {
        self.next.replace(self.next.get() + 1)
    }

    pub fn field(&self, name: impl Into<Arc<str>>, ty: Type) -> Field {
        Field { id: ColumnId(self.next()), name: name.into(), ty }
    }

    /// A new field with the name and type of `field`.
    pub fn like(&self, field: &Field) -> Field {
        self.field(field.name.clone(), field.ty.clone())
    }

    /// `expr` as a column of a projection or a key of a grouping. A plain column keeps its field.
    pub fn column(&self, expr: Expr) -> (Field, Expr) {
        (expr.as_column().cloned().unwrap_or_else(|| self.field(expr.to_string(), expr.ty())), expr)
    }

    /// For aggregates whose row an outer join may pad: gives each count a new field, and returns the columns that
    /// restore the old ones, with zero for NULL.
    pub fn zero_for_missing_counts(&self, aggregates: &mut [(Field, AggregateCall)]) -> Vec<(Field, Expr)> {
        let restored = aggregates.iter_mut().filter(|(_, call)| call.function.counts).map(|(field, _)| {
            let count = std::mem::replace(field, self.like(field));
            let zero = Expr::Literal(Value::Int(0), count.ty.clone());
            (count, Expr::Coalesce(vec![field.clone().into(), zero]))
        });
        restored.collect()
    }

    /// The same plan with new fields throughout, so that both can be in one statement.
    pub fn copy(&self, plan: &Plan) -> Plan {
        let mut copy = plan.clone();
        self.renumber(&mut copy, &mut HashMap::default());
        copy
    }

    fn renumber(&self, plan: &mut Plan, renumbered: &mut HashMap<ColumnId, ColumnId>) {
        fn follow(expr: &mut Expr, renumbered: &HashMap<ColumnId, ColumnId>) {
            match expr {
                Expr::Column(field) => field.id = *renumbered.get(&field.id).unwrap_or(&field.id),
                other => other.children_mut().into_iter().for_each(|child| follow(child, renumbered)),
            }
        }
        plan.inputs_mut().into_iter().for_each(|input| self.renumber(input, renumbered));
        for field in plan.own_fields_mut() {
            field.id = *renumbered.entry(field.id).or_insert_with(|| ColumnId(self.next()));
        }
        plan.exprs_mut().into_iter().for_each(|expr| follow(expr, renumbered));
    }

    pub fn share(&self, plan: Plan) -> SharedPlan {
        SharedPlan { id: self.next(), input: Arc::new(plan) }
    }
}

impl SharedPlan {
    pub fn fields(&self) -> Vec<Field> {
        self.input.fields()
    }

    /// A reader of every column, through new fields.
    pub fn read(&self, ids: &Ids) -> Plan {
        self.read_as(self.fields().iter().map(|field| ids.like(field)))
    }

    /// A reader of every column, through these fields.
    pub fn read_as(&self, fields: impl IntoIterator<Item = Field>) -> Plan {
        self.read_columns(fields.into_iter().zip(self.fields()).collect())
    }

    /// A reader with these [columns](Plan::Shared).
    pub fn read_columns(&self, columns: Vec<(Field, Field)>) -> Plan {
        Plan::Shared { id: self.id, input: self.input.clone(), columns }
    }
}

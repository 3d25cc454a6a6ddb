//! The logical plan: what a query computes, with nothing about how it runs but the side that each join groups.
//!
//! Nodes name their columns by [`Field`], whose id is unique in the statement. A plan is plain data, so it can be
//! serialised and lowered to the same lineage in another process.

mod build;
mod check;
mod display;
mod ids;
mod properties;
mod walk;
mod window;

use std::sync::Arc;

use rddql_expr::{AggregateCall, Expr, Field, SortKey};
use serde::{Deserialize, Serialize};

pub(crate) use self::ids::{Ids, SharedPlan};
pub use self::window::{Frame, FrameBound, FrameExclusion, FrameUnits, WindowCall, WindowFunction};

/// A relational operator with its inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Plan {
    Scan(Scan),
    /// Rows of expressions that read no column. There may be no rows, or no fields.
    Values {
        fields: Vec<Field>,
        rows: Vec<Vec<Expr>>,
    },
    Filter {
        input: Box<Plan>,
        predicate: Expr,
    },
    /// Exactly these columns. One that passes through unchanged may keep its field.
    Project {
        input: Box<Plan>,
        columns: Vec<(Field, Expr)>,
    },
    /// The keys, then the aggregates. With no keys there is one row, even for no input.
    /// A key that is a plain column may keep its field.
    Aggregate {
        input: Box<Plan>,
        keys: Vec<(Field, Expr)>,
        aggregates: Vec<(Field, AggregateCall)>,
    },
    Join(Join),
    Sort {
        input: Box<Plan>,
        keys: Vec<SortKey>,
    },
    /// The rows after the first `offset`, in the input's order, and at most `count` of them.
    Limit {
        input: Box<Plan>,
        offset: usize,
        count: Option<usize>,
    },
    /// The first `count` rows in the order of `keys`.
    TopK {
        input: Box<Plan>,
        keys: Vec<SortKey>,
        count: usize,
    },
    /// The rows of each input in turn. Their columns match `fields` by position and type.
    Union {
        inputs: Vec<Plan>,
        fields: Vec<Field>,
    },
    /// One reader of a subplan that is computed once. Readers with the same `id` have the same `input`.
    /// Each pair is a field of this reader's own and the field of `input` that it shows. They may be the same.
    Shared {
        id: u32,
        input: Arc<Plan>,
        columns: Vec<(Field, Field)>,
    },
    /// The input's columns, then the calls. Each call sees the rows of one partition, in `order`.
    Window {
        input: Box<Plan>,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        calls: Vec<(Field, WindowCall)>,
    },
    /// Each row of the input once for each projection, whose expressions match `fields` by position and type.
    Expand {
        input: Box<Plan>,
        fields: Vec<Field>,
        projections: Vec<Vec<Expr>>,
    },
    /// The input's columns, then an element of each list. A row is repeated as often as its longest list has elements,
    /// and shorter lists are padded with NULL.
    Unnest {
        input: Box<Plan>,
        lists: Vec<(Field, Expr)>,
    },
    /// The `BIGINT`s from zero up to but not including `rows`, in order.
    Series {
        field: Field,
        rows: u64,
    },
    /// The rows of `anchor`, then those of `step` for the rows of the round before, until a round has none.
    /// With `distinct`, a round drops the rows that are already known. Both inputs match `fields` by position and type.
    Recursive {
        id: u32,
        anchor: Box<Plan>,
        step: Box<Plan>,
        distinct: bool,
        fields: Vec<Field>,
    },
    /// The rows of the round before, within the step of the nearest [`Plan::Recursive`] with this `id`.
    /// It has all the columns of that node, by position.
    WorkingTable {
        id: u32,
        fields: Vec<Field>,
    },
}

/// The rows of a table that pass every filter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    /// The name by which the catalog finds the table again.
    pub table: String,
    /// Each column that is read, for the filters or for the output, with its position in the table.
    pub columns: Vec<(Field, usize)>,
    /// One that can fail sees only the rows that pass those before it.
    pub filters: Vec<Expr>,
}

/// Pairs of rows whose keys are equal and for which the residual is true. With neither, it is a cross join.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Box<Plan>,
    pub right: Box<Plan>,
    pub keys: Vec<JoinKey>,
    pub residual: Option<Expr>,
    /// The side that is grouped by key, for the other to stream through. Its keys filter the other side's scans.
    pub grouped: Side,
}

/// What a join emits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    /// Each left row that has a partner, once.
    Semi,
    /// Each left row that has no partner.
    Anti,
    /// Each left row, with one more column: whether it has a partner. That is never NULL.
    Mark(Field),
    /// A left join in which a second partner is an error. It always groups the right side.
    Single,
    /// Each left row with its nearest partner. The residual is the one inequality that says what is near, between a
    /// column of the left side and one of the right, in that order. It always groups the right side.
    AsOf {
        keeps_unmatched: bool,
    },
}

/// An equality between an expression of each side. The two are [held alike](rddql_expr::Type::is_held_like).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JoinKey {
    pub left: Expr,
    pub right: Expr,
    pub null_matches_null: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    Left,
    Right,
}

impl Plan {
    /// The columns of the output, in order.
    pub fn fields(&self) -> Vec<Field> {
        fn firsts<T>(pairs: &[(Field, T)]) -> Vec<Field> {
            pairs.iter().map(|(field, _)| field.clone()).collect()
        }
        match self {
            Self::Scan(scan) => firsts(&scan.columns),
            Self::Values { fields, .. } | Self::Union { fields, .. } => fields.clone(),
            Self::Expand { fields, .. } | Self::Recursive { fields, .. } => fields.clone(),
            Self::WorkingTable { fields, .. } => fields.clone(),
            Self::Series { field, .. } => vec![field.clone()],
            Self::Window { input, calls, .. } => [input.fields(), firsts(calls)].concat(),
            Self::Unnest { input, lists } => [input.fields(), firsts(lists)].concat(),
            Self::Project { columns, .. } => firsts(columns),
            Self::Shared { columns, .. } => firsts(columns),
            Self::Aggregate { keys, aggregates, .. } => [firsts(keys), firsts(aggregates)].concat(),
            Self::Filter { input, .. } | Self::Sort { input, .. } => input.fields(),
            Self::Limit { input, .. } | Self::TopK { input, .. } => input.fields(),
            Self::Join(join) => match &join.kind {
                JoinKind::Semi | JoinKind::Anti => join.left.fields(),
                JoinKind::Mark(mark) => [join.left.fields(), vec![mark.clone()]].concat(),
                _ => [join.left.fields(), join.right.fields()].concat(),
            },
        }
    }
}

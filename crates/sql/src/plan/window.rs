//! Window functions and their frames.

use std::fmt::{self, Display, Formatter};

use rddql_expr::{AggregateCall, Expr, Type};
use serde::{Deserialize, Serialize};

/// One function of a [`Plan::Window`](super::Plan::Window).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WindowCall {
    pub function: WindowFunction,
    /// Only [`WindowFunction::Nth`] and [`WindowFunction::Aggregate`] look at it.
    pub frame: Frame,
}

/// What is computed for each row. Counts and offsets are `BIGINT`s, and may differ from row to row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(Expr),
    /// `lead`, or `lag` if `backwards`. A negative offset goes the other way. `default` has the type of `value`.
    Shift {
        value: Expr,
        offset: Expr,
        default: Expr,
        backwards: bool,
        ignore_nulls: bool,
    },
    /// `first_value`, `last_value` and `nth_value`: the `n`th row of the frame, counting from 1.
    Nth {
        value: Expr,
        n: Expr,
        from_end: bool,
        ignore_nulls: bool,
    },
    /// Unlike a call in a grouping, it may be `DISTINCT`.
    Aggregate(AggregateCall),
}

/// The rows of its partition that a row sees.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub units: FrameUnits,
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclude: FrameExclusion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameUnits {
    Rows,
    Range,
    Groups,
}

/// One end of a frame.
///
/// For `ROWS` and `GROUPS` the expression is a `BIGINT` distance. For `RANGE` it is the bounding value itself, the
/// one order key plus or minus the distance, and has that key's type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameBound {
    Unbounded,
    CurrentRow,
    Preceding(Expr),
    Following(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameExclusion {
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}

/// The expressions of a call, by shared or by mutable reference.
macro_rules! exprs {
    ($function:expr, $bounds:expr, $of_aggregate:ident) => {{
        let mut exprs = match $function {
            WindowFunction::Ntile(buckets) => vec![buckets],
            WindowFunction::Shift { value, offset, default, .. } => vec![value, offset, default],
            WindowFunction::Nth { value, n, .. } => vec![value, n],
            WindowFunction::Aggregate(call) => call.$of_aggregate().collect(),
            _ => Vec::new(),
        };
        for bound in $bounds {
            if let FrameBound::Preceding(expr) | FrameBound::Following(expr) = bound {
                exprs.push(expr);
            }
        }
        exprs
    }};
}

impl WindowCall {
    pub fn ty(&self) -> Type {
        use WindowFunction as F;
        match &self.function {
            F::RowNumber | F::Rank | F::DenseRank | F::Ntile(_) => Type::Int64,
            F::PercentRank | F::CumeDist => Type::Float64,
            F::Shift { value, .. } | F::Nth { value, .. } => value.ty(),
            F::Aggregate(call) => call.ty.clone(),
        }
    }

    /// The arguments, then the bounds of the frame.
    pub fn exprs(&self) -> Vec<&Expr> {
        exprs!(&self.function, [&self.frame.start, &self.frame.end], exprs)
    }

    /// [`WindowCall::exprs`], to change them.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        exprs!(&mut self.function, [&mut self.frame.start, &mut self.frame.end], exprs_mut)
    }
}

/// All rows up to the last peer of the current one.
impl Default for Frame {
    fn default() -> Self {
        let (start, end) = (FrameBound::Unbounded, FrameBound::CurrentRow);
        Self { units: FrameUnits::Range, start, end, exclude: FrameExclusion::NoOthers }
    }
}

impl Display for WindowCall {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let nulls = |ignored: &bool| if *ignored { " IGNORE NULLS" } else { "" };
        match &self.function {
            WindowFunction::RowNumber => f.write_str("row_number()"),
            WindowFunction::Rank => f.write_str("rank()"),
            WindowFunction::DenseRank => f.write_str("dense_rank()"),
            WindowFunction::PercentRank => f.write_str("percent_rank()"),
            WindowFunction::CumeDist => f.write_str("cume_dist()"),
            WindowFunction::Ntile(buckets) => write!(f, "ntile({buckets})"),
            WindowFunction::Shift { value, offset, default, backwards, ignore_nulls } => {
                let name = if *backwards { "lag" } else { "lead" };
                write!(f, "{name}({value}, {offset}, {default}{})", nulls(ignore_nulls))
            }
            WindowFunction::Nth { value, n, from_end, ignore_nulls } => {
                write!(f, "nth_value({value}, {n}{}){}", nulls(ignore_nulls), if *from_end { " FROM LAST" } else { "" })
            }
            WindowFunction::Aggregate(call) => call.fmt(f),
        }?;
        if self.frame == Frame::default() { Ok(()) } else { write!(f, " {}", self.frame) }
    }
}

impl Display for Frame {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let bound = |bound: &FrameBound| match (bound, self.units) {
            (FrameBound::Unbounded, _) => "UNBOUNDED".to_string(),
            (FrameBound::CurrentRow, _) => "CURRENT ROW".to_string(),
            (FrameBound::Preceding(value) | FrameBound::Following(value), FrameUnits::Range) => value.to_string(),
            (FrameBound::Preceding(distance), _) => format!("{distance} PRECEDING"),
            (FrameBound::Following(distance), _) => format!("{distance} FOLLOWING"),
        };
        let units = format!("{:?}", self.units).to_uppercase();
        write!(f, "{units} BETWEEN {} AND {}", bound(&self.start), bound(&self.end))?;
        f.write_str(match self.exclude {
            FrameExclusion::NoOthers => "",
            FrameExclusion::CurrentRow => " EXCLUDE CURRENT ROW",
            FrameExclusion::Group => " EXCLUDE GROUP",
            FrameExclusion::Ties => " EXCLUDE TIES",
        })
    }
}

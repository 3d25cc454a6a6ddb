//! The table of aggregate functions.
//!
//! An [`Accumulator`] holds one function's state for many groups, in columns. Its three operations are those of
//! `combineByKey`: it starts empty, merges values, and merges the states of other accumulators.

mod count;
mod extreme;
mod seen;
mod sum;

use std::fmt;

use arrow::buffer::NullBuffer;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::function::{Signature, signature};
use crate::{Column, Expr, Result, Type};

/// Up to this many groups, a SIMD pass for each group is faster than one pass that scatters.
const FEW_GROUPS: usize = 8;

/// Every aggregate function.
pub fn aggregates() -> impl Iterator<Item = &'static Aggregate> {
    [count::FUNCTIONS, extreme::FUNCTIONS, sum::FUNCTIONS].into_iter().flatten()
}

/// One overload of an aggregate function. It ignores rows whose first argument is NULL.
pub struct Aggregate {
    pub name: &'static str,
    pub doc: &'static str,
    pub signature: Signature,
    /// The function that gives this one's result for a group from its results for the parts of that group.
    pub merged_by: Option<&'static str>,
    /// Whether repeating a row leaves the result as it is.
    pub ignores_duplicates: bool,
    /// Whether the result for no rows is zero. Otherwise it is NULL.
    pub counts: bool,
    /// Whether the result is `sum` over `count` of the argument, which other calls may already compute.
    pub is_mean: bool,
    create: fn(&AggregateCall) -> Box<dyn Accumulator>,
}

signature::identify_by_place!(Aggregate, aggregates);

impl Aggregate {
    const fn new(name: &'static str, signature: Signature, create: fn(&AggregateCall) -> Box<dyn Accumulator>) -> Self {
        let (ignores_duplicates, counts, is_mean) = (false, false, false);
        Self { name, doc: "", signature, merged_by: None, ignores_duplicates, counts, is_mean, create }
    }

    const fn doc(self, doc: &'static str) -> Self {
        Self { doc, ..self }
    }

    const fn merged_by(self, name: &'static str) -> Self {
        Self { merged_by: Some(name), ..self }
    }
}

/// An aggregate function applied to arguments of its parameter types. `count(*)` has no arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AggregateCall {
    pub function: &'static Aggregate,
    pub args: Vec<Expr>,
    /// Only rows for which this is true count, and only they reach the arguments.
    pub filter: Option<Expr>,
    /// The planner turns this into a grouping of its own, so an accumulator never sees it set.
    pub distinct: bool,
    pub ty: Type,
}

impl AggregateCall {
    /// A call of the function with this lower-case name, by the overload that suits `args` best.
    pub fn new(name: &str, args: Vec<Expr>) -> Result<Self> {
        let overloads = aggregates().filter(|entry| entry.name == name).map(|entry| (entry, entry.signature));
        let (function, args, ty) = signature::resolve(name, overloads, args)?;
        Ok(Self { function, args, filter: None, distinct: false, ty })
    }

    /// The arguments and the filter.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.args.iter().chain(&self.filter)
    }

    /// [`AggregateCall::exprs`], to change them.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.args.iter_mut().chain(&mut self.filter)
    }

    /// An accumulator with no groups yet.
    pub fn accumulator(&self) -> Box<dyn Accumulator> {
        (self.function.create)(self)
    }
}

impl fmt::Display for AggregateCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let args = if self.args.is_empty() { "*".to_string() } else { self.args.iter().join(", ") };
        write!(f, "{}({}{args})", self.function.name, if self.distinct { "DISTINCT " } else { "" })?;
        self.filter.iter().try_for_each(|filter| write!(f, " FILTER ({filter})"))
    }
}

/// The group of each row of a batch.
#[derive(Clone, Copy)]
pub struct GroupIds<'a> {
    /// One id for each row, each below `count`.
    pub ids: &'a [u32],
    /// How many groups there are so far.
    pub count: usize,
    /// Whether each group that is new since the last batch has a row in this one.
    pub covers_new_groups: bool,
}

impl GroupIds<'_> {
    /// Calls `visit` with the group and the position of each row that is not NULL.
    #[inline(always)]
    fn for_each_valid(&self, nulls: Option<&NullBuffer>, mut visit: impl FnMut(usize, usize)) {
        match nulls {
            Some(nulls) => nulls.valid_indices().for_each(|row| visit(self.ids[row] as usize, row)),
            None => self.ids.iter().enumerate().for_each(|(row, &id)| visit(id as usize, row)),
        }
    }
}

/// One aggregate function's state for every group of a table.
///
/// The defaults suit a function whose state is its result, and merges as values do.
pub trait Accumulator: Send {
    /// Adds each row of the call's arguments to its group.
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()>;

    /// Adds each row of another accumulator's [`state`](Accumulator::state) to its group.
    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        self.update(groups, state)
    }

    /// The state of `count` groups, one row each.
    fn state(self: Box<Self>, count: usize) -> Result<Vec<Column>> {
        Ok(vec![self.finish(count)?])
    }

    /// The results for `count` groups.
    fn finish(self: Box<Self>, count: usize) -> Result<Column>;

    /// The memory that it holds.
    fn bytes(&self) -> usize;
}

//! The table of aggregate functions.
//!
//! An [`Accumulator`] holds one function's state for many groups, in columns. Its three operations are those of
//! `combineByKey`: it starts empty, merges values, and merges the states of other accumulators.

mod collect;
mod count;
mod extreme;
mod fenwick;
mod fold;
mod moments;
mod pick;
mod quantile;
mod seen;
mod sketch;
mod sliding;
mod sum;
mod tally;
mod top;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use arrow::buffer::NullBuffer;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sliding::Slide;
pub use sliding::Sliding;

use crate::function::{Body, Signature, Types, UserFunction, signature};
use crate::{Column, Error, Expr, Lists, Result, SortKey, Type, Value, simd};

/// Up to this many groups, a SIMD pass for each group is faster than one pass that scatters.
const FEW_GROUPS: usize = 8;

/// Every aggregate function.
pub fn aggregates() -> impl Iterator<Item = &'static Aggregate> {
    let tables = [
        count::FUNCTIONS,
        sum::FUNCTIONS,
        extreme::FUNCTIONS,
        pick::FUNCTIONS,
        fold::FUNCTIONS,
        collect::FUNCTIONS,
        top::FUNCTIONS,
        tally::FUNCTIONS,
        sketch::FUNCTIONS,
        quantile::FUNCTIONS,
        moments::FUNCTIONS,
    ];
    tables.into_iter().flatten()
}

/// Every name and alias.
pub fn names() -> impl Iterator<Item = &'static str> {
    aggregates().flat_map(|entry| entry.aliases.iter().copied().chain([entry.name]))
}

/// Whether an aggregate function has this lower-case name or alias.
pub fn is_aggregate(name: &str) -> bool {
    names().any(|known| known == name)
}

/// One overload of an aggregate function.
pub struct Aggregate {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// The parameters, as the reference shows them.
    pub usage: &'static str,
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
    /// Whether it sees the rows in which an argument is NULL. Otherwise it ignores them.
    pub keeps_nulls: bool,
    is_order_sensitive: bool,
    /// Whether its accumulator honours an `ORDER BY` without gathering the rows.
    sorts_itself: bool,
    is_holistic: bool,
    slide: Option<Slide>,
    /// The arguments from this one on are constants.
    first_constant: usize,
    check: fn(&AggregateCall) -> Result<()>,
    create: fn(&AggregateCall) -> Box<dyn Accumulator>,
}

signature::identify_by_place!(Aggregate, aggregates);

impl Aggregate {
    const fn new(name: &'static str, signature: Signature, create: fn(&AggregateCall) -> Box<dyn Accumulator>) -> Self {
        Self {
            name,
            aliases: &[],
            usage: "",
            doc: "",
            signature,
            merged_by: None,
            ignores_duplicates: false,
            counts: false,
            is_mean: false,
            keeps_nulls: false,
            is_order_sensitive: false,
            sorts_itself: false,
            is_holistic: false,
            slide: None,
            first_constant: usize::MAX,
            check: |_| Ok(()),
            create,
        }
    }

    const fn doc(self, usage: &'static str, doc: &'static str) -> Self {
        Self { usage, doc, ..self }
    }

    const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn merged_by(self, name: &'static str) -> Self {
        Self { merged_by: Some(name), ..self }
    }

    const fn counting(self) -> Self {
        Self { counts: true, ..self }
    }

    const fn keeping_nulls(self) -> Self {
        Self { keeps_nulls: true, ..self }
    }

    const fn order_sensitive(self) -> Self {
        Self { is_order_sensitive: true, ..self }
    }

    const fn holistic(self) -> Self {
        Self { is_holistic: true, ..self }
    }

    const fn sliding(self, slide: Slide) -> Self {
        Self { slide: Some(slide), ..self }
    }

    const fn constants_from(self, first_constant: usize) -> Self {
        Self { first_constant, ..self }
    }

    const fn checked_by(self, check: fn(&AggregateCall) -> Result<()>) -> Self {
        Self { check, ..self }
    }
}

/// An aggregate function applied to arguments of its parameter types. `count(*)` has no arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AggregateCall {
    pub function: &'static Aggregate,
    pub args: Vec<Expr>,
    /// The literals that follow the arguments: a fraction or a separator, for instance.
    pub parameters: Vec<Expr>,
    /// The order in which the function sees each group's rows.
    pub order: Vec<SortKey>,
    /// Only rows for which this is true count, and only they reach the arguments.
    pub filter: Option<Expr>,
    /// Where it can, the planner turns this into a grouping of its own, which runs in parallel even for one group.
    pub distinct: bool,
    pub ty: Type,
    pub user: Option<Arc<UserFunction>>,
}

/// Stands for every function of a user's. Its rows come in the input's order, since it may depend on that.
pub(crate) static USER_ENTRY: Aggregate =
    Aggregate::new("", Signature::Derived(|_| None), |call| match call.user.as_deref().map(|user| &user.body) {
        Some(Body::Aggregate(create)) => create(),
        _ => unreachable!("the call is of a user's aggregate"),
    })
    .order_sensitive()
    .keeping_nulls();

impl AggregateCall {
    pub(crate) fn of(function: &'static Aggregate, args: Vec<Expr>, ty: Type) -> Self {
        Self {
            function,
            args,
            parameters: Vec::new(),
            order: Vec::new(),
            filter: None,
            distinct: false,
            ty,
            user: None,
        }
    }

    /// A call of the function with this lower-case name, by the overload that suits `args` best.
    pub fn new(name: &str, args: Vec<Expr>) -> Result<Self> {
        let own_name = aggregates().find(|entry| entry.aliases.contains(&name)).map_or(name, |entry| entry.name);
        let overloads = aggregates().filter(|entry| entry.name == own_name).map(|entry| (entry, entry.signature));
        let (function, mut args, ty) = signature::resolve(name, overloads, args)?;
        let literal = |arg: Expr| match arg.columns().is_empty() && !arg.is_volatile() {
            true => Ok(Expr::Literal(arg.constant_value()?, arg.ty())),
            false => Err(Error::invalid(format_args!("the last argument of {name} must be a constant"))),
        };
        let parameters =
            args.split_off(function.first_constant.min(args.len())).into_iter().map(literal).try_collect()?;
        let call = Self { parameters, ..Self::of(function, args, ty) };
        (function.check)(&call).map(|()| call)
    }

    /// `name(args) WITHIN GROUP (ORDER BY key)`.
    pub fn within_group(name: &str, args: Vec<Expr>, key: SortKey) -> Result<Self> {
        let call = match (name, &args[..]) {
            ("percentile_cont" | "percentile_disc", [_]) => {
                let mut call = Self::new(name, [vec![key.expr], args].concat())?;
                if let (true, Expr::Literal(fractions, _)) = (key.descending, &mut call.parameters[0]) {
                    *fractions = negated(fractions);
                }
                return Ok(call);
            }
            ("mode", []) => Self::new(name, vec![key.expr.clone()])?,
            _ => Self::new(name, args)?,
        };
        Ok(call.ordered_by(vec![key]))
    }

    /// The call with an `ORDER BY`, if that can change its result.
    #[must_use]
    pub fn ordered_by(self, order: Vec<SortKey>) -> Self {
        if self.function.is_order_sensitive { Self { order, ..self } } else { self }
    }

    /// What the accumulator is updated with: the arguments, then the keys of the order.
    pub fn inputs(&self) -> impl Iterator<Item = &Expr> {
        self.args.iter().chain(self.order.iter().map(|key| &key.expr))
    }

    /// The inputs and the filter.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.inputs().chain(&self.filter)
    }

    /// [`AggregateCall::exprs`], to change them.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.args.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.expr)).chain(&mut self.filter)
    }

    /// Whether the result depends on the order in which rows are added and states merged.
    pub fn needs_input_order(&self) -> bool {
        self.function.is_order_sensitive && self.order.is_empty()
    }

    /// Whether a group's state grows with its rows.
    pub fn is_holistic(&self) -> bool {
        self.function.is_holistic || self.distinct || self.gathers_to_sort()
    }

    fn gathers_to_sort(&self) -> bool {
        !self.order.is_empty() && !self.function.sorts_itself
    }

    /// An accumulator with no groups yet. It honours `distinct` and `order`; the filter is the caller's job.
    pub fn accumulator(&self) -> Box<dyn Accumulator> {
        if self.distinct {
            tally::Tally::create(self, tally::once_each)
        } else if self.gathers_to_sort() {
            collect::Holistic::create(self, collect::in_order)
        } else {
            (self.function.create)(self)
        }
    }

    /// The result for each row of some lists of equal lengths, whose elements are the inputs.
    pub(crate) fn of_lists(&self, inputs: &[Lists]) -> Result<Column> {
        let (mut accumulator, count) = (self.accumulator(), inputs[0].ranges().len());
        let groups = GroupIds { ids: &inputs[0].parents(), count, covers_new_groups: false };
        if !groups.ids.is_empty() {
            accumulator.update(groups, &inputs.iter().map(|lists| lists.elements.clone()).collect_vec())?;
        }
        accumulator.finish(count)
    }

    fn parameter(&self, index: usize) -> Option<&Value> {
        self.parameters.get(index).and_then(Expr::as_literal)
    }
}

impl fmt::Display for AggregateCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let args = if self.args.is_empty() { "*".into() } else { self.args.iter().chain(&self.parameters).join(", ") };
        let name = self.user.as_ref().map_or(self.function.name, |user| &user.name);
        write!(f, "{name}({}{args}", if self.distinct { "DISTINCT " } else { "" })?;
        if !self.order.is_empty() {
            write!(f, " ORDER BY {}", self.order.iter().format(", "))?;
        }
        f.write_str(")")?;
        self.filter.iter().try_for_each(|filter| write!(f, " FILTER ({filter})"))
    }
}

fn negated(fractions: &Value) -> Value {
    match fractions {
        Value::Float(fraction) => Value::Float(-fraction),
        list => Value::Nested(list.parts().iter().map(negated).collect()),
    }
}

/// The signature of a function that gives one of its values.
fn same_type(args: &[Expr]) -> Types {
    args.first().map(|arg| (vec![arg.ty()], arg.ty()))
}

/// The rows in which no column is NULL, or `None` if that is all of them.
pub(crate) fn valid_rows(columns: &[Column]) -> Option<NullBuffer> {
    columns.iter().fold(None, |nulls, column| NullBuffer::union(nulls.as_ref(), column.nulls().as_ref()))
}

/// The groups and inputs of the rows that a call does not ignore.
fn without_nulls<'a>(
    call: &AggregateCall,
    ids: &'a [u32],
    inputs: &'a [Column],
) -> (Cow<'a, [u32]>, Cow<'a, [Column]>) {
    match valid_rows(&inputs[..call.args.len()]).filter(|_| !call.function.keeps_nulls) {
        None => (ids.into(), inputs.into()),
        Some(valid) => {
            let rows = simd::positions(valid.inner());
            let (ids, rows) = (simd::gather(ids, &rows), rows.into());
            (ids.into(), inputs.iter().map(|input| input.take(&rows)).collect())
        }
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
    /// Adds each row of the call's [inputs](AggregateCall::inputs) to its group.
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

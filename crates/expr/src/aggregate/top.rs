//! The `n` best rows of each group. The others are dropped as they come, so a state does not grow with its group.

use super::collect::{Collected, sorted};
use super::{Accumulator, Aggregate, AggregateCall, GroupIds, without_nulls};
use crate::column::Keys;
use crate::function::Signature::Derived;
use crate::function::Types;
use crate::{BATCH_ROWS, Column, Expr, Lists, Result, Type, Value, simd};

pub(super) static FUNCTIONS: &[Aggregate] = &[
    best::<1, false>("min").doc("x, n", "A list of the `n` least values."),
    best::<1, true>("max").doc("x, n", "A list of the `n` greatest values."),
    best::<2, false>("arg_min").doc("x, key, n", "A list of `x` for the least keys."),
    best::<2, true>("arg_max").doc("x, key, n", "A list of `x` for the greatest keys."),
];

const fn best<const VALUES: usize, const DESCENDING: bool>(name: &'static str) -> Aggregate {
    Aggregate::new(name, Derived(types::<VALUES>), |call| Top::create(call, DESCENDING)).constants_from(VALUES)
}

fn types<const VALUES: usize>(args: &[Expr]) -> Types {
    args.get(VALUES)?.constant_value().ok()?.as_int().filter(|count| *count > 0)?;
    Some((args[..VALUES].iter().map(Expr::ty).chain([Type::Int64]).collect(), Type::list(args[0].ty())))
}

/// The key is the last argument.
struct Top {
    call: AggregateCall,
    descending: bool,
    rows: Collected,
    /// How many rows the last pruning left.
    kept: usize,
    /// For each group, the [rank](Top::ranks) beyond which no row can be among its best.
    bounds: Vec<i64>,
}

impl Top {
    fn create(call: &AggregateCall, descending: bool) -> Box<dyn Accumulator> {
        Box::new(Self { call: call.clone(), descending, rows: Collected::new(call), kept: 0, bounds: Vec::new() })
    }

    fn keys(&self, column: &Column) -> Result<Keys> {
        Keys::new(column, &self.call.args[self.call.args.len() - 1].ty())
    }

    /// A number for each key, which is never lower than that of a better one.
    fn ranks(&self, keys: &Keys) -> Vec<i64> {
        simd::map(&keys.starts(), |start| start ^ -i64::from(self.descending))
    }

    fn offer(&mut self, ids: &[u32], inputs: &[Column], count: usize) -> Result<()> {
        self.bounds.resize(count, i64::MAX);
        let ranks = self.ranks(&self.keys(&inputs[inputs.len() - 1])?);
        let rows = simd::positions(&simd::mask_pairs(&ranks, ids, |rank, id| rank <= self.bounds[id as usize]));
        let (ids, rows) = (simd::gather(ids, &rows), rows.into());
        self.rows.push(&ids, &Vec::from_iter(inputs.iter().map(|input| input.take(&rows))));
        if self.rows.ids.len() >= 2 * self.kept.max(count) + BATCH_ROWS {
            let best = self.take_best(count)?;
            self.rows.push(&best[0].parents(), &Vec::from_iter(best.into_iter().map(|lists| lists.elements)));
            self.kept = self.rows.ids.len();
        }
        Ok(())
    }

    /// Each input as a list for each group, the best row first.
    fn take_best(&mut self, count: usize) -> Result<Vec<Lists>> {
        let inputs = std::mem::replace(&mut self.rows, Collected::new(&self.call)).into_lists(None, count)?;
        let (most, groups) = (self.call.parameter(0).and_then(Value::as_int).unwrap_or(0) as usize, &inputs[0]);
        let keys = self.keys(&inputs[inputs.len() - 1].elements)?;
        let (order, ranks) = (sorted(groups, &keys, self.descending), self.ranks(&keys));
        for (bound, group) in self.bounds.iter_mut().zip(groups.ranges()).filter(|(_, group)| group.len() >= most) {
            *bound = ranks[order[group.start + most - 1] as usize];
        }
        let kept = Vec::from_iter(groups.ranges().flat_map(|group| order[group].iter().take(most).copied())).into();
        let lengths = || groups.ranges().map(|group| group.len().min(most));
        inputs.iter().map(|input| Lists::new(lengths(), input.elements.take(&kept), None)).collect()
    }
}

impl Accumulator for Top {
    fn update(&mut self, groups: GroupIds, inputs: &[Column]) -> Result<()> {
        let (ids, inputs) = without_nulls(&self.call, groups.ids, inputs);
        self.offer(&ids, &inputs, groups.count)
    }

    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        let (ids, inputs) = Collected::rows_of(groups, state)?;
        self.offer(&ids, &inputs, groups.count)
    }

    fn state(mut self: Box<Self>, count: usize) -> Result<Vec<Column>> {
        let best = self.take_best(count)?.into_iter().zip(&self.call.args);
        best.map(|(lists, arg)| lists.into_column(&Type::list(arg.ty()))).collect()
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Column> {
        self.take_best(count)?.remove(0).null_if_empty().into_column(&self.call.ty)
    }

    fn bytes(&self) -> usize {
        self.rows.bytes() + 8 * self.bounds.capacity()
    }
}

//! `min` and `max`.

use std::cmp::Ordering;

use arrow::buffer::ScalarBuffer;

use super::pick::{Pick, Wanted};
use super::seen::Seen;
use super::{Accumulator, Aggregate, AggregateCall, GroupIds};
use crate::function::Signature::Derived;
use crate::value::float_of_order;
use crate::{Column, Result, simd};

pub(super) static FUNCTIONS: &[Aggregate] = &[
    extreme("min", |call| create(call, Ordering::Less)).doc("x", "The least value."),
    extreme("max", |call| create(call, Ordering::Greater)).doc("x", "The greatest value."),
];

const fn extreme(name: &'static str, create: fn(&AggregateCall) -> Box<dyn Accumulator>) -> Aggregate {
    let signature = Derived(super::same_type);
    Aggregate { ignores_duplicates: true, ..Aggregate::new(name, signature, create).merged_by(name) }
}

fn create(call: &AggregateCall, wanted: Ordering) -> Box<dyn Accumulator> {
    if call.ty.fits_i64() || call.ty.is_float() {
        let flip = -i64::from(wanted.is_gt());
        Box::new(LeastRank { is_float: call.ty.is_float(), flip, least: Vec::new(), seen: Seen::default() })
    } else {
        Pick::create(call, if wanted.is_lt() { Wanted::Least } else { Wanted::Greatest })
    }
}

/// For types whose [ranks](Column::ranks) fit 64 bits. The greatest rank is the least once its bits are flipped.
struct LeastRank {
    is_float: bool,
    flip: i64,
    least: Vec<i64>,
    seen: Seen,
}

impl Accumulator for LeastRank {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        let ranks: ScalarBuffer<i64> =
            if self.is_float { simd::map(&args[0].floats(), crate::float_order).into() } else { args[0].i64s() };
        let (nulls, flip) = (args[0].nulls(), self.flip);
        self.least.resize(groups.count, i64::MAX);
        self.seen.record(groups, nulls.as_ref());
        let ranks = if nulls.is_some() { simd::or_else(&ranks, nulls.as_ref(), i64::MAX ^ flip).into() } else { ranks };
        if groups.count == 1 {
            let (min, max) = simd::range(&ranks).into_inner();
            self.least[0] = self.least[0].min(if flip == 0 { min } else { !max });
        } else {
            let least = self.least.as_mut_slice();
            groups
                .ids
                .iter()
                .zip(&ranks)
                .for_each(|(&id, rank)| least[id as usize] = least[id as usize].min(rank ^ flip));
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Column> {
        self.least.resize(count, i64::MAX);
        let (ranks, nulls) = (simd::map(&self.least, |least| least ^ self.flip), self.seen.into_nulls(count));
        Ok(if self.is_float {
            Column::from_floats(simd::map(&ranks, float_of_order), nulls)
        } else {
            Column::from_ints(ranks, nulls)
        })
    }

    fn bytes(&self) -> usize {
        self.least.capacity() * 8
    }
}

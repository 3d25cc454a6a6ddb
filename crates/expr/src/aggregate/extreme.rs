//! `min` and `max`.

use std::cmp::Ordering;

use super::seen::Seen;
use super::{Accumulator, Aggregate, AggregateCall, GroupIds};
use crate::function::Signature::Derived;
use crate::value::float_of_order;
use crate::{Column, Result, Type, Value, simd};

pub(super) static FUNCTIONS: &[Aggregate] = &[
    extreme("min", |call| create(call, Ordering::Less)).doc("The least value."),
    extreme("max", |call| create(call, Ordering::Greater)).doc("The greatest value."),
];

const fn extreme(name: &'static str, create: fn(&AggregateCall) -> Box<dyn Accumulator>) -> Aggregate {
    let signature = Derived(|args| args.first().map(|arg| (vec![arg.ty()], arg.ty())));
    Aggregate { ignores_duplicates: true, ..Aggregate::new(name, signature, create).merged_by(name) }
}

fn create(call: &AggregateCall, wanted: Ordering) -> Box<dyn Accumulator> {
    if call.ty.fits_i64() || call.ty.is_float() {
        let flip = -i64::from(wanted.is_gt());
        Box::new(LeastRank { is_float: call.ty.is_float(), flip, least: Vec::new(), seen: Seen::default() })
    } else {
        Box::new(BestValue { ty: call.ty.clone(), wanted, best: Vec::new(), text_bytes: 0 })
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
        let ranks =
            if self.is_float { simd::map(&args[0].floats(), crate::float_order).into() } else { args[0].i64s() };
        let (nulls, flip) = (args[0].nulls(), self.flip);
        self.least.resize(groups.count, i64::MAX);
        self.seen.record(groups, nulls.as_ref());
        if groups.count == 1 && nulls.is_none() {
            let (min, max) = simd::range(&ranks).into_inner();
            self.least[0] = self.least[0].min(if flip == 0 { min } else { !max });
        } else {
            groups.for_each_valid(nulls.as_ref(), |id, row| self.least[id] = self.least[id].min(ranks[row] ^ flip));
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

/// For every other type.
struct BestValue {
    ty: Type,
    wanted: Ordering,
    best: Vec<Value>,
    text_bytes: usize,
}

impl Accumulator for BestValue {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        self.best.resize(groups.count, Value::Null);
        if self.ty == Type::Text {
            let texts = args[0].texts();
            groups.for_each_valid(args[0].nulls().as_ref(), |id, row| {
                let (text, best) = (texts.value(row), self.best[id].as_text());
                if best.is_none_or(|best| text.cmp(best) == self.wanted) {
                    self.text_bytes = self.text_bytes + text.len() - best.map_or(0, str::len);
                    self.best[id] = text.into();
                }
            });
            return Ok(());
        }
        for (row, &id) in groups.ids.iter().enumerate() {
            let (value, best) = (args[0].value(row)?, &mut self.best[id as usize]);
            if !value.is_null() && (best.is_null() || value.compare(best) == self.wanted) {
                *best = value;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Column> {
        self.best.resize(count, Value::Null);
        Column::from_values(&self.best, &self.ty)
    }

    fn bytes(&self) -> usize {
        self.best.capacity() * size_of::<Value>() + self.text_bytes
    }
}

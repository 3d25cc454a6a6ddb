//! Aggregates that pick one row of each group: the one with the least or greatest key, or the first or last.

use arrow::array::{BinaryViewArray, UInt32Array};
use arrow::buffer::NullBuffer;

use super::{Accumulator, Aggregate, AggregateCall, GroupIds, same_type, valid_rows};
use crate::column::Keys;
use crate::function::Signature::Derived;
use crate::function::Types;
use crate::{BATCH_ROWS, Column, Expr, Result, simd};

pub(super) static FUNCTIONS: &[Aggregate] = &[
    Aggregate::new("arg_min", Derived(keyed_types), |call| Pick::create(call, Wanted::Least))
        .aliases(&["argmin", "min_by"])
        .doc("x, key", "The `x` of the row with the least key."),
    Aggregate::new("arg_max", Derived(keyed_types), |call| Pick::create(call, Wanted::Greatest))
        .aliases(&["argmax", "max_by"])
        .doc("x, key", "The `x` of the row with the greatest key."),
    Aggregate::new("arg_min_null", Derived(keyed_types), |call| Pick::create(call, Wanted::Least))
        .keeping_nulls()
        .doc("x, key", "As `arg_min`, but `x` may be NULL."),
    Aggregate::new("arg_max_null", Derived(keyed_types), |call| Pick::create(call, Wanted::Greatest))
        .keeping_nulls()
        .doc("x, key", "As `arg_max`, but `x` may be NULL."),
    positional("first", |call| Pick::create(call, Wanted::First))
        .keeping_nulls()
        .aliases(&["arbitrary"])
        .doc("x", "The first value, even if it is NULL."),
    positional("last", |call| Pick::create(call, Wanted::Last))
        .keeping_nulls()
        .doc("x", "The last value, even if it is NULL."),
    positional("any_value", |call| Pick::create(call, Wanted::First)).doc("x", "The first value that is not NULL."),
];

const fn positional(name: &'static str, create: fn(&AggregateCall) -> Box<dyn Accumulator>) -> Aggregate {
    Aggregate { sorts_itself: true, ..Aggregate::new(name, Derived(same_type), create).order_sensitive() }
}

fn keyed_types(args: &[Expr]) -> Types {
    (args.len() == 2).then(|| (args.iter().map(Expr::ty).collect(), args[0].ty()))
}

/// `Least` and `Greatest` go by the last argument; `First` and `Last` by the `ORDER BY`, and then by arrival.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Least,
    Greatest,
    First,
    Last,
}

const NONE: u32 = u32::MAX;

/// Its state is the value and its key, which is NULL for a group without rows.
pub(super) struct Pick {
    call: AggregateCall,
    wanted: Wanted,
    /// Each group's key so far. A wide key's first bytes are its narrow one, which settles most comparisons.
    narrow: Vec<i64>,
    wide: Vec<Vec<u8>>,
    /// Where each group's value is in `chunks` laid end to end, or [`NONE`].
    places: Vec<u32>,
    chunks: Vec<Column>,
    stored: usize,
    chunk_bytes: usize,
    key_bytes: usize,
}

impl Pick {
    pub fn create(call: &AggregateCall, wanted: Wanted) -> Box<dyn Accumulator> {
        let (narrow, wide, places, chunks, stored, chunk_bytes, key_bytes) = Default::default();
        Box::new(Self { call: call.clone(), wanted, narrow, wide, places, chunks, stored, chunk_bytes, key_bytes })
    }

    fn offer(&mut self, groups: GroupIds, values: &Column, keys: &Keys, valid: Option<&NullBuffer>) -> Result<()> {
        self.places.resize(groups.count, NONE);
        let (first_new, wanted, mut winners) = (self.stored as u32, self.wanted, Vec::new());
        let beats = |order: std::cmp::Ordering| match wanted {
            Wanted::Least | Wanted::First => order.is_lt(),
            Wanted::Greatest => order.is_gt(),
            Wanted::Last => order.is_ge(),
        };
        let mut win = |place: &mut u32, row: usize| match place.checked_sub(first_new) {
            Some(index) if *place != NONE => winners[index as usize] = row as u32,
            _ => {
                *place = first_new + winners.len() as u32;
                winners.push(row as u32);
            }
        };
        match keys {
            Keys::Narrow(keys) => {
                self.narrow.resize(groups.count, 0);
                groups.for_each_valid(valid, |id, row| {
                    if beats(keys[row].cmp(&self.narrow[id])) || self.places[id] == NONE {
                        self.narrow[id] = keys[row];
                        win(&mut self.places[id], row);
                    }
                });
            }
            all @ Keys::Bytes(keys) => {
                self.narrow.resize(groups.count, 0);
                self.wide.resize(groups.count, Vec::new());
                let starts = all.starts();
                groups.for_each_valid(valid, |id, row| {
                    let order = starts[row].cmp(&self.narrow[id]).then_with(|| keys.value(row).cmp(&self.wide[id]));
                    if beats(order) || self.places[id] == NONE {
                        let (key, best) = (keys.value(row), &mut self.wide[id]);
                        self.narrow[id] = starts[row];
                        self.key_bytes -= best.capacity();
                        key.clone_into(best);
                        self.key_bytes += best.capacity();
                        win(&mut self.places[id], row);
                    }
                });
            }
        }
        if !winners.is_empty() {
            self.store(values.take(&winners.into()));
        }
        // Values that have been beaten go once they are the majority.
        if self.stored > 2 * groups.count + BATCH_ROWS {
            let values = self.values()?;
            (self.chunks, self.stored, self.chunk_bytes) = (Vec::new(), 0, 0);
            self.places.iter_mut().zip(0..).filter(|(place, _)| **place != NONE).for_each(|(place, id)| *place = id);
            self.store(values);
        }
        Ok(())
    }

    fn has_narrow_keys(&self) -> bool {
        match self.wanted {
            Wanted::Least | Wanted::Greatest => self.call.args.last().is_some_and(|key| Keys::are_narrow(&key.ty())),
            Wanted::First | Wanted::Last => self.call.order.is_empty(),
        }
    }

    fn store(&mut self, values: Column) {
        let values = Column::Flat(values.flat()).compact();
        self.stored += values.len();
        self.chunk_bytes += values.bytes();
        self.chunks.push(values);
    }

    fn values(&self) -> Result<Column> {
        if self.chunks.is_empty() {
            return Column::constant(&crate::Value::Null, &self.call.ty, self.places.len());
        }
        let places = simd::map(&self.places, |place| if place == NONE { 0 } else { place });
        Ok(Column::concat(&self.chunks)?.take(&UInt32Array::new(places.into(), Some(self.filled()))))
    }

    fn filled(&self) -> NullBuffer {
        simd::mask(&self.places, |place| place != NONE).into()
    }
}

impl Accumulator for Pick {
    fn update(&mut self, groups: GroupIds, inputs: &[Column]) -> Result<()> {
        let (args, order) = inputs.split_at(self.call.args.len());
        let keys = match self.wanted {
            Wanted::Least | Wanted::Greatest => Keys::new(&args[args.len() - 1], &self.call.args[args.len() - 1].ty())?,
            _ if order.is_empty() => Keys::Narrow(vec![0; groups.ids.len()].into()),
            _ => Keys::of_rows(order, &self.call.order)?,
        };
        let valid = valid_rows(&args[self.call.function.keeps_nulls.into()..]);
        self.offer(groups, &args[0], &keys, valid.as_ref())
    }

    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        let keys =
            if self.has_narrow_keys() { Keys::Narrow(state[1].i64s()) } else { Keys::Bytes(state[1].binaries()) };
        self.offer(groups, &state[0], &keys, state[1].nulls().as_ref())
    }

    fn state(mut self: Box<Self>, count: usize) -> Result<Vec<Column>> {
        self.places.resize(count, NONE);
        let (values, filled) = (self.values()?, self.filled());
        if self.has_narrow_keys() {
            self.narrow.resize(count, 0);
            return Ok(vec![values, Column::from_ints(self.narrow, Some(filled))]);
        }
        let keys: BinaryViewArray = (0..count).map(|id| filled.is_valid(id).then(|| &self.wide[id])).collect();
        Ok(vec![values, Column::from_array(keys)])
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Column> {
        self.places.resize(count, NONE);
        self.values()
    }

    fn bytes(&self) -> usize {
        let keys = 8 * self.narrow.capacity() + size_of::<Vec<u8>>() * self.wide.capacity() + self.key_bytes;
        keys + 4 * self.places.capacity() + self.chunk_bytes
    }
}

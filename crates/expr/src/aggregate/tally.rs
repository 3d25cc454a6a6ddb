//! Aggregates of each group's distinct values and their frequencies, and the wrapper for `DISTINCT`.

use std::hash::BuildHasher;

use arrow::array::UInt32Array;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::collect::{Collected, Finish, sorted};
use super::{Accumulator, Aggregate, AggregateCall, GroupIds, same_type, without_nulls};
use crate::column::Keys;
use crate::function::Signature::Derived;
use crate::{Column, Lists, Result, Type, simd};

pub(super) static FUNCTIONS: &[Aggregate] = &[
    Aggregate::new("mode", Derived(same_type), |call| Tally::create(call, mode))
        .holistic()
        .order_sensitive()
        .sliding(super::Slide::Mode)
        .doc("x", "The most frequent value; the first to occur among equals."),
    Aggregate::new(
        "histogram",
        Derived(|args| args.first().map(|arg| (vec![arg.ty()], Type::Map(arg.ty().into(), Type::UInt64.into())))),
        |call| Tally::create(call, histogram),
    )
    .holistic()
    .doc("x", "A map from each value, in ascending order, to its frequency."),
    Aggregate::new("entropy", Derived(|args| Some((same_type(args)?.0, Type::Float64))), |call| {
        Tally::create(call, entropy)
    })
    .holistic()
    .sliding(super::Slide::Entropy)
    .doc("x", "The entropy of the values' frequencies, in bits."),
];

/// One entry for each pair of a group and a value. `finish` gets the entries' inputs, then their frequencies.
pub(super) struct Tally {
    call: AggregateCall,
    entries: Collected,
    frequencies: Vec<i64>,
    narrow: HashMap<(u32, i64), u32>,
    /// The hash, the entry, and where its key is in `key_bytes`.
    wide: HashTable<(u64, u32, std::ops::Range<usize>)>,
    key_bytes: Vec<u8>,
    hasher: DefaultHashBuilder,
    finish: Finish,
}

impl Tally {
    pub fn create(call: &AggregateCall, finish: Finish) -> Box<dyn Accumulator> {
        let (frequencies, narrow, wide, key_bytes, hasher) = Default::default();
        let entries = Collected::new(call);
        Box::new(Self { call: call.clone(), entries, frequencies, narrow, wide, key_bytes, hasher, finish })
    }

    fn add(&mut self, ids: &[u32], inputs: &[Column], weight: impl Fn(usize) -> i64) -> Result<()> {
        let keys = match &self.call.args[..] {
            [only] if !self.call.function.keeps_nulls => Keys::new(&inputs[0], &only.ty())?,
            args => Keys::of_rows(&inputs[..args.len()], &[])?,
        };
        let mut new_rows = Vec::new();
        for (row, &id) in ids.iter().enumerate() {
            let next = self.frequencies.len() as u32;
            let entry = match &keys {
                Keys::Narrow(keys) => *self.narrow.entry((id, keys[row])).or_insert(next),
                Keys::Bytes(keys) => self.wide_entry(id, keys.value(row), next),
            };
            if entry == next {
                new_rows.push(row as u32);
                self.frequencies.push(0);
            }
            self.frequencies[entry as usize] += weight(row);
        }
        let (new_ids, new_rows) = (simd::gather(ids, &new_rows), UInt32Array::from(new_rows));
        self.entries.push(&new_ids, &inputs.iter().map(|input| input.take(&new_rows)).collect::<Vec<_>>());
        Ok(())
    }

    /// The entry of a group and a key, which is `next` if they are new.
    fn wide_entry(&mut self, id: u32, key: &[u8], next: u32) -> u32 {
        let (hash, id) = (self.hasher.hash_one((id, key)), id.to_le_bytes());
        let is_same = |(other, _, place): &(u64, u32, std::ops::Range<usize>)| {
            *other == hash && self.key_bytes[place.clone()].split_at(id.len()) == (&id[..], key)
        };
        if let Some(&(_, entry, _)) = self.wide.find(hash, is_same) {
            return entry;
        }
        let start = self.key_bytes.len();
        self.key_bytes.extend(id.iter().chain(key));
        self.wide.insert_unique(hash, (hash, next, start..self.key_bytes.len()), |entry| entry.0);
        next
    }
}

impl Accumulator for Tally {
    fn update(&mut self, groups: GroupIds, inputs: &[Column]) -> Result<()> {
        let (ids, inputs) = without_nulls(&self.call, groups.ids, inputs);
        self.add(&ids, &inputs, |_| 1)
    }

    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        let (ids, mut inputs) = Collected::rows_of(groups, state)?;
        let frequencies = inputs.pop().expect("the state ends with frequencies").i64s();
        self.add(&ids, &inputs, |row| frequencies[row])
    }

    fn state(self: Box<Self>, count: usize) -> Result<Vec<Column>> {
        self.entries.into_state(Some(Column::from_ints(self.frequencies, None)), count)
    }

    fn finish(self: Box<Self>, count: usize) -> Result<Column> {
        (self.finish)(&self.call, self.entries.into_lists(Some(Column::from_ints(self.frequencies, None)), count)?)
    }

    fn bytes(&self) -> usize {
        let tables = self.narrow.allocation_size() + self.wide.allocation_size() + self.key_bytes.capacity();
        self.entries.bytes() + 8 * self.frequencies.capacity() + tables
    }
}

/// Gives each distinct row once to the same call without its `DISTINCT`.
pub(super) fn once_each(call: &AggregateCall, inputs: Vec<Lists>) -> Result<Column> {
    AggregateCall { distinct: false, ..call.clone() }.of_lists(&inputs[..inputs.len() - 1])
}

fn mode(_: &AggregateCall, inputs: Vec<Lists>) -> Result<Column> {
    let frequencies = inputs[1].elements.i64s();
    let best = inputs[0].ranges().map(|range| range.min_by_key(|&entry| -frequencies[entry]).map(|entry| entry as u32));
    Ok(inputs[0].elements.take(&best.collect()))
}

fn histogram(call: &AggregateCall, inputs: Vec<Lists>) -> Result<Column> {
    let order = sorted(&inputs[0], &Keys::new(&inputs[0].elements, &call.args[0].ty())?, false);
    let pairs =
        Column::from_fields(&[inputs[0].elements.clone(), inputs[1].elements.clone()], &call.ty.element(), None)?;
    inputs[0].with_elements(pairs.take(&order.into())).null_if_empty().into_column(&call.ty)
}

fn entropy(_: &AggregateCall, mut inputs: Vec<Lists>) -> Result<Column> {
    let lists = inputs.remove(1).null_if_empty();
    let frequencies = lists.elements.i64s();
    let entropies = lists.ranges().map(|range| {
        let total = frequencies[range.clone()].iter().sum::<i64>() as f64;
        frequencies[range].iter().map(|&count| count as f64 / total * (total / count as f64).log2()).sum()
    });
    Ok(Column::from_floats(entropies.collect::<Vec<f64>>(), lists.nulls.clone()))
}

//! Quantiles, modes and `DISTINCT` totals over window frames. Their states grow, so no tree of states can serve them.
//!
//! The rows are sorted once, and a Fenwick tree counts which of them are in the frame. Going to the next frame then
//! costs a logarithm for each row that enters or leaves, however wide the frame is.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use arrow::array::UInt32Array;
use arrow::buffer::{BooleanBuffer, ScalarBuffer};

use super::{AggregateCall, quantile};
use crate::column::Keys;
use crate::{Column, Result, simd};

/// What a function needs to know of a frame.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Slide {
    Quantile,
    Mode,
    DistinctCount,
    DistinctSum,
}

/// The slot of a row that does not count.
const IGNORED: u32 = u32::MAX;

impl AggregateCall {
    /// Whether a [`Sliding`] can compute it.
    pub fn can_slide(&self) -> bool {
        match (self.function.slide, &self.args[..]) {
            (Some(Slide::Quantile | Slide::Mode), _) => !self.distinct && self.order.is_empty(),
            (Some(Slide::DistinctCount), [_]) => self.distinct,
            // A running total of floats would drift, and one of wider integers could overflow between frames.
            (Some(Slide::DistinctSum), [value]) => self.distinct && value.ty().fits_i64(),
            _ => false,
        }
    }
}

/// One call over the frames within some rows.
pub struct Sliding {
    call: AggregateCall,
    values: Column,
    /// The rows that count, by value and then by position. A row's slot is its place here.
    sorted: Vec<u32>,
    slots: Vec<u32>,
    /// For each slot, the first slot with an equal value, which stands for that value.
    leaders: Vec<u32>,
    /// For each leader, how often its value is in the frame.
    frequencies: Vec<u32>,
    present: Fenwick,
    frame: Vec<Range<usize>>,
    distinct: i64,
    /// For a sum: each row's value, and the total of the distinct ones in the frame.
    sum: Option<(ScalarBuffer<i64>, i128)>,
    /// For a mode: each value's frequency and first row in the frame, the best first.
    modes: Option<BTreeSet<(Reverse<u32>, u32)>>,
}

impl Sliding {
    /// About how much memory each row needs, besides its value.
    pub const ROW_BYTES: usize = 48;

    /// For a call that [can slide](AggregateCall::can_slide). Only the rows that `passed` its filter count.
    pub fn new(call: &AggregateCall, values: &Column, passed: Option<&BooleanBuffer>) -> Result<Self> {
        let (keys, valid) = (Keys::new(values, &call.args[0].ty())?, values.valid_rows());
        let mut sorted = simd::positions(&passed.map_or_else(|| valid.clone(), |passed| &valid & passed));
        keys.sort(&mut sorted, false);
        let (mut slots, mut leaders) = (vec![IGNORED; values.len()], Vec::with_capacity(sorted.len()));
        sorted.iter().zip(0..).for_each(|(&row, slot)| slots[row as usize] = slot);
        for run in sorted.chunk_by(|&a, &b| keys.compare(a as usize, b as usize).is_eq()) {
            leaders.resize(leaders.len() + run.len(), leaders.len() as u32);
        }
        Ok(Self {
            call: call.clone(),
            values: values.clone(),
            frequencies: vec![0; sorted.len()],
            present: Fenwick(vec![0; sorted.len() + 1]),
            sorted,
            slots,
            leaders,
            frame: Vec::new(),
            distinct: 0,
            sum: (call.function.slide == Some(Slide::DistinctSum)).then(|| (values.i64s(), 0)),
            modes: (call.function.slide == Some(Slide::Mode)).then(BTreeSet::new),
        })
    }

    /// The result for each frame. A frame is some ranges of rows that do not overlap, as many for each.
    pub fn over<F: Iterator<Item = Range<usize>>>(&mut self, frames: impl Iterator<Item = F>) -> Result<Column> {
        let slide = self.call.function.slide.expect("the call can slide");
        let fractions =
            if slide == Slide::Quantile { quantile::fractions(&self.call) } else { None }.unwrap_or_default();
        let (ranks, mut pieces) = (quantile::ranks(&self.call), Vec::new());
        let (mut lengths, mut totals, mut modes, mut quantiles) =
            (Vec::new(), Vec::new(), Vec::new(), [vec![], vec![]]);
        for frame in frames {
            pieces.clear();
            pieces.extend(frame);
            self.move_to(&mut pieces);
            let len = self.present.before(self.sorted.len()) as usize;
            lengths.push(len);
            totals.push(self.sum.as_ref().map_or(self.distinct.into(), |(_, total)| *total));
            modes.push(self.modes.as_ref().and_then(BTreeSet::first).map(|&(_, row)| row));
            for &fraction in fractions.iter().filter(|_| len > 0) {
                for (rows, rank) in quantiles.iter_mut().zip(ranks(len, fraction)) {
                    rows.push(self.sorted[self.present.nth(rank as u32)]);
                }
            }
        }
        let take = |rows: UInt32Array| Column::Flat(self.values.take(&rows).flat());
        match slide {
            Slide::Quantile => quantile::results(&self.call, &lengths, quantiles.map(|rows| take(rows.into()))),
            Slide::Mode => Ok(take(modes.into())),
            Slide::DistinctCount => Ok(Column::from_ints(totals, None)),
            Slide::DistinctSum => Ok(Column::from_ints(totals, Some(simd::mask(&lengths, |len| len > 0).into()))),
        }
    }

    /// Makes `pieces` the frame, and leaves the old frame there.
    fn move_to(&mut self, pieces: &mut Vec<Range<usize>>) {
        let without =
            |a: &Range<usize>, b: &Range<usize>| (a.start..a.end.min(b.start)).chain(a.start.max(b.end)..a.end);
        let mut old = std::mem::take(&mut self.frame);
        old.resize(pieces.len(), 0..0);
        // All leave before any enters, since a row may go from one piece to another.
        old.iter().zip(&*pieces).flat_map(|(old, new)| without(old, new)).for_each(|row| self.change(row, -1));
        old.iter().zip(&*pieces).flat_map(|(old, new)| without(new, old)).for_each(|row| self.change(row, 1));
        self.frame = std::mem::replace(pieces, old);
    }

    fn change(&mut self, row: usize, by: i32) {
        let slot = self.slots[row];
        if slot == IGNORED {
            return;
        }
        let leader = self.leaders[slot as usize] as usize;
        let (before, after) = (self.frequencies[leader], self.frequencies[leader].wrapping_add_signed(by));
        let first_row = |present: &Fenwick| self.sorted[present.nth(present.before(leader))];
        if let Some(modes) = self.modes.as_mut().filter(|_| before > 0) {
            modes.remove(&(Reverse(before), first_row(&self.present)));
        }
        self.frequencies[leader] = after;
        self.present.add(slot as usize, by);
        if let Some(modes) = self.modes.as_mut().filter(|_| after > 0) {
            modes.insert((Reverse(after), first_row(&self.present)));
        }
        if before == 0 || after == 0 {
            self.distinct += i64::from(by);
            self.sum.iter_mut().for_each(|(values, total)| *total += i128::from(values[row]) * i128::from(by));
        }
    }
}

/// A set of slots. Entry `i` counts the members among as many slots before `i` as its lowest bit says.
struct Fenwick(Vec<u32>);

impl Fenwick {
    fn add(&mut self, slot: usize, by: i32) {
        let mut entry = slot + 1;
        while let Some(count) = self.0.get_mut(entry) {
            *count = count.wrapping_add_signed(by);
            entry += 1 << entry.trailing_zeros();
        }
    }

    /// How many members are below `slot`.
    fn before(&self, slot: usize) -> u32 {
        std::iter::successors(Some(slot), |&entry| entry.checked_sub(1).map(|less| entry & less))
            .map(|entry| self.0[entry])
            .sum()
    }

    /// The member that has `rank` others below it.
    fn nth(&self, mut rank: u32) -> usize {
        (0..=self.0.len().ilog2()).rev().fold(0, |slot, bit| {
            let count = self.0.get(slot + (1 << bit)).copied().unwrap_or(u32::MAX);
            let skips = count <= rank;
            rank -= if skips { count } else { 0 };
            slot + (usize::from(skips) << bit)
        })
    }
}

//! Quantiles, modes and `DISTINCT` totals over window frames. Their states grow, so no tree of states can serve them.
//!
//! The rows are sorted once, and a Fenwick tree counts which of them are in the frame. Going to the next frame then
//! costs a logarithm for each row that enters or leaves, however wide the frame is.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use arrow::array::UInt32Array;
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::i256;

use super::fenwick::Fenwick;
use super::{AggregateCall, GroupIds, quantile};
use crate::column::Keys;
use crate::{Column, Error, Result, simd};

/// What a function needs to know of a frame.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Slide {
    Quantile,
    Deviation,
    Mode,
    Entropy,
    DistinctCount,
    /// The total of the distinct values, and their number.
    DistinctSum,
}

/// The slot of a row that does not count.
const IGNORED: u32 = u32::MAX;
/// The unit in which [`information`] is added up, so that a running total does not drift.
const INFORMATION_UNIT: f64 = 1.0 / (1u128 << 64) as f64;

impl AggregateCall {
    /// Whether a [`Sliding`] can compute it.
    pub fn can_slide(&self) -> bool {
        match self.function.slide {
            Some(Slide::Quantile | Slide::Deviation) => true,
            Some(Slide::Mode | Slide::Entropy) => !self.distinct && self.order.is_empty(),
            Some(Slide::DistinctCount | Slide::DistinctSum) => self.distinct && self.args.len() == 1,
            None => false,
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
    /// The slots in the frame or, with `DISTINCT`, their leaders.
    present: Fenwick,
    frame: Vec<Range<usize>>,
    tracked: Tracked,
}

/// What else is kept up to date as the frame moves.
enum Tracked {
    Nothing,
    /// Each value's frequency and first row in the frame, the best first.
    Modes(BTreeSet<(Reverse<u32>, u32)>),
    /// The total of each frequency's [`information`].
    Information(i128),
    /// Each row's value, and the total.
    ExactSum(ScalarBuffer<i128>, i256),
    /// Each row's value, and a tree of sums whose leaves are the slots. A running total would drift.
    FloatSum(ScalarBuffer<f64>, Vec<f64>),
}

fn information(count: u32) -> i128 {
    (f64::from(count) * f64::from(count.max(1)).log2() / INFORMATION_UNIT) as i128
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
        let tracked = match call.function.slide {
            Some(Slide::Mode) => Tracked::Modes(BTreeSet::new()),
            Some(Slide::Entropy) => Tracked::Information(0),
            Some(Slide::DistinctSum) if call.args[0].ty().is_float() => {
                Tracked::FloatSum(values.floats(), vec![0.0; 2 * sorted.len().max(1)])
            }
            Some(Slide::DistinctSum) => Tracked::ExactSum(values.ints().to_i128(), i256::ZERO),
            _ => Tracked::Nothing,
        };
        Ok(Self {
            call: call.clone(),
            values: values.clone(),
            frequencies: vec![0; sorted.len()],
            present: Fenwick::new(sorted.len()),
            sorted,
            slots,
            leaders,
            frame: Vec::new(),
            tracked,
        })
    }

    /// The result for each frame. A frame is some ranges of rows that do not overlap, as many for each.
    pub fn over<F: Iterator<Item = Range<usize>>>(&mut self, frames: impl Iterator<Item = F>) -> Result<Column> {
        let slide = self.call.function.slide.expect("the call can slide");
        let fractions =
            if slide == Slide::Quantile { quantile::fractions(&self.call) } else { None }.unwrap_or_default();
        let (ranks, mut pieces) = (quantile::ranks(&self.call), Vec::new());
        let deviating = (slide == Slide::Deviation).then(|| self.values.floats());
        let (mut lengths, mut ints, mut floats, mut modes) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut quantiles = [Vec::new(), Vec::new()];
        for frame in frames {
            pieces.clear();
            pieces.extend(frame);
            self.move_to(&mut pieces);
            let len = *lengths.push_mut(self.present.before(self.sorted.len()) as usize);
            let row_at = |rank: usize| self.sorted[self.present.nth(rank as u32)];
            match &self.tracked {
                Tracked::Modes(best) => modes.push(best.first().map(|&(_, row)| row)),
                Tracked::Information(parts) => {
                    floats.push((information(len as u32) - parts) as f64 * INFORMATION_UNIT / len as f64);
                }
                Tracked::ExactSum(_, total) => {
                    ints.push(total.to_i128().ok_or_else(|| Error::data("overflow: a sum is out of range"))?);
                }
                Tracked::FloatSum(_, sums) => floats.push(sums[1]),
                Tracked::Nothing if let Some(values) = &deviating => {
                    floats.push(quantile::deviation_of_sorted(len, |rank| values[row_at(rank) as usize]));
                }
                Tracked::Nothing => {
                    for &fraction in fractions.iter().filter(|_| len > 0) {
                        quantiles.iter_mut().zip(ranks(len, fraction)).for_each(|(rows, rank)| rows.push(row_at(rank)));
                    }
                }
            }
        }
        let take = |rows: UInt32Array| Column::Flat(self.values.take(&rows).flat());
        let filled = Some(NullBuffer::from(simd::mask(&lengths, |len| len > 0)));
        let counts = Column::from_ints(simd::map(&lengths, |len| len as i64), None);
        let numbers = || match floats.is_empty() {
            true => Column::from_ints(ints, filled),
            false => Column::from_floats(floats, filled),
        };
        match slide {
            Slide::Quantile => quantile::results(&self.call, &lengths, quantiles.map(|rows| take(rows.into()))),
            Slide::Mode => Ok(take(modes.into())),
            Slide::Deviation | Slide::Entropy => Ok(numbers()),
            Slide::DistinctCount => Ok(counts),
            Slide::DistinctSum => {
                let (mut plain, count) = ((self.call.function.create)(&self.call), lengths.len());
                let each = GroupIds { ids: &Vec::from_iter(0..count as u32), count, covers_new_groups: true };
                plain.merge(each, &[numbers(), counts]).and_then(|()| plain.finish(count))
            }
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
        self.frequencies[leader] = after;
        if self.call.distinct && before > 0 && after > 0 {
            return;
        }
        let first_row = |present: &Fenwick| self.sorted[present.nth(present.before(leader))];
        if let (Tracked::Modes(modes), 1..) = (&mut self.tracked, before) {
            modes.remove(&(Reverse(before), first_row(&self.present)));
        }
        self.present.add(if self.call.distinct { leader } else { slot as usize }, by);
        match &mut self.tracked {
            Tracked::Modes(modes) if after > 0 => _ = modes.insert((Reverse(after), first_row(&self.present))),
            Tracked::Modes(_) | Tracked::Nothing => {}
            Tracked::Information(parts) => *parts += information(after) - information(before),
            Tracked::ExactSum(values, total) if by > 0 => *total += i256::from_i128(values[row]),
            Tracked::ExactSum(values, total) => *total -= i256::from_i128(values[row]),
            Tracked::FloatSum(values, sums) => {
                let mut node = sums.len() / 2 + leader;
                sums[node] = if by > 0 { values[row] } else { 0.0 };
                while node > 1 {
                    node /= 2;
                    sums[node] = sums[2 * node] + sums[2 * node + 1];
                }
            }
        }
    }
}

//! The states of a row of leaves, arranged so that any stretch of them merges in a few steps.

use std::ops::Range;

use arrow::array::AsArray;
use arrow::buffer::NullBuffer;
use arrow::datatypes::Float64Type;
use rddql_expr::aggregate::{Accumulator, GroupIds};
use rddql_expr::{AggregateCall, Batch, Column, Ints, simd};
use rddql_rdd::Result;

/// Some neighbouring leaves, and the group to add them to.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub group: u32,
    pub start: u32,
    pub end: u32,
}

impl Stretch {
    pub fn rows(&self) -> Range<u32> {
        self.start..self.end
    }
}

pub enum Summary {
    /// For states that merge by adding: a stretch is the difference of two running totals.
    Totals(Vec<Totals>),
    /// A segment tree: the leaves, then each pair of them merged, and so on; with where each level starts.
    Tree(Batch, Vec<u32>),
}

impl Summary {
    pub fn new(call: &AggregateCall, leaves: Batch) -> Result<Self> {
        if (call.function.is_mean || call.function.merged_by == Some("sum"))
            && let Some(totals) = leaves.columns().iter().map(Totals::new).collect()
        {
            return Ok(Self::Totals(totals));
        }
        let (mut levels, mut starts) = (vec![leaves], vec![0]);
        while let Some(below) = levels.last().filter(|level| level.len() > 1) {
            let (count, mut accumulator) = (below.len() / 2, call.accumulator());
            let ids = Vec::from_iter((0..2 * count as u32).map(|node| node / 2));
            accumulator
                .merge(GroupIds { ids: &ids, count, covers_new_groups: false }, below.slice(0, 2 * count).columns())?;
            starts.push(starts[starts.len() - 1] + below.len() as u32);
            levels.push(Batch::new(accumulator.state(count)?, count));
        }
        Ok(Self::Tree(Batch::concat(&levels)?, starts))
    }

    /// Merges each stretch, from left to right, into its group, of which there are `count`.
    pub fn add(&self, accumulator: &mut dyn Accumulator, count: usize, stretches: &[Stretch]) -> Result<()> {
        let (ids, states) = match self {
            Self::Totals(totals) => (
                simd::map(stretches, |stretch| stretch.group),
                totals.iter().map(|totals| totals.over(stretches)).collect(),
            ),
            Self::Tree(states, starts) => {
                let (mut ids, mut nodes) = (Vec::new(), Vec::new());
                for &Stretch { group, mut start, end } in stretches {
                    while start < end {
                        let level = start.trailing_zeros().min((end - start).ilog2());
                        nodes.push(starts[level as usize] + (start >> level));
                        start += 1 << level;
                    }
                    ids.resize(nodes.len(), group);
                }
                (ids, states.take(&nodes.into()).into_columns())
            }
        };
        Ok(accumulator.merge(GroupIds { ids: &ids, count, covers_new_groups: false }, &states)?)
    }
}

/// Exact running totals of one column.
pub struct Totals {
    sums: Vec<i128>,
    /// The running count of values, if some are NULL.
    counts: Option<Vec<u32>>,
    /// For floats: the power of two that they are all whole multiples of.
    unit: Option<f64>,
}

impl Totals {
    /// `None` if the totals cannot be exact in 128 bits.
    fn new(column: &Column) -> Option<Self> {
        let (valid, array) = (column.valid_rows(), column.flat());
        let (values, unit): (Vec<i128>, _) = match array.as_primitive_opt::<Float64Type>() {
            Some(floats) => {
                let values = || floats.iter().map(Option::unwrap_or_default);
                let exponents =
                    values().filter(|value| *value != 0.0).map(|value| (value.to_bits() >> 52 & 0x7ff) as i32);
                let (least, most) = exponents.fold((i32::MAX, 0), |(least, most), own| (least.min(own), most.max(own)));
                let least = least.min(1023);
                // Infinities, NaNs and the tiniest numbers are at the ends of the exponents.
                if least < 64 || most > 2000 || most - least + 54 + column.len().ilog2() as i32 > 126 {
                    return None;
                }
                let unit = 2f64.powi(least - 1075);
                (values().map(|value| (value / unit) as i128).collect(), Some(unit))
            }
            None => {
                let values = Ints::of(&array)?.to_i128();
                (values.iter().zip(&valid).map(|(&value, is_valid)| if is_valid { value } else { 0 }).collect(), None)
            }
        };
        let (mut sums, mut total, mut magnitude) = (vec![0], 0i128, 0i128);
        for value in values {
            magnitude = magnitude.checked_add(value.checked_abs()?)?;
            total += value;
            sums.push(total);
        }
        let running = |count: &mut u32, is_valid: bool| Some(std::mem::replace(count, *count + u32::from(is_valid)));
        Some(Self {
            sums,
            counts: column.nulls().map(|_| valid.iter().chain([false]).scan(0, running).collect()),
            unit,
        })
    }

    fn over(&self, stretches: &[Stretch]) -> Column {
        let sums = simd::map(stretches, |stretch| self.sums[stretch.end as usize] - self.sums[stretch.start as usize]);
        let nulls = self.counts.as_ref().map(|counts| {
            NullBuffer::new(simd::mask(stretches, |stretch| {
                counts[stretch.end as usize] > counts[stretch.start as usize]
            }))
        });
        match self.unit {
            Some(unit) => Column::from_floats(simd::map(&sums, |sum| sum as f64 * unit), nulls),
            None => Column::from_ints(sums, nulls),
        }
    }
}

//! The window functions: ranks, shifts and picks. Aggregates are in [`super::aggregate`].

use std::iter::once;
use std::ops::Range;

use rddql_expr::{Batch, Column, Error, Evaluator, Expr};
use rddql_rdd::Result;
use rddql_sql::plan::{FrameBound, WindowFunction};

use super::Window;
use super::aggregate::Aggregator;
use super::frames::{Framer, Place};
use super::marks::Marks;
use super::sheet::{NONE, Reader};

/// Computes one call for one task.
pub struct Computer {
    call: usize,
    function: WindowFunction,
    /// Where the value that it looks up is in a page.
    column: usize,
    /// Gives the arguments that a row has for itself, then the frame's bounds.
    evaluator: Evaluator,
    own_args: usize,
    framer: Framer,
    aggregator: Option<Aggregator>,
}

impl Computer {
    pub fn new(window: &Window, index: usize) -> Result<Self> {
        let (call, columns) = &window.calls[index];
        let args: Vec<&Expr> = match &call.function {
            WindowFunction::Ntile(count) | WindowFunction::Nth { n: count, .. } => vec![count],
            WindowFunction::Shift { offset, default, .. } => vec![offset, default],
            _ => Vec::new(),
        };
        let bounds = [&call.frame.start, &call.frame.end].into_iter().filter_map(|bound| match bound {
            FrameBound::Preceding(value) | FrameBound::Following(value) => Some(value),
            _ => None,
        });
        Ok(Self {
            call: index,
            function: call.function.clone(),
            column: columns.start,
            own_args: args.len(),
            evaluator: Evaluator::new(args.into_iter().chain(bounds), &window.input)?,
            framer: Framer::new(call.frame.clone(), window.order.0.first().copied()),
            aggregator: match &call.function {
                WindowFunction::Aggregate(aggregate) => {
                    Some(Aggregator::new(aggregate.clone(), index, columns.clone()))
                }
                _ => None,
            },
        })
    }

    /// The result for the rows at `place`, whose own columns are `batch`.
    pub fn compute(&mut self, batch: &Batch, place: &Place, reader: &mut Reader) -> Result<Column> {
        let values = self.evaluator.evaluate(batch)?;
        let (args, bounds) = values.columns().split_at(self.own_args);
        let (rows, counted) =
            (|| place.rows.clone().zip(&place.partitions), Counted(place.sheet.valid[self.call].as_ref()));
        let peers = || place.peers().iter().zip(&place.partitions);
        let ranks = |ranks: &mut dyn Iterator<Item = usize>| {
            Column::from_ints(Vec::from_iter(ranks.map(|rank| rank as i64)), None)
        };
        let shares = |shares: &mut dyn Iterator<Item = (usize, usize)>| {
            Column::from_floats(Vec::from_iter(shares.map(|(part, whole)| part as f64 / whole.max(1) as f64)), None)
        };
        Ok(match &self.function {
            WindowFunction::RowNumber => ranks(&mut rows().map(|(row, all)| row - all.start + 1)),
            WindowFunction::Rank => ranks(&mut peers().map(|(peers, all)| peers.start - all.start + 1)),
            WindowFunction::DenseRank => {
                ranks(&mut rows().map(|(row, all)| place.sheet.peers.rank(row + 1) - place.sheet.peers.rank(all.start)))
            }
            WindowFunction::PercentRank => {
                shares(&mut peers().map(|(peers, all)| (peers.start - all.start, all.len() - 1)))
            }
            WindowFunction::CumeDist => shares(&mut peers().map(|(peers, all)| (peers.end - all.start, all.len()))),
            WindowFunction::Ntile(_) => {
                let tile = |((row, all), tiles): ((usize, &Range<usize>), Option<i64>)| match tiles {
                    Some(..=0) => Err(Error::data("the argument of ntile must be greater than zero")),
                    _ => Ok(tile(row - all.start, all.len(), tiles.unwrap_or(1) as usize) as i64),
                };
                Column::from_ints(
                    rows().zip(counts(&args[0])).map(tile).collect::<Result<Vec<_>, _>>()?,
                    args[0].nulls(),
                )
            }
            WindowFunction::Shift { value, backwards, .. } => {
                let target = |((row, all), offset): ((usize, &Range<usize>), Option<i64>)| match offset {
                    None => NONE,
                    Some(0) => row,
                    Some(offset) if (offset < 0) == *backwards => {
                        counted.nth(once(row + 1..all.end), offset.unsigned_abs(), false)
                    }
                    Some(offset) => counted.nth(once(all.start..row), offset.unsigned_abs(), true),
                };
                let targets = Vec::from_iter(rows().zip(counts(&args[0])).map(target));
                let found = reader.gather(self.column, &value.ty(), &targets)?;
                if matches!(&args[1], Column::Constant { .. }) && args[1].nulls().is_some() {
                    return Ok(found);
                }
                let has_offset = args[0].valid_rows();
                let choice = |row: usize| {
                    (row + if targets[row] == NONE && has_offset.value(row) { targets.len() } else { 0 }) as u32
                };
                Column::concat([&found, &args[1]])?.take(&(0..targets.len()).map(choice).collect())
            }
            WindowFunction::Nth { value, from_end, .. } => {
                let mut pieces = self.framer.pieces(place, bounds, reader)?;
                if *from_end {
                    pieces.reverse();
                }
                let target = |(row, n): (usize, Option<i64>)| match n {
                    Some(n @ 1..) => counted.nth(pieces.iter().map(|piece| piece[row].clone()), n as u64, *from_end),
                    _ => NONE,
                };
                reader.gather(self.column, &value.ty(), &Vec::from_iter(counts(&args[0]).enumerate().map(target)))?
            }
            WindowFunction::Aggregate(_) => {
                let pieces = self.framer.pieces(place, bounds, reader)?;
                self.aggregator.as_mut().expect("an aggregate has one").over(&pieces, reader)?
            }
        })
    }
}

fn counts(column: &Column) -> impl Iterator<Item = Option<i64>> {
    let (values, valid) = (column.i64s(), column.valid_rows());
    (0..values.len()).map(move |row| valid.value(row).then(|| values[row]))
}

/// The tile of a row, from 1. The first tiles have one row more than the rest.
fn tile(row: usize, rows: usize, tiles: usize) -> usize {
    let (small, large_tiles) = (rows / tiles, rows % tiles);
    match row.checked_sub(large_tiles * (small + 1)) {
        Some(later) => large_tiles + later / small + 1,
        None => row / (small + 1) + 1,
    }
}

/// The rows that count: those with a value if NULLs are ignored, or else all.
#[derive(Clone, Copy)]
struct Counted<'a>(Option<&'a Marks>);

impl Counted<'_> {
    /// The `n`th row, from 1, of some stretches in turn, each read from its start or from its end; or [`NONE`].
    #[inline(always)]
    fn nth(self, stretches: impl IntoIterator<Item = Range<usize>>, n: u64, from_end: bool) -> usize {
        let mut skipped = n as usize - 1;
        for rows in stretches {
            let ranks = self.0.map_or(rows.clone(), |valid| valid.rank(rows.start)..valid.rank(rows.end));
            if skipped < ranks.len() {
                let rank = if from_end { ranks.end - 1 - skipped } else { ranks.start + skipped };
                return self.0.map_or(rank, |valid| valid.select(rank));
            }
            skipped -= ranks.len();
        }
        NONE
    }
}

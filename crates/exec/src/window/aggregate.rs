//! Any aggregate over frames, with the same accumulators that GROUP BY uses: each distinct frame is a group.
//!
//! A frame is the end of one page, some whole pages and the start of another. Each part comes from a [`Summary`], so
//! a frame costs no more than the logarithm of its width. A state that grows with its rows has no summary,
//! but most functions with such a state can follow the frame as it moves, through a [`Sliding`].

use std::ops::Range;

use arrow::array::UInt32Array;
use rddql_expr::aggregate::{Accumulator, GroupIds, Sliding};
use rddql_expr::{AggregateCall, BATCH_ROWS, Batch, Column, simd};
use rddql_rdd::{Reservation, Result};

use super::sheet::{PerPage, Reader};
use super::summary::{Stretch, Summary};

/// Up to this many rows are added one by one, which needs no summary.
const FEW_ROWS: usize = 3 * BATCH_ROWS;
/// The most rows that states which grow are given at once.
const MOST_GATHERED: usize = 1 << 18;
/// Sliding pays once the frames cover their rows this many times over.
const SLIDING_OVERLAP: usize = 8;

pub struct Aggregator {
    call: AggregateCall,
    index: usize,
    /// Where the inputs, then any filter, are in a page.
    columns: Vec<usize>,
    summaries: PerPage<Summary>,
    /// The rows that it was made for, and its memory.
    sliding: Option<(Range<usize>, Sliding, Reservation)>,
    /// The last frame and its result, which may be all that the next batch needs.
    last: Option<(Vec<Range<usize>>, Column)>,
}

impl Aggregator {
    pub fn new(call: AggregateCall, index: usize, columns: Range<usize>) -> Self {
        Self { call, index, columns: columns.collect(), summaries: PerPage::new(), sliding: None, last: None }
    }

    /// The result for each row, whose frame is its entry of each piece.
    pub fn over(&mut self, pieces: &[Vec<Range<usize>>], reader: &mut Reader) -> Result<Column> {
        let (rows, frame) =
            (pieces[0].len(), |row: usize| Vec::from_iter(pieces.iter().map(|piece| piece[row].clone())));
        let mut results =
            Vec::from_iter(self.last.take().filter(|(last, _)| *last == frame(0)).map(|(_, result)| result));
        let (mut distinct, mut ids) = (Vec::new(), Vec::with_capacity(rows));
        for row in 0..rows {
            if if row == 0 { results.is_empty() } else { pieces.iter().any(|piece| piece[row] != piece[row - 1]) } {
                distinct.push(row);
            }
            ids.push((results.len() + distinct.len() - 1) as u32);
        }
        let mut rest = &distinct[..];
        if let Some(all) = self.slide(pieces, rest, reader)? {
            results.push(all);
            rest = &[];
        }
        while !rest.is_empty() {
            let mut gathered = 0;
            let fits = |&&row: &&usize| {
                gathered += pieces.iter().map(|piece| piece[row].len()).sum::<usize>();
                gathered <= MOST_GATHERED
            };
            let count = if self.call.is_holistic() { rest.iter().take_while(fits).count().max(1) } else { rest.len() };
            let (some, mut accumulator) = (rest.split_off(..count).unwrap_or_default(), self.call.accumulator());
            for piece in pieces {
                self.add(&mut *accumulator, some.iter().map(|&row| piece[row].clone()), reader)?;
            }
            results.push(accumulator.finish(count)?);
        }
        let results = Column::concat(&results)?;
        self.last = Some((frame(rows - 1), results.slice(results.len() - 1, 1)));
        Ok(if results.len() == rows { results } else { results.take(&ids.into()) })
    }

    /// The results for the frames of some rows, if they overlap enough and there is memory to slide over them.
    fn slide(&mut self, pieces: &[Vec<Range<usize>>], rows: &[usize], reader: &mut Reader) -> Result<Option<Column>> {
        if !self.call.can_slide() {
            return Ok(None);
        }
        let ranges =
            rows.iter().flat_map(|&row| pieces.iter().map(move |piece| &piece[row])).filter(|it| !it.is_empty());
        let (start, end, covered) = ranges.fold((usize::MAX, 0, 0), |(start, end, covered), range| {
            (range.start.min(start), range.end.max(end), covered + range.len())
        });
        if covered <= SLIDING_OVERLAP * end.saturating_sub(start) {
            return Ok(None);
        }
        if self.sliding.take_if(|(known, ..)| start < known.start || known.end < end).is_some()
            || self.sliding.is_none()
        {
            // Later frames most likely lie ahead, and doubling keeps the cost of starting afresh in proportion.
            self.sliding = self.start_sliding(start..end + (end - start), reader)?;
        }
        let Some((known, sliding, _)) = &mut self.sliding else { return Ok(None) };
        let within = |range: &Range<usize>| {
            if range.is_empty() { 0..0 } else { range.start - known.start..range.end - known.start }
        };
        Ok(Some(sliding.over(rows.iter().map(|&row| pieces.iter().map(move |piece| within(&piece[row]))))?))
    }

    fn start_sliding(
        &self,
        wanted: Range<usize>,
        reader: &mut Reader,
    ) -> Result<Option<(Range<usize>, Sliding, Reservation)>> {
        let (sheet, mut reserved, mut parts, mut bytes) =
            (reader.sheet.clone(), reader.task.reserve(0)?, Vec::new(), 0);
        for page in
            (sheet.page_of(wanted.start, 0)..sheet.pages()).take_while(|&page| sheet.rows_of(page).start < wanted.end)
        {
            let own = sheet.rows_of(page);
            let (start, end) = (wanted.start.max(own.start), wanted.end.min(own.end));
            let part = reader.page(page)?.project(&self.columns).slice(start - own.start, end - start);
            bytes += part.bytes() + part.len() * Sliding::ROW_BYTES;
            if reserved.resize(bytes).is_err() {
                return Ok(None);
            }
            parts.push(part);
        }
        let inputs = Batch::concat(&parts)?;
        let sliding =
            Sliding::new(&self.call, &inputs.columns()[0], inputs.columns().get(1).map(Column::true_rows).as_ref())?;
        Ok(Some((wanted.start..wanted.start + inputs.len(), sliding, reserved)))
    }

    /// Adds each of some ranges of rows to a group of its own.
    fn add(
        &mut self,
        accumulator: &mut dyn Accumulator,
        ranges: impl ExactSizeIterator<Item = Range<usize>>,
        reader: &mut Reader,
    ) -> Result<()> {
        let (sheet, count, is_holistic) = (reader.sheet.clone(), ranges.len(), self.call.is_holistic());
        let (mut heads, mut middles, mut tails, mut first, mut last) =
            (Vec::with_capacity(count), Vec::new(), Vec::new(), 0, 0);
        for (group, rows) in (0..).zip(ranges).filter(|(_, rows)| !rows.is_empty()) {
            (first, last) = (sheet.page_of(rows.start, first), sheet.page_of(rows.end - 1, last));
            let part = |page: usize| {
                let own = sheet.rows_of(page);
                (
                    page,
                    Stretch {
                        group,
                        start: rows.start.saturating_sub(own.start) as u32,
                        end: (rows.end.min(own.end) - own.start) as u32,
                    },
                )
            };
            heads.push(part(first));
            if is_holistic {
                heads.extend((first + 1..last).map(part));
            } else if first + 1 < last {
                middles.push(Stretch { group, start: first as u32 + 1, end: last as u32 });
            }
            tails.extend((first < last).then(|| part(last)));
        }
        self.add_parts(accumulator, count, heads, reader)?;
        if !middles.is_empty() {
            let summary = match sheet.over_pages[self.index].get() {
                Some(summary) => summary,
                None => {
                    self.summarise_pages(reader).map(|summary| sheet.over_pages[self.index].get_or_init(|| summary))?
                }
            };
            summary.add(accumulator, count, &middles)?;
        }
        self.add_parts(accumulator, count, tails, reader)
    }

    /// Adds stretches of single pages.
    fn add_parts(
        &mut self,
        accumulator: &mut dyn Accumulator,
        count: usize,
        mut parts: Vec<(usize, Stretch)>,
        reader: &mut Reader,
    ) -> Result<()> {
        let mut reserved = reader.task.reserve(0)?;
        parts.sort_by_key(|(page, _)| *page);
        for same in parts.chunk_by(|a, b| a.0 == b.0) {
            let (page, stretches) = (same[0].0, Vec::from_iter(same.iter().map(|(_, stretch)| *stretch)));
            let inputs = reader.page(page)?.project(&self.columns);
            if self.call.is_holistic()
                || stretches.iter().map(|stretch| stretch.rows().len()).sum::<usize>() <= FEW_ROWS
            {
                let ids = Vec::from_iter(stretches.iter().flat_map(|stretch| stretch.rows().map(|_| stretch.group)));
                let rows = UInt32Array::from_iter_values(stretches.iter().flat_map(Stretch::rows).collect::<Vec<_>>());
                update(&self.call, accumulator, count, &ids, &inputs.take(&rows))?;
                reserved.resize(accumulator.bytes())?;
            } else {
                let each_row = || {
                    Summary::new(
                        &self.call,
                        states(&self.call, inputs.len(), &Vec::from_iter(0..inputs.len() as u32), &inputs)?,
                    )
                };
                self.summaries.get(page, each_row)?.add(accumulator, count, &stretches)?;
            }
        }
        Ok(())
    }

    fn summarise_pages(&self, reader: &mut Reader) -> Result<Summary> {
        let pages = 0..reader.sheet.pages();
        let state = |page| {
            let inputs = reader.page(page)?.project(&self.columns);
            Ok(states(&self.call, 1, &vec![0; inputs.len()], &inputs)?.compact())
        };
        Summary::new(&self.call, Batch::concat(&pages.map(state).collect::<Result<Vec<_>>>()?)?)
    }
}

/// The states of `count` groups of some rows.
fn states(call: &AggregateCall, count: usize, ids: &[u32], inputs: &Batch) -> Result<Batch> {
    let mut accumulator = call.accumulator();
    update(call, &mut *accumulator, count, ids, inputs)?;
    Ok(Batch::new(accumulator.state(count)?, count))
}

/// Adds the rows that pass the call's filter.
fn update(
    call: &AggregateCall,
    accumulator: &mut dyn Accumulator,
    count: usize,
    ids: &[u32],
    inputs: &Batch,
) -> Result<()> {
    let groups = |ids| GroupIds { ids, count, covers_new_groups: false };
    let Some((filter, inputs)) = inputs.columns().split_last().filter(|_| call.filter.is_some()) else {
        return Ok(accumulator.update(groups(ids), inputs.columns())?);
    };
    let passed = filter.true_rows();
    let ids = simd::gather(ids, &simd::positions(&passed));
    Ok(accumulator.update(groups(&ids), Batch::new(inputs.to_vec(), passed.len()).filter(&passed).columns())?)
}

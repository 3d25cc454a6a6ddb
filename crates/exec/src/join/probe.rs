//! Streams one partition through the groups.
//!
//! A batch is looked up at once. Its pairs then come out a batch at a time, however many a key has.

use std::sync::Arc;

use arrow::array::{BooleanBufferBuilder, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use rddql_expr::{BATCH_ROWS, Batch, Error, Predicate, simd};
use rddql_rdd::{Chunks, Pass, Result, Side, Task};

use super::index::{END, Pairs};
use super::ordered::{Searcher, Spans};
use super::{Groups, Input, Join, Keep};
use crate::batches;

pub struct Probe {
    join: Arc<Join>,
    groups: Arc<Groups>,
    residual: Option<Predicate>,
    searcher: Option<Searcher>,
    pass: Option<Pass>,
    input: Box<dyn Iterator<Item = Result<Batch>> + Send>,
    current: Option<Cursor>,
    task: Task,
}

/// A streamed batch whose keys repeat in the groups, part of the way through its pairs.
struct Cursor {
    batch: Batch,
    /// For each row that has a group, the next grouped row to pair it with.
    chains: Pairs,
    /// If there are any, the chains hold places in the groups' order, and these say where they end.
    spans: Option<Spans>,
    /// How many of the chains have been walked.
    done: usize,
    matched: BooleanBufferBuilder,
}

impl Probe {
    pub fn new(
        join: Arc<Join>,
        groups: Arc<Groups>,
        input: Chunks<Batch>,
        pass: Option<Pass>,
        task: Task,
    ) -> Result<Self> {
        let residual = join.residual.as_ref().filter(|_| !join.is_asof());
        let residual = residual.map(|(condition, input)| Predicate::new(condition, input)).transpose()?;
        let searcher =
            join.inequalities.as_ref().filter(|_| groups.ordered.is_some()).map(Searcher::new).transpose()?;
        let pass = pass.filter(|_| join.streamed.keep != Keep::None);
        Ok(Self { join, groups, residual, searcher, pass, input: Box::new(batches(input)), current: None, task })
    }

    /// The next part of the output, which may be empty.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.task.check_cancelled()?;
        match self.current.take() {
            Some(cursor) => self.advance(cursor).map(Some),
            None => self.input.next().transpose()?.map(|batch| self.start(batch)).transpose(),
        }
    }

    fn start(&mut self, batch: Batch) -> Result<Batch> {
        let (join, groups) = (&self.join, &self.groups);
        let mut chains = match groups.matchable {
            0 => Pairs::default(),
            _ => groups.index.find(
                &join.kinds,
                &batch.project(&join.streamed.keys),
                join.matchable(Side::Streamed, &batch),
            )?,
        };
        let only_marks = !join.emits_pairs && self.residual.is_none();
        if only_marks && join.grouped.keep != Keep::None {
            chains.grouped.iter().for_each(|&first| self.mark_group(first));
        }
        let mut spans = None;
        if let Some((searcher, ordered)) = self.searcher.as_mut().zip(groups.ordered.as_ref()) {
            spans = searcher.narrow(ordered, &batch.project(&join.streamed.for_residual), &mut chains)?;
        }
        if self.pass.is_none() && (only_marks || groups.index.next.is_empty() || join.is_asof()) {
            return self.finish_at_once(&batch, chains);
        }
        let mut matched = BooleanBufferBuilder::new(batch.len());
        matched.append_n(batch.len(), false);
        self.advance(Cursor { batch, chains, spans, done: 0, matched })
    }

    /// Marks all the rows of a group, unless some probe has begun to.
    #[inline(always)]
    fn mark_group(&self, mut row: u32) {
        while row != END && !self.groups.is_marked(row as usize) {
            self.groups.mark(row as usize);
            row = self.groups.index.next.get(row as usize).copied().unwrap_or(END);
        }
    }

    /// The whole output for a batch in which no row has more than one candidate, in the batch's order.
    fn finish_at_once(&mut self, batch: &Batch, candidates: Pairs) -> Result<Batch> {
        let pairs = self.confirm(batch, candidates)?;
        let keep = self.join.streamed.keep;
        if self.join.emits_pairs && (keep == Keep::None || pairs.streamed.len() == batch.len()) {
            return Ok(self.side_by_side(batch, pairs, |input| &input.output));
        }
        let matched = bits_at(if keep == Keep::None { &[] } else { &pairs.streamed }, batch.len());
        if !self.join.emits_pairs {
            return self.join.keep(Side::Streamed, batch, matched);
        }
        let mut partners = vec![0; batch.len()];
        pairs.streamed.iter().zip(pairs.grouped).for_each(|(&row, partner)| partners[row as usize] = partner);
        let partners = UInt32Array::new(partners.into(), Some(NullBuffer::new(matched)));
        let sides = [
            batch.project(&self.join.streamed.output),
            self.groups.rows.project(&self.join.grouped.output).take(&partners),
        ];
        Ok(Batch::new(sides.map(Batch::into_columns).concat(), batch.len()))
    }

    /// The next pairs of a batch, or its own rows once it has no more.
    fn advance(&mut self, mut cursor: Cursor) -> Result<Batch> {
        if cursor.done == cursor.chains.streamed.len() {
            return self.own_rows(&cursor.batch, cursor.matched.finish());
        }
        let candidates = self.walk_chains(&mut cursor);
        let pairs = self.confirm(&cursor.batch, candidates)?;
        for &row in pairs.streamed.iter().filter(|_| self.join.streamed.keep != Keep::None) {
            if self.join.at_most_one && cursor.matched.get_bit(row as usize) {
                return Err(second_partner());
            }
            cursor.matched.set_bit(row as usize, true);
        }
        let output = self.join.emits_pairs.then(|| self.side_by_side(&cursor.batch, pairs, |input| &input.output));
        self.current = Some(cursor);
        Ok(output.unwrap_or_default())
    }

    /// The rows that the streamed side keeps of a batch. Of several passes, only the last knows them.
    fn own_rows(&mut self, batch: &Batch, mut matched: BooleanBuffer) -> Result<Batch> {
        if let Some(pass) = &mut self.pass {
            let earlier = BooleanBuffer::from(pass.record(matched.iter()));
            if self.join.at_most_one && (&earlier & &matched).count_set_bits() > 0 {
                return Err(second_partner());
            }
            if !pass.is_last() {
                return Ok(Batch::default());
            }
            matched = &matched | &earlier;
        }
        self.join.keep(Side::Streamed, batch, matched)
    }

    /// Up to a batch of candidates. Those that could only set a mark which is set already are left out.
    fn walk_chains(&self, Cursor { batch, chains, spans, done, matched }: &mut Cursor) -> Pairs {
        let (groups, join) = (&*self.groups, &*self.join);
        let marks_only = |side: &Input| !join.emits_pairs && side.keep != Keep::None;
        let (skip_streamed, skip_grouped) = (marks_only(&join.streamed), marks_only(&join.grouped));
        let mut found = Pairs { streamed: Vec::with_capacity(BATCH_ROWS), grouped: Vec::with_capacity(BATCH_ROWS) };
        let (mut steps, ordered, end) = (0, groups.ordered.as_ref().zip(spans.as_ref()), chains.streamed.len());
        while *done < end {
            let row = chains.streamed[*done];
            let mut at = if skip_streamed && matched.get_bit(row as usize) { END } else { chains.grouped[*done] };
            // A row that needs only one partner tries a few, and more only if it comes to that.
            let turn_ends = if skip_streamed { steps + (2 << (*done / batch.len()).min(12)) } else { usize::MAX };
            while at != END {
                if steps == BATCH_ROWS {
                    chains.grouped[*done] = at;
                    return found;
                }
                if steps == turn_ends {
                    chains.streamed.push(row);
                    chains.grouped.push(at);
                    break;
                }
                let partner;
                (partner, at) = match ordered {
                    Some((ordered, spans)) => ordered.step(at, spans, row as usize),
                    None => (at, groups.index.next.get(at as usize).copied().unwrap_or(END)),
                };
                if !(skip_grouped && groups.is_marked(partner as usize)) {
                    found.streamed.push(row);
                    found.grouped.push(partner);
                }
                steps += 1;
            }
            *done += 1;
        }
        found
    }

    /// The candidates that pass the residual condition. It marks their grouped rows.
    fn confirm(&mut self, batch: &Batch, mut pairs: Pairs) -> Result<Pairs> {
        if self.residual.is_some() && !pairs.streamed.is_empty() {
            let copy = Pairs { streamed: pairs.streamed.clone(), grouped: pairs.grouped.clone() };
            let columns = self.side_by_side(batch, copy, |input| &input.for_residual);
            if let Some(residual) = &mut self.residual {
                let passed = simd::positions(&residual.test(&columns)?);
                pairs = Pairs {
                    streamed: simd::gather(&pairs.streamed, &passed),
                    grouped: simd::gather(&pairs.grouped, &passed),
                };
            }
        }
        if self.join.grouped.keep != Keep::None {
            pairs.grouped.iter().for_each(|&row| self.groups.mark(row as usize));
        }
        Ok(pairs)
    }

    /// Some columns of each side for the pairs. No value is copied.
    fn side_by_side(&self, batch: &Batch, pairs: Pairs, columns: impl Fn(&Input) -> &Vec<usize>) -> Batch {
        let (rows, mut streamed) = (pairs.streamed.len(), batch.project(columns(&self.join.streamed)));
        if rows != batch.len() || !self.groups.index.next.is_empty() {
            streamed = streamed.take(&pairs.streamed.into());
        }
        let grouped = self.groups.rows.project(columns(&self.join.grouped)).take(&pairs.grouped.into());
        Batch::new([streamed, grouped].map(Batch::into_columns).concat(), rows)
    }
}

fn second_partner() -> rddql_rdd::Failure {
    Error::data("a subquery used as a value gave more than one row").into()
}

fn bits_at(positions: &[u32], len: usize) -> BooleanBuffer {
    if positions.len() == len {
        return BooleanBuffer::new_set(len);
    }
    let mut bytes = vec![false; len];
    positions.iter().for_each(|&position| bytes[position as usize] = true);
    simd::mask(&bytes, |is_set| is_set)
}

//! `takeOrdered`: each task keeps its best rows, and drops at once those that cannot be among them.

use std::sync::Arc;

use super::{Order, merge};
use crate::storage::Size;
use crate::{Blocks, Buckets, Chunks, Codec, Combiner, Data, Pieces, Reducers, Result, Task, concatenated};

/// The candidates are sorted when there are this many more than are needed, or twice as many.
const SPARE_CANDIDATES: usize = 2048;

pub(super) struct Top<T> {
    pub order: Arc<dyn Order<T>>,
    pub count: usize,
}

pub(super) struct Candidates<T> {
    elements: Vec<T>,
    size: Size,
    /// Once there are enough rows up to this one, only rows below it can matter.
    threshold: Vec<T>,
}

impl<T: Data> Combiner for Top<T> {
    type In = T;
    type State = Candidates<T>;
    type Block = T;
    type Out = T;

    fn codec(&self) -> Codec<T> {
        self.order.codec()
    }

    fn reducers(&self) -> Reducers {
        Reducers::One
    }

    /// So that rows which tie are the same ones at every run, as a page of results needs.
    fn keeps_order(&self) -> bool {
        true
    }

    fn merges_by_bucket(&self) -> bool {
        false
    }

    fn create(&self) -> Result<Candidates<T>> {
        Ok(Candidates { elements: Vec::new(), size: Size::default(), threshold: Vec::new() })
    }

    fn merge_values(&self, state: &mut Candidates<T>, chunk: Vec<T>) -> Result<Vec<T>> {
        let measure = self.codec().measure;
        let below = if state.threshold.is_empty() { chunk } else { self.order.below(chunk, &state.threshold)? };
        state.size += Size::of(&below, measure);
        state.elements.extend(below);
        if state.size.rows.saturating_sub(self.count) > self.count.max(SPARE_CANDIDATES) {
            let elements = concatenated(self.order.sort(std::mem::take(&mut state.elements), self.count.max(1))?)?;
            let size = Size::of(&elements, measure);
            *state = Candidates { threshold: self.order.take(&elements, &[size.rows as u32 - 1])?, elements, size };
        }
        Ok(Vec::new())
    }

    fn state_bytes(&self, state: &Candidates<T>) -> usize {
        state.size.bytes
    }

    fn flush(&self, state: Candidates<T>) -> Result<Vec<T>> {
        concatenated(self.order.sort(state.elements, self.count)?)
    }

    fn split(&self, blocks: Vec<T>, _: Buckets) -> Result<Pieces<T>> {
        Ok(vec![(0, blocks)])
    }

    fn merge_combiners(self: Arc<Self>, blocks: Blocks<T>, task: &Task) -> Result<Chunks<T>> {
        let (mut sorted, mut left) = (merge::sort(self.order.clone(), blocks.read(task), task)?, self.count);
        let mut next = move || {
            let Some(chunk) = (left > 0).then(|| sorted.next()).flatten().transpose()? else { return Ok(None) };
            let (wanted, rows) = (left, self.codec().measure.rows_of(&chunk));
            left = left.saturating_sub(rows);
            Ok(Some(if rows <= wanted { chunk } else { self.order.take(&chunk, &Vec::from_iter(0..wanted as u32))? }))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}

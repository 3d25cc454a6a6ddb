//! `sortByKey` and `takeOrdered`, for any elements that have an [`Order`].

use std::iter::StepBy;
use std::ops::Range;
use std::sync::Arc;

use crate::partitioner::split_by;
use crate::{Chunks, Combiner, Data, Error, Measure, Pieces, Rdd, Result, Step, Task, one_chunk};

/// One row in so many is sampled for the range bounds.
const ROWS_PER_SAMPLE: usize = 512;
/// A range has enough rows to be worth a task, and few enough to sort in the cache.
const ROWS_PER_RANGE: Range<usize> = 16_384..262_144;
/// More ranges would cut each chunk into pieces too small to handle.
const MOST_RANGES: usize = 256;
/// A top-k sorts its candidates when it has this many more than it needs, or twice as many.
const SPARE_CANDIDATES: usize = 2048;

/// An ordering of the rows in elements of type `T`.
pub trait Order<T>: Send + Sync + 'static {
    type Key: Data + Ord;

    /// The keys of some rows of a chunk.
    fn keys(&self, chunk: &[T], rows: StepBy<Range<usize>>) -> Result<Vec<Self::Key>>;

    /// Sends each row to the partition whose number is how many of the ascending `bounds` its key is not below.
    fn split(&self, chunk: Vec<T>, bounds: &[Self::Key]) -> Result<Pieces<T>>;

    /// The first `limit` rows in order. Equal rows stay as they were.
    fn sort(&self, elements: Vec<T>, limit: usize) -> Result<Vec<T>>;
}

impl<T: Data> Rdd<T> {
    /// Sorts in parallel: samples the keys, partitions by range, then sorts each range.
    pub fn sort_by_order<O: Order<T>>(&self, step: Step<T>, order: O) -> Self {
        let (order, measure) = (Arc::new(order), self.measure());
        // The sample and the shuffle both read the input.
        let input = self.map_chunks(Step::new("cache").measure(measure), |chunk| chunk).cache();
        let bounds =
            input.sample(order.clone()).broadcast(Step::new("rangeBounds"), |keys, task| Ok(bounds(keys, task)));
        let (step, splitter) = (step.reading(&bounds), order.clone());
        input.repartition(
            step,
            None,
            move |chunk| splitter.split(chunk, bounds.value()),
            move |chunks, task| {
                let elements: Vec<T> = chunks.into_iter().flatten().collect();
                let _for_copy = task.reserve(measure.bytes_of(&elements))?;
                Ok(one_chunk(order.sort(elements, usize::MAX)?))
            },
        )
    }

    /// One partition with the first `count` rows in order.
    pub fn top_by_order(&self, step: Step<T>, order: impl Order<T>, count: usize) -> Self {
        self.combine(step, None, Top { order, count, measure: self.measure() })
    }

    /// The `count` least elements, in order.
    pub fn take_ordered(&self, count: usize) -> Result<Vec<T>, Error>
    where
        T: Ord,
    {
        self.top_by_order(Step::new("takeOrdered"), ByKey(|element: &T| element), count).collect()
    }

    fn sample<O: Order<T>>(&self, order: Arc<O>) -> Rdd<O::Key> {
        let measure = self.measure();
        self.transform(Step::new("sample"), move |partition, chunks, _| {
            // Small partitions must not all give their first row.
            let (order, mut skip) = (order.clone(), partition * 199 % ROWS_PER_SAMPLE);
            Ok(Box::new(chunks.map(move |chunk| {
                let chunk = chunk?;
                let (first, rows) = (skip, measure.rows_of(&chunk));
                skip = (first + ROWS_PER_SAMPLE - rows % ROWS_PER_SAMPLE) % ROWS_PER_SAMPLE;
                if first < rows { order.keys(&chunk, (first..rows).step_by(ROWS_PER_SAMPLE)) } else { Ok(Vec::new()) }
            })))
        })
    }
}

impl<K: Data + Ord, V: Data> Rdd<(K, V)> {
    /// The pairs in the order of their keys. Those with equal keys keep their order.
    pub fn sort_by_key(&self) -> Self {
        self.sort_by_order(Step::new("sortByKey"), ByKey(|pair: &(K, V)| &pair.0))
    }
}

fn bounds<K: Ord>(mut sample: Vec<K>, task: &Task) -> Vec<K> {
    let rows = sample.len() * ROWS_PER_SAMPLE;
    let per_range =
        (rows / (4 * task.threads())).clamp(ROWS_PER_RANGE.start, ROWS_PER_RANGE.end).max(rows / MOST_RANGES);
    sample.sort_unstable();
    let mut bounds: Vec<K> = sample.into_iter().step_by(per_range / ROWS_PER_SAMPLE).skip(1).collect();
    bounds.dedup();
    bounds
}

/// Orders Rust values by a part of each.
struct ByKey<T, K>(fn(&T) -> &K);

impl<T: Data, K: Data + Ord> Order<T> for ByKey<T, K> {
    type Key = K;

    fn keys(&self, chunk: &[T], rows: StepBy<Range<usize>>) -> Result<Vec<K>> {
        Ok(rows.map(|row| self.0(&chunk[row]).clone()).collect())
    }

    fn split(&self, chunk: Vec<T>, bounds: &[K]) -> Result<Pieces<T>> {
        Ok(split_by(chunk, bounds.len() + 1, |element| bounds.partition_point(|bound| bound <= self.0(element))))
    }

    fn sort(&self, mut elements: Vec<T>, limit: usize) -> Result<Vec<T>> {
        elements.sort_by(|a, b| self.0(a).cmp(self.0(b)));
        elements.truncate(limit);
        Ok(elements)
    }
}

struct Top<T, O> {
    order: O,
    count: usize,
    measure: Measure<T>,
}

struct Candidates<T, K> {
    elements: Vec<T>,
    rows: usize,
    bytes: usize,
    /// Once there are enough rows up to some key, only rows below it can matter.
    threshold: Option<K>,
}

impl<T: Data, O: Order<T>> Combiner for Top<T, O> {
    type In = T;
    type State = Candidates<T, O::Key>;
    type Block = Vec<T>;
    type Out = T;

    fn create(&self) -> Result<Self::State> {
        Ok(Candidates { elements: Vec::new(), rows: 0, bytes: 0, threshold: None })
    }

    fn merge_values(&self, state: &mut Self::State, chunk: Vec<T>) -> Result<Vec<Vec<T>>> {
        for (_, below) in self.order.split(chunk, state.threshold.as_slice())?.into_iter().filter(|piece| piece.0 == 0)
        {
            (state.rows, state.bytes) =
                (state.rows + self.measure.rows_of(&below), state.bytes + self.measure.bytes_of(&below));
            state.elements.extend(below);
        }
        if state.rows.saturating_sub(self.count) > self.count.max(SPARE_CANDIDATES) {
            let elements = self.order.sort(std::mem::take(&mut state.elements), self.count.max(1))?;
            let (rows, bytes) = (self.measure.rows_of(&elements), self.measure.bytes_of(&elements));
            let threshold = self.order.keys(&elements, (rows - 1..rows).step_by(1))?.pop();
            *state = Candidates { elements, rows, bytes, threshold };
        }
        Ok(Vec::new())
    }

    fn flush(&self, state: Self::State) -> Result<Vec<Vec<T>>> {
        Ok(vec![self.order.sort(state.elements, self.count)?])
    }

    fn route(&self, blocks: Vec<Vec<T>>, _: &Task) -> Result<Vec<Vec<Vec<T>>>> {
        Ok(vec![blocks])
    }

    fn merge_combiners(self: Arc<Self>, blocks: Vec<Vec<T>>, _: &Task) -> Result<Chunks<T>> {
        Ok(one_chunk(self.order.sort(blocks.into_iter().flatten().collect(), self.count)?))
    }

    fn state_bytes(&self, state: &Self::State) -> usize {
        state.bytes
    }

    fn block_bytes(&self, block: &Vec<T>) -> usize {
        self.measure.bytes_of(block)
    }
}

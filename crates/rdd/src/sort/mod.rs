//! `sortByKey`, `repartitionAndSortWithinPartitions` and `takeOrdered`, for any elements that have an [`Order`].

mod merge;
mod top;

use std::sync::Arc;

use crate::{
    Broadcast, Buckets, Chunks, Codec, Data, Gathered, Pieces, Rdd, Reducers, Result, Step, Task, concatenated,
    one_chunk,
};

/// One row in so many is sampled for the range bounds.
const ROWS_PER_SAMPLE: usize = 2048;
/// A range has enough rows to be worth a task, and few enough to sort in the cache.
const ROWS_PER_RANGE: std::ops::Range<usize> = 16_384..131_072;
/// More ranges would cut each run into pieces too small to handle.
const MOST_RANGES: usize = 512;

/// An ordering of the rows in elements of type `T`. A row's position counts through all the elements of a slice.
pub trait Order<T>: Send + Sync + 'static {
    /// How the elements spill.
    fn codec(&self) -> Codec<T>;

    /// The positions of the rows in order. Equal rows stay as they were.
    fn arrange(&self, elements: &[T]) -> Result<Vec<u32>>;

    /// The rows at some positions.
    fn take(&self, elements: &[T], rows: &[u32]) -> Result<Vec<T>>;

    /// The first `limit` rows in order. Equal rows stay as they were.
    fn sort(&self, elements: Vec<T>, limit: usize) -> Result<Chunks<T>>;

    /// Sends each row to the bucket whose number is how many of the ascending `bounds` it is not below.
    fn split(&self, elements: Vec<T>, bounds: &[T]) -> Result<Pieces<T>>;

    /// The rows that come before a row, in their order.
    fn below(&self, elements: Vec<T>, bound: &[T]) -> Result<Vec<T>>;
}

impl<T: Data> Rdd<T> {
    /// Sorts in parallel: samples the rows, partitions by range, then sorts each range.
    pub fn sort_by_order<O: Order<T>>(&self, step: Step<T>, order: O) -> Self {
        let (codec, order) = (order.codec(), Arc::new(order));
        // The sample and the shuffle both read the input.
        let input = self.map_chunks(Step::new("cache").measure(codec.measure), None, Ok);
        let (input, sampler) = (input.persist_for_two(codec), order.clone());
        let bounds =
            input.sample_rows(order.clone()).broadcast(Step::new("rangeBounds"), codec, move |sample, task| {
                range_bounds(&*sampler, sample.into_vec(task)?, task)
            });
        let bounds = if self.context().is_on_cluster() { self.sent_everywhere(bounds, codec) } else { bounds };
        let (step, splitter) = (step.reading(&bounds), order.clone());
        input.shuffle(
            step,
            codec,
            Reducers::Adaptive { buckets: MOST_RANGES, rows: ROWS_PER_RANGE.start },
            move |elements, _| splitter.split(elements, bounds.value()),
            move |blocks, task| merge::sort(order.clone(), blocks.read(task), task),
        )
    }

    /// Moves rows to the reducers that `split` gives them, and sorts each reducer's.
    pub fn shuffle_and_sort(
        &self,
        step: Step<T>,
        reducers: Reducers,
        split: impl Fn(Vec<T>, Buckets) -> Result<Pieces<T>> + Send + Sync + 'static,
        order: impl Order<T>,
    ) -> Self {
        let order = Arc::new(order);
        self.shuffle(step, order.codec(), reducers, split, move |blocks, task| {
            merge::sort(order.clone(), blocks.read(task), task)
        })
    }

    /// One partition with the first `count` rows in order.
    pub fn top_by_order(&self, step: Step<T>, order: impl Order<T>, count: usize) -> Self {
        self.combine(step, top::Top { order: Arc::new(order), count })
    }

    /// The bounds that the driver has chosen, for the executors, which are spared the sample.
    fn sent_everywhere(&self, bounds: Broadcast<Vec<T>>, codec: Codec<T>) -> Broadcast<Vec<T>> {
        let step = Step::new("parallelize").detail("the bounds").measure(codec.measure).reading(&bounds);
        let chosen = self.context().source(step, || Ok(vec![()]), move |(), _| Ok(one_chunk(bounds.value().to_vec())));
        chosen.broadcast_everywhere(Step::new("broadcast"), codec, usize::MAX, Gathered::into_vec)
    }

    fn sample_rows<O: Order<T>>(&self, order: Arc<O>) -> Self {
        let measure = order.codec().measure;
        self.transform(Step::new("sample").measure(measure), move |partition, chunks, _| {
            // Small partitions must not all give their first row.
            let (order, mut skip) = (order.clone(), partition * 797 % ROWS_PER_SAMPLE);
            Ok(Box::new(chunks.map(move |chunk| {
                let chunk = chunk?;
                let (first, rows) = (skip, measure.rows_of(&chunk));
                skip = (first + ROWS_PER_SAMPLE - rows % ROWS_PER_SAMPLE) % ROWS_PER_SAMPLE;
                let sampled = Vec::from_iter((first as u32..rows as u32).step_by(ROWS_PER_SAMPLE));
                if sampled.is_empty() { Ok(Vec::new()) } else { order.take(&chunk, &sampled) }
            })))
        })
    }
}

fn range_bounds<T: Data>(order: &impl Order<T>, sample: Vec<T>, task: &Task) -> Result<Vec<T>> {
    let measure = order.codec().measure;
    let (sampled, bytes) = (measure.rows_of(&sample), (measure.bytes)(&sample));
    let (rows, fitting) = (sampled * ROWS_PER_SAMPLE, task.share() / 4 / (bytes / sampled.max(1)).max(1));
    let per_range = (rows / (4 * task.threads())).clamp(ROWS_PER_RANGE.start, ROWS_PER_RANGE.end).min(fitting);
    let step = per_range.max(rows / (MOST_RANGES - 1) + 1).div_ceil(ROWS_PER_SAMPLE);
    let bounds = Vec::from_iter((step as u32..sampled as u32).step_by(step));
    if bounds.is_empty() {
        Ok(Vec::new())
    } else {
        order.take(&concatenated(order.sort(sample, usize::MAX)?)?, &bounds)
    }
}

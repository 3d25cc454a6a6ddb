//! The shuffle that only moves elements.

use std::sync::Arc;

use crate::{Blocks, Buckets, Chunks, Codec, Combiner, Data, Pieces, Rdd, Reducers, Result, Step, Task};

impl<T: Data> Rdd<T> {
    /// Sends each piece that `split` makes to its reducer, where `merge` gets them all in the input's order.
    pub fn shuffle<U: Send + 'static>(
        &self,
        step: Step<U>,
        codec: Codec<T>,
        reducers: Reducers,
        split: impl Fn(Vec<T>, Buckets) -> Result<Pieces<T>> + Send + Sync + 'static,
        merge: impl Fn(Blocks<T>, &Task) -> Result<Chunks<U>> + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.combine(step, Repartition { codec, reducers, split: Box::new(split), merge: Box::new(merge) })
    }
}

type Split<T> = dyn Fn(Vec<T>, Buckets) -> Result<Pieces<T>> + Send + Sync;
type Merge<T, U> = dyn Fn(Blocks<T>, &Task) -> Result<Chunks<U>> + Send + Sync;

/// A combiner that combines nothing on the map side.
struct Repartition<T, U> {
    codec: Codec<T>,
    reducers: Reducers,
    split: Box<Split<T>>,
    merge: Box<Merge<T, U>>,
}

impl<T: Data, U: Send + 'static> Combiner for Repartition<T, U> {
    type In = T;
    type State = ();
    type Block = T;
    type Out = U;

    fn codec(&self) -> Codec<T> {
        self.codec
    }

    fn reducers(&self) -> Reducers {
        self.reducers.clone()
    }

    fn keeps_order(&self) -> bool {
        true
    }

    fn merges_by_bucket(&self) -> bool {
        false
    }

    fn create(&self) -> Result<()> {
        Ok(())
    }

    fn merge_values(&self, (): &mut (), chunk: Vec<T>) -> Result<Vec<T>> {
        Ok(chunk)
    }

    fn state_bytes(&self, (): &()) -> usize {
        0
    }

    fn flush(&self, (): ()) -> Result<Vec<T>> {
        Ok(Vec::new())
    }

    fn split(&self, blocks: Vec<T>, buckets: Buckets) -> Result<Pieces<T>> {
        (self.split)(blocks, buckets)
    }

    fn merge_combiners(self: Arc<Self>, blocks: Blocks<T>, task: &Task) -> Result<Chunks<U>> {
        (self.merge)(blocks, task)
    }
}

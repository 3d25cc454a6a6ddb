//! Partitioners, and the shuffle that only moves elements.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use crate::{Chunks, Combiner, Data, Measure, Rdd, Result, Step, Task};

/// Parts of a chunk, each with the partition that it goes to.
pub type Pieces<T> = Vec<(usize, Vec<T>)>;

/// Says where each element is. Two RDDs with equal partitionings keep equal keys in the same partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partitioning {
    /// Names the keys and the function of them.
    pub scheme: String,
    pub partitions: usize,
}

/// Assigns elements to a fixed number of partitions.
pub trait Partitioner<T>: Send + Sync + 'static {
    fn partitioning(&self) -> Partitioning;

    fn split(&self, chunk: Vec<T>) -> Result<Pieces<T>>;
}

/// Assigns pairs to so many partitions by a hash of their key, which is the same in every process.
#[derive(Clone, Copy)]
pub struct HashPartitioner(pub usize);

impl<K: Hash, V> Partitioner<(K, V)> for HashPartitioner {
    fn partitioning(&self) -> Partitioning {
        Partitioning { scheme: "hash".into(), partitions: self.0.max(1) }
    }

    fn split(&self, chunk: Vec<(K, V)>) -> Result<Pieces<(K, V)>> {
        let (hasher, partitions) = (foldhash::quality::FixedState::default(), self.0.max(1));
        Ok(split_by(chunk, partitions, |(key, _)| hasher.hash_one(key) as usize % partitions))
    }
}

pub(crate) fn split_by<T>(chunk: Vec<T>, partitions: usize, partition_of: impl Fn(&T) -> usize) -> Pieces<T> {
    let mut pieces: Pieces<T> = (0..partitions).map(|partition| (partition, Vec::new())).collect();
    chunk.into_iter().for_each(|element| pieces[partition_of(&element)].1.push(element));
    pieces.retain(|(_, piece)| !piece.is_empty());
    pieces
}

/// Each partition's pieces, for at least `partitions`.
pub(crate) fn gather_pieces<B>(pieces: Vec<(usize, B)>, partitions: usize) -> Vec<Vec<(usize, B)>> {
    let count = pieces.iter().map(|(partition, _)| partition + 1).fold(partitions, usize::max);
    let mut gathered: Vec<Vec<_>> = (0..count).map(|_| Vec::new()).collect();
    pieces.into_iter().for_each(|piece| gathered[piece.0].push(piece));
    gathered
}

impl<T: Data> Rdd<T> {
    /// Moves each element to the partition that `partitioner` gives it, unless it is there already.
    pub fn partition_by(&self, partitioner: impl Partitioner<T>) -> Self {
        let partitioning = partitioner.partitioning();
        if self.partitioning() == Some(&partitioning) {
            return self.clone();
        }
        let step = Step::new("partitionBy").measure(self.measure());
        self.repartition(
            step,
            Some(partitioning),
            move |chunk| partitioner.split(chunk),
            |chunks, _| Ok(Box::new(chunks.into_iter().map(Ok))),
        )
    }

    /// Sends each piece that `split` makes to its partition, where `merge` gets them all in the input's order.
    pub(crate) fn repartition<U: Send + 'static>(
        &self,
        step: Step<U>,
        partitioning: Option<Partitioning>,
        split: impl Fn(Vec<T>) -> Result<Pieces<T>> + Send + Sync + 'static,
        merge: impl Fn(Vec<Vec<T>>, &Task) -> Result<Chunks<U>> + Send + Sync + 'static,
    ) -> Rdd<U> {
        let partitions = partitioning.as_ref().map_or(0, |partitioning| partitioning.partitions);
        let (split, merge) = (Box::new(split), Box::new(merge));
        self.combine(step, partitioning, Repartition { partitions, measure: self.measure(), split, merge })
    }
}

type Split<T> = dyn Fn(Vec<T>) -> Result<Pieces<T>> + Send + Sync;
type Merge<T, U> = dyn Fn(Vec<Vec<T>>, &Task) -> Result<Chunks<U>> + Send + Sync;

/// A combiner that combines nothing on the map side.
struct Repartition<T, U> {
    partitions: usize,
    measure: Measure<T>,
    split: Box<Split<T>>,
    merge: Box<Merge<T, U>>,
}

impl<T: Data, U: Send + 'static> Combiner for Repartition<T, U> {
    type In = T;
    type State = ();
    type Block = (usize, Vec<T>);
    type Out = U;

    fn keeps_order(&self) -> bool {
        true
    }

    fn create(&self) -> Result<()> {
        Ok(())
    }

    fn merge_values(&self, (): &mut (), chunk: Vec<T>) -> Result<Pieces<T>> {
        (self.split)(chunk)
    }

    fn flush(&self, (): ()) -> Result<Pieces<T>> {
        Ok(Vec::new())
    }

    fn route(&self, blocks: Pieces<T>, _: &Task) -> Result<Vec<Pieces<T>>> {
        Ok(gather_pieces(blocks, self.partitions))
    }

    fn merge_combiners(self: Arc<Self>, blocks: Pieces<T>, task: &Task) -> Result<Chunks<U>> {
        (self.merge)(blocks.into_iter().map(|(_, piece)| piece).collect(), task)
    }

    fn state_bytes(&self, (): &()) -> usize {
        0
    }

    fn block_bytes(&self, (_, piece): &Self::Block) -> usize {
        self.measure.bytes_of(piece)
    }
}

//! Where keys go.

use std::hash::{BuildHasher, Hash};

/// Parts of a chunk, each with the bucket that it goes to.
pub type Pieces<T> = Vec<(usize, Vec<T>)>;

/// Says where each element is. Two RDDs with equal partitionings keep equal keys in the same partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partitioning {
    /// Names the function of the keys.
    pub scheme: String,
    /// How many partitions there are. At least one.
    pub partitions: usize,
}

/// Assigns keys to a fixed number of partitions.
pub trait Partitioner<K>: Send + Sync + 'static {
    /// What tells this partitioner from others.
    fn partitioning(&self) -> Partitioning;

    /// The partition for a key. It must be the same at every call, and less than their number.
    fn partition(&self, key: &K) -> usize;
}

/// Assigns keys to so many partitions by a hash, which is the same in every process.
#[derive(Clone, Copy, Debug)]
pub struct HashPartitioner(pub usize);

impl<K: Hash> Partitioner<K> for HashPartitioner {
    fn partitioning(&self) -> Partitioning {
        Partitioning { scheme: "hash".into(), partitions: self.0.max(1) }
    }

    fn partition(&self, key: &K) -> usize {
        Buckets::new(self.0.max(1)).of(hash_of(key))
    }
}

pub(crate) fn hash_of(key: &impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(key)
}

/// One way to cut the hashes of keys into parts.
#[derive(Clone, Copy, Debug)]
pub struct Buckets {
    /// How many parts.
    pub count: usize,
    /// Zero for a shuffle itself. The keys of one bucket are split again under another, or they would stay together.
    pub seed: u32,
}

impl Buckets {
    pub(crate) fn new(count: usize) -> Self {
        Self { count, seed: 0 }
    }

    /// The bucket for a hash. It leaves the high bits, which tables use, evenly spread within each.
    #[inline(always)]
    pub fn of(self, hash: u64) -> usize {
        let bits = match self.seed {
            0 => hash & 0xffff_ffff,
            seed => hash.rotate_left(7 * seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32,
        };
        ((bits * self.count as u64) >> 32) as usize
    }
}

/// Each bucket's elements, in their order.
pub(crate) fn split_by<T>(chunk: Vec<T>, buckets: usize, mut bucket_of: impl FnMut(&T) -> usize) -> Pieces<T> {
    let (places, mut counts) =
        (Vec::from_iter(chunk.iter().map(|element| bucket_of(element) as u32)), vec![0; buckets]);
    places.iter().for_each(|&bucket| counts[bucket as usize] += 1);
    let mut pieces: Pieces<T> = counts.into_iter().map(Vec::with_capacity).enumerate().collect();
    chunk.into_iter().zip(places).for_each(|(element, bucket)| pieces[bucket as usize].1.push(element));
    pieces.retain(|(_, piece)| !piece.is_empty());
    pieces
}

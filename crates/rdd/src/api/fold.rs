//! The [`Combiner`] for closures: a hash map from each key to what has been combined for it.

use std::hash::BuildHasher;
use std::marker::PhantomData;
use std::sync::Arc;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::Key;
use super::elements::chunked;
use crate::shuffle::{hash_of, split_by};
use crate::{Blocks, Buckets, Chunks, Codec, Combiner, Error, Partitioner, Pieces, Record, Reducers, Result, Task};

/// Sends pairs where `partitioner` says, or by hash when one partition's are split again.
pub(super) fn split_pairs<K: Key, V>(
    pairs: Vec<(K, V)>,
    partitioner: &impl Partitioner<K>,
    buckets: Buckets,
) -> Result<Pieces<(K, V)>> {
    if buckets.seed > 0 {
        return Ok(split_by(pairs, buckets.count, |(key, _)| buckets.of(hash_of(key))));
    }
    // The extra bucket catches a partitioner that breaks its promise.
    let pieces = split_by(pairs, buckets.count + 1, |(key, _)| partitioner.partition(key).min(buckets.count));
    match pieces.last() {
        Some((last, _)) if *last == buckets.count => {
            Err(Error::Invalid(format!("a partitioner into {last} partitions gave a number beyond them")).into())
        }
        _ => Ok(pieces),
    }
}

pub(super) struct Fold<K, V, C, F, G, H, P> {
    pub create: F,
    pub merge_value: G,
    pub merge_combiners: H,
    pub partitioner: P,
    pub of: PhantomData<fn(K, V) -> C>,
}

/// A table larger than this misses the cache at every row, so it is worth having only if keys repeat.
const CACHED_KEYS: usize = 1 << 16;
/// In a table of more bytes than this, look-ups gain from overlapping their cache misses.
const CACHED_BYTES: usize = 1 << 20;

pub(super) struct Table<K, C> {
    map: HashTable<(K, C)>,
    /// The table's order must be the same when a task is run again.
    hasher: FixedState,
    rows: usize,
    /// What the entries owned on the heap when they were last sampled, and how many rows there were then.
    sampled: (usize, usize),
}

impl<K: Key, C: Record> Table<K, C> {
    /// A table that is filled in the order of another with the same `seed` would cluster.
    fn new(capacity: usize, seed: u64) -> Self {
        Self { map: HashTable::with_capacity(capacity), hasher: FixedState::with_seed(seed), rows: 0, sampled: (0, 1) }
    }

    /// Where most of the known keys are, found in passes whose loads do not wait for each other.
    fn places<V>(&self, pairs: &[(K, V)]) -> Vec<Option<usize>> {
        let likely = |(key, _): &(K, V)| self.map.find_bucket_index(self.hasher.hash_one(key), |_| true);
        let mut places = Vec::from_iter(pairs.iter().map(likely));
        for (place, (key, _)) in places.iter_mut().zip(pairs) {
            *place = place.filter(|&at| self.map.get_bucket(at).is_some_and(|(known, _)| known == key));
        }
        places
    }

    #[inline]
    fn add<V>(&mut self, pairs: Vec<(K, V)>, create: impl Fn(V) -> C, merge: impl Fn(&mut C, V)) {
        let mostly_known = self.map.allocation_size() > CACHED_BYTES && self.rows > 2 * self.map.len();
        let mut places = if mostly_known { self.places(&pairs) } else { Vec::new() }.into_iter();
        // Nothing is removed, so entries move only when the table grows.
        let buckets = self.map.num_buckets();
        self.rows += pairs.len();
        for (key, value) in pairs {
            let place = places.next().flatten().filter(|_| self.map.num_buckets() == buckets);
            if let Some((_, known)) = place.and_then(|at| self.map.get_bucket_mut(at)) {
                merge(known, value);
                continue;
            }
            let hash = |key: &K| self.hasher.hash_one(key);
            match self.map.entry(hash(&key), |(known, _)| *known == key, |(known, _)| hash(known)) {
                Entry::Occupied(known) => merge(&mut known.into_mut().1, value),
                Entry::Vacant(new) => _ = new.insert((key, create(value))),
            }
        }
        if self.rows > self.sampled.1 / 4 * 5 {
            self.sampled = (Codec::<(K, C)>::heap_bytes(self.map.iter(), self.map.len()), self.rows);
        }
    }

    fn bytes(&self) -> usize {
        self.map.allocation_size() + self.sampled.0
    }
}

impl<K, V, C, F, G, H, P> Combiner for Fold<K, V, C, F, G, H, P>
where
    K: Key,
    V: Send + 'static,
    C: Record,
    F: Fn(V) -> C + Send + Sync + 'static,
    G: Fn(&mut C, V) + Send + Sync + 'static,
    H: Fn(&mut C, C) + Send + Sync + 'static,
    P: Partitioner<K>,
{
    type In = (K, V);
    type State = Table<K, C>;
    type Block = (K, C);
    type Out = (K, C);

    fn codec(&self) -> Codec<(K, C)> {
        Codec::SERDE
    }

    fn reducers(&self) -> Reducers {
        Reducers::Fixed(self.partitioner.partitioning())
    }

    /// A closure does not say whether it is commutative.
    fn keeps_order(&self) -> bool {
        true
    }

    fn merges_by_bucket(&self) -> bool {
        true
    }

    fn create(&self) -> Result<Self::State> {
        Ok(Table::new(0, 1))
    }

    fn merge_values(&self, table: &mut Self::State, chunk: Vec<(K, V)>) -> Result<Vec<(K, C)>> {
        table.add(chunk, &self.create, &self.merge_value);
        if table.map.len() < CACHED_KEYS || table.rows > table.map.len() / 16 * 17 {
            return Ok(Vec::new());
        }
        (table.rows, table.sampled) = (0, (0, 1));
        Ok(table.map.drain().collect())
    }

    fn state_bytes(&self, table: &Self::State) -> usize {
        table.bytes()
    }

    fn flush(&self, table: Self::State) -> Result<Vec<(K, C)>> {
        Ok(table.map.into_iter().collect())
    }

    fn split(&self, pairs: Vec<(K, C)>, buckets: Buckets) -> Result<Pieces<(K, C)>> {
        split_pairs(pairs, &self.partitioner, buckets)
    }

    fn merge_combiners(self: Arc<Self>, blocks: Blocks<(K, C)>, task: &Task) -> Result<Chunks<(K, C)>> {
        let (mut table, mut reserved) = (Table::new(blocks.rows() / 8, 2), task.reserve(0)?);
        for pairs in blocks.read(task) {
            table.add(pairs?, |first| first, &self.merge_combiners);
            reserved.resize(table.bytes())?;
        }
        Ok(Box::new(chunked(table.map.into_iter()).inspect(move |_| _ = &reserved)))
    }
}

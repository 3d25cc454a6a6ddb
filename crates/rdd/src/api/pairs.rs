//! Operations on pairs by their key. Every keyed fold is one [`Rdd::combine_by_key`].

use std::collections::HashMap;
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;

use super::fold::{Fold, split_pairs};
use super::sketch::Sketch;
use crate::shuffle::hash_of;
use crate::{
    Cancellation, Codec, Error, HashPartitioner, Partitioner, Partitioning, Rdd, Record, Reducers, Step, concatenated,
};

/// What pairs can be grouped by.
pub trait Key: Record + Hash + Eq {}

impl<K: Record + Hash + Eq> Key for K {}

/// Enough that a reducer's table stays in the cache for some tens of millions of keys.
const DEFAULT_PARTITIONS_PER_THREAD: usize = 32;

/// The partitioning that an RDD has already, so that nothing moves, or else a hash.
struct AsItIs(Partitioning);

impl<K: Hash> Partitioner<K> for AsItIs {
    fn partitioning(&self) -> Partitioning {
        self.0.clone()
    }

    fn partition(&self, key: &K) -> usize {
        HashPartitioner(self.0.partitions).partition(key)
    }
}

impl<K: Send + 'static, V: Send + 'static> Rdd<(K, V)> {
    /// The key of each pair.
    pub fn keys(&self) -> Rdd<K> {
        self.map_placed("keys", None, |(key, _)| key)
    }

    /// The value of each pair.
    pub fn values(&self) -> Rdd<V> {
        self.map_placed("values", None, |(_, value)| value)
    }

    /// Each key with `f` of its value. The partitioning stays.
    pub fn map_values<U: Send + 'static>(&self, f: impl Fn(V) -> U + Send + Sync + 'static) -> Rdd<(K, U)> {
        self.map_placed("mapValues", self.partitioning().cloned(), move |(key, value)| (key, f(value)))
    }

    /// Each key with each of what `f` gives for its value. The partitioning stays.
    pub fn flat_map_values<I>(&self, f: impl Fn(V) -> I + Send + Sync + 'static) -> Rdd<(K, I::Item)>
    where
        K: Clone,
        I: IntoIterator<Item: Send + 'static, IntoIter: Send> + 'static,
    {
        let pairs = move |(key, value): (K, V)| std::iter::repeat(key).zip(f(value));
        self.flat_map_placed("flatMapValues", self.partitioning().cloned(), pairs)
    }
}

impl<K: Key, V: Send + 'static> Rdd<(K, V)> {
    pub(super) fn default_partitioner(&self) -> impl Partitioner<K> + use<K, V> {
        let hashed = || Partitioner::<K>::partitioning(&self.context().default_partitioner());
        AsItIs(self.partitioning().cloned().unwrap_or_else(hashed))
    }

    /// Folds the values of each key, in the input's order: `create` starts from a value, `merge_value` adds the next,
    /// and `merge_combiners` appends what was folded from later ones.
    ///
    /// If the pairs are already placed as `partitioner` would place them, nothing is shuffled.
    ///
    /// ```
    /// # use rddql_rdd::{Context, HashPartitioner};
    /// # let context = Context::new(Default::default())?;
    /// let scores = context.parallelize(vec![('a', 1.0), ('b', 4.0), ('a', 2.0)], 2);
    /// let totals = scores.combine_by_key(
    ///     |score| (score, 1),
    ///     |total, score| *total = (total.0 + score, total.1 + 1),
    ///     |total, more| *total = (total.0 + more.0, total.1 + more.1),
    ///     HashPartitioner(4),
    /// );
    /// assert_eq!(totals.lookup(&'a')?, [(3.0, 2)]);
    /// # Ok::<(), rddql_rdd::Error>(())
    /// ```
    pub fn combine_by_key<C: Record>(
        &self,
        create: impl Fn(V) -> C + Send + Sync + 'static,
        merge_value: impl Fn(&mut C, V) + Send + Sync + 'static,
        merge_combiners: impl Fn(&mut C, C) + Send + Sync + 'static,
        partitioner: impl Partitioner<K>,
    ) -> Rdd<(K, C)> {
        self.combine(
            Step::new("combineByKey"),
            Fold { create, merge_value, merge_combiners, partitioner, of: PhantomData },
        )
    }

    /// Folds the values of each key into copies of `zero`, which must change nothing that it is merged with.
    pub fn aggregate_by_key<C: Record>(
        &self,
        zero: C,
        add: impl Fn(&mut C, V) + Send + Sync + 'static,
        merge: impl Fn(&mut C, C) + Send + Sync + 'static,
    ) -> Rdd<(K, C)> {
        let add = Arc::new(add);
        let add_first = add.clone();
        let create = move |value| {
            let mut combined = zero.clone();
            add_first(&mut combined, value);
            combined
        };
        self.combine_by_key(create, move |combined, value| add(combined, value), merge, self.default_partitioner())
    }

    /// About how many different values each key has, to within some 2%.
    pub fn count_approx_distinct_by_key(&self) -> Rdd<(K, u64)>
    where
        V: Hash,
    {
        let add = |sketch: &mut Sketch, value| sketch.add(hash_of(&value));
        self.aggregate_by_key(Sketch::default(), add, Sketch::merge).map_values(|sketch| sketch.estimate())
    }

    /// How many pairs each key has.
    pub fn count_by_key(&self) -> Result<HashMap<K, u64>, Error> {
        self.map_values(|_| 1).reduce_by_key_locally(|a, b| a + b)
    }

    /// The pairs as a map. A key keeps its last value.
    pub fn collect_as_map(&self) -> Result<HashMap<K, V>, Error> {
        Ok(self.collect()?.into_iter().collect())
    }

    /// The values of one key. Only its partition is read, if the pairs are partitioned by hash.
    pub fn lookup(&self, key: &K) -> Result<Vec<V>, Error> {
        let wanted = key.clone();
        let values = self.filter(move |(key, _)| *key == wanted).values();
        let Some(hashed) = self.hash_partitioner() else { return values.collect() };
        let job = values.start_job(Cancellation::default())?;
        Ok(job.with_retries(|job| concatenated(values.read(hashed.partition(key), job)?))?)
    }

    /// The partitioner, if it is a hash.
    pub(super) fn hash_partitioner(&self) -> Option<HashPartitioner> {
        let hashed = HashPartitioner(self.partitioning()?.partitions);
        (self.partitioning() == Some(&Partitioner::<K>::partitioning(&hashed))).then_some(hashed)
    }
}

impl<K: Key, V: Record> Rdd<(K, V)> {
    /// Moves each pair to the partition that `partitioner` gives its key, unless it is there already.
    pub fn partition_by(&self, partitioner: impl Partitioner<K>) -> Self {
        let partitioning = partitioner.partitioning();
        if self.partitioning() == Some(&partitioning) {
            return self.clone();
        }
        let split = move |pairs, buckets| split_pairs(pairs, &partitioner, buckets);
        self.shuffle(Step::new("partitionBy"), Codec::SERDE, Reducers::Fixed(partitioning), split, |blocks, task| {
            Ok(blocks.read(task))
        })
    }

    /// Merges the values of each key with an associative function, in the input's order.
    pub fn reduce_by_key(&self, f: impl Fn(V, V) -> V + Send + Sync + 'static) -> Self {
        let f = Arc::new(f);
        // The newer value stands in for the older while that is lent out, since it is the cheaper one to copy.
        let merge = move |total: &mut V, value: V| *total = f(std::mem::replace(total, value.clone()), value);
        let (partitioner, merge_value) = (self.default_partitioner(), merge.clone());
        self.combine(
            Step::new("reduceByKey"),
            Fold { create: |value| value, merge_value, merge_combiners: merge, partitioner, of: PhantomData },
        )
    }

    /// [`Rdd::reduce_by_key`], starting each key from `zero`.
    pub fn fold_by_key(&self, zero: V, f: impl Fn(V, V) -> V + Send + Sync + 'static) -> Self {
        let f = Arc::new(f);
        let merge = f.clone();
        self.reduce_by_key(move |a, b| merge(a, b)).map_values(move |total| f(zero.clone(), total))
    }

    /// [`Rdd::reduce_by_key`], collected as a map.
    pub fn reduce_by_key_locally(&self, f: impl Fn(V, V) -> V + Send + Sync + 'static) -> Result<HashMap<K, V>, Error> {
        self.reduce_by_key(f).collect_as_map()
    }

    /// The values of each key, in the input's order. One key's values must fit in memory.
    pub fn group_by_key(&self) -> Rdd<(K, Vec<V>)> {
        let (create, merge_value, merge_combiners) = (|value| vec![value], Vec::push, Vec::extend::<Vec<V>>);
        let partitioner = self.default_partitioner();
        self.combine(
            Step::new("groupByKey"),
            Fold { create, merge_value, merge_combiners, partitioner, of: PhantomData },
        )
    }
}

impl crate::Context {
    /// The partitioner of keyed operations on an RDD that has none.
    pub fn default_partitioner(&self) -> HashPartitioner {
        HashPartitioner(DEFAULT_PARTITIONS_PER_THREAD * self.threads())
    }
}

impl<T: Record> Rdd<T> {
    /// The elements that have each key.
    pub fn group_by<K: Key>(&self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Rdd<(K, Vec<T>)> {
        self.key_by(key).group_by_key()
    }
}

impl<T: Key> Rdd<T> {
    pub(super) fn as_keys(&self) -> Rdd<(T, ())> {
        self.map(|element| (element, ()))
    }

    /// Each element once.
    pub fn distinct(&self) -> Self {
        self.as_keys().reduce_by_key(|(), ()| ()).keys()
    }

    /// How often each element occurs.
    pub fn count_by_value(&self) -> Result<HashMap<T, u64>, Error> {
        self.as_keys().count_by_key()
    }
}

//! Sorting Rust values, and taking the least or greatest of them.

use std::cmp::Ordering;
use std::ops::RangeBounds;

use super::Key;
use super::elements::chunked;
use super::fold::split_pairs;
use crate::shuffle::split_by;
use crate::{Chunks, Codec, Error, Order, Partitioner, Pieces, Rdd, Record, Reducers, Result, Step};

impl<T: Record> Rdd<T> {
    /// The elements in the order of `key`. Those with equal keys keep their order.
    pub fn sort_by<K: Ord>(&self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Self {
        self.sort_by_order(Step::new("sortBy"), Compared(move |a: &T, b: &T| key(a).cmp(&key(b))))
    }

    /// The `count` least elements, ascending.
    pub fn take_ordered(&self, count: usize) -> Result<Vec<T>, Error>
    where
        T: Ord,
    {
        self.top_by_order(Step::new("takeOrdered"), Compared(T::cmp), count).collect()
    }

    /// The `count` greatest elements, descending.
    pub fn top(&self, count: usize) -> Result<Vec<T>, Error>
    where
        T: Ord,
    {
        self.top_by_order(Step::new("top"), Compared(|a: &T, b: &T| b.cmp(a)), count).collect()
    }
}

impl<K: Record + Ord, V: Record> Rdd<(K, V)> {
    /// The pairs in the order of their keys. Those with equal keys keep their order.
    ///
    /// To sort in descending order, make the keys [`Reverse`](std::cmp::Reverse).
    pub fn sort_by_key(&self) -> Self {
        self.sort_by_order(Step::new("sortByKey"), Compared(by_key))
    }

    /// [`Rdd::partition_by`], with each partition in the order of its keys.
    pub fn repartition_and_sort_within_partitions(&self, partitioner: impl Partitioner<K>) -> Self
    where
        K: Key,
    {
        let (step, reducers) =
            (Step::new("repartitionAndSortWithinPartitions"), Reducers::Fixed(partitioner.partitioning()));
        self.shuffle_and_sort(
            step,
            reducers,
            move |pairs, buckets| split_pairs(pairs, &partitioner, buckets),
            Compared(by_key),
        )
    }

    /// The pairs whose keys are in a range.
    pub fn filter_by_range(&self, keys: impl RangeBounds<K> + Send + Sync + 'static) -> Self {
        self.filter(move |(key, _)| keys.contains(key))
    }
}

fn by_key<K: Ord, V>(a: &(K, V), b: &(K, V)) -> Ordering {
    a.0.cmp(&b.0)
}

/// Orders Rust values by a comparison.
struct Compared<F>(F);

impl<T: Record, F: Fn(&T, &T) -> Ordering + Send + Sync + 'static> Order<T> for Compared<F> {
    fn codec(&self) -> Codec<T> {
        Codec::SERDE
    }

    fn arrange(&self, elements: &[T]) -> Result<Vec<u32>> {
        let mut rows = Vec::from_iter(0..elements.len() as u32);
        rows.sort_by(|&a, &b| self.0(&elements[a as usize], &elements[b as usize]));
        Ok(rows)
    }

    fn take(&self, elements: &[T], rows: &[u32]) -> Result<Vec<T>> {
        Ok(rows.iter().map(|&row| elements[row as usize].clone()).collect())
    }

    fn sort(&self, mut elements: Vec<T>, limit: usize) -> Result<Chunks<T>> {
        elements.sort_by(&self.0);
        Ok(chunked(elements.into_iter().take(limit)))
    }

    fn split(&self, elements: Vec<T>, bounds: &[T]) -> Result<Pieces<T>> {
        Ok(split_by(elements, bounds.len() + 1, |element| {
            bounds.partition_point(|bound| self.0(bound, element).is_le())
        }))
    }

    fn below(&self, mut elements: Vec<T>, bound: &[T]) -> Result<Vec<T>> {
        elements.retain(|element| self.0(element, &bound[0]).is_lt());
        Ok(elements)
    }
}

//! Transformations that pair partitions up, or change how many there are.

use std::sync::Arc;

use super::elements::{Elements, Upstream};
use crate::lineage::{Dependency, Layout};
use crate::rdd::Operator;
use crate::{Chunks, DependencyKind, Error, Partitioner, Partitioning, Rdd, Record, Result, Step, Task, lazily};

impl<T: Send + 'static> Rdd<T> {
    /// At most `partitions` partitions, each made of neighbouring ones. Nothing is shuffled.
    pub fn coalesce(&self, partitions: usize) -> Self {
        let coalesced = Coalesced { parent: self.clone(), most: partitions.max(1) };
        Rdd::new(self.context(), Step::new("coalesce").measure(self.measure()), None, coalesced)
    }

    /// What `f` makes of each partition and the one of `other` that has the same number.
    pub fn zip_partitions<U: Send + 'static, I>(
        &self,
        other: &Rdd<U>,
        f: impl Fn(Elements<T>, Elements<U>) -> I + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static>,
    {
        let zip = Arc::new(move |left, right| {
            let upstream = Upstream::default();
            let output = f(upstream.elements(left), upstream.elements(right)).into_iter();
            upstream.guard(output)
        });
        Rdd::new(
            self.context(),
            Step::new("zipPartitions"),
            None,
            Zipped { left: self.clone(), right: other.clone(), zip },
        )
    }

    /// Each element with the one in the same place of `other`. The two must have partitions of equal sizes.
    pub fn zip<U: Send + 'static>(&self, other: &Rdd<U>) -> Rdd<(T, U)> {
        let pairs = self.zip_partitions(other, |mut left, mut right| {
            std::iter::from_fn(move || match (left.next(), right.next()) {
                (None, None) => None,
                (left, right) => Some(left.zip(right)),
            })
        });
        pairs.try_map(|pair| pair.ok_or_else(|| Error::Invalid("zip needs partitions of equal sizes".into())))
    }
}

impl<T: Record> Rdd<T> {
    /// Deals the elements evenly to exactly `partitions` partitions.
    pub fn repartition(&self, partitions: usize) -> Self {
        let numbered = self.map_partitions_placed("deal", None, |partition, elements| (partition..).zip(elements));
        numbered.partition_by(InTurn(partitions.max(1))).values()
    }
}

struct InTurn(usize);

impl Partitioner<usize> for InTurn {
    fn partitioning(&self) -> Partitioning {
        Partitioning { scheme: "in turn".into(), partitions: self.0 }
    }

    fn partition(&self, turn: &usize) -> usize {
        turn % self.0
    }
}

struct Coalesced<T> {
    parent: Rdd<T>,
    most: usize,
}

impl<T: Send + 'static> Coalesced<T> {
    /// The first of the parent's partitions that goes into this one.
    fn start(&self, partition: usize) -> usize {
        let all = self.parent.layout().partitions();
        partition * all / self.most.min(all)
    }
}

impl<T: Send + 'static> Operator<T> for Coalesced<T> {
    fn parents(&self) -> Vec<Dependency> {
        vec![self.parent.dependency(DependencyKind::Narrow)]
    }

    /// A partition that spans two of the parent's waves is a wave of its own.
    fn resolve(&self, _: &Task) -> Result<Layout> {
        let count = self.most.min(self.parent.layout().partitions());
        let around = |start: usize| {
            let later = (0..count).position(|partition| self.start(partition) > start).unwrap_or(count);
            [later - 1, later]
        };
        Ok(Layout::cut(count, self.parent.layout().waves().skip(1).flat_map(|wave| around(wave.start))))
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<T>> {
        let (parent, job) = (self.parent.clone(), task.job.clone());
        Ok(Box::new((self.start(partition)..self.start(partition + 1)).flat_map(move |partition| {
            let (parent, job) = (parent.clone(), job.clone());
            lazily(move || parent.read(partition, &job))
        })))
    }
}

type Zip<T, U, V> = dyn Fn(Chunks<T>, Chunks<U>) -> Chunks<V> + Send + Sync;

struct Zipped<T, U, V> {
    left: Rdd<T>,
    right: Rdd<U>,
    zip: Arc<Zip<T, U, V>>,
}

impl<T: Send + 'static, U: Send + 'static, V: 'static> Operator<V> for Zipped<T, U, V> {
    fn parents(&self) -> Vec<Dependency> {
        vec![self.left.dependency(DependencyKind::Narrow), self.right.dependency(DependencyKind::Narrow)]
    }

    fn resolve(&self, _: &Task) -> Result<Layout> {
        let (left, right) = (self.left.layout(), self.right.layout());
        if left.partitions() != right.partitions() {
            let counts = format!("{} and {}", left.partitions(), right.partitions());
            return Err(Error::Invalid(format!("zip needs equal numbers of partitions, not {counts}")).into());
        }
        Ok(Layout::cut(left.partitions(), left.waves().chain(right.waves()).map(|wave| wave.start)))
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<V>> {
        Ok((self.zip)(self.left.read(partition, &task.job)?, self.right.read(partition, &task.job)?))
    }
}

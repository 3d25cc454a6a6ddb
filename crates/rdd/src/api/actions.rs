//! Actions: they run a job, and bring a result back to the caller.

use std::convert::Infallible;

use super::elements::{Elements, Upstream};
use crate::{Cancellation, Error, Failure, Rdd, Result, concatenated};

impl<T: Send + 'static> Rdd<T> {
    /// The action that the others derive from: `task` of each partition and its number, in their order.
    pub fn run_job<R: Send, E: Into<Failure>>(
        &self,
        task: impl Fn(usize, Elements<T>) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, Error> {
        Ok(self.run_each(&self.start_job(Cancellation::default())?, |partition, job| {
            let upstream = Upstream::default();
            let result = task(partition, upstream.elements(self.read(partition, job)?));
            upstream.check().and(result.map_err(Into::into))
        })?)
    }

    pub(super) fn of_each_partition<R: Send>(&self, task: impl Fn(Elements<T>) -> R + Sync) -> Result<Vec<R>, Error> {
        self.run_job(|_, elements| Ok::<_, Infallible>(task(elements)))
    }

    /// How many partitions there are. That may depend on the data, so it runs every stage but the last.
    pub fn num_partitions(&self) -> Result<usize, Error> {
        self.start_job(Cancellation::default()).map(|_| self.layout().partitions())
    }

    /// All the elements, in the order of their partitions.
    pub fn collect(&self) -> Result<Vec<T>, Error> {
        let partitions = self.of_each_partition(|elements| elements.fold(Vec::new(), push))?;
        Ok(concatenated(partitions.into_iter().map(Ok))?)
    }

    /// The elements in order, computed a little ahead of the reader. Dropping the iterator stops the job.
    pub fn to_local_iterator(&self) -> Result<impl Iterator<Item = Result<T, Error>> + Send + use<T>, Error> {
        Ok(self.stream(Cancellation::default())?.flat_map(|chunk| {
            let (elements, failure) = chunk.map_or_else(|error| (Vec::new(), Some(error)), |elements| (elements, None));
            elements.into_iter().map(Ok).chain(failure.map(Err))
        }))
    }

    /// The first `count` elements. Later partitions are not computed.
    pub fn take(&self, count: usize) -> Result<Vec<T>, Error> {
        self.to_local_iterator()?.take(count).collect()
    }

    /// The first element, or [`Error::Empty`].
    pub fn first(&self) -> Result<T, Error> {
        self.take(1)?.pop().ok_or(Error::Empty)
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> Result<bool, Error> {
        Ok(self.take(1)?.is_empty())
    }

    /// Calls `f` with each element. A task that is tried again calls it again; an [`Accumulator`](crate::Accumulator)
    /// counts that once.
    pub fn foreach(&self, f: impl Fn(T) + Sync) -> Result<(), Error> {
        self.foreach_partition(|elements| elements.for_each(&f))
    }

    /// [`Rdd::foreach`] with a function that may fail.
    pub fn try_foreach<E: Into<Failure>>(&self, f: impl Fn(T) -> Result<(), E> + Sync) -> Result<(), Error> {
        self.run_job(|_, mut elements| elements.try_for_each(&f)).map(drop)
    }

    /// Calls `f` with each partition.
    pub fn foreach_partition(&self, f: impl Fn(Elements<T>) + Sync) -> Result<(), Error> {
        self.of_each_partition(f).map(drop)
    }

    /// How many elements there are.
    pub fn count(&self) -> Result<u64, Error> {
        Ok(self.of_each_partition(|elements| elements.count() as u64)?.into_iter().sum())
    }

    /// Merges all the elements, in order, with an associative function. With none, it is [`Error::Empty`].
    pub fn reduce(&self, f: impl Fn(T, T) -> T + Sync) -> Result<T, Error> {
        self.of_each_partition(|elements| elements.reduce(&f))?.into_iter().flatten().reduce(&f).ok_or(Error::Empty)
    }

    /// [`Rdd::reduce`], with the partitions' results merged in pairs on all the threads.
    pub fn tree_reduce(&self, f: impl Fn(T, T) -> T + Sync) -> Result<T, Error> {
        let partial = self.of_each_partition(|elements| elements.reduce(&f))?;
        self.merge_in_pairs(partial.into_iter().flatten().collect(), f)?.ok_or(Error::Empty)
    }

    /// [`Rdd::aggregate`] with one function for both jobs.
    pub fn fold(&self, zero: T, f: impl Fn(T, T) -> T + Sync) -> Result<T, Error>
    where
        T: Clone + Sync,
    {
        self.aggregate(zero, &f, &f)
    }

    /// Adds each partition's elements to a copy of `zero`, and merges the results into one more copy.
    pub fn aggregate<A: Clone + Send + Sync>(
        &self,
        zero: A,
        add: impl Fn(A, T) -> A + Sync,
        merge: impl Fn(A, A) -> A,
    ) -> Result<A, Error> {
        Ok(self.of_each_partition(|elements| elements.fold(zero.clone(), &add))?.into_iter().fold(zero, merge))
    }

    /// [`Rdd::aggregate`], with the partitions' results merged in pairs on all the threads, and not into `zero`.
    pub fn tree_aggregate<A: Clone + Send + Sync>(
        &self,
        zero: A,
        add: impl Fn(A, T) -> A + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> Result<A, Error> {
        let partial = self.of_each_partition(|elements| elements.fold(zero.clone(), &add))?;
        Ok(self.merge_in_pairs(partial, merge)?.unwrap_or(zero))
    }

    fn merge_in_pairs<A: Send>(&self, results: Vec<A>, merge: impl Fn(A, A) -> A + Sync) -> Result<Option<A>, Error> {
        use rayon::prelude::*;
        let merged = || Ok(results.into_par_iter().reduce_with(&merge));
        Ok(crate::error::catching_panics(|| self.context().0.pool.install(merged))?)
    }

    /// The least element, or [`Error::Empty`].
    pub fn min(&self) -> Result<T, Error>
    where
        T: Ord,
    {
        self.reduce(Ord::min)
    }

    /// The greatest element, or [`Error::Empty`].
    pub fn max(&self) -> Result<T, Error>
    where
        T: Ord,
    {
        self.reduce(Ord::max)
    }
}

fn push<T>(mut all: Vec<T>, element: T) -> Vec<T> {
    all.push(element);
    all
}

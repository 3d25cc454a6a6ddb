//! Sources in memory, and the transformations of single elements and of whole partitions.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::ops::Range;
use std::process::{Command, Stdio};
use std::sync::Arc;

use super::elements::{CHUNK_ELEMENTS, Elements, Upstream, chunked, try_chunked};
use crate::{Codec, Context, Data, Error, Failure, Partitioning, Rdd, Result, Step, concatenated, one_chunk};

impl Context {
    /// The elements of a vector, in so many partitions of about equal size.
    pub fn parallelize<T: Data>(&self, elements: Vec<T>, partitions: usize) -> Rdd<T> {
        let (ranges, elements) = (even_ranges(elements.len() as u64, partitions), Arc::new(elements));
        self.source(
            Step::new("parallelize"),
            move || Ok(ranges.clone()),
            move |range, _| {
                let (elements, end) = (elements.clone(), range.end as usize);
                let chunk = move |start: usize| Ok(elements[start..end.min(start + CHUNK_ELEMENTS)].to_vec());
                Ok(Box::new((range.start as usize..end).step_by(CHUNK_ELEMENTS).map(chunk)))
            },
        )
    }

    /// The numbers of a range, made as they are read, in so many partitions.
    pub fn range(&self, numbers: Range<i64>, partitions: usize) -> Rdd<i64> {
        let ranges = even_ranges(numbers.end.max(numbers.start).abs_diff(numbers.start), partitions);
        self.source(
            Step::new("range"),
            move || Ok(ranges.clone()),
            move |range, _| {
                let [start, end] = [range.start, range.end].map(|offset| numbers.start.wrapping_add_unsigned(offset));
                Ok(chunked(start..end))
            },
        )
    }

    /// An RDD with no partitions.
    pub fn empty_rdd<T: Send + 'static>(&self) -> Rdd<T> {
        self.union([])
    }

    /// The elements of each input in turn.
    pub fn union<T: Send + 'static>(&self, inputs: impl IntoIterator<Item = Rdd<T>>) -> Rdd<T> {
        let (inputs, step) = (Vec::from_iter(inputs), Step::new("union"));
        self.union_with(if let Some(first) = inputs.first() { step.measure(first.measure()) } else { step }, inputs)
    }
}

pub(super) fn even_ranges(len: u64, count: usize) -> Vec<Range<u64>> {
    let bound = |index: usize| (u128::from(len) * index as u128 / count.max(1) as u128) as u64;
    (0..count.max(1)).map(|index| bound(index)..bound(index + 1)).collect()
}

impl<T: Send + 'static> Rdd<T> {
    /// `f` of each element.
    ///
    /// ```
    /// # let context = rddql_rdd::Context::new(Default::default())?;
    /// assert_eq!(context.range(1..4, 2).map(|n| n * n).collect()?, [1, 4, 9]);
    /// # Ok::<(), rddql_rdd::Error>(())
    /// ```
    pub fn map<U: Send + 'static>(&self, f: impl Fn(T) -> U + Send + Sync + 'static) -> Rdd<U> {
        self.map_placed("map", None, f)
    }

    /// [`Rdd::map`] by a function that may fail. Its error fails the job as [`Error::Task`].
    ///
    /// ```
    /// # let context = rddql_rdd::Context::new(Default::default())?;
    /// let numbers = context.parallelize(vec!["1", "two"], 1).try_map(str::parse::<u8>);
    /// assert_eq!(numbers.collect().unwrap_err().to_string(), "invalid digit found in string");
    /// # Ok::<(), rddql_rdd::Error>(())
    /// ```
    pub fn try_map<U: Send + 'static, E: Into<Failure>>(
        &self,
        f: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.map_chunks(Step::new("map"), None, move |chunk| {
            chunk.into_iter().map(|each| f(each).map_err(Into::into)).collect()
        })
    }

    /// All that `f` gives for each element.
    pub fn flat_map<I>(&self, f: impl Fn(T) -> I + Send + Sync + 'static) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send> + 'static,
    {
        self.flat_map_placed("flatMap", None, f)
    }

    /// [`Rdd::flat_map`] by a function that may fail.
    pub fn try_flat_map<I, E: Into<Failure>>(
        &self,
        f: impl Fn(T) -> Result<I, E> + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send> + Send + 'static,
    {
        self.try_map(f).flat_map(|elements| elements)
    }

    /// The elements for which `keep` is true.
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.try_filter(move |element| Ok::<_, std::convert::Infallible>(keep(element)))
    }

    /// [`Rdd::filter`] by a function that may fail.
    pub fn try_filter<E: Into<Failure>>(&self, keep: impl Fn(&T) -> Result<bool, E> + Send + Sync + 'static) -> Self {
        self.map_chunks(Step::new("filter").measure(self.measure()), self.partitioning().cloned(), move |chunk| {
            let kept =
                |element| keep(&element).map(|is_kept| is_kept.then_some(element)).map_err(Into::into).transpose();
            chunk.into_iter().filter_map(kept).collect()
        })
    }

    /// What `f` gives for the elements that it gives something for: Scala's `collect` with a partial function.
    pub fn filter_map<U: Send + 'static>(&self, f: impl Fn(T) -> Option<U> + Send + Sync + 'static) -> Rdd<U> {
        self.map_chunks(Step::new("filterMap"), None, move |chunk| Ok(chunk.into_iter().filter_map(&f).collect()))
    }

    /// Each element after its key.
    pub fn key_by<K: Send + 'static>(&self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Rdd<(K, T)> {
        self.map_placed("keyBy", None, move |element| (key(&element), element))
    }

    /// The elements of this RDD, then those of `other`. Duplicates stay.
    pub fn union(&self, other: &Self) -> Self {
        self.context().union([self.clone(), other.clone()])
    }

    /// What `f` makes of each partition.
    pub fn map_partitions<I>(&self, f: impl Fn(Elements<T>) -> I + Send + Sync + 'static) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static>,
    {
        self.map_partitions_placed("mapPartitions", None, move |_, elements| f(elements))
    }

    /// What `f` makes of each partition and its number.
    pub fn map_partitions_with_index<I>(
        &self,
        f: impl Fn(usize, Elements<T>) -> I + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static>,
    {
        self.map_partitions_placed("mapPartitionsWithIndex", None, f)
    }

    /// Each partition as one element.
    pub fn glom(&self) -> Rdd<Vec<T>> {
        self.transform(Step::new("glom"), |_, chunks, _| Ok(one_chunk(vec![concatenated(chunks)?])))
    }

    /// Each element with its place in the whole. The input is computed twice, first to count its partitions.
    pub fn zip_with_index(&self) -> Rdd<(T, u64)> {
        let counts = self.map_partitions_placed("count", None, |_, elements| [elements.count() as u64]);
        let starts = counts.broadcast(Step::new("partitionStarts"), Codec::SERDE, |counts, task| {
            let start = |total: &mut u64, count| Some(std::mem::replace(total, *total + count));
            Ok(Vec::from_iter(counts.into_vec(task)?.into_iter().scan(0, start)))
        });
        self.transform(Step::new("zipWithIndex").reading(&starts), move |partition, chunks, _| {
            let mut places = starts.value()[partition]..;
            Ok(Box::new(chunks.map(move |chunk| Ok(chunk?.into_iter().zip(&mut places).collect()))))
        })
    }

    /// Each element with a number of its own: element `i` of partition `k` out of `n` gets `i * n + k`.
    pub fn zip_with_unique_id(&self) -> Rdd<(T, u64)> {
        let parent = self.clone();
        self.map_partitions_placed("zipWithUniqueId", None, move |partition, elements| {
            elements.zip((partition as u64..).step_by(parent.layout().partitions()))
        })
    }

    /// The lines that a program prints for each partition, when it is given the elements one to a line.
    ///
    /// No shell is involved. A program that ends with a failure fails the job.
    pub fn pipe(&self, command: impl Fn() -> Command + Send + Sync + 'static) -> Rdd<String>
    where
        T: std::fmt::Display,
    {
        self.transform(Step::new("pipe").repeatable(false), move |_, chunks, _| {
            let (mut command, input) = (command(), tempfile::tempfile()?);
            let mut lines = BufWriter::new(&input);
            for chunk in chunks {
                chunk?.iter().try_for_each(|element| writeln!(lines, "{element}"))?;
            }
            std::io::Seek::rewind(&mut lines)?;
            drop(lines);
            let name = command.get_program().display().to_string();
            let mut child =
                command.stdin(input).stdout(Stdio::piped()).spawn().map_err(|error| format!("{name}: {error}"))?;
            let output = child.stdout.take().into_iter().flat_map(|output| BufReader::new(output).lines());
            let ending = std::iter::once_with(move || match child.wait() {
                Ok(status) if status.success() => None,
                Ok(status) => Some(Err(Error::Invalid(format!("{name} failed with {status}")).into())),
                Err(error) => Some(Err(error.into())),
            });
            Ok(try_chunked(output.map(|line| Ok(line?)).chain(ending.flatten())))
        })
    }

    pub(super) fn map_placed<U: Send + 'static>(
        &self,
        name: &'static str,
        partitioning: Option<Partitioning>,
        f: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Rdd<U> {
        self.map_chunks(Step::new(name), partitioning, move |chunk| Ok(chunk.into_iter().map(&f).collect()))
    }

    pub(super) fn flat_map_placed<I>(
        &self,
        name: &'static str,
        partitioning: Option<Partitioning>,
        f: impl Fn(T) -> I + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send> + 'static,
    {
        let f = Arc::new(f);
        self.map_partitions_placed(name, partitioning, move |_, elements| {
            let f = f.clone();
            elements.flat_map(move |element| f(element))
        })
    }

    pub(super) fn map_partitions_placed<I>(
        &self,
        name: &'static str,
        partitioning: Option<Partitioning>,
        f: impl Fn(usize, Elements<T>) -> I + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send + 'static>,
    {
        self.transform_placed(Step::new(name), partitioning, move |partition, chunks, _| {
            let upstream = Upstream::default();
            let output = f(partition, upstream.elements(chunks)).into_iter();
            Ok(upstream.guard(output))
        })
    }

    /// A number that no other RDD of this process has.
    pub fn id(&self) -> usize {
        self.0.id
    }

    /// Names the RDD in [`Rdd::to_debug_string`].
    pub fn set_name(&self, name: &str) -> Self {
        *self.label().name.lock() = Some(name.into());
        self.clone()
    }

    /// What [`Rdd::set_name`] called it.
    pub fn name(&self) -> Option<String> {
        self.label().name.lock().clone()
    }

    /// The lineage, stage by stage.
    pub fn to_debug_string(&self) -> String {
        self.stages().to_string()
    }
}

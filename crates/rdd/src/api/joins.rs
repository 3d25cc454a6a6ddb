//! Joins of pairs, as the same tag, `union`, `groupByKey` and `flatMapValues` that SQL's joins are.
//!
//! The argument is the grouped side, so it should be the smaller. Two RDDs that are partitioned alike are joined
//! partition by partition.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use super::Key;
use super::elements::{CHUNK_ELEMENTS, chunked};
use super::fold::split_pairs;
use super::pair_index::{END, PairIndex};
use crate::{
    Buckets, Chunks, CoGroup, Codec, GroupedSide, HashPartitioner, JoinStrategy, Measure, Partitioning, Pass, Pieces,
    Rdd, Record, Reducers, Result, Side, Step, Task,
};

impl<K: Key, V: Record> Rdd<(K, V)> {
    /// Each pair of values that have the same key.
    ///
    /// ```
    /// # let context = rddql_rdd::Context::new(Default::default())?;
    /// let visits = context.parallelize(vec![(1, 'x'), (2, 'y'), (1, 'z')], 2);
    /// let ages = context.parallelize(vec![(1, 30)], 1);
    /// assert_eq!(visits.join(&ages).collect()?, [(1, ('x', 30)), (1, ('z', 30))]);
    /// # Ok::<(), rddql_rdd::Error>(())
    /// ```
    pub fn join<W: Record>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (V, W))> {
        self.join_with(other, "inner join", [false; 2], |left, right| left.cloned().zip(right.cloned()))
    }

    /// [`Rdd::join`], and each value here whose key `other` lacks.
    pub fn left_outer_join<W: Record>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (V, Option<W>))> {
        self.join_with(other, "left join", [true, false], |left, right| Some((left?.clone(), right.cloned())))
    }

    /// [`Rdd::join`], and each value of `other` whose key is not here.
    pub fn right_outer_join<W: Record>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (Option<V>, W))> {
        self.join_with(other, "right join", [false, true], |left, right| Some((left.cloned(), right?.clone())))
    }

    /// [`Rdd::join`], and each value of either side whose key the other lacks.
    #[expect(clippy::type_complexity, reason = "it is Spark's shape")]
    pub fn full_outer_join<W: Record>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (Option<V>, Option<W>))> {
        self.join_with(other, "full join", [true; 2], |left, right| Some((left.cloned(), right.cloned())))
    }

    /// The pairs whose key `other` lacks.
    pub fn subtract_by_key<W: Send + 'static>(&self, other: &Rdd<(K, W)>) -> Self {
        let keys = other.map_values(drop).reduce_by_key(|(), ()| ());
        self.join_with(&keys, "anti join", [true, false], |left, right| left.filter(|_| right.is_none()).cloned())
    }

    /// The values that each key has here and in `other`.
    #[expect(clippy::type_complexity, reason = "it is Spark's shape")]
    pub fn cogroup<W: Record>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (Vec<V>, Vec<W>))> {
        let (left, right) = self.aligned_with(other);
        left.map_values(Either::Left).union(&right.map_values(Either::Right)).group_by_key().map_values(Either::apart)
    }

    /// The values that each key has here and in two other RDDs.
    #[expect(clippy::type_complexity, reason = "it is Spark's shape")]
    pub fn group_with<W: Record, X: Record>(
        &self,
        second: &Rdd<(K, W)>,
        third: &Rdd<(K, X)>,
    ) -> Rdd<(K, (Vec<V>, Vec<W>, Vec<X>))> {
        self.cogroup(second).cogroup(third).map_values(|(mut two, third)| {
            let (first, second) = two.pop().unwrap_or_default();
            (first, second, third)
        })
    }

    /// Both sides, with one moved to the other's partitions if those are by hash.
    fn aligned_with<W: Record>(&self, other: &Rdd<(K, W)>) -> (Self, Rdd<(K, W)>) {
        match self.hash_partitioner().or(other.hash_partitioner()) {
            Some(hashed) => (self.partition_by(hashed), other.partition_by(hashed)),
            None => (self.clone(), other.clone()),
        }
    }

    fn join_with<W: Record, U: Send + 'static>(
        &self,
        other: &Rdd<(K, W)>,
        kind: &str,
        keeps_unmatched: [bool; 2],
        emit: impl Fn(Option<&V>, Option<&W>) -> Option<U> + Send + Sync + 'static,
    ) -> Rdd<(K, U)> {
        let (left, right) = self.aligned_with(other);
        let shared = left.partitioning().filter(|own| right.partitioning() == Some(own)).cloned();
        let strategy = if shared.is_some() { JoinStrategy::Partitioned } else { JoinStrategy::Streamed };
        let step = || Step::new("batch").measure(rows_codec().measure);
        let left = left.map_chunks(step(), shared.clone(), |pairs| Ok(vec![Either::Left(pairs)]));
        let right = right.map_chunks(step(), shared.clone(), |pairs| Ok(vec![Either::Right(pairs)]));
        let join = PairJoin { partitioning: shared, keeps_unmatched, emit, of: PhantomData };
        GroupedSide::new(&right, join, "by key".into(), strategy).join(&left, Step::new("flatMapValues").detail(kind))
    }
}

impl<T: Record> Rdd<T> {
    /// Each element with each of `other`.
    pub fn cartesian<U: Record>(&self, other: &Rdd<U>) -> Rdd<(T, U)> {
        self.key_by(|_| ()).join(&other.key_by(|_| ())).values()
    }
}

impl<T: Key> Rdd<T> {
    /// The elements that `other` has too, each once.
    pub fn intersection(&self, other: &Self) -> Self {
        self.distinct().as_keys().join(&other.distinct().as_keys()).keys()
    }

    /// The elements that `other` lacks. Duplicates stay.
    pub fn subtract(&self, other: &Self) -> Self {
        self.as_keys().subtract_by_key(&other.as_keys()).keys()
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum Either<L, R> {
    Left(L),
    Right(R),
}

impl<L, R> Either<L, R> {
    fn apart(values: Vec<Self>) -> (Vec<L>, Vec<R>) {
        let (mut left, mut right) = (Vec::new(), Vec::new());
        for value in values {
            match value {
                Self::Left(value) => left.push(value),
                Self::Right(value) => right.push(value),
            }
        }
        (left, right)
    }
}

/// Some pairs of the streamed side or of the grouped one.
type Rows<K, V, W> = Either<Vec<(K, V)>, Vec<(K, W)>>;

const fn rows_codec<K: Key, V: Record, W: Record>() -> Codec<Rows<K, V, W>> {
    let measure = Measure::<Rows<K, V, W>> {
        rows: |rows| match rows {
            Either::Left(pairs) => pairs.len(),
            Either::Right(pairs) => pairs.len(),
        },
        bytes: |chunk| {
            let bytes = |rows: &Rows<K, V, W>| match rows {
                Either::Left(pairs) => (Codec::SERDE.measure.bytes)(pairs),
                Either::Right(pairs) => (Codec::SERDE.measure.bytes)(pairs),
            };
            chunk.iter().map(bytes).sum()
        },
        skip: |rows, count| match rows {
            Either::Left(mut pairs) => Either::Left(pairs.split_off(count)),
            Either::Right(mut pairs) => Either::Right(pairs.split_off(count)),
        },
    };
    Codec { measure, ..Codec::SERDE }
}

struct PairJoin<K, V, W, U, F> {
    /// That of both inputs, if they have the same.
    partitioning: Option<Partitioning>,
    /// For the left side, which is streamed, and the right.
    keeps_unmatched: [bool; 2],
    emit: F,
    of: PhantomData<fn(K, V, W) -> U>,
}

/// The right side's pairs, and which of them have found a partner.
struct Groups<K, W> {
    index: PairIndex<K, W>,
    marks: Vec<AtomicBool>,
}

impl<K, V, W, U, F> CoGroup for PairJoin<K, V, W, U, F>
where
    K: Key,
    V: Record,
    W: Record,
    U: Send + 'static,
    F: Fn(Option<&V>, Option<&W>) -> Option<U> + Send + Sync + 'static,
{
    type In = Rows<K, V, W>;
    type Groups = Groups<K, W>;
    type Summary = ();
    type Out = (K, U);

    const CODEC: Codec<Self::In> = rows_codec();

    fn reducers(&self) -> Reducers {
        self.partitioning.clone().map_or(Reducers::Adaptive { buckets: 64, rows: 1 << 20 }, Reducers::Fixed)
    }

    fn has_unmatched(&self) -> bool {
        self.keeps_unmatched[1]
    }

    fn needs_streamed(&self, groups: &Self::Groups) -> bool {
        self.keeps_unmatched[0] || !groups.index.pairs.is_empty()
    }

    fn can_slice(&self) -> bool {
        true
    }

    fn split(&self, _: Side, elements: Vec<Self::In>, buckets: Buckets) -> Result<Pieces<Self::In>> {
        fn pieces<K: Key, V, T>(
            pairs: Vec<Vec<(K, V)>>,
            buckets: Buckets,
            wrap: fn(Vec<(K, V)>) -> T,
        ) -> Result<Pieces<T>> {
            let pieces = split_pairs(pairs.into_iter().flatten().collect(), &HashPartitioner(buckets.count), buckets)?;
            Ok(pieces.into_iter().map(|(bucket, pairs)| (bucket, vec![wrap(pairs)])).collect())
        }
        let (left, right) = Either::apart(elements);
        Ok(pieces(left, buckets, Either::Left)?.into_iter().chain(pieces(right, buckets, Either::Right)?).collect())
    }

    fn group(&self, side: Vec<Self::In>, task: &Task) -> Result<Self::Groups> {
        let mut pairs = Vec::with_capacity(Self::CODEC.measure.rows_of(&side));
        Either::apart(side).1.into_iter().for_each(|mut more| pairs.append(&mut more));
        let marks = pairs.iter().filter(|_| self.has_unmatched()).map(|_| AtomicBool::new(false)).collect();
        Ok(Groups { index: PairIndex::new(pairs, task)?, marks })
    }

    fn bytes(&self, groups: &Self::Groups) -> usize {
        (Codec::SERDE.measure.bytes)(&groups.index.pairs) + groups.index.bytes() + groups.marks.len()
    }

    fn summarise(&self, _: usize, _: &dyn Fn() -> Chunks<Self::In>, _: usize, _: &Task) -> Result<()> {
        Ok(())
    }

    fn probe(
        self: Arc<Self>,
        groups: Arc<Self::Groups>,
        streamed: Chunks<Self::In>,
        mut pass: Option<Pass>,
        _: &Task,
    ) -> Result<Chunks<(K, U)>> {
        let mut output = move |chunk: Vec<Self::In>| {
            let pairs = Either::apart(chunk).0.into_iter().reduce(|mut all, more| {
                all.extend(more);
                all
            });
            let (pairs, join, groups) = (pairs.unwrap_or_default(), self.clone(), groups.clone());
            let mut partners = groups.index.firsts(&pairs);
            let earlier = pass.as_mut().map(|pass| pass.record(partners.iter().map(|&first| first != END)));
            let emits_unmatched = join.keeps_unmatched[0] && pass.as_ref().is_none_or(Pass::is_last);
            let mut row = 0;
            Box::new(std::iter::from_fn(move || {
                let mut output = Vec::with_capacity((pairs.len() - row).min(CHUNK_ELEMENTS));
                while let Some((key, value)) = pairs.get(row).filter(|_| output.len() < CHUNK_ELEMENTS) {
                    let partner = partners[row] as usize;
                    let right = groups.index.pairs.get(partner).map(|(_, right)| right);
                    if right.is_some() || emits_unmatched && !earlier.as_ref().is_some_and(|matched| matched[row]) {
                        output.extend((join.emit)(Some(value), right).map(|joined| (key.clone(), joined)));
                    }
                    groups.marks.get(partner).inspect(|mark| mark.store(true, Relaxed));
                    partners[row] = groups.index.next(partner);
                    row += usize::from(partners[row] == END);
                }
                (!output.is_empty()).then_some(Ok(output))
            })) as Chunks<(K, U)>
        };
        Ok(Box::new(streamed.flat_map(move |chunk| {
            let chunks = chunk.map(&mut output);
            crate::lazily(|| chunks)
        })))
    }

    fn unmatched(self: Arc<Self>, groups: Arc<Self::Groups>, part: usize, parts: usize) -> Chunks<(K, U)> {
        let rows = groups.index.pairs.len() * part / parts..groups.index.pairs.len() * (part + 1) / parts;
        chunked(rows.filter_map(move |row| {
            let (key, value) = (!groups.marks[row].load(Relaxed)).then(|| &groups.index.pairs[row])?;
            Some((key.clone(), (self.emit)(None, Some(value))?))
        }))
    }
}

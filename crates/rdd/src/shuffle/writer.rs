//! The map side's output: blocks, gathered until there are enough of them to be worth splitting by key.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Buckets, Pieces};
use crate::storage::{Size, Stored};
use crate::{Codec, Data, Error, Reservation, Result, Task};

/// Enough rows that each bucket gets a few hundred, and few enough that they are still in the cache.
const RUN_ROWS: usize = 1 << 17;
/// Fewer rows than this are not worth splitting between threads.
pub(super) const SMALL_ROWS: usize = 1 << 13;

/// What records the bucket, the size and the place on disk of one part. It stays in memory when the part spills.
const INDEX_BYTES: usize = 96;

type Split<B> = dyn Fn(Vec<B>, Buckets) -> Result<Pieces<B>> + Send + Sync;

#[derive(Clone)]
pub(super) struct Splitter<B> {
    pub codec: Codec<B>,
    pub split: Arc<Split<B>>,
}

/// Some of one task's blocks, stored together.
pub(super) struct Run<B> {
    pub stored: Arc<Stored<B>>,
    pub contents: Contents,
    _index: Reservation,
}

pub(super) struct Contents {
    /// The bucket of each part, ascending. `None` if there is one part, with all the keys.
    pub buckets: Option<Vec<usize>>,
    pub sizes: Vec<Size>,
    pub key_range: Option<RangeInclusive<i64>>,
}

impl Contents {
    pub fn size(&self) -> Size {
        self.sizes.iter().copied().sum()
    }

    pub fn is_shaped_like(&self, other: &Self) -> bool {
        self.buckets == other.buckets
            && self.sizes.iter().map(|size| size.rows).eq(other.sizes.iter().map(|size| size.rows))
    }
}

impl<B: Data> Run<B> {
    fn whole(blocks: Vec<B>, key_range: Option<RangeInclusive<i64>>, codec: Codec<B>, task: &Task) -> Result<Self> {
        Self::new(vec![blocks], None, key_range, codec, task)
    }

    /// Splits blocks. A new run starts wherever the pieces' buckets do not ascend, so that readers keep their order.
    fn split(blocks: Vec<B>, splitter: &Splitter<B>, buckets: Buckets, task: &Task) -> Result<Vec<Self>> {
        let (mut pieces, mut runs) = ((splitter.split)(blocks, buckets)?, Vec::new());
        while let Some(len) = pieces.chunk_by(|a, b| a.0 < b.0).next().map(<[_]>::len) {
            let (buckets, parts) = pieces.drain(..len).unzip();
            runs.push(Self::new(parts, Some(buckets), None, splitter.codec, task)?);
        }
        Ok(runs)
    }

    fn new(
        parts: Vec<Vec<B>>,
        buckets: Option<Vec<usize>>,
        key_range: Option<RangeInclusive<i64>>,
        codec: Codec<B>,
        task: &Task,
    ) -> Result<Self> {
        let sizes: Vec<Size> = parts.iter().map(|part| Size::of(part, codec.measure)).collect();
        let mut index = Reservation::new(&task.job.context.0.budget, &task.metrics, true);
        index.set(INDEX_BYTES * parts.len());
        Ok(Self {
            _index: index,
            stored: Stored::new(parts, sizes.clone(), &codec.into(), task)?,
            contents: Contents { buckets, sizes, key_range },
        })
    }

    /// The runs, with those that are whole split.
    pub fn all_split(runs: Vec<Self>, splitter: &Splitter<B>, buckets: Buckets, task: &Task) -> Result<Vec<Self>> {
        let mut split = Vec::new();
        for run in runs {
            task.check_cancelled()?;
            match run.contents.buckets {
                Some(_) => split.push(run),
                None => split.extend(Self::split(run.stored.take(0)?.ok_or(Error::Lost)?, splitter, buckets, task)?),
            }
        }
        Ok(split)
    }
}

pub(super) struct Writer<'a, B> {
    splitter: &'a Splitter<B>,
    buckets: Option<Buckets>,
    task: &'a Task,
    pending: Vec<B>,
    size: Size,
    reservation: Reservation,
    runs: Vec<Run<B>>,
}

impl<'a, B: Data> Writer<'a, B> {
    pub fn new(splitter: &'a Splitter<B>, buckets: Option<Buckets>, task: &'a Task) -> Result<Self> {
        let (pending, size, runs) = Default::default();
        Ok(Self { splitter, buckets, task, pending, size, reservation: task.reserve(0)?, runs })
    }

    pub fn push(&mut self, key_range: Option<RangeInclusive<i64>>, mut blocks: Vec<B>) -> Result<()> {
        if key_range.is_some() {
            self.seal()?;
            self.runs.push(Run::whole(blocks, key_range, self.splitter.codec, self.task)?);
        } else if !blocks.is_empty() {
            self.size += Size::of(&blocks, self.splitter.codec.measure);
            if self.pending.is_empty() {
                self.pending = blocks
            } else {
                self.pending.append(&mut blocks)
            }
            if self.size.rows >= RUN_ROWS || self.is_large() {
                self.seal()?;
            }
            self.reservation.resize(self.size.bytes)?;
        }
        Ok(())
    }

    fn is_large(&self) -> bool {
        self.size.bytes > self.task.share() / 3
    }

    fn seal(&mut self) -> Result<()> {
        let (blocks, codec) = (std::mem::take(&mut self.pending), self.splitter.codec);
        match self.buckets {
            _ if blocks.is_empty() => {}
            Some(buckets) if self.size.rows > SMALL_ROWS || self.is_large() => {
                self.runs.extend(Run::split(blocks, self.splitter, buckets, self.task)?);
            }
            _ => self.runs.push(Run::whole(blocks, None, codec, self.task)?),
        }
        self.size = Size::default();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Run<B>>> {
        self.seal()?;
        Ok(self.runs)
    }
}

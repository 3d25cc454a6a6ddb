//! Caches and checkpoints: an RDD's partitions, kept once a job has computed them.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::storage::{Eviction, Kept, Policy, Recompute};
use crate::{Chunks, Codec, Data, Rdd, Record, Result, Task};

/// Where a persisted RDD is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageLevel {
    /// In memory. When that is short, the partitions that were read longest ago are dropped and computed again.
    Memory,
    /// In memory. When that is short, the partitions that were read longest ago move to disk.
    MemoryAndDisk,
    /// On disk.
    Disk,
}

/// Hides from an RDD that only persisted elements need to be [`Data`].
pub(crate) trait Persistence<T>: Send + Sync {
    fn level(&self) -> StorageLevel;
    fn is_filled(&self) -> bool;
    fn fill(&self, rdd: &Rdd<T>, task: &Task) -> Result<()>;
    fn read(&self, rdd: &Rdd<T>, partition: usize, task: &Task) -> Option<Chunks<T>>;
}

/// How long partitions are kept.
#[derive(Clone, Copy, PartialEq)]
enum Term {
    /// Until each has been read to its end so often.
    Reads(u32),
    UntilUnpersisted,
    /// For good, since the lineage is cut.
    Checkpoint,
}

struct Persisted<T> {
    level: StorageLevel,
    policy: Policy<T>,
    term: Term,
    /// Each with its reads so far.
    partitions: OnceLock<Vec<(Kept<T>, Arc<AtomicU32>)>>,
}

impl<T: Data> Persistence<T> for Persisted<T> {
    fn level(&self) -> StorageLevel {
        self.level
    }

    fn is_filled(&self) -> bool {
        self.partitions.get().is_some()
    }

    /// Readers see all the partitions or none, so a job that fails leaves the RDD as it was.
    fn fill(&self, rdd: &Rdd<T>, task: &Task) -> Result<()> {
        let keep = |partition, job: &_| Kept::all(rdd.compute(partition, job)?, &self.policy, &task.within(job));
        let partitions = rdd.run_each(&task.job, keep)?;
        self.partitions.get_or_init(|| partitions.into_iter().map(|kept| (kept, Arc::default())).collect());
        if self.term == Term::Checkpoint {
            rdd.0.operator.write().take();
        }
        Ok(())
    }

    fn read(&self, rdd: &Rdd<T>, partition: usize, task: &Task) -> Option<Chunks<T>> {
        let recompute = (rdd.label().is_repeatable && self.term != Term::Checkpoint).then(|| {
            let rdd = rdd.clone();
            Box::new(move |task: &Task| rdd.compute(partition, &task.job)) as Recompute<T>
        });
        let (kept, reads) = self.partitions.get()?[partition].clone();
        let term = if recompute.is_some() { self.term } else { Term::UntilUnpersisted };
        let chunks = kept.read(task, recompute);
        let Term::Reads(most_reads) = term else { return Some(chunks) };
        let finish = move || (reads.fetch_add(1, Relaxed) + 1 == most_reads).then(|| kept.lose());
        Some(Box::new(chunks.chain(std::iter::once_with(finish).filter_map(|_| None))))
    }
}

impl<T: Data> Rdd<T> {
    /// Keeps the elements in memory once a job has computed them. Children made earlier read them too.
    ///
    /// This is [`StorageLevel::Memory`]. It needs no `serde`, and so counts only the elements' own size against the
    /// budget; [`Rdd::persist`] also counts what they own on the heap.
    pub fn cache(&self) -> Self {
        let eviction = if self.label().is_repeatable { Eviction::Forget } else { Eviction::Never };
        self.keep(StorageLevel::Memory, Policy { measure: self.measure(), eviction }, Term::UntilUnpersisted)
    }

    /// [`Rdd::persist`] for elements with a codec of their own.
    pub fn persist_with(&self, level: StorageLevel, codec: Codec<T>) -> Self {
        if let Some(cached) = self.cached_on_cluster(codec) {
            return cached;
        }
        let eviction = match level {
            StorageLevel::Memory if self.label().is_repeatable => Eviction::Forget,
            StorageLevel::Memory | StorageLevel::MemoryAndDisk => Eviction::Spill(codec),
            StorageLevel::Disk => Eviction::SpillNow(codec),
        };
        self.keep(level, Policy { measure: codec.measure, eviction }, Term::UntilUnpersisted)
    }

    /// [`Rdd::local_checkpoint`] for elements with a codec of their own.
    pub fn local_checkpoint_with(&self, codec: Codec<T>) -> Self {
        self.keep(StorageLevel::MemoryAndDisk, codec.into(), Term::Checkpoint)
    }

    /// Keeps each partition until it has been read twice. A third reader computes it again.
    pub(crate) fn persist_for_two(&self, codec: Codec<T>) -> Self {
        let keep = || self.keep(StorageLevel::MemoryAndDisk, codec.into(), Term::Reads(2));
        self.cached_on_cluster(codec).unwrap_or_else(keep)
    }

    fn keep(&self, level: StorageLevel, policy: Policy<T>, term: Term) -> Self {
        let mut persistence = self.0.persistence.write();
        if persistence.is_none() || term == Term::Checkpoint && !self.is_checkpointed() {
            *persistence = Some(Arc::new(Persisted { level, policy, term, partitions: OnceLock::new() }));
        }
        self.clone()
    }
}

impl<T: Record> Rdd<T> {
    /// Keeps the elements at `level` once a job has computed them. The level stays until [`Rdd::unpersist`].
    pub fn persist(&self, level: StorageLevel) -> Self {
        self.persist_with(level, Codec::SERDE)
    }

    /// Has the next job write the elements to disk and, once all are there, forget how they were computed.
    ///
    /// That frees the parents and all that they keep. The checkpoint lasts as long as the RDD does.
    pub fn checkpoint(&self) -> Self {
        let policy = Policy { measure: Codec::SERDE.measure, eviction: Eviction::SpillNow(Codec::SERDE) };
        self.keep(StorageLevel::Disk, policy, Term::Checkpoint)
    }

    /// [`Rdd::checkpoint`], but in memory for as long as there is room.
    pub fn local_checkpoint(&self) -> Self {
        self.local_checkpoint_with(Codec::SERDE)
    }
}

impl<T: Send + 'static> Rdd<T> {
    /// Frees what [`Rdd::cache`] or [`Rdd::persist`] kept. A checkpoint stays, since nothing else has its elements.
    pub fn unpersist(&self) -> Self {
        let _no_job_is_filling_it = self.0.preparing.lock();
        if !self.is_checkpointed() {
            self.0.persistence.write().take();
        }
        self.clone()
    }

    /// Where the elements are kept, if they are.
    pub fn storage_level(&self) -> Option<StorageLevel> {
        self.0.persistence.read().as_ref().map(|kept| kept.level())
    }

    /// Whether a checkpoint has been written, and has cut the lineage.
    pub fn is_checkpointed(&self) -> bool {
        self.0.operator.read().is_none()
    }
}

//! The unit of storage: a few megabytes of elements that are in memory, on disk or gone as one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::spill::{Extent, SpillFolder};
use crate::memory::{Budget, Evictable};
use crate::metrics::Metrics;
use crate::{Codec, Data, Measure, Reservation, Result, Task};

/// How to count some elements, and what to do with them when memory is short.
pub(crate) struct Policy<T> {
    pub measure: Measure<T>,
    pub eviction: Eviction<T>,
}

pub(crate) enum Eviction<T> {
    Spill(Codec<T>),
    /// Spill without waiting for memory to be short.
    SpillNow(Codec<T>),
    /// Let lineage compute them again.
    Forget,
    Never,
}

impl<T> From<Codec<T>> for Policy<T> {
    fn from(codec: Codec<T>) -> Self {
        Self { measure: codec.measure, eviction: Eviction::Spill(codec) }
    }
}

#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Size {
    pub rows: usize,
    pub bytes: usize,
}

impl Size {
    pub fn of<T>(elements: &[T], measure: Measure<T>) -> Self {
        Self { rows: measure.rows_of(elements), bytes: (measure.bytes)(elements) }
    }
}

impl std::ops::AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        *self = Self { rows: self.rows + other.rows, bytes: self.bytes + other.bytes };
    }
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), |mut total, size| {
            total += size;
            total
        })
    }
}

/// Parts that are read one by one: the chunks of a partition, or the buckets of a shuffle.
pub(crate) struct Stored<T> {
    pub sizes: Vec<Size>,
    place: Mutex<Place<T>>,
    codec: Option<Codec<T>>,
    last_used: AtomicU64,
    queued_at: AtomicU64,
    budget: Arc<Budget>,
    spill: Arc<SpillFolder>,
    metrics: Arc<Metrics>,
}

#[derive(Clone)]
enum Place<T> {
    Memory(Arc<(Vec<Vec<T>>, Reservation)>),
    Disk(Arc<[Extent]>),
    Gone,
}

impl<T: Data> Stored<T> {
    /// Takes in `parts`, whose sizes are `sizes`, and evicts what no longer fits.
    pub fn new(parts: Vec<Vec<T>>, sizes: Vec<Size>, policy: &Policy<T>, task: &Task) -> Result<Arc<Self>> {
        let (resources, bytes) = (&task.job.context.0, sizes.iter().map(|size| size.bytes).sum());
        let is_evictable = !matches!(policy.eviction, Eviction::Never);
        let mut reservation = Reservation::new(&resources.budget, &task.metrics, is_evictable);
        if is_evictable {
            reservation.set(bytes)
        } else {
            reservation.demand(bytes)?
        }
        let stored = Arc::new(Self {
            sizes,
            place: Mutex::new(Place::Memory(Arc::new((parts, reservation)))),
            codec: if let Eviction::Spill(codec) | Eviction::SpillNow(codec) = policy.eviction {
                Some(codec)
            } else {
                None
            },
            last_used: AtomicU64::new(0),
            queued_at: AtomicU64::new(0),
            budget: resources.budget.clone(),
            spill: resources.spill.clone(),
            metrics: task.metrics.clone(),
        });
        match policy.eviction {
            Eviction::SpillNow(_) => stored.evict()?,
            Eviction::Spill(_) | Eviction::Forget => {
                stored.budget.enqueue(&(stored.clone() as _), stored.budget.tick())
            }
            Eviction::Never => {}
        }
        stored.budget.make_room()?;
        Ok(stored)
    }

    pub fn size(&self) -> Size {
        self.sizes.iter().copied().sum()
    }

    /// A copy of one part, unless it is lost.
    pub fn read(&self, part: usize) -> Result<Option<Vec<T>>> {
        let place = self.place.lock().clone();
        match (place, self.codec) {
            (Place::Memory(held), _) => {
                self.last_used.store(self.budget.tick(), Relaxed);
                Ok(Some(held.0[part].clone()))
            }
            (Place::Disk(extents), Some(codec)) => extents[part].read().map(|bytes| (codec.decode)(&bytes)).transpose(),
            _ => Ok(None),
        }
    }

    /// [`Stored::read`] of a part that may be moved out, as nothing will read it again.
    pub fn take(&self, part: usize) -> Result<Option<Vec<T>>> {
        if let Place::Memory(held) = &mut *self.place.lock()
            && let Some((parts, reservation)) = Arc::get_mut(held)
        {
            reservation.set(reservation.bytes() - self.sizes[part].bytes);
            return Ok(Some(std::mem::take(&mut parts[part])));
        }
        self.read(part)
    }

    pub fn lose(&self) {
        *self.place.lock() = Place::Gone;
    }
}

impl<T: Data> Evictable for Stored<T> {
    fn last_used(&self) -> u64 {
        self.last_used.load(Relaxed)
    }

    fn queued_at(&self, tick: u64) {
        self.queued_at.store(tick, Relaxed);
    }

    fn evict(&self) -> Result<()> {
        let Place::Memory(held) = self.place.lock().clone() else { return Ok(()) };
        let Some(codec) = self.codec else {
            self.lose();
            return Ok(());
        };
        let (mut bytes, mut ends) = (Vec::with_capacity(held.1.bytes()), Vec::new());
        for part in &held.0 {
            (codec.encode)(part, &mut bytes)?;
            ends.push(bytes.len());
        }
        *self.place.lock() = Place::Disk(self.spill.write(&bytes, &ends)?.into());
        self.metrics.spilled_bytes.fetch_add(bytes.len(), Relaxed);
        Ok(())
    }
}

impl<T> Drop for Stored<T> {
    fn drop(&mut self) {
        self.budget.dequeue(*self.queued_at.get_mut());
    }
}

//! One budget for all that steps keep between chunks.
//!
//! Memory is either *stored*, in blocks that any thread may evict to make room, or *reserved* by a step that is using
//! it. Steps keep within fixed parts of the limit, so nobody ever waits for memory, and what a step decides does not
//! depend on what other jobs are doing. After some [overhead](OVERHEAD), those parts are:
//!
//! | Part | For |
//! |---|---|
//! | up to a half | broadcast values; a join whose groups do not fit is partitioned instead |
//! | a quarter | the working state of the running tasks, in equal [shares](Budget::share) |
//! | what those leave of three quarters | stored blocks; the least recently used go first |
//! | the last quarter | chunks in flight, and copies that last for a moment |

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::metrics::Metrics;
use crate::{Error, Result};

/// Working state up to this size is never refused, however small the limit: a task needs room for a few chunks.
const ALWAYS_GRANTED: usize = 16 << 20;

/// What a process holds outside any step: its code, files' footers and pages, and blocks that the allocator has not
/// yet given back. A small limit sets two fifths aside instead.
const OVERHEAD: usize = 100_000_000;

/// Stored data that can leave memory.
pub(crate) trait Evictable: Send + Sync {
    /// The [tick](Budget::tick) of the last read.
    fn last_used(&self) -> u64;

    /// Notes the place that it now has in the queue.
    fn queued_at(&self, tick: u64);

    fn evict(&self) -> Result<()>;
}

pub(crate) struct Budget {
    limit: usize,
    /// The limit less the overhead.
    usable: usize,
    threads: usize,
    reserved: AtomicUsize,
    stored: AtomicUsize,
    clock: AtomicU64,
    /// By when each was last used, as far as the queue knows.
    queue: Mutex<BTreeMap<u64, Weak<dyn Evictable>>>,
}

impl Budget {
    pub fn new(limit: usize, threads: usize) -> Self {
        let (reserved, stored, clock, queue) = Default::default();
        Self { limit, usable: limit - OVERHEAD.min(limit / 5 * 2), threads, reserved, stored, clock, queue }
    }

    pub fn used(&self) -> usize {
        self.reserved.load(Relaxed) + self.stored.load(Relaxed)
    }

    /// The working state that each task should keep within.
    pub fn share(&self) -> usize {
        self.usable / 4 / self.threads
    }

    /// Whether the steps at work hold so much that no more of them should start than must.
    pub fn is_tight(&self) -> bool {
        self.reserved.load(Relaxed) + self.share() > self.usable / 2
    }

    /// A number that is greater at each call.
    pub fn tick(&self) -> u64 {
        self.clock.fetch_add(1, Relaxed) + 1
    }

    pub fn enqueue(&self, block: &Arc<dyn Evictable>, tick: u64) {
        block.queued_at(tick);
        self.queue.lock().insert(tick, Arc::downgrade(block));
    }

    pub fn dequeue(&self, tick: u64) {
        self.queue.lock().remove(&tick);
    }

    /// Evicts blocks until the budget is kept or none is left.
    pub fn make_room(&self) -> Result<()> {
        while self.used() > self.usable / 4 * 3 {
            let Some((tick, oldest)) = self.queue.lock().pop_first() else { break };
            match oldest.upgrade() {
                Some(block) if block.last_used() > tick => self.enqueue(&block, block.last_used()),
                Some(block) => block.evict().inspect_err(|_| self.enqueue(&block, tick))?,
                None => {}
            }
        }
        Ok(())
    }
}

/// Bytes of the budget that one step holds. Dropping it gives them back.
pub struct Reservation {
    budget: Arc<Budget>,
    metrics: Arc<Metrics>,
    bytes: usize,
    is_stored: bool,
}

impl Reservation {
    pub(crate) fn new(budget: &Arc<Budget>, metrics: &Arc<Metrics>, is_stored: bool) -> Self {
        Self { budget: budget.clone(), metrics: metrics.clone(), bytes: 0, is_stored }
    }

    /// Holds `bytes` in all, evicting stored blocks if it must. It never waits: if there is no room, it fails.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let before = self.bytes;
        if bytes > before.max(ALWAYS_GRANTED).max(2 * self.budget.share()) {
            self.demand(bytes)?;
        }
        self.set(bytes);
        if bytes > before { self.budget.make_room() } else { Ok(()) }
    }

    /// Holds `bytes` more.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.resize(self.bytes + bytes)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Holds `bytes`, if the limit leaves that much.
    pub(crate) fn demand(&mut self, bytes: usize) -> Result<()> {
        let (step, limit) = (self.metrics.name, self.budget.limit);
        if self.try_resize(bytes, limit) { Ok(()) } else { Err(Error::OutOfMemory { step, limit }.into()) }
    }

    /// Holds `bytes` for a broadcast value, if that part of the budget has room.
    pub(crate) fn try_for_broadcast(&mut self, bytes: usize) -> Result<bool> {
        let fits = self.try_resize(bytes, self.budget.usable / 2);
        self.budget.make_room().map(|()| fits)
    }

    /// Grows, unless that would take all the reservations together beyond `most`.
    fn try_resize(&mut self, bytes: usize, most: usize) -> bool {
        let (reserved, change) = (&self.budget.reserved, bytes.wrapping_sub(self.bytes));
        let grown = |total: usize| Some(total.wrapping_add(change)).filter(|total| bytes == 0 || *total <= most);
        let fits = reserved.try_update(Relaxed, Relaxed, grown).is_ok();
        if fits {
            self.record(bytes);
        }
        fits
    }

    /// Accounts for memory that is already in use.
    pub(crate) fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            let total = if self.is_stored { &self.budget.stored } else { &self.budget.reserved };
            total.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.record(bytes);
        }
    }

    fn record(&mut self, bytes: usize) {
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        self.metrics.peak_bytes.fetch_max(self.metrics.bytes.fetch_add(change, Relaxed).wrapping_add(change), Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set(0);
    }
}

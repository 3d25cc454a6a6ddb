//! One budget for all the state that steps keep between chunks.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::metrics::Metrics;
use crate::{Error, Result};

pub(crate) struct Budget {
    limit: usize,
    used: AtomicUsize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: AtomicUsize::new(0) }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }
}

/// Bytes of the budget that one step holds. Dropping it gives them back.
pub struct Reservation {
    budget: Arc<Budget>,
    metrics: Arc<Metrics>,
    bytes: usize,
}

impl Reservation {
    pub(crate) fn new(budget: Arc<Budget>, metrics: Arc<Metrics>) -> Self {
        Self { budget, metrics, bytes: 0 }
    }

    /// Holds `bytes` in all. It never waits: if the budget has no room, it fails and holds what it did.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        if bytes <= self.bytes {
            self.shrink_to(bytes);
            return Ok(());
        }
        let (more, limit) = (bytes - self.bytes, self.budget.limit);
        let within_limit = |used: usize| used.checked_add(more).filter(|total| *total <= limit);
        let refused = |_| Error::OutOfMemory { step: self.metrics.name, limit };
        self.budget.used.fetch_update(Relaxed, Relaxed, within_limit).map_err(refused)?;
        self.metrics.peak_bytes.fetch_max(self.metrics.bytes.fetch_add(more, Relaxed) + more, Relaxed);
        self.bytes = bytes;
        Ok(())
    }

    /// Holds `bytes` more.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.resize(self.bytes + bytes)
    }

    fn shrink_to(&mut self, bytes: usize) {
        if bytes < self.bytes {
            self.budget.used.fetch_sub(self.bytes - bytes, Relaxed);
            self.metrics.bytes.fetch_sub(self.bytes - bytes, Relaxed);
            self.bytes = bytes;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

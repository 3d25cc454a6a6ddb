//! The last stage of a job: partitions computed in parallel, and handed to the caller in order.
//!
//! Only a window of partitions is under way at once, and each buffers a few chunks. A task whose buffer is full
//! leaves its iterator in its slot and frees the thread; the caller resumes it after taking chunks out.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};

use crate::context::Job;
use crate::error::catching_panics;
use crate::lineage::{Dependency, Layout};
use crate::rdd::{Held, Operator};
use crate::{Cancellation, Chunks, Data, DependencyKind, Error, Rdd, Result, Step, Task};

const PARTITIONS_PER_THREAD: usize = 3;
const BUFFERED_CHUNKS: usize = 32;

/// The chunks of an RDD, in order. Dropping it stops the work.
pub struct Stream<T> {
    rdd: Rdd<T>,
    job: Job,
    stop: Cancellation,
    /// The partitions under way. The first is the one being read.
    window: VecDeque<Arc<Slot<T>>>,
    admitted: usize,
}

struct Slot<T> {
    state: Mutex<SlotState<T>>,
    changed: Condvar,
}

struct SlotState<T> {
    buffer: VecDeque<Result<Vec<T>>>,
    parked: Option<Chunks<T>>,
    is_finished: bool,
}

impl<T: Send + 'static> Rdd<T> {
    /// Runs every stage but the last, and starts to stream that one.
    pub fn stream(&self, cancellation: Cancellation) -> Result<Stream<T>, Error> {
        if self.context().pool.current_thread_index().is_some() {
            return Err(Error::NestedAction);
        }
        let job = Job { context: self.context().clone(), cancellations: [cancellation].into() };
        job.prepare(self.lineage())?;
        Ok(Stream::new(self.clone(), &job))
    }

    /// One partition with the leading chunks, as many as it takes to reach `rows`. Later partitions never run.
    pub fn leading(&self, step: Step<T>, rows: usize) -> Self
    where
        T: Data,
    {
        Rdd::new(self.context(), step, None, Leading { parent: self.clone(), rows, held: OnceLock::new() })
    }
}

impl<T: Send + 'static> Stream<T> {
    fn new(rdd: Rdd<T>, job: &Job) -> Self {
        let stop = Cancellation::default();
        Self { rdd, job: job.stoppable(&stop), stop, window: VecDeque::new(), admitted: 0 }
    }

    /// Fills the window from the wave that is being read.
    fn admit(&mut self) {
        let reading = self.admitted - self.window.len();
        let wave_end = self.rdd.layout().waves().find(|wave| wave.contains(&reading)).map_or(reading, |wave| wave.end);
        while self.admitted < wave_end.min(reading + PARTITIONS_PER_THREAD * self.job.context.threads()) {
            let state = SlotState { buffer: VecDeque::new(), parked: None, is_finished: false };
            let slot = Arc::new(Slot { state: Mutex::new(state), changed: Condvar::new() });
            let (rdd, job, partition) = (self.rdd.clone(), self.job.clone(), self.admitted);
            self.spawn(&slot, move || job.check().and_then(|()| rdd.read(partition, &job)));
            self.window.push_back(slot);
            self.admitted += 1;
        }
    }

    fn spawn(&self, slot: &Arc<Slot<T>>, open: impl FnOnce() -> Result<Chunks<T>> + Send + 'static) {
        let slot = slot.clone();
        self.job.context.pool.spawn_fifo(move || {
            let is_finished = catching_panics(|| slot.fill(open()?)).unwrap_or_else(|failure| {
                slot.state.lock().buffer.push_back(Err(failure));
                true
            });
            if is_finished {
                slot.state.lock().is_finished = true;
                slot.changed.notify_one();
            }
        });
    }

    fn next_chunk(&mut self) -> Option<Result<Vec<T>>> {
        loop {
            self.admit();
            let slot = self.window.front()?.clone();
            let mut state = slot.state.lock();
            slot.changed.wait_while(&mut state, |state| state.buffer.is_empty() && !state.is_finished);
            let Some(chunk) = state.buffer.pop_front() else {
                self.window.pop_front();
                continue;
            };
            let has_room = state.buffer.len() <= BUFFERED_CHUNKS / 2;
            if let Some(chunks) = state.parked.take_if(|_| has_room) {
                self.spawn(&slot, move || Ok(chunks));
            }
            if chunk.is_err() {
                self.stop.cancel();
            }
            return Some(chunk);
        }
    }
}

impl<T> Slot<T> {
    /// Buffers chunks until they end, which it tells, or until the buffer is full.
    fn fill(&self, mut chunks: Chunks<T>) -> Result<bool> {
        while let Some(chunk) = chunks.next().transpose()? {
            let mut state = self.state.lock();
            state.buffer.push_back(Ok(chunk));
            self.changed.notify_one();
            if state.buffer.len() >= BUFFERED_CHUNKS {
                state.parked = Some(chunks);
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl<T: Send + 'static> Iterator for Stream<T> {
    type Item = Result<Vec<T>, Error>;

    /// Nothing follows an error.
    fn next(&mut self) -> Option<Self::Item> {
        if self.stop.is_cancelled() { None } else { Some(self.next_chunk()?.map_err(Error::from)) }
    }
}

impl<T> Drop for Stream<T> {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

struct Leading<T> {
    parent: Rdd<T>,
    rows: usize,
    held: OnceLock<Arc<Held<T>>>,
}

impl<T: Data> Operator<T> for Leading<T> {
    fn parents(&self) -> Vec<Dependency> {
        vec![self.parent.dependency(DependencyKind::Shuffle)]
    }

    fn resolve(&self, task: &Task) -> Result<Layout> {
        let (mut stream, measure, mut rows) = (Stream::new(self.parent.clone(), &task.job), self.parent.measure(), 0);
        let wanted = std::iter::from_fn(|| {
            let chunk = (rows < self.rows).then(|| stream.next_chunk())??;
            rows += chunk.as_deref().map_or(0, |chunk| measure.rows_of(chunk));
            Some(chunk)
        });
        let held = Held::all(wanted, measure, task)?;
        self.held.get_or_init(|| Arc::new(held));
        Ok(Layout::of(1))
    }

    fn compute(&self, _: usize, _: &Task) -> Result<Chunks<T>> {
        Ok(self.held.get().expect("the RDD is resolved").replay())
    }
}

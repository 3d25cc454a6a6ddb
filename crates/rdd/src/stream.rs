//! The last stage of a job: partitions computed in parallel, and handed to the caller in order.
//!
//! Only a window of partitions is under way at once, and each buffers a few chunks. A task whose buffer is full
//! leaves its iterator in its slot and frees the thread; the caller resumes it after taking chunks out. A task that
//! is tried again passes over the rows that it has already given.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};

use crate::attempt::Attempt;
use crate::context::Job;
use crate::lineage::{Dependency, Layout};
use crate::rdd::Operator;
use crate::storage::{Keeper, Kept};
use crate::{Cancellation, Chunks, Codec, Data, DependencyKind, Error, Rdd, Result, Step, Task};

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
    /// Each chunk with its bytes.
    buffer: VecDeque<(Result<Vec<T>>, usize)>,
    parked: Option<Producer<T>>,
    is_finished: bool,
}

/// The task for one partition.
struct Producer<T> {
    rdd: Rdd<T>,
    job: Job,
    partition: usize,
    attempt: Attempt,
    chunks: Option<Chunks<T>>,
    rows_given: usize,
    reorderings: u64,
}

impl<T: Send + 'static> Rdd<T> {
    /// Runs every stage but the last, and starts to stream that one.
    pub fn stream(&self, cancellation: Cancellation) -> Result<Stream<T>, Error> {
        Ok(Stream::new(self.clone(), &self.start_job(cancellation)?))
    }

    /// One partition with the leading chunks, from the start of `rows` until they reach its end. Later partitions never run.
    pub fn leading(&self, step: Step<T>, codec: Codec<T>, rows: Range<usize>) -> Self
    where
        T: Data,
    {
        let parent = self.collected_in(self.context(), codec, rows.end);
        Rdd::new(self.context(), step, None, Leading { parent, codec, rows, kept: OnceLock::new() })
    }
}

impl<T: Send + 'static> Stream<T> {
    fn new(rdd: Rdd<T>, job: &Job) -> Self {
        let stop = Cancellation::default();
        Self { rdd, job: job.stoppable(&stop), stop, window: VecDeque::new(), admitted: 0 }
    }

    /// Fills the window from the wave that is being read. It opens gradually, since the reader may want only a few rows.
    fn admit(&mut self) {
        let (reading, threads) = (self.admitted - self.window.len(), self.job.threads());
        let wave_end = self.rdd.layout().waves().find(|wave| wave.contains(&reading)).map_or(reading, |wave| wave.end);
        let most = if self.job.context.0.budget.is_tight() { threads } else { PARTITIONS_PER_THREAD * threads };
        while self.admitted < wave_end.min(reading + most.min(threads + reading)) {
            let state = SlotState { buffer: VecDeque::new(), parked: None, is_finished: false };
            let slot = Arc::new(Slot { state: Mutex::new(state), changed: Condvar::new() });
            let (rdd, job, partition) = (self.rdd.clone(), self.job.clone(), self.admitted);
            let (attempt, reorderings) = (Attempt::default(), job.context.reorderings());
            self.spawn(&slot, Producer { rdd, job, partition, attempt, chunks: None, rows_given: 0, reorderings });
            self.window.push_back(slot);
            self.admitted += 1;
        }
    }

    fn spawn(&self, slot: &Arc<Slot<T>>, producer: Producer<T>) {
        let (slot, metrics) = (slot.clone(), self.rdd.label().metrics.clone());
        let fill = move || metrics.span(|| slot.fill(producer));
        if self.job.is_inline { fill() } else { self.job.context.0.pool.spawn_fifo(fill) }
    }

    fn next_chunk(&mut self) -> Option<Result<Vec<T>>> {
        loop {
            self.admit();
            let slot = self.window.front()?.clone();
            let mut state = slot.state.lock();
            slot.changed.wait_while(&mut state, |state| state.buffer.is_empty() && !state.is_finished);
            let Some((chunk, _)) = state.buffer.pop_front() else {
                self.window.pop_front();
                continue;
            };
            let has_room = !state.is_full(2, &self.job);
            let resumed = state.parked.take_if(|_| has_room);
            drop(state);
            if let Some(producer) = resumed {
                self.spawn(&slot, producer);
            }
            if chunk.is_err() {
                self.stop.cancel();
            }
            return Some(chunk);
        }
    }
}

impl<T> SlotState<T> {
    /// Whether the buffer would be full if it held `times` as much.
    fn is_full(&self, times: usize, job: &Job) -> bool {
        let bytes: usize = self.buffer.iter().map(|(_, bytes)| bytes).sum();
        times * self.buffer.len() >= BUFFERED_CHUNKS
            || times * bytes > job.context.0.budget.share() / PARTITIONS_PER_THREAD
    }
}

impl<T: Send + 'static> Slot<T> {
    /// Buffers chunks until they end or the buffer is full.
    fn fill(&self, mut producer: Producer<T>) {
        let failure = loop {
            let chunk = match producer.next() {
                Ok(Some(chunk)) => chunk,
                Ok(None) => break None,
                Err(failure) => break Some(failure),
            };
            let bytes = (producer.rdd.measure().bytes)(&chunk);
            let mut state = self.state.lock();
            state.buffer.push_back((Ok(chunk), bytes));
            self.changed.notify_one();
            if state.is_full(1, &producer.job) {
                state.parked = Some(producer);
                return;
            }
        };
        // The reader must find the task's effects committed, and its memory free.
        drop(producer.chunks);
        producer.attempt.commit();
        drop((producer.rdd, producer.job));
        let mut state = self.state.lock();
        state.buffer.extend(failure.map(|failure| (Err(failure), 0)));
        state.is_finished = true;
        self.changed.notify_one();
    }
}

impl<T: Send + 'static> Producer<T> {
    fn next(&mut self) -> Result<Option<Vec<T>>> {
        let Self { rdd, job, partition, attempt, chunks, rows_given, reorderings } = self;
        loop {
            let job = attempt.of(job);
            let outcome = attempt.run(|| {
                job.check()?;
                let chunks = match chunks {
                    Some(chunks) => chunks,
                    None => chunks.insert(rdd.measure().resume(rdd.read(*partition, &job)?, *rows_given)),
                };
                chunks.next().transpose()
            });
            let is_same_order = job.context.reorderings() == *reorderings;
            match outcome {
                Ok(_) if !is_same_order && *rows_given > 0 && attempt.is_retry() => return Err(Error::Lost.into()),
                Ok(chunk) => {
                    if *rows_given == 0 {
                        *reorderings = job.context.reorderings();
                    }
                    *rows_given += chunk.as_deref().map_or(0, |chunk| rdd.measure().rows_of(chunk));
                    return Ok(chunk);
                }
                Err(failure) if *rows_given > 0 && !rdd.label().is_repeatable => return Err(failure),
                Err(failure) => attempt.retry_after(failure)?,
            }
            *chunks = None;
        }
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
    codec: Codec<T>,
    rows: Range<usize>,
    kept: OnceLock<Kept<T>>,
}

impl<T: Data> Operator<T> for Leading<T> {
    fn parents(&self) -> Vec<Dependency> {
        vec![self.parent.dependency(DependencyKind::Shuffle)]
    }

    fn resolve(&self, task: &Task) -> Result<Layout> {
        let (mut stream, policy, mut rows) = (Stream::new(self.parent.clone(), &task.job), self.codec.into(), 0);
        let mut keeper = Keeper::new(&policy, task);
        while rows < self.rows.end
            && let Some(chunk) = stream.next_chunk().transpose()?
        {
            let mut unwanted = self.rows.start.saturating_sub(rows);
            rows += self.codec.measure.rows_of(&chunk);
            keeper.push(self.codec.measure.skip_rows(chunk, &mut unwanted))?;
        }
        let kept = keeper.finish()?;
        self.kept.get_or_init(|| kept);
        Ok(Layout::of(1))
    }

    fn compute(&self, _: usize, task: &Task) -> Result<Chunks<T>> {
        let parent = self.parent.clone();
        let again = self.parent.label().is_repeatable.then(|| {
            let (kept, start, measure) =
                (self.kept.get().map_or(0, |kept| kept.size().rows), self.rows.start, self.codec.measure);
            Box::new(move |task: &Task| {
                Ok(measure.resume(first_rows(parent, start.saturating_add(kept), &task.job), start))
            }) as _
        });
        Ok(self.kept.get().expect("the RDD is resolved").read(task, again))
    }
}

/// The chunks up to `rows`, computed on the calling thread.
fn first_rows<T: Data>(rdd: Rdd<T>, rows: usize, job: &Job) -> Chunks<T> {
    let (measure, mut left) = (rdd.measure(), rows);
    let mut stream = Stream::new(rdd, &Job { is_inline: true, ..job.clone() });
    Box::new(std::iter::from_fn(move || {
        let chunk = (left > 0).then(|| stream.next_chunk())??;
        left = left.saturating_sub(chunk.as_deref().map_or(left, |chunk| measure.rows_of(chunk)));
        Some(chunk)
    }))
}

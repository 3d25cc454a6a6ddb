//! The reduce side's input: its share of what the map tasks stored, with their recovery if some of it is lost.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::Buckets;
use super::writer::{Run, Splitter, Writer};
use crate::attempt::without_effects;
use crate::error::transient;
use crate::storage::Size;
use crate::{Chunks, Data, Error, Result, Task};

/// Keys that have stayed together under so many seeds are the same key.
const MOST_LEVELS: u32 = 5;
const FANOUT: Range<usize> = 2..64;
/// Splitting fewer rows than this saves less memory than it takes.
const FEWEST_ROWS_TO_SPLIT: usize = 64;

/// Runs one map task again.
type Rerun<B> = dyn Fn(usize, &Task) -> Result<Vec<Run<B>>> + Send + Sync;

/// The runs of each map task.
pub(super) struct Outputs<B> {
    tasks: Vec<Mutex<Arc<[Run<B>]>>>,
    splitter: Splitter<B>,
    rerun: Option<Box<Rerun<B>>>,
}

/// What one reducer takes.
#[derive(Clone)]
pub(super) enum Selection {
    All,
    Buckets(Range<usize>),
    /// Whole runs, by task and place.
    Runs(Vec<(usize, usize)>),
}

impl<B: Data> Outputs<B> {
    pub fn new(tasks: Vec<Vec<Run<B>>>, splitter: Splitter<B>, rerun: Option<Box<Rerun<B>>>) -> Arc<Self> {
        Arc::new(Self { tasks: tasks.into_iter().map(|runs| Mutex::new(runs.into())).collect(), splitter, rerun })
    }

    pub fn select(self: &Arc<Self>, selection: &Selection) -> Blocks<B> {
        let seen: Arc<[_]> = self.tasks.iter().map(|runs| runs.lock().clone()).collect();
        let every_run = || (0..).zip(&*seen).flat_map(|(task, runs)| (0..runs.len()).map(move |run| (task, run)));
        let places: Vec<_> =
            if let Selection::Runs(places) = selection { places.clone() } else { every_run().collect() };
        let parts_of = |(task, run): (usize, usize)| {
            let contents = &seen[task][run].contents;
            let parts = match (selection, &contents.buckets) {
                (Selection::Buckets(wanted), Some(buckets)) => {
                    let first_from = |bound| buckets.partition_point(|bucket| *bucket < bound);
                    first_from(wanted.start)..first_from(wanted.end)
                }
                _ => 0..contents.sizes.len(),
            };
            parts.map(move |part| Part { task, run, part })
        };
        let parts: Arc<[Part]> = places.into_iter().flat_map(parts_of).collect();
        let size = parts.iter().map(|at| seen[at.task][at.run].contents.sizes[at.part]).sum();
        Blocks { outputs: self.clone(), seen, parts, size, level: 0 }
    }

    /// The runs that replace `lost`. Two readers may both compute them, since neither may wait for the other.
    fn recover(&self, output: usize, lost: &Arc<[Run<B>]>, task: &Task) -> Result<Arc<[Run<B>]>> {
        if Arc::ptr_eq(&self.tasks[output].lock(), lost) {
            let rerun = self.rerun.as_ref().ok_or(Error::Lost)?;
            let fresh: Arc<[_]> = without_effects(|| rerun(output, &task.recovering()))?.into();
            if !are_shaped_alike(&fresh, lost) {
                // Reducers that take whole runs have nothing to find their keys by.
                if lost.iter().any(|run| run.contents.key_range.is_some()) {
                    return Err(Error::Lost.into());
                }
                task.job.context.0.reorderings.fetch_add(1, Relaxed);
            }
            let mut current = self.tasks[output].lock();
            if Arc::ptr_eq(&current, lost) {
                *current = fresh;
            }
        }
        Ok(self.tasks[output].lock().clone())
    }
}

fn are_shaped_alike<B>(a: &[Run<B>], b: &[Run<B>]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.contents.is_shaped_like(&b.contents))
}

#[derive(Clone, Copy)]
struct Part {
    task: usize,
    run: usize,
    part: usize,
}

/// The blocks for one reducer, in the order of the tasks that sent them. They can be read more than once.
#[derive(Clone)]
pub struct Blocks<B> {
    outputs: Arc<Outputs<B>>,
    /// The tasks' runs as they were when `parts` was listed.
    seen: Arc<[Arc<[Run<B>]>]>,
    parts: Arc<[Part]>,
    size: Size,
    /// How often they have been split again.
    level: u32,
}

impl<B: Data> Blocks<B> {
    /// How many rows they stand for.
    pub fn rows(&self) -> usize {
        self.size.rows
    }

    /// About how much memory they would take.
    pub fn bytes(&self) -> usize {
        self.size.bytes
    }

    /// A copy of them, a few at a time.
    pub fn read(&self, task: &Task) -> Chunks<B> {
        let (blocks, task, mut runs) = (self.clone(), task.clone(), self.seen.to_vec());
        let mut may_strike = task.job.may_fail && self.outputs.rerun.is_some();
        Box::new((0..self.parts.len()).map(move |index| {
            let Part { task: output, run, part } = blocks.parts[index];
            task.check_cancelled()?;
            if may_strike && task.job.context.0.faults.strikes() {
                runs[output][run].stored.lose();
                may_strike = false;
            }
            loop {
                if let Some(blocks) = runs[output][run].stored.read(part)? {
                    return Ok(blocks);
                }
                runs[output] = blocks.outputs.recover(output, &runs[output], &task)?;
                if !are_shaped_alike(&runs[output], &blocks.seen[output]) {
                    return Err(transient("a shuffle's blocks were lost while they were read"));
                }
            }
        }))
    }

    /// The same blocks in smaller buckets under a new seed, unless that cannot part them.
    pub(crate) fn split_again(&self, task: &Task) -> Result<Option<Vec<Self>>> {
        if self.level == MOST_LEVELS || self.rows() < FEWEST_ROWS_TO_SPLIT {
            return Ok(None);
        }
        let count = (self.bytes() / (task.share() / 4).max(1)).clamp(FANOUT.start, FANOUT.end);
        let (whole, buckets) = (self.clone(), Buckets { count, seed: self.level + 1 });
        let split = move |_, task: &Task| {
            let splitter = &whole.outputs.splitter;
            let mut writer = Writer::new(splitter, Some(buckets), task)?;
            whole.read(task).try_for_each(|blocks| writer.push(None, blocks?))?;
            Run::all_split(writer.finish()?, splitter, buckets, task)
        };
        let outputs = Outputs::new(vec![split(0, task)?], self.outputs.splitter.clone(), Some(Box::new(split)));
        let bucket = |bucket| {
            let blocks = outputs.select(&Selection::Buckets(bucket..bucket + 1));
            let is_mostly_one_key = blocks.rows() > self.rows() / 16 * 15;
            Self { level: if is_mostly_one_key { MOST_LEVELS } else { buckets.seed }, ..blocks }
        };
        Ok(Some((0..count).map(bucket).filter(|blocks| blocks.rows() > 0).collect()))
    }
}

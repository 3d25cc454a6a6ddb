//! Runs the stages of a lineage in order, each on all the threads.
//!
//! A stage runs when the node that it feeds is prepared. So a node's partitions are settled only after its parents
//! have run, and can depend on their real sizes and keys.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hashbrown::HashSet;
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::attempt::Attempt;
use crate::context::Job;
use crate::error::catching_panics;
use crate::lineage::Lineage;
use crate::{Cancellation, DependencyKind, Error, JobGroup, Rdd, Result};

/// The partitions of one task: first those that an attempt before claimed, then more for as long as any are left.
pub(crate) struct Claims<'a> {
    unclaimed: &'a AtomicUsize,
    end: usize,
    /// How many partitions in a row each claim takes.
    stride: usize,
    pub claimed: Vec<usize>,
    given: usize,
}

impl Iterator for Claims<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        if self.given == self.claimed.len() {
            let first = self.unclaimed.fetch_add(self.stride, Relaxed);
            self.claimed.extend(first..self.end.min(first + self.stride));
        }
        self.claimed.get(self.given).copied().inspect(|_| self.given += 1)
    }
}

/// How the partitions of a stage are dealt to its tasks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dealing {
    /// A task for each partition.
    Singly,
    /// A few tasks for each thread, each with a stretch of partitions, so that the tasks' order is theirs.
    InStretches,
    /// A task for each thread, which claims partitions one by one.
    OnDemand,
}

const STRETCHES_PER_THREAD: usize = 4;

impl<T: Send + 'static> Rdd<T> {
    /// Starts an action: runs every stage but the last.
    pub(crate) fn start_job(&self, cancellation: Cancellation) -> Result<Job, Error> {
        if Attempt::is_running() {
            return Err(Error::NestedAction);
        }
        let mut job = Job::new(self.context(), cancellation);
        if let Some(group) = JobGroup::join(self.lineage()) {
            job = job.stoppable(&group.cancellation);
        }
        job.prepare(self.lineage())?;
        Ok(job)
    }

    /// Runs the stage that ends with this RDD, and gives the result of each task in the order of their partitions.
    pub(crate) fn run_stage<R: Send>(
        &self,
        job: &Job,
        dealing: Dealing,
        task: impl Fn(&mut Claims, &Job) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (metrics, results) = (&self.label().metrics, Mutex::new(Vec::new()));
        for wave in self.layout().waves() {
            job.run_wave(wave, dealing, &|claims, job| {
                let result = metrics.span(|| task(claims, job))?;
                results.lock().push((claims.claimed.first().copied(), result));
                Ok(())
            })?;
        }
        let mut results = results.into_inner();
        results.sort_by_key(|(first, _)| *first);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// `task` of each partition, in their order.
    pub(crate) fn run_each<R: Send>(
        &self,
        job: &Job,
        task: impl Fn(usize, &Job) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.run_stage(job, Dealing::Singly, |claims, job| task(claims.claimed[0], job))
    }
}

type RunTask<'a> = dyn Fn(&mut Claims, &Job) -> Result<()> + Sync + 'a;

impl Job {
    /// Prepares `last` and all that it needs, parents first.
    pub fn prepare(&self, last: Arc<dyn Lineage>) -> Result<()> {
        let needs = |node: &Arc<dyn Lineage>| if node.is_materialised() { Vec::new() } else { node.dependencies() };
        let mut seen = HashSet::new();
        // Each node on the way down, with its dependencies and how many of them are done.
        let mut path = vec![(needs(&last), last, 0)];
        while let Some((mut dependencies, node, done)) = path.pop() {
            if done > 0 && dependencies[done - 1].kind == DependencyKind::Broadcast {
                dependencies = needs(&node);
            }
            match dependencies.get(done).map(|next| next.parent.clone()) {
                Some(next) => {
                    path.push((dependencies, node, done + 1));
                    path.extend(seen.insert(next.identity()).then(|| (needs(&next), next, 0)));
                }
                None => self.check().and_then(|()| catching_panics(|| node.prepare(self)))?,
            }
        }
        Ok(())
    }

    /// Runs tasks until every partition of the wave is done. The first to fail for good stops the others.
    fn run_wave(&self, Range { start, end }: Range<usize>, dealing: Dealing, task: &RunTask) -> Result<()> {
        let (stop, first_failure, unclaimed) = (Cancellation::default(), Mutex::new(None), AtomicUsize::new(start));
        let (job, threads) = (self.stoppable(&stop), self.threads().min(end - start));
        let stride = match dealing {
            Dealing::InStretches => (end - start).div_ceil(STRETCHES_PER_THREAD * threads),
            _ => 1,
        };
        let work = |_| {
            loop {
                let mut claims = Claims { unclaimed: &unclaimed, end, stride, claimed: Vec::new(), given: 0 };
                if stop.is_cancelled() || claims.next().is_none() {
                    return;
                }
                if dealing != Dealing::OnDemand {
                    (claims.end, claims.stride) = (0, 0);
                }
                let outcome = job.with_retries(|job| {
                    claims.given = 0;
                    task(&mut claims, job)
                });
                if let Err(failure) = outcome {
                    first_failure.lock().get_or_insert(failure);
                    stop.cancel();
                }
            }
        };
        // Waking another thread takes longer than a small stage does.
        match threads {
            1 => work(0),
            _ => self.context.0.pool.install(|| (0..threads).into_par_iter().with_max_len(1).for_each(work)),
        }
        first_failure.into_inner().map_or(Ok(()), Err)
    }
}

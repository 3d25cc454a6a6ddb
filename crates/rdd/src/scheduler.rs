//! Runs the stages of a lineage in order, each on all the threads.
//!
//! A stage runs when the node that it feeds is prepared. So a node's partitions are settled only after its parents
//! have run, and can depend on their real sizes and keys.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hashbrown::HashSet;
use rayon::prelude::*;

use crate::Result;
use crate::context::Job;
use crate::error::catching_panics;
use crate::lineage::{Layout, Lineage, identity};

/// The partitions of a wave that no task has taken yet.
pub(crate) struct Claims {
    next: AtomicUsize,
    end: usize,
}

impl Iterator for &Claims {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        Some(self.next.fetch_add(1, Relaxed)).filter(|partition| *partition < self.end)
    }
}

impl Job {
    /// Prepares `last` and all that it needs, parents first.
    pub fn prepare(&self, last: Arc<dyn Lineage>) -> Result<()> {
        let mut seen = HashSet::new();
        // Each node on the way down, with how many of its dependencies are done.
        let mut path = vec![(last, 0)];
        while let Some((node, done)) = path.pop() {
            match node.dependencies().into_iter().nth(done).filter(|_| !node.is_materialised()) {
                Some(next) => {
                    path.push((node, done + 1));
                    path.extend(seen.insert(identity(&next.parent)).then_some((next.parent, 0)));
                }
                None => self.check().and_then(|()| catching_panics(|| node.prepare(self)))?,
            }
        }
        Ok(())
    }

    /// Runs one task on each thread, wave after wave. Each claims partitions until none is left, or one has failed.
    pub fn run_claiming<R: Send>(&self, layout: &Layout, task: impl Fn(&Claims) -> Result<R> + Sync) -> Result<Vec<R>> {
        let mut results = Vec::new();
        for Range { start, end } in layout.waves() {
            let claims = Claims { next: AtomicUsize::new(start), end };
            let run = |_| catching_panics(|| task(&claims)).inspect_err(|_| claims.next.store(end, Relaxed));
            let tasks = (0..self.context.threads().min(end - start)).into_par_iter().with_max_len(1);
            results.extend(self.context.pool.install(|| tasks.map(run).collect::<Result<Vec<R>>>())?);
        }
        Ok(results)
    }

    /// `task` of each partition, in their order.
    pub fn run_each<R: Send>(&self, layout: &Layout, task: impl Fn(usize) -> Result<R> + Sync) -> Result<Vec<R>> {
        let numbered = |claims: &Claims| claims.map(|partition| Ok((partition, task(partition)?))).collect();
        let mut results: Vec<(usize, R)> =
            self.run_claiming::<Vec<_>>(layout, numbered)?.into_iter().flatten().collect();
        results.sort_unstable_by_key(|(partition, _)| *partition);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

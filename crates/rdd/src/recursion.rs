//! An RDD that grows by rounds, each computed from the one before, until a round is empty.
//!
//! Each round is a job of its own, whose input is the last round's stored rows. So the lineage is cut every round, and
//! what is lost cannot be computed again.

use std::sync::OnceLock;

use crate::context::Job;
use crate::lineage::{Dependency, Layout};
use crate::rdd::Operator;
use crate::storage::{Keeper, Kept};
use crate::{Chunks, Codec, Data, DependencyKind, Gathered, Rdd, Result, Step, Task};

/// One run of a recursion.
pub trait Recursion<T>: Send {
    /// Those of a round's elements that count as new.
    fn admit(&mut self, chunk: Vec<T>) -> Result<Vec<T>>;

    /// The round after `last`.
    fn next_round(&mut self, last: Rdd<T>) -> Result<Rdd<T>>;
}

type Start<T> = dyn Fn(&Task) -> Result<Box<dyn Recursion<T>>> + Send + Sync;

impl<T: Data> Rdd<T> {
    /// These elements, then those of each later round.
    ///
    /// If it is `lazy`, a round runs only when its elements are read, on the thread that reads them. That suits a
    /// reader which stops early, since the rounds may never end.
    pub fn recurse(
        &self,
        step: Step<T>,
        codec: Codec<T>,
        lazy: bool,
        start: impl Fn(&Task) -> Result<Box<dyn Recursion<T>>> + Send + Sync + 'static,
    ) -> Self {
        let recursive =
            Recursive { first: self.collected(codec), codec, lazy, start: Box::new(start), all: OnceLock::new() };
        Rdd::new(self.context(), step.repeatable(!lazy), None, recursive)
    }
}

struct Recursive<T> {
    first: Rdd<T>,
    codec: Codec<T>,
    lazy: bool,
    start: Box<Start<T>>,
    all: OnceLock<Vec<Kept<T>>>,
}

impl<T: Data> Recursive<T> {
    fn rounds(&self, task: Task) -> Result<Chunks<T>> {
        let (mut recursion, codec, mut first, mut last) =
            ((self.start)(&task)?, self.codec, Some(self.first.clone()), None);
        let mut next_round = move || {
            let rdd = match (first.take(), last.take()) {
                (Some(first), _) => first,
                (None, Some(last)) => recursion.next_round(working_table(&last, codec, &task))?,
                (None, None) => return Ok(None),
            };
            task.job.prepare(rdd.lineage())?;
            let admitted = Gathered::from(&rdd, codec, &task)?.into_chunks(&task).map(|chunk| recursion.admit(chunk?));
            last = Some(Kept::all(admitted, &codec.into(), &task)?).filter(|round| round.size().rows > 0);
            Ok(last.as_ref().map(|round| round.read(&task, None)))
        };
        let rounds = std::iter::from_fn(move || next_round().transpose());
        Ok(Box::new(rounds.flat_map(|round: Result<Chunks<T>>| crate::lazily(|| round))))
    }
}

fn working_table<T: Data>(round: &Kept<T>, codec: Codec<T>, task: &Task) -> Rdd<T> {
    let (step, blocks) = (Step::new("workingTable").measure(codec.measure), Vec::from_iter(round.by_block()));
    task.job.context.source(step, move || Ok(blocks.clone()), |block, task| Ok(block.read(task, None)))
}

impl<T: Data> Operator<T> for Recursive<T> {
    fn parents(&self) -> Vec<Dependency> {
        vec![self.first.dependency(DependencyKind::Shuffle)]
    }

    fn resolve(&self, task: &Task) -> Result<Layout> {
        if self.lazy {
            return Ok(Layout::of(1));
        }
        let policy = self.codec.into();
        let mut keeper = Keeper::new(&policy, task);
        self.rounds(task.clone())?.try_for_each(|chunk| keeper.push(chunk?))?;
        let all = keeper.finish()?;
        Ok(Layout::of(self.all.get_or_init(|| all.by_block().collect()).len()))
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<T>> {
        match self.all.get() {
            Some(blocks) => Ok(blocks[partition].read(task, None)),
            None => self.rounds(task.within(&Job { is_inline: true, ..task.job.clone() })),
        }
    }
}

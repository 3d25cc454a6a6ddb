//! One try at a task, and the effects that count only if it succeeds.

use std::any::Any;
use std::cell::RefCell;

use crate::context::Job;
use crate::error::{catching_panics, is_transient};
use crate::{Failure, Result};

/// How often a task is tried before its transient failure fails the job.
const ATTEMPTS: u32 = 4;

/// Something that a task did to shared state, held back until the task commits.
pub(crate) trait Effect: Any + Send {
    fn commit(self: Box<Self>);
}

thread_local! {
    /// The effects of the attempt that this thread is running, if it is running one.
    static CURRENT: RefCell<Option<Vec<Box<dyn Effect>>>> = const { RefCell::new(None) };
}

#[derive(Default)]
pub(crate) struct Attempt {
    earlier: u32,
    effects: Vec<Box<dyn Effect>>,
}

impl Attempt {
    /// Whether the calling code is part of a task.
    pub fn is_running() -> bool {
        CURRENT.with_borrow(Option::is_some)
    }

    /// Gives `change` the effects of the attempt that the calling code is part of, if any.
    pub fn with_effects<R>(change: impl FnOnce(Option<&mut Vec<Box<dyn Effect>>>) -> R) -> R {
        CURRENT.with_borrow_mut(|effects| change(effects.as_mut()))
    }

    pub fn is_retry(&self) -> bool {
        self.earlier > 0
    }

    /// The job as this attempt runs it.
    pub fn of(&self, job: &Job) -> Job {
        Job { may_fail: job.may_fail && self.earlier < ATTEMPTS / 2, ..job.clone() }
    }

    /// Does some of the attempt's work.
    pub fn run<R>(&mut self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let outer = CURRENT.replace(Some(std::mem::take(&mut self.effects)));
        let result = catching_panics(work);
        self.effects = CURRENT.replace(outer).unwrap_or_default();
        result
    }

    /// Forgets the effects and becomes the next attempt, or hands back a failure that no attempt will get past.
    pub fn retry_after(&mut self, failure: Failure) -> Result<()> {
        *self = Self { earlier: self.earlier + 1, effects: Vec::new() };
        if self.earlier < ATTEMPTS && is_transient(&failure) { Ok(()) } else { Err(failure) }
    }

    pub fn commit(self) {
        self.effects.into_iter().for_each(Effect::commit);
    }
}

impl Job {
    /// Runs `task` until it succeeds or fails for good, and commits its effects once.
    pub fn with_retries<R>(&self, mut task: impl FnMut(&Job) -> Result<R>) -> Result<R> {
        let mut attempt = Attempt::default();
        loop {
            let job = attempt.of(self);
            match attempt.run(|| task(&job)) {
                Ok(result) => {
                    attempt.commit();
                    return Ok(result);
                }
                Err(failure) => attempt.retry_after(failure)?,
            }
        }
    }
}

/// Runs work that was done before, whose effects have been counted.
pub(crate) fn without_effects<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    Attempt::default().run(work)
}

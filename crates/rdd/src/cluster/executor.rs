//! An executor's side: one task of one stage.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::blocks::Inbox;
use super::route::Route;
use super::{Block, Outlet, Role, Shape};
use crate::context::Job;
use crate::{Cancellation, Config, Context, Error, Result, Step, Task};

/// What the driver tells every task of a stage.
#[derive(Serialize, Deserialize)]
pub(super) struct Stage {
    pub shape: Shape,
    pub outlet: usize,
    pub route: Route,
    /// The outlets of the broadcasts that come after the program.
    pub broadcasts: Vec<usize>,
    /// The partitions of each task.
    pub tasks: Vec<Range<usize>>,
    /// A task whose output is no larger sends it to the driver at once.
    pub most_sent: usize,
}

pub(crate) struct Executor {
    wanted: usize,
    outlet: Mutex<Option<Arc<Outlet>>>,
    pub(super) broadcasts: Mutex<HashMap<usize, Vec<u8>>>,
    pub inbox: Arc<Inbox>,
}

impl Executor {
    pub(super) fn notice(&self, outlet: &Arc<Outlet>) {
        if outlet.number == self.wanted {
            *self.outlet.lock() = Some(outlet.clone());
        }
    }
}

/// One task, as [`Cluster::map`](super::Cluster::map) hands it to an executor.
pub struct Assignment<'a> {
    /// The stage's bytes.
    pub stage: &'a [u8],
    /// The bytes of its broadcasts.
    pub broadcasts: Vec<Vec<u8>>,
    /// The number of the input's partition.
    pub partition: usize,
    /// That partition's blocks.
    pub input: &'a mut dyn Iterator<Item = Result<Block>>,
}

impl Assignment<'_> {
    /// Runs the task on this thread, and gives its blocks. `build` makes the lineage of a program in a context.
    pub fn run(
        self,
        build: impl FnOnce(&[u8], &Context) -> Result<()>,
    ) -> Result<Box<dyn Iterator<Item = Result<Block>> + Send>> {
        let (stage, mut broadcasts): (Stage, _) = (postcard::from_bytes(self.stage)?, self.broadcasts.into_iter());
        let local = Context::new(Config { threads: 1, memory_limit: stage.shape.task_memory, ..Config::default() })?;
        let job = Job { is_inline: true, ..Job::new(&local, Cancellation::default()) };
        let program = broadcasts.next().ok_or(Error::Lost)?;
        let executor = Executor {
            wanted: stage.outlet,
            outlet: Mutex::default(),
            broadcasts: Mutex::new(stage.broadcasts.into_iter().zip(broadcasts).collect()),
            inbox: Inbox::new(self.input, &Step::<()>::new("receive").label.task(&job, false))?.into(),
        };
        let context = local.at(stage.shape, Role::Executor(executor));
        let built = build(&program, &context);
        // The outlet holds the context, so the context must let go of it whatever has happened.
        let outlet = context.1.as_ref().and_then(|site| site.executor()?.outlet.lock().take());
        built?;
        let outlet = outlet.ok_or_else(|| Error::Invalid("a round of a recursion cannot run on a cluster".into()))?;

        let passed = stage.route.follow(&outlet, &job)?;
        let task = Task { job, metrics: outlet.metrics.clone(), runs_alone: false };
        let mut outbox = outlet.produce(stage.tasks[self.partition].clone(), &task)?;
        let figures = passed.metrics.iter();
        outbox.report.steps =
            figures.map(|it| (it.rows.load(Relaxed), it.nanos.load(Relaxed), it.spilled_bytes.load(Relaxed))).collect();
        outbox.report.is_sent = outbox.report.bytes() <= stage.most_sent;
        Ok(Box::new([outbox.report.to_block()].into_iter().chain(outbox.into_blocks())))
    }
}

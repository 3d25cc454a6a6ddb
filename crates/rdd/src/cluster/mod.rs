//! The same lineage on a cluster that something else schedules, as Spark does.
//!
//! No closure travels. The driver and every executor build the same lineage from the same *program*, so a stage is
//! named by the number of its [`Outlet`]. The driver walks the lineage as it always does, and where it would run a
//! stage on its threads it asks the [`Cluster`] to run it.
//!
//! Each partition has a home, which narrow steps pass on:
//!
//! | Partitions | Run |
//! |---|---|
//! | of a [portable](crate::Step::portable) source | on any executor |
//! | of a shuffle or a cache | on the executors, which the cluster brings their blocks to |
//! | of one that turned out tiny, and of any other source | on the driver, which has their elements |

mod blocks;
mod driver;
mod executor;
mod handover;
mod route;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use blocks::Block;
pub(crate) use blocks::Outbox;
use driver::Driver;
pub(crate) use driver::Output;
pub use executor::Assignment;
pub(crate) use executor::Executor;
use serde::{Deserialize, Serialize};

use crate::lineage::{Dependency, Label, Lineage};
use crate::metrics::Metrics;
use crate::{Context, Result, Task};

/// A dataset of [`Block`]s or a broadcast that a [`Cluster`] keeps, until the last clone of this is dropped.
pub type Handle = Arc<dyn Any + Send + Sync>;

/// What schedules tasks and moves their blocks. It never looks inside one.
pub trait Cluster: Send + Sync + 'static {
    /// Its resources now.
    fn shape(&self) -> Result<Shape>;

    /// Makes some bytes available to every task.
    fn broadcast(&self, bytes: &[u8]) -> Result<Handle>;

    /// A dataset with these partitions.
    fn parallelize(&self, partitions: &[&[Block]]) -> Result<Handle>;

    /// A dataset that is kept once computed. Each partition is what [`Assignment::run`] makes of the one of `input`.
    ///
    /// If it is not repeatable, the loss of a partition must be an error.
    fn map(&self, input: &Handle, stage: &[u8], broadcasts: &[Handle], is_repeatable: bool) -> Result<Handle>;

    /// The blocks of all the inputs, each in the partition that `reducers` has for its key, in any order.
    fn shuffle(&self, inputs: &[Handle], reducers: &[usize]) -> Result<Handle>;

    /// Computes some partitions, and gives their blocks: all, or those that [are sent](Block::is_sent).
    /// It stops the work when `task` is [cancelled](Task::check_cancelled).
    fn collect(&self, dataset: &Handle, partitions: Range<usize>, all: bool, task: &Task) -> Result<Vec<Vec<Block>>>;
}

/// The resources of a [`Cluster`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shape {
    /// How many tasks run at once.
    pub cores: usize,
    /// The memory limit of each.
    pub task_memory: usize,
    /// The most bytes of a join's side that are broadcast.
    pub broadcast_bytes: usize,
    /// A shuffle or a cache of at most so many bytes costs less to finish on the driver than to schedule.
    pub driver_bytes: usize,
}

/// Where some partitions run, if not on the driver.
pub(crate) enum Home {
    /// They are splits of a source with about so many rows.
    Anywhere { rows: u64 },
    /// Each reads the partition of a dataset that has its number.
    Beside(Handle),
}

/// One process's part in one program.
pub(crate) struct Site {
    pub shape: Shape,
    outlets: AtomicUsize,
    role: Role,
}

enum Role {
    Driver(Driver),
    Executor(Executor),
}

type Produce = dyn Fn(Range<usize>, &Task, &mut Outbox) -> Result<()> + Send + Sync;

/// The end of a stage: what turns some of its partitions into blocks.
pub(crate) struct Outlet {
    site: Arc<Site>,
    number: usize,
    last: Arc<dyn Lineage>,
    /// The broadcasts and the figures of the step that the stage feeds.
    broadcasts: Vec<Dependency>,
    metrics: Arc<Metrics>,
    is_repeatable: bool,
    produce: Box<Produce>,
}

impl Context {
    /// The same resources, for a lineage whose stages run on `cluster`. Every executor is given `program`, from which
    /// it must build that very lineage. Only [`Rdd::collected`](crate::Rdd::collected) may be given an action.
    pub fn on_cluster(&self, cluster: Arc<dyn Cluster>, program: Vec<u8>) -> Result<Self> {
        Ok(self.at(cluster.shape()?, Role::Driver(Driver::new(cluster, program))))
    }

    /// The same resources, for a lineage that stays in this process.
    #[must_use]
    pub fn local(&self) -> Self {
        Self(self.0.clone(), None)
    }

    /// How many tasks of a stage run at once: the cluster's cores, or else the threads.
    pub fn parallelism(&self) -> usize {
        self.shape().map_or_else(|| self.threads(), |shape| shape.cores)
    }

    /// Whether the lineage is one that a cluster shares.
    pub fn is_on_cluster(&self) -> bool {
        self.1.is_some()
    }

    fn at(&self, shape: Shape, role: Role) -> Self {
        Self(self.0.clone(), Some(Arc::new(Site { shape, outlets: AtomicUsize::new(0), role })))
    }

    pub(crate) fn shape(&self) -> Option<Shape> {
        self.1.as_ref().map(|site| site.shape)
    }

    /// On a cluster, the outlet of the stage that ends with `last` and feeds the step with this label.
    pub(crate) fn outlet(
        &self,
        last: Arc<dyn Lineage>,
        fed: &Label,
        produce: impl Fn(Range<usize>, &Task, &mut Outbox) -> Result<()> + Send + Sync + 'static,
    ) -> Option<Arc<Outlet>> {
        let site = self.1.clone()?;
        let outlet = Arc::new(Outlet {
            number: site.outlets.fetch_add(1, Relaxed),
            site,
            is_repeatable: fed.is_repeatable && last.label().is_repeatable,
            last,
            broadcasts: fed.broadcasts.clone(),
            metrics: fed.metrics.clone(),
            produce: Box::new(produce),
        });
        outlet.executor().inspect(|executor| executor.notice(&outlet));
        Some(outlet)
    }
}

impl Outlet {
    pub fn executor(&self) -> Option<&Executor> {
        self.site.executor()
    }

    pub fn shape(&self) -> Shape {
        self.site.shape
    }

    /// Whether any partition of the stage has its home on the cluster. If not, it runs as it would without one.
    pub fn needs_cluster(&self) -> bool {
        self.last.layout().is_some_and(|layout| !layout.homes.is_empty())
    }

    /// The blocks of one task, which is tried again after a passing failure.
    fn produce(&self, partitions: Range<usize>, task: &Task) -> Result<Outbox> {
        task.job.with_retries(|job| {
            let (task, first) = (task.within(job), partitions.start);
            let mut outbox = Outbox::new(first, &task);
            (self.produce)(partitions.clone(), &task, &mut outbox).map(|()| outbox)
        })
    }
}

impl Site {
    pub fn executor(&self) -> Option<&Executor> {
        if let Role::Executor(executor) = &self.role { Some(executor) } else { None }
    }
}

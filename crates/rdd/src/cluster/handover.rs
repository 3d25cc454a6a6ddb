//! Stages whose elements are handed over as they are: to the caller, to a cache, or to a broadcast.

use std::sync::{Arc, OnceLock};

use super::blocks::decode;
use super::{Outlet, Output};
use crate::lineage::{Dependency, Label, Layout};
use crate::rdd::Operator;
use crate::storage::Kept;
use crate::{Chunks, Codec, Context, Data, DependencyKind, Gathered, Rdd, Result, Step, Task, lazily};

impl<T: Data> Rdd<T> {
    /// The same elements in an RDD of the driver's. If this one is not [on a cluster](crate::Context::on_cluster), it
    /// is that RDD. What the executors compute they keep, until the reader gets to it.
    #[must_use]
    pub fn collected(&self, codec: Codec<T>) -> Self {
        self.collected_in(&self.context().local(), codec, usize::MAX)
    }

    /// [`Rdd::collected`] as an RDD of `context`, which may end anywhere after `most_rows`.
    pub(crate) fn collected_in(&self, context: &Context, codec: Codec<T>, most_rows: usize) -> Self {
        let step = Step::new("collect").detail("on the driver").measure(codec.measure);
        let Some(outlet) = self.outlet(&step.label, codec, most_rows) else { return self.clone() };
        let collected = Collected { parent: self.clone(), outlet, codec, most_rows, output: OnceLock::new() };
        Rdd::new(context, step, None, collected)
    }

    /// On a cluster, an RDD that reads these elements from where the tasks that computed them have left them.
    pub(crate) fn cached_on_cluster(&self, codec: Codec<T>) -> Option<Self> {
        let (step, parent) = (Step::new("cached").measure(codec.measure), self.clone());
        let outlet = self.outlet(&step.label, codec, usize::MAX)?;
        let gather = move |task: &Task| Ok(Arc::new(Gathered::through(Some(&outlet), &parent, codec, task)?));
        Some(self.context().gathered(step, vec![self.dependency(DependencyKind::Cache)], codec, gather))
    }

    pub(crate) fn outlet(&self, fed: &Label, codec: Codec<T>, most_rows: usize) -> Option<Arc<Outlet>> {
        let rdd = self.clone();
        self.context().outlet(self.lineage(), fed, move |partitions, task, outbox| {
            let (rdd, job) = (rdd.clone(), task.job.clone());
            let chunks = partitions.flat_map(move |partition| {
                let (rdd, job) = (rdd.clone(), job.clone());
                lazily(move || rdd.read(partition, &job))
            });
            outbox.send(0, Box::new(chunks), codec, most_rows)
        })
    }
}

impl Outlet {
    /// The elements for a broadcast that executors read, in every process alike. If they are over `most_bytes`, they
    /// stay where they are.
    pub fn gather_everywhere<T: Data>(&self, codec: Codec<T>, most_bytes: usize, task: &Task) -> Result<Gathered<T>> {
        let frames = match self.executor() {
            Some(executor) => match executor.broadcasts.lock().remove(&self.number) {
                Some(frames) => frames,
                None => return Ok(Gathered::elsewhere(None, codec)),
            },
            None => match self.run(most_bytes, usize::MAX, task)? {
                output if output.bytes() > most_bytes => return Ok(Gathered::elsewhere(Some(output), codec)),
                output => self.broadcast(output, task)?,
            },
        };
        Ok(Gathered::of(vec![Kept::all(decode(&frames, codec), &codec.into(), task)?]))
    }

    pub fn number(&self) -> usize {
        self.number
    }
}

struct Collected<T> {
    parent: Rdd<T>,
    outlet: Arc<Outlet>,
    codec: Codec<T>,
    most_rows: usize,
    /// Empty if all the parent's partitions are the driver's anyway.
    output: OnceLock<Output>,
}

impl<T: Data> Operator<T> for Collected<T> {
    fn parents(&self) -> Vec<Dependency> {
        vec![self.parent.dependency(DependencyKind::Narrow)]
    }

    fn resolve(&self, task: &Task) -> Result<Layout> {
        if !self.outlet.needs_cluster() {
            return Ok(self.parent.layout().clone());
        }
        let output = self.outlet.run(self.outlet.shape().broadcast_bytes, self.most_rows, task)?;
        Ok(Layout::of(self.output.get_or_init(|| output).partitions()))
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<T>> {
        match self.output.get() {
            Some(output) => Ok(output.read(partition, self.codec, task)),
            None => self.parent.read(partition, &task.job),
        }
    }
}

type Gather<T> = dyn Fn(&Task) -> Result<Arc<Gathered<T>>> + Send + Sync;

impl Context {
    /// An RDD with the partitions of what `gather` gives, wherever those are.
    pub(crate) fn gathered<T: Data>(
        &self,
        step: Step<T>,
        parents: Vec<Dependency>,
        codec: Codec<T>,
        gather: impl Fn(&Task) -> Result<Arc<Gathered<T>>> + Send + Sync + 'static,
    ) -> Rdd<T> {
        let (context, gather) = (self.clone(), Box::new(gather));
        Rdd::new(self, step, None, Regathered { context, parents, codec, gather, gathered: OnceLock::new() })
    }
}

struct Regathered<T> {
    context: Context,
    parents: Vec<Dependency>,
    codec: Codec<T>,
    gather: Box<Gather<T>>,
    gathered: OnceLock<Arc<Gathered<T>>>,
}

impl<T: Data> Operator<T> for Regathered<T> {
    fn parents(&self) -> Vec<Dependency> {
        self.parents.clone()
    }

    fn resolve(&self, task: &Task) -> Result<Layout> {
        let gathered = (self.gather)(task)?;
        self.gathered.get_or_init(|| gathered).layout()
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<T>> {
        Ok(match self.context.1.as_ref().and_then(|site| site.executor()) {
            Some(executor) => executor.inbox.read(self.codec, false).remove(0),
            None => self.gathered.get().expect("the RDD is resolved").read(partition, task),
        })
    }
}

//! All of an RDD reduced to one value, which every partition of a later stage reads.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::cluster::{Outlet, Output};
use crate::context::Job;
use crate::lineage::{Deep, Dependency, Label, Layout, Lineage};
use crate::metrics::Meter;
use crate::storage::{Kept, Recompute, Size};
use crate::{Chunks, Codec, Context, Data, DependencyKind, Rdd, Result, Step, Task};

/// A value that is computed before any step that declares, with [`Step::reading`], that it reads it.
pub struct Broadcast<V>(Arc<Node<V>>);

impl<V> Clone for Broadcast<V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

type Produce<V> = dyn Fn(&Task) -> Result<V> + Send + Sync;

struct Node<V> {
    label: Label,
    /// The RDD that the value comes from, and how, unless it was given.
    origin: Deep<Option<(Dependency, Box<Produce<V>>)>>,
    preparing: Mutex<()>,
    value: OnceLock<Arc<V>>,
}

/// All the elements of an RDD, on their way to a broadcast. They may be on disk.
pub struct Gathered<T> {
    /// What computes a lost partition again, if anything can.
    origin: Option<Rdd<T>>,
    partitions: Vec<Kept<T>>,
    size: Size,
    /// In place of `partitions`, what a cluster keeps. An executor knows no more than that.
    elsewhere: Option<(Option<Output>, Codec<T>)>,
}

impl<T: Data> Gathered<T> {
    /// Runs the last stage of a prepared RDD.
    pub(crate) fn from(rdd: &Rdd<T>, codec: Codec<T>, task: &Task) -> Result<Self> {
        let policy = codec.into();
        let keep = |partition, job: &Job| Kept::all(rdd.read(partition, job)?, &policy, &task.within(job));
        Ok(Self { origin: rdd.label().is_repeatable.then(|| rdd.clone()), ..Self::of(rdd.run_each(&task.job, keep)?) })
    }

    pub(crate) fn of(partitions: Vec<Kept<T>>) -> Self {
        Self { origin: None, size: partitions.iter().map(Kept::size).sum(), partitions, elsewhere: None }
    }

    /// [`Gathered::from`], by the cluster if the stage needs one.
    pub(crate) fn through(outlet: Option<&Outlet>, rdd: &Rdd<T>, codec: Codec<T>, task: &Task) -> Result<Self> {
        match outlet.filter(|outlet| outlet.needs_cluster()) {
            Some(outlet) => {
                Ok(Self::elsewhere(Some(outlet.run(outlet.shape().driver_bytes, usize::MAX, task)?), codec))
            }
            None => Self::from(rdd, codec, task),
        }
    }

    pub(crate) fn elsewhere(output: Option<Output>, codec: Codec<T>) -> Self {
        let size = output.as_ref().map(Output::size).unwrap_or_default();
        Self { size, elsewhere: Some((output, codec)), ..Self::of(Vec::new()) }
    }

    pub(crate) fn is_elsewhere(&self) -> bool {
        self.elsewhere.is_some()
    }

    fn output(&self) -> Option<(&Output, Codec<T>)> {
        self.elsewhere.as_ref().and_then(|(output, codec)| Some((output.as_ref()?, *codec)))
    }

    pub(crate) fn layout(&self) -> Result<Layout> {
        self.output().map_or_else(|| Ok(Layout::of(self.partitions())), |(output, _)| output.layout())
    }

    /// How many rows the elements stand for.
    pub fn rows(&self) -> usize {
        self.size.rows
    }

    /// About how much memory they would take.
    pub fn bytes(&self) -> usize {
        self.size.bytes
    }

    /// How many partitions they came in.
    pub fn partitions(&self) -> usize {
        self.output().map_or(self.partitions.len(), |(output, _)| output.partitions())
    }

    /// A copy of one partition.
    pub fn read(&self, partition: usize, task: &Task) -> Chunks<T> {
        match self.output() {
            Some((output, codec)) => output.read(partition, codec, task),
            None => self.partitions[partition].read(task, recompute(&self.origin, partition)),
        }
    }

    /// The elements in order, leaving none behind.
    pub fn into_chunks(self, task: &Task) -> Chunks<T> {
        let task = task.clone();
        if self.is_elsewhere() {
            return Box::new((0..self.partitions()).flat_map(move |partition| self.read(partition, &task)));
        }
        let take =
            move |(partition, kept): (usize, Kept<T>)| kept.into_chunks(&task, recompute(&self.origin, partition));
        Box::new(self.partitions.into_iter().enumerate().flat_map(take))
    }

    /// The elements in order, all in memory.
    pub fn into_vec(self, task: &Task) -> Result<Vec<T>> {
        concatenated(self.into_chunks(task))
    }
}

/// All the elements of some chunks.
pub fn concatenated<T>(mut chunks: impl Iterator<Item = Result<Vec<T>>>) -> Result<Vec<T>> {
    let mut all = chunks.next().transpose()?.unwrap_or_default();
    for chunk in chunks {
        all.append(&mut chunk?);
    }
    Ok(all)
}

fn recompute<T: Data>(origin: &Option<Rdd<T>>, partition: usize) -> Option<Recompute<T>> {
    let origin = origin.clone()?;
    Some(Box::new(move |task| origin.read(partition, &task.job)))
}

impl<T: Data> Rdd<T> {
    /// Gathers the elements and gives them to `reduce`, which may use every thread. On a cluster, only the driver
    /// has the value.
    pub fn broadcast<V: Send + Sync + 'static>(
        &self,
        step: Step<V>,
        codec: Codec<T>,
        reduce: impl Fn(Gathered<T>, &Task) -> Result<V> + Send + Sync + 'static,
    ) -> Broadcast<V> {
        let (parent, outlet) = (self.clone(), self.outlet(&step.label, codec, usize::MAX));
        self.reduced(step, move |task| Gathered::through(outlet.as_deref(), &parent, codec, task), reduce)
    }

    /// [`Rdd::broadcast`] for a value that executors read too. Each is sent the elements, unless they are more than
    /// `most_bytes`, and `reduce` must give them all the same value.
    pub(crate) fn broadcast_everywhere<V: Send + Sync + 'static>(
        &self,
        mut step: Step<V>,
        codec: Codec<T>,
        most_bytes: usize,
        reduce: impl Fn(Gathered<T>, &Task) -> Result<V> + Send + Sync + 'static,
    ) -> Broadcast<V> {
        let (parent, outlet) = (self.clone(), self.outlet(&step.label, codec, usize::MAX));
        step.label.outlet = outlet.as_deref().map(Outlet::number);
        let gather = move |task: &Task| match &outlet {
            Some(outlet) => outlet.gather_everywhere(codec, most_bytes, task),
            None => Gathered::from(&parent, codec, task),
        };
        self.reduced(step, gather, reduce)
    }

    fn reduced<V: Send + Sync + 'static>(
        &self,
        step: Step<V>,
        gather: impl Fn(&Task) -> Result<Gathered<T>> + Send + Sync + 'static,
        reduce: impl Fn(Gathered<T>, &Task) -> Result<V> + Send + Sync + 'static,
    ) -> Broadcast<V> {
        let produce = Box::new(move |task: &Task| {
            let (gathered, mut meter) = (gather(task)?, Meter::new(&task.metrics));
            meter.rows = gathered.rows();
            meter.time(|| reduce(gathered, task))
        });
        let (origin, (preparing, value)) =
            (Some((self.dependency(DependencyKind::Narrow), produce as _)), Default::default());
        Broadcast(Arc::new(Node { label: step.label, origin: Deep::new(origin), preparing, value }))
    }
}

impl Context {
    /// Shares one copy of a value with every task. It is freed with the last clone of the handle.
    pub fn broadcast<V>(&self, value: V) -> Broadcast<V> {
        let (label, value) = (Step::<V>::new("broadcast").label, Arc::new(value).into());
        Broadcast(Arc::new(Node { label, origin: Deep::new(None), preparing: Mutex::default(), value }))
    }
}

impl<V: Send + Sync + 'static> Broadcast<V> {
    /// The value.
    ///
    /// # Panics
    /// If the calling step did not declare that it reads this broadcast.
    pub fn value(&self) -> &Arc<V> {
        self.ready().expect("a step declares the broadcasts that it reads")
    }

    /// The value, if a job has computed it.
    pub fn ready(&self) -> Option<&Arc<V>> {
        self.0.value.get()
    }

    pub(crate) fn dependency(&self) -> Dependency {
        Dependency { kind: DependencyKind::Broadcast, parent: self.0.clone() }
    }
}

impl<V: Send + Sync> Lineage for Node<V> {
    fn identity(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn label(&self) -> &Label {
        &self.label
    }

    fn dependencies(&self) -> Vec<Dependency> {
        self.label.broadcasts.iter().chain(self.origin.as_ref().map(|(parent, _)| parent)).cloned().collect()
    }

    fn is_cached(&self) -> bool {
        false
    }

    fn is_materialised(&self) -> bool {
        self.value.get().is_some()
    }

    fn prepare(&self, job: &Job) -> Result<()> {
        let _alone = self.preparing.lock();
        if let Some((_, produce)) = self.origin.as_ref().filter(|_| !self.is_materialised()) {
            let value = produce(&self.label.task(job, true))?;
            self.value.get_or_init(|| Arc::new(value));
        }
        Ok(())
    }
}

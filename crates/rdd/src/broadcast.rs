//! All of an RDD reduced to one value, which every partition of a later stage reads.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::context::Job;
use crate::lineage::{Dependency, Label, Lineage};
use crate::metrics::Meter;
use crate::rdd::Held;
use crate::{DependencyKind, Rdd, Result, Step, Task};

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
    parent: Dependency,
    produce: Box<Produce<V>>,
    preparing: Mutex<()>,
    value: OnceLock<Arc<V>>,
}

impl<T: Send + 'static> Rdd<T> {
    /// Gathers the elements in order and gives them to `reduce`, which may use every thread.
    pub fn broadcast<V: Send + Sync + 'static>(
        &self,
        step: Step<V>,
        reduce: impl Fn(Vec<T>, &Task) -> Result<V> + Send + Sync + 'static,
    ) -> Broadcast<V> {
        let parent = self.clone();
        let produce = Box::new(move |task: &Task| {
            let gather = |partition| Held::all(parent.read(partition, &task.job)?, parent.measure(), task);
            let partitions = task.job.run_each(parent.layout(), gather)?;
            let (chunks, _reserved): (Vec<_>, Vec<_>) =
                partitions.into_iter().map(|held| (held.chunks, held.reservation)).unzip();
            let elements: Vec<T> = chunks.into_iter().flatten().flatten().collect();
            let mut meter = Meter::new(&task.metrics);
            meter.rows = parent.measure().rows_of(&elements);
            meter.time(|| reduce(elements, task))
        });
        let (parent, (preparing, value)) = (self.dependency(DependencyKind::Narrow), Default::default());
        Broadcast(Arc::new(Node { label: step.label, parent, produce, preparing, value }))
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
    fn label(&self) -> &Label {
        &self.label
    }

    fn dependencies(&self) -> Vec<Dependency> {
        self.label.broadcasts.iter().chain([&self.parent]).cloned().collect()
    }

    fn is_cached(&self) -> bool {
        false
    }

    fn is_materialised(&self) -> bool {
        self.value.get().is_some()
    }

    fn prepare(&self, job: &Job) -> Result<()> {
        let _alone = self.preparing.lock();
        if !self.is_materialised() {
            let value = (self.produce)(&self.label.task(job, true))?;
            self.value.get_or_init(|| Arc::new(value));
        }
        Ok(())
    }
}

//! A lineage cut into stages, for people to read. It is found by walking the nodes that run.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hashbrown::HashMap;

use crate::lineage::{Dependency, Lineage, deeper};
use crate::{DependencyKind, Rdd, TaskSpan};

/// The stages of a lineage in the order that they run.
#[derive(Clone, Debug)]
pub struct Stages(pub Vec<Stage>);

/// Steps that are fused: each chunk passes through all of them in one task.
#[derive(Clone, Debug)]
pub struct Stage {
    /// Sources first. The inputs of a union come before it, one level deeper.
    pub steps: Vec<StepReport>,
    /// Where its output goes.
    pub output: StageOutput,
    /// How many partitions it has, or zero until that is settled.
    pub partitions: usize,
    /// How many of them are done.
    pub finished: usize,
    /// When each thread worked on it.
    pub tasks: Vec<TaskSpan>,
}

/// Where a stage's output goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StageOutput {
    /// Through the map side of the operation with this name.
    Shuffle(&'static str),
    /// Into one value for later stages.
    Broadcast,
    /// Into a cache or a checkpoint.
    Cache,
    /// To the caller.
    Result,
}

/// One step of a stage, and what it has done so far.
#[derive(Clone, Debug, Default)]
pub struct StepReport {
    /// Spark's name for the operation.
    pub name: &'static str,
    /// What this use of it does.
    pub detail: String,
    /// How many unions lie between it and the end of the stage.
    pub depth: usize,
    /// The earlier stages that it reads, counted from 1.
    pub reads: Vec<usize>,
    /// The rows that it gave.
    pub rows: usize,
    /// Its own time, summed over the threads.
    pub time: Duration,
    /// The most memory that it held at once.
    pub peak_bytes: usize,
    /// What it wrote to disk.
    pub spilled_bytes: usize,
    /// About how many rows it reads, if it is a source that knows.
    pub expected_rows: u64,
    /// Figures of its own, by name.
    pub counters: Vec<(&'static str, u64)>,
}

impl<T: Send + 'static> Rdd<T> {
    /// The stages that an action on this RDD runs, or ran.
    pub fn stages(&self) -> Stages {
        Stages::ending_with(&self.lineage())
    }
}

#[derive(Default)]
struct Cutter {
    stages: Vec<Stage>,
    /// The stage of each broadcast or cached node, which several steps may read.
    shared: HashMap<usize, usize>,
}

impl Cutter {
    /// Adds the stage that ends with `last`, after those that it reads, and gives its number.
    fn stage(&mut self, last: &Arc<dyn Lineage>, output: StageOutput) -> usize {
        let is_shared = matches!(output, StageOutput::Broadcast | StageOutput::Cache);
        if let Some(&number) = self.shared.get(&last.identity()).filter(|_| is_shared) {
            return number;
        }
        let mut steps = Vec::new();
        if is_shared {
            self.computed(last, 0, &mut steps)
        } else {
            self.read(last, 0, &mut steps)
        }
        let own = last.label().metrics.clone();
        // A broadcast's own task is the last of its stage.
        let fed = last
            .dependencies()
            .pop()
            .filter(|_| output == StageOutput::Broadcast)
            .map(|input| input.parent.label().metrics.clone());
        let tasks = fed.iter().chain([&own]).flat_map(|metrics| metrics.tasks.lock().clone()).collect();
        let [partitions, finished] =
            fed.or(Some(own)).map_or([0; 2], |run| [run.partitions.load(Relaxed), run.finished.load(Relaxed)]);
        self.stages.push(Stage { steps, output, partitions, finished: finished.min(partitions), tasks });
        self.shared.extend(is_shared.then_some((last.identity(), self.stages.len())));
        self.stages.len()
    }

    /// Adds the steps that give `node`'s elements to a reader.
    fn read(&mut self, node: &Arc<dyn Lineage>, depth: usize, steps: &mut Vec<StepReport>) {
        if node.is_cached() {
            let (reads, rows) = (vec![self.stage(node, StageOutput::Cache)], node.label().metrics.rows.load(Relaxed));
            steps.push(StepReport { name: "cached", depth, reads, rows, ..StepReport::default() });
        } else {
            self.computed(node, depth, steps);
        }
    }

    fn computed(&mut self, node: &Arc<dyn Lineage>, depth: usize, steps: &mut Vec<StepReport>) {
        let (label, dependencies, mut reads) = (node.label(), node.dependencies(), Vec::new());
        let branches = dependencies.iter().filter(|dependency| dependency.kind == DependencyKind::Narrow).count();
        for Dependency { kind, parent } in &dependencies {
            deeper(|| match kind {
                DependencyKind::Narrow => self.read(parent, depth + usize::from(branches > 1), steps),
                DependencyKind::Shuffle => reads.push(self.stage(parent, StageOutput::Shuffle(label.metrics.name))),
                DependencyKind::Cache => reads.push(self.stage(parent, StageOutput::Cache)),
                DependencyKind::Broadcast => reads.push(self.stage(parent, StageOutput::Broadcast)),
            });
        }
        steps.push(StepReport {
            name: label.metrics.name,
            detail: label.name.lock().clone().unwrap_or_else(|| label.detail.clone()),
            depth,
            reads,
            rows: label.metrics.rows.load(Relaxed),
            time: Duration::from_nanos(label.metrics.nanos.load(Relaxed)),
            peak_bytes: label.metrics.peak_bytes.load(Relaxed),
            spilled_bytes: label.metrics.spilled_bytes.load(Relaxed),
            expected_rows: label.expected_rows,
            counters: label.counters.as_ref().map_or_else(Vec::new, |read| read()),
        });
    }
}

impl Stages {
    pub(crate) fn ending_with(last: &Arc<dyn Lineage>) -> Self {
        let mut cutter = Cutter::default();
        cutter.stage(last, StageOutput::Result);
        Self(cutter.stages)
    }

    /// Every step of every stage.
    pub fn steps(&self) -> impl Iterator<Item = &StepReport> {
        self.0.iter().flat_map(|stage| &stage.steps)
    }

    /// About how much of the work is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        let read = |stage: &Stage| stage.steps.iter().map(|step| step.expected_rows as f64).sum::<f64>();
        // Stages that read no source are taken to be a quarter of the work together.
        let least = (self.0.iter().map(read).sum::<f64>() / (3 * self.0.len()) as f64).max(1.0);
        let done = |stage: &Stage| read(stage).max(least) * stage.finished as f64 / stage.partitions.max(1) as f64;
        self.0.iter().map(done).sum::<f64>() / self.0.iter().map(|stage| read(stage).max(least)).sum::<f64>()
    }

    /// The share of the time that the stages have taken in which only one thread was at work.
    pub fn serial_share(&self) -> f64 {
        let spans = || self.0.iter().flat_map(|stage| &stage.tasks);
        let mut changes: Vec<_> =
            spans().flat_map(|task| [(task.start, 1), (task.start + task.duration, -1)]).collect();
        changes.sort();
        let (mut running, mut serial, mut total) = (0, Duration::ZERO, Duration::ZERO);
        for pair in changes.windows(2) {
            running += pair[0].1;
            total += pair[1].0 - pair[0].0;
            serial += if running <= 1 { pair[1].0 - pair[0].0 } else { Duration::ZERO };
        }
        if total.is_zero() { 0.0 } else { serial.div_duration_f64(total) }
    }
}

impl Display for Stages {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (number, stage) in (1..).zip(&self.0) {
            writeln!(f, "Stage {number}: {stage}")?;
            stage.steps.iter().try_for_each(|step| writeln!(f, "{}{step}", "  ".repeat(step.depth + 1)))?;
        }
        Ok(())
    }
}

/// What the stage is, without its steps.
impl Display for Stage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let fused = if self.steps.len() > 1 { format!("{} steps fused", self.steps.len()) } else { "1 step".into() };
        match self.output {
            StageOutput::Shuffle(name) => write!(f, "{fused}, into the shuffle of {name}"),
            StageOutput::Broadcast => write!(f, "{fused}, into a broadcast"),
            StageOutput::Cache => write!(f, "{fused}, into the cache"),
            StageOutput::Result => write!(f, "{fused}, into the result"),
        }
    }
}

impl Display for StepReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str([self.name, &self.detail].join(" ").trim_end())?;
        self.reads.iter().try_for_each(|stage| write!(f, " <- stage {stage}"))
    }
}

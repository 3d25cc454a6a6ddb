//! A lineage cut into stages, for people to read. It is found by walking the nodes that run.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hashbrown::HashMap;

use crate::lineage::{Dependency, Lineage, identity};
use crate::{DependencyKind, Rdd};

/// The stages of a lineage in the order that they run. `{:#}` prints what each step did, too.
#[derive(Clone, Debug)]
pub struct Stages(pub Vec<Stage>);

/// Steps that are fused: each chunk passes through all of them in one task.
#[derive(Clone, Debug)]
pub struct Stage {
    /// Sources first. The inputs of a union come before it, one level deeper.
    pub steps: Vec<StepReport>,
    pub output: StageOutput,
}

/// Where a stage's output goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StageOutput {
    /// Through the map side of the operation with this name.
    Shuffle(&'static str),
    Broadcast,
    Cache,
    Result,
}

/// One step of a stage, and what it has done so far.
#[derive(Clone, Debug, Default)]
pub struct StepReport {
    pub name: &'static str,
    pub detail: String,
    pub depth: usize,
    /// The earlier stages that it reads, counted from 1.
    pub reads: Vec<usize>,
    /// The rows that it gave.
    pub rows: usize,
    /// Its own time, summed over the threads.
    pub time: Duration,
    pub peak_bytes: usize,
    pub counters: Vec<(&'static str, u64)>,
}

impl<T: Send + 'static> Rdd<T> {
    /// The stages that an action on this RDD runs, or ran.
    pub fn stages(&self) -> Stages {
        let mut cutter = Cutter::default();
        cutter.stage(&self.lineage(), StageOutput::Result);
        Stages(cutter.stages)
    }
}

#[derive(Default)]
struct Cutter {
    stages: Vec<Stage>,
    /// The stage of each broadcast or cached node, which several steps may read.
    shared: HashMap<*const (), usize>,
}

impl Cutter {
    /// Adds the stage that ends with `last`, after those that it reads, and gives its number.
    fn stage(&mut self, last: &Arc<dyn Lineage>, output: StageOutput) -> usize {
        let is_shared = matches!(output, StageOutput::Broadcast | StageOutput::Cache);
        if let Some(&number) = self.shared.get(&identity(last)).filter(|_| is_shared) {
            return number;
        }
        let mut steps = Vec::new();
        if is_shared {
            self.computed(last, 0, &mut steps)
        } else {
            self.read(last, 0, &mut steps)
        }
        self.stages.push(Stage { steps, output });
        self.shared.extend(is_shared.then_some((identity(last), self.stages.len())));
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
            match kind {
                DependencyKind::Narrow => self.read(parent, depth + usize::from(branches > 1), steps),
                DependencyKind::Shuffle => reads.push(self.stage(parent, StageOutput::Shuffle(label.metrics.name))),
                DependencyKind::Broadcast => reads.push(self.stage(parent, StageOutput::Broadcast)),
            }
        }
        steps.push(StepReport {
            name: label.metrics.name,
            detail: label.detail.clone(),
            depth,
            reads,
            rows: label.metrics.rows.load(Relaxed),
            time: Duration::from_nanos(label.metrics.nanos.load(Relaxed)),
            peak_bytes: label.metrics.peak_bytes.load(Relaxed),
            counters: label.counters.as_ref().map_or_else(Vec::new, |read| read()),
        });
    }
}

impl Stages {
    /// Every step of every stage.
    pub fn steps(&self) -> impl Iterator<Item = &StepReport> {
        self.0.iter().flat_map(|stage| &stage.steps)
    }
}

impl Display for Stages {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (number, Stage { steps, output }) in (1..).zip(&self.0) {
            let fused = if steps.len() > 1 { format!("{} steps fused", steps.len()) } else { "1 step".into() };
            match output {
                StageOutput::Shuffle(name) => writeln!(f, "Stage {number}: {fused}, into the shuffle of {name}")?,
                StageOutput::Broadcast => writeln!(f, "Stage {number}: {fused}, into a broadcast")?,
                StageOutput::Cache => writeln!(f, "Stage {number}: {fused}, into the cache")?,
                StageOutput::Result => writeln!(f, "Stage {number}: {fused}, into the result")?,
            }
            steps.iter().try_for_each(|step| step.fmt(f))?;
        }
        Ok(())
    }
}

impl Display for StepReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let indent = "  ".repeat(self.depth + 1);
        write!(f, "{indent}{}", [self.name, &self.detail].join(" ").trim_end())?;
        self.reads.iter().try_for_each(|stage| write!(f, " <- stage {stage}"))?;
        if f.alternate() {
            write!(f, "\n{indent}  · {} rows, {:.1} ms", self.rows, self.time.as_secs_f64() * 1e3)?;
            if self.peak_bytes > 0 {
                write!(f, ", {:.1} MB at peak", self.peak_bytes as f64 / 1e6)?;
            }
            self.counters
                .iter()
                .filter(|(_, count)| *count > 0)
                .try_for_each(|(name, count)| write!(f, ", {count} {name}"))?;
        }
        writeln!(f)
    }
}

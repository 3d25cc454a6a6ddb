//! `EXPLAIN`: the logical plan and the stages of its lineage, as text, JSON, a Graphviz graph or a web page.

mod dot;
mod html;
mod json;
mod svg;
mod text;

use std::time::{Duration, Instant};

use rddql_rdd::{Stage, StageOutput, Stages, StepReport, TaskSpan};
use rddql_sql::{ExplainFormat, Plan};

use crate::display::{counted, grouped};

pub(crate) struct Explanation<'a> {
    pub plan: &'a Plan,
    pub stages: Stages,
    /// Present after `EXPLAIN ANALYZE`.
    pub run: Option<Run>,
}

#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub start: Instant,
    pub time: Duration,
    pub rows: usize,
}

impl Explanation<'_> {
    pub fn render(&self, format: ExplainFormat) -> String {
        match format {
            ExplainFormat::Text => self.text(),
            ExplainFormat::Json => self.json(),
            ExplainFormat::Dot => self.dot(),
            ExplainFormat::Html => self.html(),
        }
    }

    fn numbered(&self) -> impl Iterator<Item = (usize, &Stage)> {
        (1..).zip(&self.stages.0)
    }

    /// Each stage that is read, the stage that reads it, and what passes between them.
    fn edges(&self) -> Vec<(usize, usize, &'static str)> {
        let mut edges = Vec::new();
        for (reader, stage) in self.numbered() {
            for (step, &read) in stage.steps.iter().flat_map(|step| step.reads.iter().map(move |read| (step, read))) {
                let kind = match self.stages.0[read - 1].output {
                    StageOutput::Broadcast if step.name == "scan" => KEY_FILTER,
                    output => kind_of(output),
                };
                edges.push((read, reader, kind));
            }
        }
        edges.sort_unstable();
        edges.dedup();
        edges
    }

    /// A step's share of the time of all steps.
    fn share(&self, step: &StepReport) -> f64 {
        let total: Duration = self.stages.steps().map(|step| step.time).sum();
        if total.is_zero() { 0.0 } else { step.time.div_duration_f64(total) }
    }

    fn slowest(&self) -> Option<&StepReport> {
        self.run.and_then(|_| self.stages.steps().max_by_key(|step| step.time))
    }

    fn is_slowest(&self, step: &StepReport) -> bool {
        self.slowest().is_some_and(|slowest| std::ptr::eq(slowest, step))
    }

    /// How long a stage took and in how many parts, if the query has run.
    fn stage_figures(&self, stage: &Stage) -> Option<String> {
        self.run.map(|_| format!("{}, {}", milliseconds(elapsed(&stage.tasks)), counted(stage.partitions, "partition")))
    }

    fn summary(&self) -> Option<String> {
        let (run, serial) = (self.run?, 100.0 * self.stages.serial_share());
        Some(format!("{} in {}, {serial:.0}% of it on one thread", counted(run.rows, "row"), milliseconds(run.time)))
    }
}

const KEY_FILTER: &str = "key filter";

fn kind_of(output: StageOutput) -> &'static str {
    match output {
        StageOutput::Shuffle(_) => "shuffle",
        StageOutput::Broadcast => "broadcast",
        StageOutput::Cache => "cache",
        StageOutput::Result => "result",
    }
}

/// From the start of the first task to the end of the last.
fn elapsed(tasks: &[TaskSpan]) -> Duration {
    let (start, end) = (tasks.iter().map(|it| it.start).min(), tasks.iter().map(|it| it.start + it.duration).max());
    end.zip(start).map_or(Duration::ZERO, |(end, start)| end - start)
}

fn milliseconds(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1e3)
}

/// What a step counted beside its rows and time.
fn other_figures(step: &StepReport) -> impl Iterator<Item = String> {
    let sizes = [(step.peak_bytes, "at peak"), (step.spilled_bytes, "spilled")].into_iter().filter(|it| it.0 > 0);
    let counters = step.counters.iter().filter(|(_, count)| *count > 0);
    let sizes = sizes.map(|(bytes, what)| format!("{} {what}", bytesize::ByteSize(bytes as u64).display().si()));
    sizes.chain(counters.map(|(name, count)| format!("{} {name}", grouped(*count))))
}

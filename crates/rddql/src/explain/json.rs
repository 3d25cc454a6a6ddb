//! The explanation for programs.

use std::time::Duration;

use serde::Serialize;

use super::{Explanation, elapsed, kind_of};

#[derive(Serialize)]
struct Document<'a> {
    plan: Vec<&'a str>,
    stages: Vec<Stage<'a>>,
    #[serde(flatten)]
    run: Option<Run>,
}

#[derive(Serialize)]
struct Run {
    rows: usize,
    seconds: f64,
}

#[derive(Serialize)]
struct Stage<'a> {
    stage: usize,
    output: &'static str,
    steps: Vec<Step<'a>>,
    #[serde(flatten)]
    run: Option<StageRun>,
}

#[derive(Serialize)]
struct StageRun {
    partitions: usize,
    seconds: f64,
    tasks: Vec<Task>,
}

#[derive(Serialize)]
struct Task {
    thread: Option<usize>,
    start: f64,
    seconds: f64,
}

#[derive(Serialize)]
struct Step<'a> {
    name: &'a str,
    detail: &'a str,
    reads: &'a [usize],
    #[serde(flatten)]
    run: Option<StepRun<'a>>,
}

#[derive(Serialize)]
struct StepRun<'a> {
    rows: usize,
    seconds: f64,
    slowest: bool,
    peak_bytes: usize,
    spilled_bytes: usize,
    counters: std::collections::BTreeMap<&'a str, u64>,
}

impl Explanation<'_> {
    pub(super) fn json(&self) -> String {
        let plan = self.plan.to_string();
        let document = Document {
            plan: plan.lines().collect(),
            stages: self.numbered().map(|(number, stage)| self.json_stage(number, stage)).collect(),
            run: self.run.map(|run| Run { rows: run.rows, seconds: run.time.as_secs_f64() }),
        };
        serde_json::to_string_pretty(&document).expect("every key is a string") + "\n"
    }

    fn json_stage<'a>(&self, number: usize, stage: &'a rddql_rdd::Stage) -> Stage<'a> {
        let steps = stage.steps.iter().map(|step| Step {
            name: step.name,
            detail: &step.detail,
            reads: &step.reads,
            run: self.run.map(|_| StepRun {
                rows: step.rows,
                seconds: step.time.as_secs_f64(),
                slowest: self.is_slowest(step),
                peak_bytes: step.peak_bytes,
                spilled_bytes: step.spilled_bytes,
                counters: step.counters.iter().copied().collect(),
            }),
        });
        let run = self.run.map(|run| {
            let tasks = stage.tasks.iter().filter_map(|task| {
                let start = Duration::as_secs_f64(&task.start.checked_duration_since(run.start)?);
                Some(Task { thread: task.thread, start, seconds: task.duration.as_secs_f64() })
            });
            StageRun {
                partitions: stage.partitions,
                seconds: elapsed(&stage.tasks).as_secs_f64(),
                tasks: tasks.collect(),
            }
        });
        Stage { stage: number, output: kind_of(stage.output), steps: steps.collect(), run }
    }
}

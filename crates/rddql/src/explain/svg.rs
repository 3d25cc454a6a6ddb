//! The two drawings of the web page: the graph of stages, and the timeline of tasks.

use std::fmt::Write;
use std::time::Duration;

use itertools::Itertools;
use rddql_rdd::Stage;

use super::html::hue;
use super::{Explanation, KEY_FILTER, Run, elapsed, kind_of, milliseconds};
use crate::display::{cut, escape_html};

const BOX: [usize; 2] = [150, 58];
const CELL: [usize; 2] = [BOX[0] + 40, BOX[1] + 30];
const TITLE_CHARS: usize = 20;

const TIMELINE_WIDTH: f64 = 1000.0;
const LANE_LABEL_WIDTH: f64 = 70.0;
const LANE_HEIGHT: usize = 28;
const TICKS: u32 = 5;

const ARROW: &str = r#"<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7"
 orient="auto"><path d="M0 0L8 4L0 8z"/></marker>"#;

impl Explanation<'_> {
    pub(super) fn graph(&self) -> String {
        let (edges, mut svg) = (self.edges(), String::from(ARROW));
        let cells = lay_out(self.stages.0.len(), &edges);
        let corner = |stage: usize| [0, 1].map(|axis| cells[stage - 1][axis] * CELL[axis] + 2);
        for &(from, to, kind) in &edges {
            let ([x0, y0], [x1, y1]) = (corner(from), corner(to));
            let path = if kind == KEY_FILTER {
                // It runs below the boxes, clear of the broadcast that it often goes with.
                let [x0, y0, x1, y1] = [x0 + BOX[0] * 3 / 4, y0 + BOX[1], x1 + BOX[0] / 4, y1 + BOX[1]];
                let low = y0.max(y1) + CELL[1] - BOX[1];
                format!("class=\"edge dashed\" d=\"M{x0} {y0}C{x0} {low} {x1} {low} {x1} {y1}\"")
            } else {
                let [x0, y0, y1, bend] = [x0 + BOX[0], y0 + BOX[1] / 2, y1 + BOX[1] / 2, x1 - (CELL[0] - BOX[0]) / 2];
                format!("class=\"edge\" d=\"M{x0} {y0}C{bend} {y0} {} {y1} {x1} {y1}\"", bend - 10)
            };
            _ = write!(svg, "\n<path {path}><title>{kind} from stage {from} to stage {to}</title></path>");
        }
        svg.extend(self.numbered().map(|(number, stage)| self.stage_box(number, stage, corner(number))));
        let [width, height] = [0, 1].map(|axis| (cells.iter().map(|it| it[axis]).max().unwrap_or(0) + 1) * CELL[axis]);
        let (width, least) = (width + BOX[0] + 4 - CELL[0], width * 2 / 3);
        let size = format!("viewBox=\"0 0 {width} {height}\" style=\"max-width: {width}px; min-width: {least}px\"");
        format!("<div class=\"scroll\"><svg {size}>{svg}\n</svg></div>")
    }

    fn stage_box(&self, number: usize, stage: &Stage, [x, y]: [usize; 2]) -> String {
        let source = stage.steps.first().map(|step| match step.name {
            "scan" => format!("scan {}", step.detail.split(" [").next().unwrap_or_default()),
            name => name.into(),
        });
        let source = escape_html(&cut(&source.unwrap_or_default(), TITLE_CHARS));
        let time = self.run.map(|_| milliseconds(elapsed(&stage.tasks))).unwrap_or_default();
        let class = if stage.steps.iter().any(|step| self.is_slowest(step)) { "stage slowest" } else { "stage" };
        let ([width, height], output, style) = (BOX, kind_of(stage.output), hue(number));
        format!(
            "\n<a href=\"#stage-{number}\"><g class=\"{class}\" style=\"{style}\" transform=\"translate({x} {y})\">\
             <rect width=\"{width}\" height=\"{height}\" rx=\"6\"/><text x=\"8\" y=\"17\" class=\"name\">Stage {number}</text>\
             <text x=\"{}\" y=\"17\" text-anchor=\"end\">{time}</text><text x=\"8\" y=\"34\">{source}</text>\
             <text x=\"8\" y=\"50\" class=\"note\">→ {output}</text></g></a>",
            width - 8
        )
    }

    pub(super) fn timeline(&self, run: Run) -> String {
        let tasks = self.numbered().flat_map(|(number, stage)| stage.tasks.iter().map(move |task| (number, task)));
        // A table that was cached earlier has tasks from before the run.
        let tasks = tasks.filter(|(_, task)| task.start >= run.start).collect_vec();
        let lanes = tasks.iter().map(|(_, task)| task.thread).sorted().dedup().collect_vec();
        let scale = |time: Duration| (TIMELINE_WIDTH - LANE_LABEL_WIDTH - 40.0) * time.div_duration_f64(run.time);
        let (mut svg, bottom) = (String::new(), lanes.len() * LANE_HEIGHT);
        for time in (0..=TICKS).map(|tick| run.time * tick / TICKS) {
            let (x, y, label) = (LANE_LABEL_WIDTH + scale(time), bottom + 14, milliseconds(time));
            _ = write!(svg, "\n<path class=\"tick\" d=\"M{x:.1} 0V{bottom}\"/>");
            _ = write!(svg, "<text class=\"note\" x=\"{x:.1}\" y=\"{y}\" text-anchor=\"middle\">{label}</text>");
        }
        for (lane, thread) in lanes.iter().enumerate() {
            let (y, name) = (lane * LANE_HEIGHT, thread.map_or("driver".into(), |thread| format!("thread {thread}")));
            _ = write!(svg, "\n<text y=\"{}\">{name}</text>", y + 16);
            for (number, task) in tasks.iter().filter(|(_, task)| task.thread == *thread) {
                let (x, width) = (LANE_LABEL_WIDTH + scale(task.start - run.start), scale(task.duration).max(1.0));
                let (style, time) = (hue(*number), milliseconds(task.duration));
                let label = if width > 18.0 { number.to_string() } else { String::new() };
                _ = write!(
                    svg,
                    "\n<a href=\"#stage-{number}\" class=\"task\" style=\"{style}\"><title>Stage {number}: {time}</title>\
                     <rect x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"24\"/>\
                     <text x=\"{:.1}\" y=\"{}\">{label}</text></a>",
                    x + 3.0,
                    y + 16
                );
            }
        }
        format!("<svg viewBox=\"0 0 {TIMELINE_WIDTH} {}\">{svg}\n</svg>", bottom + 20)
    }
}

/// The column and row of each stage. A stage stands just left of its nearest reader, and level with it if there is room.
fn lay_out(stages: usize, edges: &[(usize, usize, &str)]) -> Vec<[usize; 2]> {
    // Readers come after what they read, so this counts columns from the right.
    let mut cells = vec![[0, 0]; stages];
    for stage in (1..stages).rev() {
        let readers = edges.iter().filter(|(from, ..)| *from == stage).map(|(_, to, _)| cells[to - 1]);
        let [column, row] = readers.max().unwrap_or_default();
        let is_free = |cell: &[usize; 2]| !cells[stage..].contains(cell);
        cells[stage - 1] = (row..).map(|row| [column + 1, row]).find(is_free).unwrap_or_default();
    }
    let last = cells.iter().map(|[column, _]| *column).max().unwrap_or(0);
    cells.into_iter().map(|[column, row]| [last - column, row]).collect()
}

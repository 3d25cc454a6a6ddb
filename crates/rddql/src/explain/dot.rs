//! The stages as a graph for Graphviz.

use std::fmt::Write;

use super::text::wrap;
use super::{Explanation, KEY_FILTER, milliseconds};
use crate::display::counted;

const LABEL_WIDTH: usize = 60;

impl Explanation<'_> {
    pub(super) fn dot(&self) -> String {
        let mut dot = String::from("digraph lineage {\n  node [shape=box, fontname=monospace];\n");
        for (number, stage) in self.numbered() {
            let mut lines = vec![format!("Stage {number}: {stage}")];
            for step in &stage.steps {
                let figures =
                    self.run.map(|_| format!(" · {}, {}", counted(step.rows, "row"), milliseconds(step.time)));
                let mark = if self.is_slowest(step) { " ◀ slowest step" } else { "" };
                lines.push(format!("  {step}{}{mark}", figures.unwrap_or_default()));
            }
            // Graphviz reads HTML entities in a plain label too.
            let escape = |line: String| line.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;") + r"\l";
            let label: String = lines.iter().flat_map(|line| wrap(line, LABEL_WIDTH)).map(escape).collect();
            _ = writeln!(dot, "  {number} [label=\"{label}\"];");
        }
        for (from, to, kind) in self.edges() {
            let style = if kind == KEY_FILTER { ", style=dashed" } else { "" };
            _ = writeln!(dot, "  {from} -> {to} [label=\" {kind}\"{style}];");
        }
        dot + "}\n"
    }
}

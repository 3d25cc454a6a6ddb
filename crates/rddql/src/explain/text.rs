//! The explanation for a terminal of 80 columns.

use std::fmt::Write;

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::{Explanation, milliseconds, other_figures};
use crate::display::counted;
use crate::printable;

const WIDTH: usize = 80;
/// Deeper than a node's inputs, so that the rest of a line does not read as one of them.
const HANGING_INDENT: usize = 4;

impl Explanation<'_> {
    pub(super) fn text(&self) -> String {
        let text = match self.summary() {
            None => format!("Logical plan\n{}\nLineage\n{}", self.plan, self.stages),
            Some(summary) => format!("{}Result: {summary}", self.measured_stages()),
        };
        text.lines().flat_map(|line| wrap(line, WIDTH)).map(|line| line + "\n").collect()
    }

    fn measured_stages(&self) -> String {
        let mut text = String::new();
        for (number, stage) in self.numbered() {
            _ = writeln!(text, "Stage {number}: {stage}; {}", self.stage_figures(stage).unwrap_or_default());
            for step in &stage.steps {
                let mut time = milliseconds(step.time);
                if self.is_slowest(step) {
                    _ = write!(time, " ◀ slowest step ({:.0}%)", 100.0 * self.share(step));
                }
                let figures = [counted(step.rows, "row"), time].into_iter().chain(other_figures(step)).join(", ");
                let (line, indent) = (format!("{}{step}", "  ".repeat(step.depth + 1)), "  ".repeat(step.depth + 2));
                let is_short = line.width() + figures.width() + 3 <= WIDTH;
                _ = writeln!(text, "{line}{}· {figures}", if is_short { " ".into() } else { format!("\n{indent}") });
            }
        }
        text
    }
}

/// Breaks a line between words. Only a word that is itself too long passes `width`.
pub(super) fn wrap(line: &str, width: usize) -> Vec<String> {
    let line = printable(line);
    let words = line.trim_start_matches(' ');
    let indent = line.len() - words.len();
    let mut lines = vec![" ".repeat(indent)];
    // A reference to a stage stays whole. The text has no tab left.
    for word in words.replace("<- stage ", "<-\tstage\t").split(' ').map(|word| word.replace('\t', " ")) {
        let last = lines.len() - 1;
        match &mut lines[last] {
            open if open.trim_start().is_empty() => *open += &word,
            open if open.width() + 1 + word.width() <= width => *open += &format!(" {word}"),
            _ => lines.push(" ".repeat((indent + HANGING_INDENT).min(width / 2)) + &word),
        }
    }
    lines
}

//! The explanation for a terminal of 80 columns.

use std::time::Duration;

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::{Explanation, elapsed, milliseconds, other_figures};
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

    /// Each step with its rows and time in two columns, and its other figures below it.
    fn measured_stages(&self) -> String {
        let mut lines = Vec::new();
        for (number, stage) in self.numbered() {
            let (heading, partitions) = (format!("Stage {number}: {stage}"), counted(stage.partitions, "partition"));
            lines.extend(with_figures(&heading, &partitions, elapsed(&stage.tasks)));
            for step in &stage.steps {
                let indent = "  ".repeat(step.depth + 1);
                lines.extend(with_figures(&format!("{indent}{step}"), &counted(step.rows, "row"), step.time));
                if self.is_slowest(step) {
                    lines.push(format!("{indent}  ▲ slowest step, {:.0}% of the work", 100.0 * self.share(step)));
                }
                let others = other_figures(step).join(", ");
                lines.extend((!others.is_empty()).then(|| format!("{indent}  · {others}")));
            }
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }
}

/// The lines of a text, the last of which ends with the figures.
fn with_figures(text: &str, count: &str, time: Duration) -> Vec<String> {
    let figures = format!("{count:>13}{:>10}", milliseconds(time));
    let room = WIDTH - figures.width();
    let mut lines = wrap(text, room - usize::from(!figures.starts_with(' ')));
    if lines.last().is_some_and(|last| last.width() > room) {
        lines.push(String::new());
    }
    let last = lines.pop().unwrap_or_default();
    lines.push(format!("{last}{}{figures}", " ".repeat(room - last.width())));
    lines
}

/// Breaks a line between words. Only a word that is itself too long passes `width`.
pub(super) fn wrap(line: &str, width: usize) -> Vec<String> {
    let line = printable(line);
    if line.width() <= width {
        return vec![line.into()];
    }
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

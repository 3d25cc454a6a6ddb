//! The explanation as one web page, which loads nothing and runs no script.

use std::fmt::Write;

use itertools::Itertools;
use rddql_rdd::{Stage, StepReport};

use super::{Explanation, milliseconds, other_figures};
use crate::display::{counted, escape_html};

const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>rddql query plan</title>"#;

const ABOUT_STAGES: &str = "A stage's steps are fused: each batch of rows passes through all of them in one task. \
    A <b>shuffle</b> deals rows to the next stage by key. A <b>broadcast</b> gives all its tasks one shared value, \
    such as the groups of a join. A dashed <b>key filter</b> lets a scan skip rows that a join would drop.";

impl Explanation<'_> {
    pub(super) fn html(&self) -> String {
        let summary =
            self.summary().unwrap_or_else(|| "Not run. <code>ANALYZE</code> adds times and a timeline".into());
        let mut page = format!("{HEAD}\n<style>\n{}</style>\n<h1>Query plan</h1>\n", include_str!("page.css"));
        _ = writeln!(
            page,
            "<p>{summary}.</p>\n<h2>Stages</h2>\n<p class=\"note\">{ABOUT_STAGES}</p>\n{}",
            self.graph()
        );
        if let Some(run) = self.run {
            _ = writeln!(page, "<h2>Tasks by thread</h2>\n{}", self.timeline(run));
        }
        page += "<h2>Steps</h2>\n";
        page.extend(self.numbered().map(|(number, stage)| self.card(number, stage)));
        let plan = self.plan.to_string().lines().map(escape_html).join("\n");
        page + &format!("<h2>Logical plan</h2>\n<pre>{plan}</pre>\n</html>\n")
    }

    fn card(&self, number: usize, stage: &Stage) -> String {
        let figures = self.stage_figures(stage).map(|figures| format!("; {figures}")).unwrap_or_default();
        let rows: String = stage.steps.iter().map(|step| self.row(step)).collect();
        format!(
            "<section id=\"stage-{number}\" style=\"{}\">\n<h3>Stage {number} <small>{stage}{figures}</small></h3>\n\
             <table>\n{rows}</table>\n</section>\n",
            hue(number)
        )
    }

    fn row(&self, step: &StepReport) -> String {
        let links = step.reads.iter().map(|stage| format!(" <a href=\"#stage-{stage}\">← stage {stage}</a>")).join("");
        let (name, detail, indent) = (step.name, escape_html(&step.detail), step.depth);
        let mut row = format!("<tr><th style=\"text-indent: {indent}em\">{name}</th><td><code>{detail}</code>{links}");
        if self.run.is_some() {
            let mark = if self.is_slowest(step) { " <mark>slowest step</mark>" } else { "" };
            _ = write!(
                row,
                "{mark}<div class=\"note\">{}</div></td><td class=\"figure\">{}</td><td class=\"figure\">{}</td>\
                 <td class=\"share\"><div style=\"width: {:.1}%\"></div>",
                other_figures(step).join(", "),
                counted(step.rows, "row"),
                milliseconds(step.time),
                100.0 * self.share(step)
            );
        }
        row + "</td></tr>\n"
    }
}

/// The style that gives a stage its colour. Steps of the golden angle keep neighbours far apart.
pub(super) fn hue(stage: usize) -> String {
    format!("--hue: {}", (70 + 137 * stage) % 360)
}

//! The two ends of a result, fitted to a screen.

use std::collections::VecDeque;
use std::fmt::{self, Display, Formatter, Write as _};
use std::io::{self, Write as _};

use itertools::Itertools;
use rddql_expr::{Batch, Error, Result, Type};
use unicode_width::UnicodeWidthStr;

use super::fit::{Need, fit};
use super::table::{frame, heading};
use super::text::cut;
use super::{counted, escape_html, grouped, printable};
use crate::Query;

/// Styles are marked by characters that take no room and that [`printable`] lets no value hold, and become escape
/// sequences once the table is laid out.
const BOLD: char = '\u{2066}';
const DIM: char = '\u{2067}';
const PLAIN: char = '\u{2069}';

/// A name or type longer than this may be cut, even above a number.
const LONGEST_WHOLE_HEADING: usize = 24;

/// Some rows of a result, as a table for people. `{}` prints it.
#[derive(Clone, Debug)]
pub struct Preview {
    columns: Vec<(String, Type)>,
    /// The text of each value that is not NULL. `None` stands for the rows that are left out.
    rows: Vec<Option<Vec<Option<String>>>>,
    /// Unknown if the query was stopped early.
    total: Option<usize>,
    width: usize,
    has_colour: bool,
}

impl Query {
    /// Runs the query to its end, and keeps at most `rows` of the result: half from the start and half from the end.
    ///
    /// ```
    /// let query = rddql::Session::new()?.sql("FROM range(1000000)")?;
    /// assert!(query.preview(4)?.to_string().ends_with("1,000,000 rows (4 shown)"));
    /// # Ok::<(), rddql::Error>(())
    /// ```
    pub fn preview(&self, rows: usize) -> Result<Preview> {
        let (mut first, mut last, mut total, mut in_last) = (Vec::new(), VecDeque::<Batch>::new(), 0, 0);
        for batch in self.batches()? {
            let batch = batch?;
            let leading = batch.len().min(rows.div_ceil(2).saturating_sub(total));
            first.extend(self.texts(&batch.slice(0, leading))?);
            last.push_back(batch.slice(leading, batch.len() - leading));
            (total, in_last) = (total + batch.len(), in_last + batch.len() - leading);
            while let Some(oldest) = last.pop_front_if(|oldest| in_last - oldest.len() >= rows / 2) {
                in_last -= oldest.len();
            }
        }
        first.extend((total > rows).then_some(None));
        let mut surplus = in_last.saturating_sub(rows / 2);
        for batch in last {
            let skipped = std::mem::take(&mut surplus);
            first.extend(self.texts(&batch.slice(skipped, batch.len() - skipped))?);
        }
        Ok(self.preview_of(first, Some(total)))
    }

    /// The first `rows` of the result. It stops the query there, so it does not learn how many more there are.
    pub fn head(&self, rows: usize) -> Result<Preview> {
        let mut first = Vec::new();
        for batch in self.batches()? {
            let (batch, wanted) = (batch?, rows - first.len());
            first.extend(self.texts(&batch.slice(0, batch.len().min(wanted)))?);
            if batch.len() > wanted {
                first.push(None);
                return Ok(self.preview_of(first, None));
            }
        }
        let total = first.len();
        Ok(self.preview_of(first, Some(total)))
    }

    /// Prints a [preview](Query::preview) of 40 rows on standard output, fitted to the terminal if that is one.
    pub fn show(&self) -> Result<()> {
        let text = match self.is_explanation() {
            true => self.explanation()?,
            false => format!("{}\n", self.preview(Preview::DEFAULT_ROWS)?.for_terminal()),
        };
        io::stdout().write_all(text.as_bytes()).map_err(|source| Error::Io { path: "standard output".into(), source })
    }

    fn preview_of(&self, rows: Vec<Option<Vec<Option<String>>>>, total: Option<usize>) -> Preview {
        Preview { columns: self.columns().to_vec(), rows, total, width: usize::MAX, has_colour: false }
    }

    fn texts(&self, batch: &Batch) -> Result<Vec<Option<Vec<Option<String>>>>> {
        let mut rows = vec![Vec::new(); batch.len()];
        for (column, (_, ty)) in batch.columns().iter().zip(self.columns()).filter(|_| !batch.is_empty()) {
            for (row, value) in rows.iter_mut().zip(column.values()?) {
                row.push((!value.is_null()).then(|| printable(&value.to_text(ty)).into_owned()));
            }
        }
        Ok(rows.into_iter().map(Some).collect())
    }
}

impl Preview {
    /// How many rows the shell and [`Query::show`] show.
    pub const DEFAULT_ROWS: usize = 40;

    /// Fits the table into so many cells of a terminal: it cuts long text first, and then leaves out columns.
    #[must_use]
    pub fn with_width(self, width: usize) -> Self {
        Self { width, ..self }
    }

    /// Takes the width and colours of standard output, if that is a terminal. `NO_COLOR` turns colours off.
    #[must_use]
    pub fn for_terminal(self) -> Self {
        let terminal = console::Term::stdout();
        if terminal.is_term() {
            Self { width: terminal.size().1.into(), has_colour: terminal.features().colors_supported(), ..self }
        } else {
            self
        }
    }

    /// Whether some columns do not fit its width.
    pub fn omits_columns(&self) -> bool {
        self.widths().contains(&None)
    }

    /// The table as HTML, with every name and value escaped.
    pub fn to_html(&self) -> String {
        let mut html = String::from("<table>\n<thead><tr>");
        for [name, ty] in self.columns.iter().map(heading) {
            _ = write!(html, "<th>{}<br><small>{}</small></th>", escape_html(&name), escape_html(&ty));
        }
        html += "</tr></thead>\n<tbody>\n";
        for row in &self.rows {
            let cell = |column: usize| match row.as_ref().map(|row| &row[column]) {
                Some(Some(text)) => format!("<td>{}</td>", escape_html(text)),
                Some(None) => "<td><i>NULL</i></td>".into(),
                None => "<td>⋮</td>".into(),
            };
            _ = writeln!(html, "<tr>{}</tr>", (0..self.columns.len()).map(cell).format(""));
        }
        html + &format!("</tbody>\n</table>\n<small>{}</small>", self.footer(self.columns.len()))
    }

    fn widths(&self) -> Vec<Option<usize>> {
        fit(&(0..self.columns.len()).map(|column| self.need(column)).collect_vec(), self.width)
    }

    fn need(&self, column: usize) -> Need {
        let ty = &self.columns[column].1;
        let widths = self.rows.iter().flatten().map(|row| row[column].as_deref().unwrap_or("NULL").width());
        let (values, [name, label]) = (widths.max().unwrap_or(1), heading(&self.columns[column]).map(|it| it.width()));
        let is_cuttable = ty.is_nested() || matches!(ty, Type::Text | Type::Binary);
        let uncut = name.min(LONGEST_WHOLE_HEADING).max(if is_cuttable { 0 } else { values });
        Need { whole: values.max(name).max(label), uncut }
    }

    fn footer(&self, shown_columns: usize) -> String {
        let shown_rows = self.rows.iter().flatten().count();
        let mut footer = match self.total {
            Some(total) if total == shown_rows => counted(total, "row"),
            Some(total) => format!("{} ({} shown)", counted(total, "row"), grouped(shown_rows as u64)),
            None => format!("the first {}", counted(shown_rows, "row")),
        };
        if shown_columns < self.columns.len() {
            _ = write!(footer, ", {} ({shown_columns} shown)", counted(self.columns.len(), "column"));
        }
        footer
    }

    fn styled(&self, style: char, text: &str) -> String {
        if self.has_colour { format!("{style}{text}{PLAIN}") } else { text.into() }
    }
}

impl Display for Preview {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let widths = self.widths();
        // Each column that is shown with its width, and one `None` for all the others.
        let shown = widths.iter().enumerate().map(|(column, width)| Some((column, (*width)?))).dedup().collect_vec();
        let mut table = frame(shown.iter().map(|shown| match *shown {
            Some((column, width)) => {
                let [name, ty] = heading(&self.columns[column]).map(|line| cut(&line, width));
                ([self.styled(BOLD, &name), self.styled(DIM, &ty)], self.columns[column].1.is_numeric())
            }
            None => ([self.styled(DIM, "…"), String::new()], false),
        }));
        for row in &self.rows {
            table.add_row(shown.iter().map(|shown| match (row, *shown) {
                (Some(row), Some((column, width))) if let Some(text) = &row[column] => cut(text, width),
                (Some(_), Some(_)) => self.styled(DIM, "NULL"),
                (Some(_), None) => self.styled(DIM, "…"),
                (None, _) => self.styled(DIM, "⋮"),
            }));
        }
        let text = format!("{table}\n{}", self.styled(DIM, &self.footer(widths.iter().flatten().count())));
        f.write_str(&text.replace(BOLD, "\x1b[1m").replace(DIM, "\x1b[2m").replace(PLAIN, "\x1b[0m"))
    }
}

//! Works out a file's dialect, and where its header and its rows start, from its first lines.
//!
//! Each likely dialect splits those lines, and the one under which most have the same number of fields wins. What is
//! skipped or taken for granted beyond that is said in a remark.

use std::borrow::Cow;

use itertools::{Itertools, iproduct};

use super::records::between;
use super::{Csv, Dialect, NO_QUOTE};
use crate::ReadOptions;
use crate::names::distinct_names;
use crate::text::{Block, Cell, Flaw, Layout, Spelling, excerpt, is_typed};

/// Of two that fit equally well the later wins, as it is less likely to be part of the values.
const DELIMITERS: [u8; 4] = *b",|;\t";
const MAX_LINES: usize = 200;
const MAX_TITLE_ROWS: usize = 30;
/// The rows below a header that it is compared with.
const BODY_ROWS: usize = 8;

/// A record that is not blank.
struct Row<'a> {
    start: usize,
    /// Where the next record starts.
    end: usize,
    follows_blank: bool,
    cells: Vec<Cow<'a, str>>,
    /// Whether there are delimiters, each with a space after it unless a quote follows at once.
    is_spaced: bool,
}

/// The first lines under one dialect.
struct Trial<'a> {
    dialect: Dialect,
    rows: Vec<Row<'a>>,
    /// The position of the header, or else of the first row of values.
    first: usize,
}

pub(crate) fn sniff(block: &Block, options: &ReadOptions, spelling: &Spelling) -> Result<Option<Layout>, Flaw> {
    let text = block.text();
    let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
    for _ in 0..options.skip.unwrap_or(0).min(text.len()) {
        start = next_line(text, start);
    }
    // Excel's way to name the delimiter.
    let named = match text[start..next_line(text, start)].trim_end_matches(['\r', '\n']).as_bytes() {
        &[b's', b'e', b'p', b'=', delimiter] => Some(delimiter).inspect(|_| start = next_line(text, start)),
        _ => None,
    };
    if text[start..next_line(text, start)].contains('\0') {
        return Err(Flaw::new(start, "the text has NUL bytes; if it is UTF-16, set encoding = 'utf-16le'"));
    }
    let attempt = |end: usize| {
        let lines = block.part(start..end);
        let trial =
            best_trial(&lines, options.delimiter.or(named), options, spelling).map_err(|flaw| flaw.after(start))?;
        let is_enough = lines.is_last || trial.rows.len() > trial.first + 2;
        Ok(is_enough.then(|| trial.into_csv(&lines, options, spelling)))
    };
    let end = (0..MAX_LINES).fold(start, |at, _| next_line(text, at));
    let found = attempt(end)?.map_or_else(|| attempt(text.len()), |found| Ok(Some(found)))?;
    Ok(found.map(|(offset, csv)| (start + offset, Box::new(csv) as _)))
}

/// The start of the line after the one that `at` is in.
fn next_line(text: &str, at: usize) -> usize {
    let end = memchr::memchr2(b'\n', b'\r', &text.as_bytes()[at..]).map(|found| at + found);
    end.map_or(text.len(), |end| end + 1 + usize::from(text[end..].starts_with("\r\n")))
}

fn best_trial<'a>(
    lines: &'a Block,
    delimiter: Option<u8>,
    options: &ReadOptions,
    spelling: &Spelling,
) -> Result<Trial<'a>, Flaw> {
    let text = lines.text();
    let occurring = DELIMITERS.into_iter().filter(|&byte| byte == b',' || text.as_bytes().contains(&byte));
    let delimiters = delimiter.map_or_else(|| occurring.collect(), |given| vec![given]);
    let quote = options.quote.unwrap_or(b'"');
    let escapes = match options.escape {
        Some(given) => vec![Some(given).filter(|given| *given != quote && *given != NO_QUOTE)],
        None if text.contains("\\\"") => vec![Some(b'\\'), None],
        None => vec![None],
    };
    let trials = iproduct!(delimiters, escapes).map(|(delimiter, escape)| {
        let dialect = Dialect { delimiter, quote, escape, skips_spaces: false };
        match Trial::new(dialect, lines, options, spelling) {
            // Files with tabs seldom use quotes, so one that is never closed is taken for text.
            Err(_) if delimiter == b'\t' && options.quote.is_none() => {
                Trial::new(Dialect { quote: NO_QUOTE, ..dialect }, lines, options, spelling)
            }
            trial => trial,
        }
    });
    let (trials, flaws): (Vec<_>, Vec<_>) = trials.partition_result();
    let best = trials.into_iter().max_by_key(Trial::score);
    match (best, flaws.into_iter().next()) {
        (Some(best), flaw) if flaw.is_none() || best.rows.get(best.first).is_some_and(|row| row.cells.len() > 1) => {
            Ok(best)
        }
        (_, flaw) => Err(flaw.expect("each dialect gives a trial or a flaw")),
    }
}

impl Row<'_> {
    /// The fields up to the last that holds something.
    fn used(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// Whether it could be names: words, and perhaps a series of years.
    fn is_labels(&self, spelling: &Spelling) -> bool {
        let years = self.cells.iter().filter(|cell| is_typed(cell, spelling));
        let years: Option<Vec<u16>> =
            years.map(|cell| cell.parse().ok().filter(|year| (1800..2200).contains(year))).collect();
        let is_series = |years: &[u16]| {
            years.len() > 1 && years.iter().tuple_windows().all(|(a, b)| (1..=10).contains(&a.abs_diff(*b)))
        };
        years.is_some_and(|years| years.is_empty() || is_series(&years))
    }
}

impl<'a> Trial<'a> {
    fn new(dialect: Dialect, lines: &'a Block, options: &ReadOptions, spelling: &Spelling) -> Result<Self, Flaw> {
        let (text, bytes, separators) = (lines.text(), lines.padded(), dialect.separators(lines)?);
        let cell = |(&before, &end)| match dialect.cell(bytes, between(before, end)) {
            Cell::Null => Cow::Borrowed(""),
            Cell::Plain(range) => text[range].trim_ascii().into(),
            Cell::Escaped(range) => {
                let mut unescaped = String::new();
                dialect.unescape(&text[range], &mut unescaped);
                unescaped.into()
            }
        };
        let (mut rows, mut follows_blank) = (Vec::new(), false);
        for record in separators.records(lines, dialect.delimiter).take(MAX_LINES) {
            let is_blank = dialect.are_blank(bytes, record);
            if !is_blank {
                let (start, end) =
                    (record[0].wrapping_add(1) as usize, next_line(text, record[record.len() - 1] as usize));
                let next = record[1..record.len() - 1].iter().map(|&at| bytes[at as usize + 1]);
                let is_spaced = next.clone().any(|byte| byte == b' ')
                    && next.clone().all(|byte| [b' ', b'\r', b'\n', 0, dialect.quote].contains(&byte));
                rows.push(Row {
                    start,
                    end,
                    follows_blank,
                    cells: record.iter().tuple_windows().map(cell).collect(),
                    is_spaced,
                });
            }
            follows_blank = is_blank;
        }
        let mut trial = Self { dialect, rows, first: 0 };
        if options.skip.is_none() && options.header != Some(false) {
            trial.first = trial.title_rows(spelling);
        }
        Ok(trial)
    }

    /// The rows above the header. They are narrower than the table, or mostly empty.
    fn title_rows(&self, spelling: &Spelling) -> usize {
        let later = &self.rows[(self.rows.len() / 2).min(MAX_TITLE_ROWS)..];
        let counts = later.iter().map(|row| row.cells.len()).counts();
        let Some((_, fields)) = counts.into_iter().map(|(fields, rows)| (rows, fields)).max() else { return 0 };
        let width = self.rows.iter().filter(|row| row.cells.len() == fields).map(Row::used).max().unwrap_or(0);
        let is_comment = |row: &Row| row.cells[0].starts_with("# ");
        let is_title = |row: &Row| {
            let is_index_header = row.cells[0].is_empty() && row.filled() + 1 == width;
            !(width..=fields).contains(&row.cells.len())
                || 2 * row.filled() <= width && !is_index_header
                || is_comment(row)
        };
        let first = self.rows.iter().take(MAX_TITLE_ROWS).position(|row| !is_title(row)).unwrap_or(0);
        let is_set_apart = width > 1 && self.rows[first].follows_blank || self.rows[..first].iter().all(is_comment);
        let is_evident = || {
            is_set_apart
                || self.typed_columns(first + 1, spelling).next().is_some()
                || width > 2 && self.rows[..first].iter().all(|row| row.filled() == 1)
        };
        if first > 0 && self.rows[first].is_labels(spelling) && is_evident() { first } else { 0 }
    }

    /// The columns that hold numbers or dates in the rows from `first` on.
    fn typed_columns(&self, first: usize, spelling: &Spelling) -> impl Iterator<Item = usize> {
        let body = &self.rows[first..self.rows.len().min(first + BODY_ROWS)];
        (0..body.first().map_or(0, |row| row.cells.len())).filter(move |&column| {
            let mut cells =
                body.iter().filter_map(|row| row.cells.get(column)).filter(|cell| !cell.is_empty()).peekable();
            cells.peek().is_some() && cells.all(|cell| is_typed(cell, spelling))
        })
    }

    fn score(&self) -> (bool, usize, isize) {
        let Some(header) = self.rows.get(self.first) else { return (false, 0, 0) };
        let is_alike = |row: &&Row| row.cells.len() >= header.used() && row.used() <= header.cells.len();
        let share = 1000 * self.rows.iter().skip(self.first).filter(is_alike).count() / self.rows.len();
        let strays = self
            .rows
            .iter()
            .flat_map(|row| &row.cells)
            .filter(|cell| cell.as_bytes().first() == Some(&self.dialect.quote));
        let is_split = header.cells.len() > 1;
        let is_default = !is_split && self.dialect.delimiter == DELIMITERS[0];
        (is_split, if is_split { share } else { is_default.into() }, -(strays.count() as isize))
    }

    /// The first row is names unless it has numbers or dates, wherever the rows below it have them.
    fn has_header(&self, spelling: &Spelling) -> bool {
        let Some(row) = self.rows.get(self.first) else { return false };
        let is_word =
            |column: usize| row.cells.get(column).is_some_and(|cell| !cell.is_empty() && !is_typed(cell, spelling));
        row.is_labels(spelling) || self.typed_columns(self.first + 1, spelling).any(is_word)
    }

    /// Where the values start, and how they are written.
    fn into_csv(self, lines: &Block, options: &ReadOptions, spelling: &Spelling) -> (usize, Csv) {
        let has_header = options.header.unwrap_or_else(|| self.has_header(spelling));
        let (first, table) = (self.rows.get(self.first), &self.rows[self.first..]);
        let (width, body) = (first.map_or(0, |row| row.cells.len()), table.get(1..).unwrap_or_default());
        // A delimiter at the end of each line makes no column.
        let columns = table.iter().map(Row::used).max().unwrap_or(0).clamp(width.min(1), width);
        let columns = if has_header || columns + 1 == width { columns } else { width };
        let has_trailer = body.len() > 1 && body.iter().all(|row| row.cells.len() == width + 1 && row.used() <= width);
        let name =
            |column: usize| match first.map(|row| &row.cells[column]).filter(|name| has_header && !name.is_empty()) {
                _ if let Some(given) = options.names.get(column) => given.clone(),
                Some(name) => name.to_string(),
                None => format!("column{column}"),
            };
        let names = distinct_names((0..columns).map(name).collect_vec().iter().map(String::as_str));
        let csv = Csv {
            dialect: Dialect { skips_spaces: width > 1 && table.iter().all(|row| row.is_spaced), ..self.dialect },
            positions: names.iter().map(|name| name.to_lowercase()).zip(0..).collect(),
            names,
            fields: width.max(1) + usize::from(has_trailer),
            nulls: options.nulls.clone(),
            has_skipped_nulls: false.into(),
            keeps_empty_rows: options.keep_empty_rows.unwrap_or(width == 1),
            pads_rows: options.null_padding,
            remarks: self.remarks(lines, !has_header && options.header.is_none() && first.is_some()),
        };
        (first.map_or(lines.text().len(), |row| if has_header { row.end } else { row.start }), csv)
    }

    fn remarks(&self, lines: &Block, lacks_header: bool) -> Vec<String> {
        let quoted = |row: &Row| excerpt(lines.text()[row.start..row.end].trim_ascii());
        let title = (self.first > 0).then(|| {
            format!("the lines above '{}' are taken for a title; set skip to choose", quoted(&self.rows[self.first]))
        });
        let header = lacks_header.then(|| "the first row is taken for values, not names; set header to choose".into());
        let is_total = |row: &&Row| {
            let label =
                row.cells.iter().find(|cell| !cell.is_empty()).map(|cell| cell.trim_end_matches(':').to_lowercase());
            label.is_some_and(|label| ["total", "totals", "grand total", "sum"].contains(&label.as_str()))
        };
        let last = self.rows.last().filter(|_| lines.is_last && self.rows.len() > self.first + 2).filter(is_total);
        let total =
            last.map(|row| format!("the last row, '{}', looks like a total, and is read as any other", quoted(row)));
        [title, header, total].into_iter().flatten().collect()
    }
}

//! An error as one sentence, the place, and at most one hint.

use std::fmt::{self, Display, Formatter};
use std::io::ErrorKind;
use std::path::Path;

use rddql_expr::{Error, Position, Span, closest, with_secrets_masked};
use unicode_width::UnicodeWidthStr;

use super::printable;

/// The most characters of a line that are quoted on each side of the place.
const CONTEXT_CHARS: usize = 28;

/// An error with the SQL that is to blame. `{}` prints it.
///
/// ```
/// let sql = "SELECT amout FROM (SELECT 1 AS amount)";
/// let error = rddql::Session::new()?.sql(sql).err().unwrap();
/// assert_eq!(rddql::Report::new(&error).quoting("query", sql, 1).to_string(), r#"unknown column "amout"
///   query:1:8 | SELECT amout FROM (SELECT 1 AS amount)
///             |        ^^^^^
///   hint: did you mean "amount"?"#);
/// # Ok::<(), rddql::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Report {
    message: String,
    span: Option<Span>,
    missing_path: Option<String>,
    quotation: Option<String>,
    hint: Option<String>,
}

impl Report {
    /// The error's sentence and hint.
    pub fn new(error: &Error) -> Self {
        let missing = match error {
            Error::Io { path, source } if source.kind() == ErrorKind::NotFound => Some(path),
            _ => None,
        };
        let hint = error.hint().map(String::from).or_else(|| Some(format!("did you mean \"{}\"?", nearby(missing?)?)));
        let missing_path = missing.map(|path| path.display().to_string());
        let mut message = error.to_string();
        if let Error::Io { source, .. } = error
            && let Some(code) = source.raw_os_error()
        {
            message = message.replace(&format!(" (os error {code})"), "");
        }
        Self { message, span: error.span(), missing_path, quotation: None, hint }
    }

    /// Quotes the part of `sql` that the error points at. That text begins at line `first_line` of `origin`.
    #[must_use]
    pub fn quoting(self, origin: &str, sql: &str, first_line: usize) -> Self {
        let span = self.missing_path.as_ref().and_then(|path| find(sql, &format!("'{path}'"))).or(self.span);
        Self { quotation: span.and_then(|span| quote(origin, sql, first_line, span)), ..self }
    }

    /// Gives a place to an error that has none, such as one that a row caused.
    #[must_use]
    pub fn or_at(self, span: Option<Span>) -> Self {
        Self { span: self.span.or(span), ..self }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.message))?;
        self.quotation.iter().try_for_each(|quotation| write!(f, "\n{quotation}"))?;
        self.hint.iter().try_for_each(|hint| write!(f, "\n  hint: {}", printable(hint)))
    }
}

/// A path that exists, and differs from a missing one only in the spelling of one part.
fn nearby(missing: &Path) -> Option<String> {
    let wrong = missing.ancestors().take_while(|path| path.file_name().is_some() && !path.exists()).last()?;
    let entries = Path::new(".").join(wrong.parent()?).read_dir().ok()?.flatten();
    let name = closest(wrong.file_name()?.to_str()?, entries.filter_map(|entry| entry.file_name().into_string().ok()))?;
    let mut mended = wrong.with_file_name(name);
    mended.extend(missing.strip_prefix(wrong).ok()?);
    mended.exists().then(|| mended.display().to_string())
}

fn find(sql: &str, text: &str) -> Option<Span> {
    let (line, before) = (1..).zip(sql.lines()).find_map(|(number, line)| Some((number, line.split_once(text)?.0)))?;
    let column = before.chars().count() + 1;
    Some(Span { start: Position { line, column }, end: Position { line, column: column + text.chars().count() } })
}

fn quote(origin: &str, sql: &str, first_line: usize, Span { start, end }: Span) -> Option<String> {
    let line = Vec::from_iter(with_secrets_masked(sql.lines().nth(start.line.checked_sub(1)?)?).chars());
    let first = start.column.saturating_sub(1).min(line.len());
    let last = if end.line == start.line { end.column.saturating_sub(1) } else { line.len() };
    let last = last.clamp(first, line.len().min(first + 2 * CONTEXT_CHARS));
    let (from, to) = (first.saturating_sub(CONTEXT_CHARS), line.len().min(last + CONTEXT_CHARS));
    let text = |chars: &[char]| printable(&String::from_iter(chars).replace('\t', " ")).into_owned();
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    let (before, blamed) = (ellipsis(from > 0).to_owned() + &text(&line[from..first]), text(&line[first..last]));
    let after = text(&line[last..to]) + ellipsis(to < line.len());
    let place = format!("  {}:{}:{} ", printable(origin), first_line + start.line - 1, start.column);
    let [margin, indent] = [&place, &before].map(|text| " ".repeat(text.width()));
    Some(format!("{place}| {before}{blamed}{after}\n{margin}| {indent}{}", "^".repeat(blamed.width().max(1))))
}

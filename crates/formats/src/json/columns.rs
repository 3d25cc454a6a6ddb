//! From the spans of values to columns. A nested column finds the spans of its parts, and converts those in turn.

use std::ops::Range;

use arrow::buffer::NullBuffer;
use rddql_expr::{Column, Lists};

use super::scan::{Scanner, Span};
use crate::text::{Block, Cell, Cells, Flaw, Kinds, Reading, Readings, convert, excerpt, texts};

pub(super) const STRINGS: Kinds = Kinds::DATES.with(Kinds::TIME).with(Kinds::NON_FINITE);
pub(super) const LITERALS: Kinds = Kinds::BOOL.with(Kinds::POINT).with(Kinds::NON_FINITE);

/// Sorts the members of objects into columns of spans.
pub(super) struct Members<'a> {
    fields: &'a Readings,
    /// For each field. Only the wanted ones have any.
    spans: Vec<Option<Vec<Span>>>,
    /// For each field, and at the end for the start of an object, what came next the last time.
    successors: Vec<Successor>,
    pub rows: usize,
    scratch: String,
}

/// A member's field, and how it was spelt up to its value. Objects mostly have the same keys in the same order.
#[derive(Clone, Copy, Default)]
struct Successor {
    field: usize,
    spelling: Span,
    /// The first sixteen bytes of the spelling, and which of them it has.
    head: u128,
    mask: u128,
}

impl<'a> Members<'a> {
    pub fn new(fields: &'a Readings, wanted: impl IntoIterator<Item = usize>) -> Self {
        let mut spans = vec![None; fields.all.len()];
        wanted.into_iter().for_each(|field| spans[field] = Some(Vec::new()));
        let successors = vec![Successor { head: 1, ..Successor::default() }; fields.all.len() + 1];
        Self { fields, spans, successors, rows: 0, scratch: String::new() }
    }

    /// Takes the members of the object at `at` for the current row, and gives its end.
    #[inline(always)]
    pub fn take(&mut self, scanner: Scanner, at: usize) -> Result<usize, Flaw> {
        let (bytes, mut last) = (scanner.bytes, self.spans.len());
        scanner.items(
            at,
            #[inline(always)]
            |at| {
                let expected = &self.successors[last];
                let (spelling, len) = (expected.spelling.range(), expected.spelling.range().len());
                let is_expected = head(bytes, at) & expected.mask == expected.head
                    && (len <= 16 || bytes[at..].starts_with(&bytes[spelling]));
                let value;
                (last, value) = if is_expected {
                    (expected.field, scanner.after_space(at + len))
                } else {
                    self.look_up(scanner, at, last)?
                };
                let span = scanner.span(value)?;
                if let Some(spans) = &mut self.spans[last] {
                    if spans.len() != self.rows {
                        if spans.len() > self.rows {
                            return Err(Flaw::new(
                                at,
                                format_args!("an object has the key \"{}\" twice", self.fields.all[last].0),
                            ));
                        }
                        spans.resize(self.rows, Span::default());
                    }
                    spans.push(span);
                }
                Ok(span.end as usize)
            },
        )
    }

    #[inline(never)]
    fn look_up(&mut self, scanner: Scanner, at: usize, last: usize) -> Result<(usize, usize), Flaw> {
        let (key, value) = scanner.key(at)?;
        let key = scanner.text(key, &mut self.scratch)?;
        let unknown = || Flaw::new(at, format_args!("the key \"{}\" was not in the sample", excerpt(key)));
        let field = *self.fields.positions.get(key).ok_or_else(unknown)?;
        let (spelling, mask) =
            (Span { start: at as u32, end: value as u32 }, u128::MAX >> (128 - 8 * (value - at).min(16)));
        self.successors[last] = Successor { field, spelling, head: head(scanner.bytes, at) & mask, mask };
        Ok((field, value))
    }

    /// The column of a wanted field.
    pub fn column(&mut self, scanner: Scanner, field: usize) -> Result<Column, Flaw> {
        let spans = self.spans[field].as_mut().expect("the field is wanted");
        spans.resize(self.rows, Span::default());
        Values { scanner, spans }.column(&self.fields.all[field].1, &self.fields.columns[field].0)
    }
}

#[inline(always)]
fn head(bytes: &[u8], at: usize) -> u128 {
    u128::from_le_bytes(bytes[at..at + 16].try_into().expect("sixteen bytes"))
}

#[derive(Clone, Copy)]
struct Values<'a> {
    scanner: Scanner<'a>,
    spans: &'a [Span],
}

impl Values<'_> {
    fn column(self, reading: &Reading, name: &str) -> Result<Column, Flaw> {
        let (scanner, mut parts, mut lengths) = (self.scanner, Vec::new(), Vec::new());
        let made = match reading {
            Reading::Scalar(scalar) => return convert(&self, scalar, name),
            Reading::Struct(fields) => {
                let mut members = Members::new(fields, 0..fields.all.len());
                let nulls = self.each(b'{', name, |object| {
                    object.map(|at| members.take(scanner, at)).transpose().map(|_| members.rows += 1)
                })?;
                let columns = (0..fields.all.len()).map(|field| members.column(scanner, field));
                Column::from_fields(&columns.collect::<Result<Vec<_>, _>>()?, &reading.ty(), nulls)
            }
            Reading::List(element) | Reading::Map(element) => {
                let (is_map, mut keys) = (matches!(reading, Reading::Map(_)), Vec::new());
                let nulls = self.each(if is_map { b'{' } else { b'[' }, name, |opening| {
                    let before = parts.len();
                    let item = |mut at| {
                        if is_map {
                            at = scanner.key(at).map(|(key, value)| (keys.push(key), value))?.1;
                        }
                        scanner.span(at).map(|span| parts.push_mut(span).end as usize)
                    };
                    opening.map(|at| scanner.items(at, item)).transpose().map(|_| lengths.push(parts.len() - before))
                })?;
                let (ty, values) = (reading.ty(), Values { scanner, spans: &parts }.column(element, name)?);
                let elements = match is_map {
                    true => {
                        Column::from_fields(&[texts(&Values { scanner, spans: &keys })?, values], &ty.element(), None)
                    }
                    false => Ok(values),
                };
                elements.and_then(|elements| Lists::new(lengths, elements, nulls)?.into_column(&ty))
            }
        };
        made.map_err(|error| Flaw::new(0, error))
    }

    /// Gives `visit` the start of each value that is not NULL, which must be `bracket`, and gives the NULLs.
    fn each(
        self,
        bracket: u8,
        name: &str,
        mut visit: impl FnMut(Option<usize>) -> Result<(), Flaw>,
    ) -> Result<Option<NullBuffer>, Flaw> {
        let is_valid = |span: &Span| {
            let at = (!self.is_null(*span)).then_some(span.start as usize);
            match at.filter(|&at| self.scanner.bytes[at] != bracket) {
                Some(at) => {
                    Err(Flaw::new(at, format_args!("the column \"{name}\" has a value unlike those in the sample")))
                }
                None => visit(at).map(|()| at.is_some()),
            }
        };
        let nulls: NullBuffer = self.spans.iter().map(is_valid).collect::<Result<Vec<_>, _>>()?.into();
        Ok((nulls.null_count() > 0).then_some(nulls))
    }

    #[inline(always)]
    fn is_null(self, span: Span) -> bool {
        span.end == 0 || span.end - span.start == 4 && self.scanner.bytes[span.start as usize..].starts_with(b"null")
    }
}

/// A string is what it spells. Any other value is its JSON.
impl Cells for Values<'_> {
    const HAS_BLANKS: bool = false;

    fn block(&self) -> &Block {
        self.scanner.block
    }

    fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline(always)]
    fn cell(&self, row: usize) -> Cell {
        let Range { start, end } = self.spans[row].range();
        match self.scanner.bytes[start] {
            _ if self.is_null(self.spans[row]) => Cell::Null,
            b'"' if self.scanner.is_escaped(start + 1..end - 1) => Cell::Escaped(start..end),
            b'"' => Cell::Plain(start + 1..end - 1),
            _ => Cell::Plain(start..end),
        }
    }

    #[inline(always)]
    fn admitted(&self, row: usize) -> Kinds {
        if self.scanner.bytes[self.spans[row].start as usize] == b'"' { STRINGS } else { LITERALS }
    }

    fn unescape(&self, range: Range<usize>, out: &mut String) -> Result<(), Flaw> {
        self.scanner.unescape(range, out)
    }
}

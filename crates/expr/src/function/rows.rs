//! Lets a kernel be written for one row: [`Args`] supplies the loop, the NULLs and the result column.

use arrow::array::{Array, StringViewArray, UInt32Array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::IntervalMonthDayNano;
use hashbrown::HashMap;
use itertools::Itertools;

use super::{Args, Call, PreparedKernel};
use crate::aggregate::valid_rows;
use crate::column::{Output, Substrings};
use crate::{Column, Error, Expr, Lists, Result, Type, Value};

/// How many compiled settings a kernel remembers.
const CACHED_SETTINGS: usize = 256;

impl Args<'_> {
    pub fn ints(&self, arg: usize) -> ScalarBuffer<i64> {
        self.columns[arg].i64s()
    }

    /// An argument that the call may leave out.
    pub fn ints_or(&self, arg: usize, default: i64) -> ScalarBuffer<i64> {
        self.columns.get(arg).map_or_else(|| vec![default; self.rows].into(), Column::i64s)
    }

    pub fn floats(&self, arg: usize) -> ScalarBuffer<f64> {
        self.columns[arg].floats()
    }

    pub fn texts(&self, arg: usize) -> StringViewArray {
        self.columns[arg].texts()
    }

    /// The text of an argument that is the same in every row, and not NULL.
    pub fn constant_text(&self, arg: usize) -> Option<&str> {
        let Some(Column::Constant { value, .. }) = self.columns.get(arg) else { return None };
        arrow::array::AsArray::as_string_view_opt(value).filter(|text| text.is_valid(0)).map(|text| text.value(0))
    }

    pub fn intervals(&self, arg: usize) -> ScalarBuffer<IntervalMonthDayNano> {
        self.columns[arg].intervals()
    }

    pub fn lists(&self, arg: usize) -> Result<Lists> {
        self.columns[arg].lists()
    }

    pub fn ty(&self, arg: usize) -> Type {
        self.call.args[arg].ty()
    }

    /// Only the first arguments, so that NULLs in the others do not make the result NULL.
    pub fn first(&self, count: usize) -> Self {
        Self { columns: &self.columns[..count], ..*self }
    }

    /// The rows in which no argument is NULL, or `None` if that is all of them.
    pub fn nulls(&self) -> Option<NullBuffer> {
        valid_rows(self.columns)
    }

    /// `compute` of each row in which no argument is NULL, and NULL for the others.
    #[inline(always)]
    pub fn map<T: Output>(&self, mut compute: impl FnMut(usize) -> Result<T>) -> Result<Column> {
        self.map_or_null(|row| compute(row).map(Some))
    }

    /// As [`Args::map`], with `None` for NULL.
    #[inline(always)]
    pub fn map_or_null<T: Output>(&self, compute: impl FnMut(usize) -> Result<Option<T>>) -> Result<Column> {
        Column::compute(self.rows, self.nulls(), compute)
    }

    /// As [`Args::map`], with `None` for a result that is out of range.
    #[inline(always)]
    pub fn checked<T: Output>(&self, mut compute: impl FnMut(usize) -> Option<T>) -> Result<Column> {
        self.map(|row| compute(row).ok_or_else(|| self.overflow(row)))
    }

    /// As [`Args::checked`], for a result that must also be in the range of the call's type.
    #[inline(always)]
    pub fn exact(&self, mut compute: impl FnMut(usize) -> Option<i128>) -> Result<Column> {
        let range = self.call.ty.range().expect("the result is held as integers");
        let mut compute = |row| compute(row).filter(|result| range.contains(result));
        if self.call.ty.fits_i64() {
            self.checked(|row| compute(row).map(|result| result as i64))
        } else {
            self.checked(compute)
        }
    }

    /// As [`Args::map`], for the text that `write` appends.
    #[inline(always)]
    pub fn write(&self, mut write: impl FnMut(usize, &mut String) -> Result<()>) -> Result<Column> {
        Column::write(self.rows, self.nulls(), |row, out| write(row, out).map(|()| true))
    }

    /// As [`Args::map`], for a part of the first argument's text. Nothing is copied.
    #[inline(always)]
    pub fn cut(&self, mut cut: impl FnMut(usize, &str) -> &str) -> Result<Column> {
        let (texts, nulls) = (self.texts(0), self.nulls());
        let mut parts = Substrings::new(&texts);
        for row in 0..self.rows {
            let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
            parts.push(row, if is_null { "" } else { cut(row, texts.value(row)) });
        }
        Ok(parts.finish(nulls))
    }

    /// As [`Args::map`], for a list of parts of the first argument's text.
    pub fn split(&self, mut split: impl FnMut(usize, &str, &mut dyn FnMut(Option<&str>))) -> Result<Column> {
        let (texts, nulls) = (self.texts(0), self.nulls());
        let (mut parts, mut lengths) = (Substrings::new(&texts), vec![0; self.rows]);
        let mut valid = arrow::array::NullBufferBuilder::new(0);
        for row in (0..self.rows).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))) {
            let before = parts.len();
            split(row, texts.value(row), &mut |part| {
                valid.append(part.is_some());
                parts.push(row, part.unwrap_or(""));
            });
            lengths[row] = parts.len() - before;
        }
        Lists::new(lengths, parts.finish(valid.finish()), nulls)?.into_column(&self.call.ty)
    }

    /// As [`Args::map`], for a list of the `elements` whose positions `pick` appends. [`NO_ELEMENT`] is NULL.
    pub fn pick(&self, elements: &Column, mut pick: impl FnMut(usize, &mut Vec<u32>) -> Result<()>) -> Result<Column> {
        let (nulls, mut positions, mut lengths) = (self.nulls(), Vec::new(), vec![0; self.rows]);
        for row in (0..self.rows).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))) {
            let before = positions.len();
            pick(row, &mut positions)?;
            lengths[row] = positions.len() - before;
        }
        Lists::new(lengths, take_or_null(elements, positions), nulls)?.into_column(&self.call.ty)
    }

    /// The error for a row whose result does not fit the call's type.
    #[cold]
    pub fn overflow(&self, row: usize) -> Error {
        self.failure(row, |call| format!("overflow: {call} is out of range for {}", self.call.ty))
    }

    /// An error about the call, written with one row's arguments.
    #[cold]
    pub fn failure(&self, row: usize, message: impl FnOnce(Expr) -> String) -> Error {
        let operand = |(column, arg): (&Column, &Expr)| Ok(Expr::Literal(column.value(row)?, arg.ty()));
        match self.columns.iter().zip(&self.call.args).map(operand).collect() {
            Ok(operands) => Error::Data(message(Expr::Call(Call { args: operands, ..self.call.clone() }))),
            Err(error) => error,
        }
    }
}

/// A position that stands for NULL.
pub(super) const NO_ELEMENT: u32 = u32::MAX;

/// The rows at these positions, of which some may be [`NO_ELEMENT`].
pub(super) fn take_or_null(column: &Column, positions: Vec<u32>) -> Column {
    column.take(&or_null(positions, None))
}

/// The positions, with NULL for [`NO_ELEMENT`] and among `nulls`.
pub(super) fn or_null(mut positions: Vec<u32>, nulls: Option<NullBuffer>) -> UInt32Array {
    let valid = NullBuffer::new(crate::simd::mask(&positions, |position| position != NO_ELEMENT));
    positions.iter_mut().for_each(|position| *position = if *position == NO_ELEMENT { 0 } else { *position });
    let nulls = NullBuffer::union(Some(&valid), nulls.as_ref());
    UInt32Array::new(positions.into(), nulls.filter(|nulls| nulls.null_count() > 0))
}

/// A kernel with settings: text arguments, such as a pattern and its options, that are worth compiling.
///
/// They are nearly always constants. If they are not, `run` gets the rows of each combination in turn. An argument
/// that the call leaves out is empty.
pub(super) fn with_settings<const N: usize, S: Send + 'static>(
    places: [usize; N],
    compile: fn([&str; N]) -> Result<S>,
    run: fn(&Args, &mut S) -> Result<Column>,
) -> PreparedKernel {
    let mut cache: HashMap<[String; N], S> = HashMap::new();
    let mut run_with = move |args: &Args, settings: [&str; N]| {
        if args.nulls().is_some_and(|nulls| nulls.null_count() == args.rows) {
            return Column::constant(&Value::Null, &args.call.ty, args.rows);
        }
        if cache.len() > CACHED_SETTINGS {
            cache.clear();
        }
        match cache.entry(settings.map(String::from)) {
            hashbrown::hash_map::Entry::Occupied(known) => run(args, known.into_mut()),
            hashbrown::hash_map::Entry::Vacant(place) => run(args, place.insert(compile(settings)?)),
        }
    };
    Box::new(move |args| {
        let constants = places.map(|arg| if arg < args.columns.len() { args.constant_text(arg) } else { Some("") });
        if constants.iter().all(Option::is_some) {
            return run_with(args, constants.map(Option::unwrap_or_default));
        }
        let texts = places.map(|arg| args.columns.get(arg).map(Column::texts));
        let settings =
            |row: u32| texts.each_ref().map(|texts| texts.as_ref().map_or("", |texts| texts.value(row as usize)));
        let (mut pieces, mut sources, mut next) = (Vec::new(), vec![0; args.rows], 0..);
        for (settings, rows) in (0..args.rows as u32).into_group_map_by(|&row| settings(row)) {
            rows.iter().zip(&mut next).for_each(|(&row, source)| sources[row as usize] = source);
            let rows = UInt32Array::from(rows);
            let columns = args.columns.iter().map(|column| column.take(&rows)).collect_vec();
            pieces.push(run_with(&Args { call: args.call, columns: &columns, rows: rows.len() }, settings)?);
        }
        Ok(Column::concat(&pieces)?.take(&sources.into()))
    })
}

/// The text of an argument that the binder can compute.
pub(super) fn known_text(arg: &Expr) -> Option<String> {
    known_value(arg)?.as_text().map(String::from)
}

/// The value of an argument that the binder can compute.
pub(super) fn known_value(arg: &Expr) -> Option<Value> {
    (arg.columns().is_empty() && !arg.is_volatile()).then(|| arg.constant_value().ok())?
}

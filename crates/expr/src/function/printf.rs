//! `format` and `printf`. Both spellings of a template compile to the same [`Slot`]s.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Signature::Derived;
use super::rows::with_settings;
use super::text::{char_count, offset};
use super::{Args, Scalar, Types};
use crate::column::check_text_size;
use crate::{Column, Error, Expr, Result, Type};

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::prepared("format", Derived(types), |_| with_settings([0], |[template]| compile(template, &BRACES), fill))
        .fallible()
        .doc("template, value, ...", "Fills in `{}`, `{1}` or `{:>10,.2f}`, as Python does."),
    Scalar::prepared("printf", Derived(types), |_| with_settings([0], |[template]| compile(template, &PERCENTS), fill))
        .fallible()
        .doc("template, value, ...", "Fills in `%s`, `%05d`, `%.2f`, `%x`, `%e` or `%g`, as C does."),
];

static BRACES: LazyLock<Regex> = LazyLock::new(|| {
    let spec = r"(?:(?<fill>[^{}])?(?<align>[<^>]))?(?<flags>[-+ ]?0?)(?<width>[0-9]*)(?<commas>,?)(?:\.(?<digits>[0-9]+))?(?<kind>[a-zA-Z]?)";
    Regex::new(&format!(r"(?<escape>\{{\{{|\}}\}})|\{{(?<place>[0-9]*)(?::{spec})?\}}|(?<stray>[{{}}])"))
        .expect("it is valid")
});

static PERCENTS: LazyLock<Regex> = LazyLock::new(|| {
    let spec = r"(?<flags>[-+ 0,]*)(?<width>[0-9]*)(?:\.(?<digits>[0-9]+))?[hl]*(?<kind>[a-zA-Z])";
    Regex::new(&format!(r"(?<escape>%%)|%(?:(?<nth>[1-9][0-9]*)\$)?{spec}|(?<stray>%)")).expect("it is valid")
});

fn types(args: &[Expr]) -> Types {
    args.first()?.conversion_cost(&Type::Text)?;
    Some(([Type::Text].into_iter().chain(args[1..].iter().map(Expr::ty)).collect(), Type::Text))
}

/// Plain text, and the value that follows it.
type Template = Vec<(String, Option<Slot>)>;

struct Slot {
    arg: usize,
    fill: char,
    align: Option<char>,
    sign: &'static str,
    zeros: bool,
    commas: bool,
    width: usize,
    digits: Option<usize>,
    kind: Option<char>,
}

fn compile(template: &str, syntax: &Regex) -> Result<Template> {
    let (mut pieces, mut copied, mut next) = (Vec::new(), 0, 1..);
    for found in syntax.captures_iter(template) {
        let mut plain =
            template[std::mem::replace(&mut copied, found.get_match().end())..found.get_match().start()].to_string();
        plain.extend(found.name("escape").map(|escape| &escape.as_str()[1..]));
        let invalid = || Error::data(format_args!("the template '{template}' is not valid at '{}'", &found[0]));
        let slot = found.name("escape").is_none().then(|| slot(&found, &mut next).ok_or_else(invalid));
        pieces.push((plain, slot.transpose()?));
    }
    pieces.push((template[copied..].to_string(), None));
    Ok(pieces)
}

fn slot(found: &Captures, next: &mut impl Iterator<Item = usize>) -> Option<Slot> {
    let text = |name| found.name(name).map_or("", |part| part.as_str());
    let number = |name| {
        if text(name).is_empty() { Some(None) } else { text(name).parse::<u16>().ok().map(|it| Some(usize::from(it))) }
    };
    let (flags, is_c, kind) = (text("flags"), found[0].starts_with('%'), text("kind").chars().next());
    (text("stray").is_empty() && kind.is_none_or(|kind| "sdiuxXobfFeEgG".contains(kind))).then_some(())?;
    Some(Slot {
        arg: number("nth")?.or(number("place")?.map(|place| place + 1)).or_else(|| next.next())?,
        fill: text("fill").chars().next().unwrap_or(' '),
        align: text("align").chars().next().or(is_c.then_some(if flags.contains('-') { '<' } else { '>' })),
        sign: ["+", " "].into_iter().find(|sign| flags.contains(sign)).unwrap_or(""),
        zeros: flags.contains('0') && !(is_c && flags.contains('-')),
        commas: flags.contains(',') || !text("commas").is_empty(),
        width: number("width")?.unwrap_or(0),
        digits: number("digits")?,
        kind,
    })
}

fn fill(args: &Args, template: &mut Template) -> Result<Column> {
    let texts = template.iter().map(|(_, slot)| slot.as_ref().map(|slot| Ok(slot.texts(args)?.texts())).transpose());
    let texts = texts.collect::<Result<Vec<_>>>()?;
    args.write(|row, out| {
        for ((plain, _), texts) in template.iter().zip(&texts) {
            out.extend([plain.as_str()].into_iter().chain(texts.as_ref().map(|texts| texts.value(row))));
        }
        Ok(())
    })
}

impl Slot {
    fn texts(&self, args: &Args) -> Result<Column> {
        let column = args.columns.get(self.arg).ok_or_else(|| Error::data("the template needs more values"))?;
        let ty = args.ty(self.arg);
        check_text_size(self.width.max(self.digits.unwrap_or(0)) * args.rows)?;
        let bare = match self.kind.or((self.digits.is_some() && ty.is_numeric()).then_some('g')) {
            None | Some('s') => column.cast(&ty, &Type::Text, false)?,
            Some('d' | 'i' | 'u') if ty.is_integer() => column.cast(&ty, &Type::Text, false)?,
            Some(kind @ ('x' | 'X' | 'o' | 'b')) if ty.is_integer() => {
                let ints = column.ints();
                args.write(|row, out| write_radix(ints.get(row), kind, out).map_err(Error::internal))?
            }
            Some(kind) if ty.is_numeric() && "fFeEgG".contains(kind) => {
                let floats = column.cast(&ty, &Type::Float64, false)?.floats();
                args.write(|row, out| {
                    write_float(floats[row], kind, self.digits.unwrap_or(6), out).map_err(Error::internal)
                })?
            }
            Some(kind) => return Err(Error::data(format_args!("the format '{kind}' does not suit {ty}"))),
        };
        if self.width == 0 && !self.commas && self.sign.is_empty() && (ty.is_numeric() || self.digits.is_none()) {
            return Ok(bare);
        }
        let (bare, is_number) = (bare.texts(), ty.is_numeric());
        args.write(|row, out| {
            self.lay_out(bare.value(row), is_number, out);
            Ok(())
        })
    }

    fn lay_out(&self, text: &str, is_number: bool, out: &mut String) {
        let (sign, body) = match text.strip_prefix('-') {
            _ if !is_number => ("", &text[..self.digits.map_or(text.len(), |digits| offset(text, digits as i64))]),
            Some(magnitude) => ("-", magnitude),
            None => (self.sign, text),
        };
        let whole = if self.commas && is_number { body.bytes().take_while(u8::is_ascii_digit).count() } else { 0 };
        let missing = self.width.saturating_sub(sign.len() + char_count(body) + whole.saturating_sub(1) / 3);
        let (before, zeros) = match self.align.unwrap_or(if is_number { '>' } else { '<' }) {
            _ if self.zeros && is_number => (0, missing),
            '<' => (0, 0),
            '^' => (missing / 2, 0),
            _ => (missing, 0),
        };
        out.extend(std::iter::repeat_n(self.fill, before).chain(sign.chars()).chain(std::iter::repeat_n('0', zeros)));
        for (index, digit) in body[..whole].char_indices() {
            out.extend((index > 0 && (whole - index) % 3 == 0).then_some(',').into_iter().chain([digit]));
        }
        out.push_str(&body[whole..]);
        out.extend(std::iter::repeat_n(self.fill, missing - before - zeros));
    }
}

fn write_radix(int: i128, kind: char, out: &mut String) -> std::fmt::Result {
    let (sign, magnitude) = (if int < 0 { "-" } else { "" }, int.unsigned_abs());
    match kind {
        'x' => write!(out, "{sign}{magnitude:x}"),
        'X' => write!(out, "{sign}{magnitude:X}"),
        'o' => write!(out, "{sign}{magnitude:o}"),
        _ => write!(out, "{sign}{magnitude:b}"),
    }
}

fn write_float(float: f64, kind: char, digits: usize, out: &mut String) -> std::fmt::Result {
    let is_general = kind.eq_ignore_ascii_case(&'g');
    if !float.is_finite() {
        return out.write_str(&float.to_string().to_lowercase());
    } else if kind.eq_ignore_ascii_case(&'f') {
        return write!(out, "{float:.digits$}");
    }
    let digits = if is_general { digits.clamp(1, 800) - 1 } else { digits.min(800) };
    let scientific = format!("{float:.digits$e}");
    let (mantissa, exponent) = scientific.split_once('e').expect("it has an exponent");
    let exponent: i32 = exponent.parse().expect("the exponent is a number");
    let shortened = |text: &str| {
        if is_general && text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
            .to_string()
    };
    if is_general && (-4..=digits as i32).contains(&exponent) {
        return out.write_str(&shortened(&format!("{float:.*}", (digits as i32 - exponent) as usize)));
    }
    write!(out, "{}{}{exponent:+03}", shortened(mantissa), if kind.is_uppercase() { 'E' } else { 'e' })
}

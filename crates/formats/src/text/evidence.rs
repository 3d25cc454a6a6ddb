//! What the values of a column say about its type.
//!
//! Each value rules out some [`Kinds`], and may need more digits. That takes no regard of order, so the evidence of
//! any parts of a table merges into that of the whole.

use std::ops::{BitAnd, BitOr};

use rddql_expr::function::DateFormat;
use rddql_expr::{MAX_PRECISION, Result, Type};
use serde::{Deserialize, Serialize};

use super::moment::{Moment, time_of_day};
use super::number::{Number, non_finite};
use crate::ReadOptions;

/// A set of ways to read a text as something else.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Kinds(u8);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const BOOL: Self = Self(1);
    /// A number with a decimal point, and one with a decimal comma.
    pub const POINT: Self = Self(2);
    pub const COMMA: Self = Self(4);
    pub const NON_FINITE: Self = Self(8);
    pub const DAY_FIRST: Self = Self(16);
    pub const MONTH_FIRST: Self = Self(32);
    pub const TIME: Self = Self(64);
    pub const NUMBERS: Self = Self::POINT.with(Self::COMMA);
    pub const DATES: Self = Self::DAY_FIRST.with(Self::MONTH_FIRST);
    pub const ALL: Self = Self(127);

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    pub fn has_any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(super) fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.with(other)
    }
}

pub(super) const MARKS: [(Kinds, u8); 2] = [(Kinds::POINT, b'.'), (Kinds::COMMA, b',')];
pub(super) const ORDERS: [Kinds; 2] = [Kinds::DAY_FIRST, Kinds::MONTH_FIRST];

/// What the options and the rest of the table say about how values are spelt.
#[derive(Clone)]
pub(crate) struct Spelling {
    pub(super) kinds: Kinds,
    pub(super) date_format: Option<DateFormat>,
    /// Whether there is reason to doubt that `1.234` has a decimal point.
    pub(super) doubts_points: bool,
}

impl Spelling {
    pub fn new(options: &ReadOptions) -> Result<Self> {
        let ruled_out = MARKS.iter().find(|(_, mark)| options.decimal_separator.is_some_and(|given| given != *mark));
        let kinds = Kinds(Kinds::ALL.0 & !ruled_out.map_or(0, |(kind, _)| kind.0));
        let date_format = options.date_format.as_deref().map(DateFormat::new).transpose()?;
        Ok(Self { kinds, date_format, doubts_points: false })
    }

    pub(super) fn moment(&self, text: &str) -> Option<Moment> {
        let as_told = self.date_format.as_ref().and_then(|format| format.read(text)).map(Moment::from_micros);
        as_told.or_else(|| Moment::parse(text))
    }
}

/// All that matters about some values.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// The ways in which every value can be read.
    pub(super) kinds: Kinds,
    /// What some value has: a set of the constants below.
    traits: u16,
    /// With a decimal point, and with a decimal comma.
    digits: [Digits; 2],
}

const ANY_VALUE: u16 = 1;
const FINITE: u16 = 1 << 1;
const A_POINT: u16 = 1 << 2;
const A_COMMA: u16 = 1 << 3;
const TWO_DATES: u16 = 1 << 4;
const CLOCK: u16 = 1 << 5;
const NANOSECONDS: u16 = 1 << 6;
const BEYOND_NANOSECONDS: u16 = 1 << 7;
const ZONE: u16 = 1 << 8;
const NO_ZONE: u16 = 1 << 9;
const SPACED_DIGITS: u16 = 1 << 10;
/// An exponent, or a number that is not finite.
const FLOATING: u16 = 1 << 11;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Digits {
    whole: u8,
    scale: u8,
    exceeds_bigint: bool,
    exceeds_float: bool,
}

/// What the evidence amounts to.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Verdict {
    /// There are no values.
    Open,
    /// These kinds all fit, and give different values.
    Ambiguous(Kinds),
    Typed(Type, Kinds),
    Text,
}

impl Default for Evidence {
    fn default() -> Self {
        Self { kinds: Kinds::ALL, traits: 0, digits: Default::default() }
    }
}

impl Evidence {
    /// The evidence of one value, which is tried only as the kinds that are `admitted`.
    pub(super) fn of(text: &str, admitted: Kinds, spelling: &Spelling) -> Self {
        let (text, admitted) = (text.trim_ascii(), admitted & spelling.kinds);
        let mut evidence = Self { kinds: Kinds::NONE, traits: ANY_VALUE, digits: Default::default() };
        for (index, (kind, mark)) in MARKS.into_iter().enumerate() {
            if let Some(number) = admitted.has_any(kind).then(|| Number::parse(text, mark)).flatten() {
                evidence.add_number(&number, index, text);
            }
        }
        // A `dateformat` may make a date of `20240131`.
        let is_number = evidence.kinds != Kinds::NONE;
        if is_number && spelling.date_format.as_ref().is_none_or(|format| format.read(text).is_none()) {
            return evidence;
        }
        if let Some(moment) = admitted.has_any(Kinds::DATES).then(|| spelling.moment(text)).flatten() {
            evidence.add_moment(moment);
        } else if admitted.has_any(Kinds::NON_FINITE) && non_finite(text).is_some() {
            (evidence.kinds, evidence.traits) = (Kinds::NUMBERS & spelling.kinds, ANY_VALUE | FLOATING);
        } else if admitted.has_any(Kinds::BOOL) && truth(text.as_bytes()).is_some() {
            evidence.kinds = Kinds::BOOL;
        } else if admitted.has_any(Kinds::TIME) && time_of_day(text, true).is_some() {
            evidence.kinds = Kinds::TIME;
        }
        evidence
    }

    fn add_number(&mut self, number: &Number, index: usize, text: &str) {
        if number.is_code || number.exponent.is_some() && number.float().is_none() {
            return;
        }
        self.kinds = self.kinds | MARKS[index].0;
        self.note([(FINITE, true), (SPACED_DIGITS, number.is_spaced), (FLOATING, number.exponent.is_some())]);
        text.bytes().for_each(|byte| self.note([(A_POINT, byte == b'.'), (A_COMMA, byte == b',')]));
        self.digits[index] = Digits {
            whole: number.whole as u8,
            scale: number.scale as u8,
            exceeds_bigint: number.whole > 18 && number.scaled(0).is_none_or(|it| i64::try_from(it).is_err()),
            exceeds_float: !number.suits_float(),
        };
    }

    fn add_moment(&mut self, moment: Moment) {
        let [day_first, month_first] = moment.days;
        self.kinds = self.kinds | ORDERS[0].when(day_first.is_some()) | ORDERS[1].when(month_first.is_some());
        self.note([
            (TWO_DATES, day_first != month_first),
            (CLOCK, moment.time.is_some()),
            (NANOSECONDS, moment.time.is_some_and(|nanos| nanos % 1000 != 0)),
            (BEYOND_NANOSECONDS, moment.days.iter().flatten().any(|&days| i64::try_from(moment.nanos(days)).is_err())),
            (if moment.zone.is_some() { ZONE } else { NO_ZONE }, true),
        ]);
    }

    fn note<const N: usize>(&mut self, traits: [(u16, bool); N]) {
        self.traits |= traits.into_iter().fold(0, |all, (one, is_present)| all | if is_present { one } else { 0 });
    }

    fn has(self, traits: u16) -> bool {
        self.traits & traits == traits
    }

    pub(super) fn merged(self, other: Self) -> Self {
        let digits = |(a, b): (Digits, Digits)| Digits {
            whole: a.whole.max(b.whole),
            scale: a.scale.max(b.scale),
            exceeds_bigint: a.exceeds_bigint | b.exceeds_bigint,
            exceeds_float: a.exceeds_float | b.exceeds_float,
        };
        let digits = [0, 1].map(|index| digits((self.digits[index], other.digits[index])));
        Self { kinds: self.kinds & other.kinds, traits: self.traits | other.traits, digits }
    }

    pub(super) fn verdict(self, spelling: &Spelling) -> Verdict {
        let (marks, orders) = (self.kinds & Kinds::NUMBERS, self.kinds & Kinds::DATES);
        let is_mark_unclear = self.has(A_COMMA) || self.has(A_POINT) && spelling.doubts_points;
        let typed = |ty: Option<Type>, kind| ty.map_or(Verdict::Text, |ty| Verdict::Typed(ty, kind));
        match self.kinds {
            _ if !self.has(ANY_VALUE) => Verdict::Open,
            Kinds::BOOL => Verdict::Typed(Type::Bool, Kinds::BOOL),
            Kinds::TIME => Verdict::Typed(Type::Time, Kinds::TIME),
            _ if orders == Kinds::DATES && self.has(TWO_DATES) => Verdict::Ambiguous(orders),
            _ if orders != Kinds::NONE => typed(self.moment_type(), orders),
            _ if marks == Kinds::NUMBERS && is_mark_unclear => Verdict::Ambiguous(marks),
            _ if marks.has_any(Kinds::POINT) => typed(self.number_type(self.digits[0]), Kinds::POINT),
            _ if marks.has_any(Kinds::COMMA) => typed(self.number_type(self.digits[1]), Kinds::COMMA),
            _ => Verdict::Text,
        }
    }

    /// Whether all its numbers are like `1.234`, which one more value could make a thousand times as large.
    pub(super) fn may_group_by_points(self) -> bool {
        self.kinds & Kinds::NUMBERS == Kinds::NUMBERS && self.has(A_POINT)
    }

    /// Whether it is read as numbers with a mark that is not a decimal point.
    pub(super) fn has_unusual_marks(self, spelling: &Spelling) -> bool {
        match self.verdict(spelling) {
            Verdict::Typed(_, Kinds::COMMA) => true,
            Verdict::Typed(_, Kinds::POINT) => self.has(A_COMMA),
            _ => false,
        }
    }

    fn number_type(self, Digits { whole, scale, exceeds_bigint, exceeds_float }: Digits) -> Option<Type> {
        let is_exact = !self.has(FLOATING) && u16::from(whole) + u16::from(scale) <= MAX_PRECISION.into();
        match scale {
            _ if !self.has(FINITE) => None,
            0 if self.has(SPACED_DIGITS) => None,
            0 if is_exact => Some(if exceeds_bigint { Type::Int128 } else { Type::Int64 }),
            0 if !self.has(FLOATING) => None,
            _ if !exceeds_float => Some(Type::Float64),
            _ => is_exact.then_some(Type::Decimal(MAX_PRECISION, scale)),
        }
    }

    fn moment_type(self) -> Option<Type> {
        match (self.has(ZONE), self.has(NANOSECONDS)) {
            (true, has_nanos) => (!has_nanos && !self.has(NO_ZONE)).then_some(Type::TimestampTz),
            (false, true) => (!self.has(BEYOND_NANOSECONDS)).then_some(Type::TimestampNs),
            (false, false) => Some(if self.has(CLOCK) { Type::Timestamp } else { Type::Date }),
        }
    }
}

#[inline(always)]
pub(super) fn truth(text: &[u8]) -> Option<bool> {
    let is_true = text.eq_ignore_ascii_case(b"true");
    (is_true || text.eq_ignore_ascii_case(b"false")).then_some(is_true)
}

//! How the text of each column becomes its values.

use hashbrown::HashMap;
use rddql_expr::{Error, Result, Type, Value, closest};

use super::evidence::{Evidence, Kinds, MARKS, ORDERS, Spelling, Verdict, truth};
use super::moment::{NANOS_PER_DAY, time_of_day};
use super::number::{Number, non_finite};
use super::shape::{Fields, Object, Shape};
use crate::ReadOptions;
use crate::names::distinct_names;

/// The columns of a table, or the fields of a struct.
pub(crate) struct Readings {
    /// Each with its key.
    pub all: Vec<(String, Reading)>,
    pub positions: HashMap<String, usize>,
    pub columns: Vec<(String, Type)>,
}

pub(crate) enum Reading {
    Scalar(Scalar),
    Struct(Readings),
    List(Box<Reading>),
    /// Of the values. The keys are text.
    Map(Box<Reading>),
}

pub(crate) struct Scalar {
    pub ty: Type,
    /// The ways to read a value. If there are two, they must agree.
    pub(super) kinds: Kinds,
    /// What the type was inferred from, unless it was declared or any value fits it.
    basis: Option<(Evidence, Verdict)>,
    spelling: Spelling,
}

impl Readings {
    /// The columns that these values and options make.
    pub(super) fn of_table(fields: &Fields, options: &ReadOptions, spelling: &Spelling) -> Result<Self> {
        let names = distinct_names(fields.all.iter().map(|field| field.name.as_str()));
        let mut declared = vec![options.all_varchar.then_some(&Type::Text); names.len()];
        for (position, (name, ty)) in options.types.iter().enumerate() {
            let named = names.iter().position(|known| known.to_lowercase() == name.to_lowercase());
            let unknown = || {
                Error::invalid(format_args!("the option types names the unknown column \"{name}\""))
                    .with_hint(closest(name, &names).map(|known| format!("did you mean \"{known}\"?")))
            };
            let position = if name.is_empty() { position } else { named.ok_or_else(unknown)? };
            *declared.get_mut(position).ok_or_else(|| Error::invalid("there are more types than columns"))? = Some(ty);
        }
        Ok(Self::new(fields, |position, shape| match declared[position] {
            Some(ty) => Reading::Scalar(Scalar::declared(ty, shape.evidence, spelling)),
            None => Reading::new(shape, spelling),
        }))
    }

    fn new(fields: &Fields, reading: impl Fn(usize, &Shape) -> Reading) -> Self {
        let all =
            fields.all.iter().enumerate().map(|(position, field)| (field.key.clone(), reading(position, &field.shape)));
        let all: Vec<_> = all.collect();
        let names = fields.all.iter().map(|field| if field.name.is_empty() { "_" } else { &field.name });
        Self {
            positions: all.iter().zip(0..).map(|((key, _), position)| (key.clone(), position)).collect(),
            columns: distinct_names(names).into_iter().zip(all.iter().map(|(_, reading)| reading.ty())).collect(),
            all,
        }
    }
}

impl Reading {
    fn new(shape: &Shape, spelling: &Spelling) -> Self {
        let inner = |shape: &Shape| Box::new(Self::new(shape, spelling));
        match (&shape.object, &shape.element, shape.evidence.verdict(spelling)) {
            (None, None, _) => Self::Scalar(Scalar::inferred(shape.evidence, spelling)),
            (None, Some(element), Verdict::Open) => Self::List(inner(element)),
            (Some(Object::Map(values)), None, Verdict::Open) => Self::Map(inner(values)),
            (Some(Object::Struct(fields)), None, Verdict::Open) => match fields.len() {
                0 => Self::Map(inner(&Shape::default())),
                _ => Self::Struct(Readings::new(fields, |_, shape| Self::new(shape, spelling))),
            },
            _ => Self::Scalar(Scalar::declared(&Type::Text, shape.evidence, spelling)),
        }
    }

    pub fn ty(&self) -> Type {
        match self {
            Self::Scalar(scalar) => scalar.ty.clone(),
            Self::Struct(fields) => Type::Struct(fields.columns.as_slice().into()),
            Self::List(element) => Type::list(element.ty()),
            Self::Map(values) => Type::Map(Type::Text.into(), values.ty().into()),
        }
    }
}

impl Scalar {
    pub(super) fn inferred(evidence: Evidence, spelling: &Spelling) -> Self {
        let verdict = evidence.verdict(spelling);
        let (ty, kinds) =
            if let Verdict::Typed(ty, kinds) = &verdict { (ty.clone(), *kinds) } else { (Type::Text, Kinds::NONE) };
        Self { ty, kinds, basis: (verdict != Verdict::Text).then_some((evidence, verdict)), spelling: spelling.clone() }
    }

    /// The values still settle what the type leaves open, such as the order of day and month.
    fn declared(ty: &Type, evidence: Evidence, spelling: &Spelling) -> Self {
        let possible = match ty {
            Type::Time => Kinds::TIME,
            _ if *ty == Type::Date || ty.is_timestamp() => Kinds::DATES,
            _ => (Kinds::NUMBERS & spelling.kinds).when(ty.is_numeric()),
        };
        let kinds = if evidence.kinds.has_any(possible) { evidence.kinds & possible } else { possible };
        Self { ty: ty.clone(), kinds, basis: None, spelling: spelling.clone() }
    }

    /// Whether some value would make the type another.
    pub(super) fn is_inferred(&self) -> bool {
        self.basis.is_some()
    }

    pub(super) fn has_date_format(&self) -> bool {
        self.spelling.date_format.is_some()
    }

    /// Whether the column is still read in the same way once it is known to have this value.
    pub(super) fn fits(&self, text: &str, admitted: Kinds) -> bool {
        self.basis.as_ref().is_none_or(|(evidence, verdict)| {
            let own = Evidence::of(text, admitted & (evidence.kinds | Kinds::NON_FINITE), &self.spelling);
            evidence.merged(own).verdict(&self.spelling) == *verdict
        })
    }

    /// The value that a text spells, if the type holds exactly that. Floats are the nearest.
    pub(super) fn value(&self, text: &str) -> Option<Value> {
        let text = text.trim_ascii();
        let int = match &self.ty {
            Type::Text => return Some(text.into()),
            Type::Bool => return truth(text.as_bytes()).map(Value::Bool),
            Type::Float64 => return non_finite(text).or_else(|| self.number(text, Number::float)).map(Value::Float),
            Type::Float32 => {
                let narrowed = |number: &Number| number.float().map(|it| it as f32).filter(|it| it.is_finite());
                return non_finite(text).or_else(|| self.number(text, narrowed).map(f64::from)).map(Value::Float);
            }
            Type::Time => time_of_day(text, false)?.into(),
            Type::Date => self.ticks(text, NANOS_PER_DAY)?,
            Type::Timestamp | Type::TimestampTz => self.ticks(text, 1000)?,
            Type::TimestampNs => self.ticks(text, 1)?,
            exact => self.number(text, |number| number.scaled(exact.scale()))?,
        };
        self.ty.range()?.contains(&int).then_some(Value::Int(int))
    }

    fn number<T: PartialEq>(&self, text: &str, convert: impl Fn(&Number) -> Option<T>) -> Option<T> {
        let is_plain = self.kinds.has_any(Kinds::POINT) && !self.spelling.doubts_points && !text.contains(',');
        let marks = MARKS.iter().filter(|(kind, _)| self.kinds.has_any(*kind)).take(if is_plain { 1 } else { 2 });
        agreed(marks.filter_map(|&(_, mark)| Number::parse(text, mark)).map(|number| convert(&number)))?
    }

    fn ticks(&self, text: &str, nanos_each: i128) -> Option<i128> {
        let moment = self.spelling.moment(text)?;
        let days =
            moment.days.into_iter().zip(ORDERS).filter_map(|(days, kind)| days.filter(|_| self.kinds.has_any(kind)));
        let nanos = moment.nanos(agreed(days)?);
        (nanos % nanos_each == 0).then_some(nanos / nanos_each)
    }
}

fn agreed<T: PartialEq>(mut readings: impl Iterator<Item = T>) -> Option<T> {
    let first = readings.next()?;
    readings.all(|other| other == first).then_some(first)
}

/// The type of the values in some folders' names, and those values. It is text unless each is spelt as we would spell
/// it, so that `1.1` and `1.10` stay apart.
pub(crate) fn typed(texts: &[Option<&str>]) -> Result<(Type, Vec<Value>)> {
    let spelling = Spelling::new(&ReadOptions::default())?;
    let evidence = texts.iter().flatten().map(|text| Evidence::of(text, Kinds::ALL, &spelling));
    let scalar = Scalar::inferred(evidence.fold(Evidence::default(), Evidence::merged), &spelling);
    let value = |text: &str| if scalar.ty == Type::Text { Some(text.into()) } else { scalar.value(text) };
    let values: Vec<_> = texts.iter().map(|text| text.and_then(value).unwrap_or(Value::Null)).collect();
    if texts.iter().zip(&values).all(|(text, value)| text.is_none_or(|text| value.to_text(&scalar.ty) == text)) {
        return Ok((scalar.ty, values));
    }
    Ok((Type::Text, texts.iter().map(|text| text.map_or(Value::Null, Value::from)).collect()))
}

/// Whether a text on its own is a number, a date, a time or a truth value.
pub(crate) fn is_typed(text: &str, spelling: &Spelling) -> bool {
    Evidence::of(text, Kinds::ALL, spelling).kinds != Kinds::NONE
}

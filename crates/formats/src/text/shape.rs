//! What has been seen of the columns of a table, and of the lists and objects within them.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Kinds, Spelling};

/// Nested objects with more keys than this between them are maps.
const MAX_STRUCT_FIELDS: usize = 200;
/// After this many words, and more words than anything else, a column is plainly text.
const MAX_STRAYS: u64 = 32;
/// The most characters of a value that a message quotes.
const QUOTED_CHARS: usize = 40;

/// Where a value stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Place {
    pub file: usize,
    pub offset: u64,
}

/// The values of one column, or of one part of a nested one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub(super) evidence: Evidence,
    /// Dates and times, numbers, truth values, and words.
    pub(super) classes: [Class; 4],
    pub(super) object: Option<Object>,
    /// Of the elements of its lists.
    pub(super) element: Option<Box<Shape>>,
}

/// How many values are of one class, and the first of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Class {
    pub count: u64,
    pub first: Option<(Place, String)>,
}

pub(super) const WORDS: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Object {
    Struct(Fields),
    /// Of the values.
    Map(Box<Shape>),
}

/// Named shapes, in the order in which they first came.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Fields {
    pub(super) all: Vec<Field>,
    #[serde(skip)]
    positions: HashMap<String, usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Field {
    /// What identifies it across records and files.
    pub key: String,
    pub name: String,
    pub shape: Shape,
}

impl Fields {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn shape(&mut self, key: &str, name: &str) -> &mut Shape {
        let position = *self.positions.entry_ref(key).or_insert(self.all.len());
        if position == self.all.len() {
            self.all.push(Field { key: key.into(), name: name.into(), shape: Shape::default() });
        }
        &mut self.all[position].shape
    }

    pub(super) fn merge(&mut self, other: Self) {
        other.all.into_iter().for_each(|field| self.shape(&field.key, &field.name).merge(field.shape));
    }
}

impl Shape {
    /// Whether no further value could tell anything new.
    pub fn is_plainly_text(&self) -> bool {
        let words = self.classes[WORDS].count;
        words > MAX_STRAYS && self.classes.iter().all(|class| class.count <= words)
    }

    /// Takes note of a value that is neither NULL nor nested, and may be read in the ways that are `admitted`.
    pub fn add(&mut self, text: &str, admitted: Kinds, spelling: &Spelling, place: Place) {
        if self.is_plainly_text() {
            return;
        }
        let evidence = Evidence::of(text, admitted, spelling);
        self.evidence = self.evidence.merged(evidence);
        let classes = [Kinds::DATES | Kinds::TIME, Kinds::NUMBERS, Kinds::BOOL];
        let class = classes.iter().position(|kinds| evidence.kinds.has_any(*kinds)).unwrap_or(WORDS);
        self.classes[class].count += 1;
        self.classes[class].first.get_or_insert_with(|| (place, excerpt(text)));
    }

    /// Takes note of a list, and gives the shape of its elements.
    pub fn list(&mut self) -> &mut Shape {
        self.element.get_or_insert_default()
    }

    /// Takes note of an object.
    pub fn object(&mut self) {
        self.object.get_or_insert_with(|| Object::Struct(Fields::default()));
    }

    /// The shape of the values that its objects have under `key`.
    pub fn member(&mut self, key: &str) -> &mut Shape {
        if matches!(&self.object, Some(Object::Struct(fields)) if fields.len() >= MAX_STRUCT_FIELDS && !fields.positions.contains_key(key))
        {
            self.map();
        }
        match self.object.get_or_insert_with(|| Object::Struct(Fields::default())) {
            Object::Struct(fields) => fields.shape(key, key),
            Object::Map(values) => values,
        }
    }

    /// Makes maps of its objects, and gives the shape of their values.
    fn map(&mut self) -> &mut Shape {
        let mut values = Box::<Shape>::default();
        match self.object.take() {
            Some(Object::Struct(fields)) => fields.all.into_iter().for_each(|field| values.merge(field.shape)),
            Some(Object::Map(known)) => values = known,
            None => {}
        }
        let Object::Map(values) = self.object.insert(Object::Map(values)) else { unreachable!("it was just made one") };
        values
    }

    fn merge(&mut self, other: Self) {
        self.evidence = self.evidence.merged(other.evidence);
        for (own, other) in self.classes.iter_mut().zip(other.classes) {
            *own =
                Class { count: own.count + other.count, first: own.first.take().into_iter().chain(other.first).min() };
        }
        if let Some(element) = other.element {
            self.list().merge(*element);
        }
        match other.object {
            Some(Object::Struct(fields)) => {
                self.object();
                fields.all.into_iter().for_each(|field| self.member(&field.key).merge(field.shape));
            }
            Some(Object::Map(values)) => self.map().merge(*values),
            None => {}
        }
    }
}

/// The start of a text, for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

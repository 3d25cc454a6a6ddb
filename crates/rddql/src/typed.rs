//! Rows as Rust values, through `serde`.

use serde::de::value::{Error as Mismatch, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use crate::{Error, Query, Result, Type, Value};

impl Query {
    /// Runs the query, and gives each row as a struct by its columns' names, or as a tuple by their order.
    ///
    /// NULL needs an `Option`. Lists, structs and maps keep their shape. Any value can be read as a `String`, which is
    /// how to get a date, or all the digits of a decimal. An integer that does not fit its field is an error.
    ///
    /// ```
    /// #[derive(serde::Deserialize, Debug, PartialEq)]
    /// struct City {
    ///     name: String,
    ///     people: Option<u32>,
    /// }
    /// let query = rddql::Session::new()?.sql("SELECT 'Atlantis' AS name, NULL AS people")?;
    /// assert_eq!(query.rows_as::<City>()?.next().unwrap()?, City { name: "Atlantis".into(), people: None });
    /// # Ok::<(), rddql::Error>(())
    /// ```
    pub fn rows_as<T: DeserializeOwned>(&self) -> Result<impl Iterator<Item = Result<T>> + Send + use<T>> {
        let ty = Type::Struct(self.columns().into());
        let read = move |row: Vec<Value>| {
            let unsuited =
                |mismatch| Error::data(format_args!("a row does not suit {}: {mismatch}", std::any::type_name::<T>()));
            T::deserialize(Typed(&Value::Nested(row.into()), &ty)).map_err(unsuited)
        };
        Ok(self.rows()?.map(move |row| row.and_then(&read)))
    }

    /// All of [`Query::rows_as`].
    pub fn collect_as<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.rows_as()?.collect()
    }
}

#[derive(Clone, Copy)]
struct Typed<'a>(&'a Value, &'a Type);

impl IntoDeserializer<'_, Mismatch> for Typed<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Methods that differ only in arguments which they have no use for.
macro_rules! alike {
    ($($method:ident($($unused:ty),*)),* => |$own:ident, $visitor:ident| $body:expr) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* $visitor: V) -> Result<V::Value, Mismatch> {
            let $own = self;
            $body
        }
    )*};
}

impl<'de> Deserializer<'de> for Typed<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match (self.0, self.1) {
            (Value::Null, _) => visitor.visit_unit(),
            (&Value::Bool(value), _) => visitor.visit_bool(value),
            (&Value::Float(value), _) => visitor.visit_f64(value),
            (&Value::Int(value), ty) if ty.is_numeric() && ty.scale() == 0 => {
                match (value.try_into(), value.try_into()) {
                    (Ok(signed), _) => visitor.visit_i64(signed),
                    (_, Ok(unsigned)) => visitor.visit_u64(unsigned),
                    _ => visitor.visit_i128(value),
                }
            }
            (value, ty @ Type::Decimal(..)) => {
                visitor.visit_f64(value.to_text(ty).parse().map_err(serde::de::Error::custom)?)
            }
            (Value::Binary(bytes), _) => visitor.visit_bytes(bytes),
            (Value::Nested(elements), Type::List(ty)) => {
                SeqDeserializer::new(elements.iter().map(|it| Typed(it, ty))).deserialize_any(visitor)
            }
            (Value::Nested(values), Type::Struct(fields)) => MapDeserializer::new(
                fields.iter().zip(&**values).map(|((name, ty), it)| (name.as_str(), Typed(it, ty))),
            )
            .deserialize_any(visitor),
            (Value::Nested(pairs), Type::Map(key, value)) => {
                let entries = pairs.iter().map(|pair| (Typed(&pair.parts()[0], key), Typed(&pair.parts()[1], value)));
                MapDeserializer::new(entries).deserialize_any(visitor)
            }
            (value, ty) => visitor.visit_string(value.to_text(ty)),
        }
    }

    alike!(deserialize_option() => |own, visitor| if own.0.is_null() { visitor.visit_none() } else { visitor.visit_some(own) });
    alike!(deserialize_newtype_struct(&'static str) => |own, visitor| visitor.visit_newtype_struct(own));
    alike!(deserialize_str(), deserialize_string() => |own, visitor| match own.0 {
        Value::Null => visitor.visit_unit(),
        value => visitor.visit_string(value.to_text(own.1)),
    });
    alike!(deserialize_enum(&'static str, &'static [&'static str]) => |own, visitor| {
        visitor.visit_enum(own.0.to_text(own.1).into_deserializer())
    });
    alike!(deserialize_seq(), deserialize_tuple(usize), deserialize_tuple_struct(&'static str, usize) => |own, visitor| match (own.0, own.1) {
        (Value::Nested(values), Type::Struct(fields)) => {
            SeqDeserializer::new(fields.iter().zip(&**values).map(|((_, ty), it)| Typed(it, ty))).deserialize_any(visitor)
        }
        (Value::Binary(bytes), _) => SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor),
        _ => own.deserialize_any(visitor),
    });

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf unit unit_struct map struct identifier ignored_any
    }
}

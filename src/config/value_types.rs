//! The types of a config's values: with their places, and with their short forms.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::time::Duration;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, Visitor};

use crate::trace::Json;

pub type Text = Spanned<String>;
pub type Any = Spanned<toml::Value, Json>;
pub type Table<T> = IndexMap<Text, T>;

/// A `toml::Spanned` that has the JSON Schema of `S`.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(transparent)]
pub struct Spanned<T, S = T>(toml::Spanned<T>, #[serde(skip)] PhantomData<S>);

impl<T, S> Spanned<T, S> {
    pub fn new(span: Range<usize>, value: T) -> Self {
        Self(toml::Spanned::new(span, value), PhantomData)
    }
}

impl<T, S: JsonSchema> JsonSchema for Spanned<T, S> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        S::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<S>()
    }
}

impl<T, S> Deref for Spanned<T, S> {
    type Target = toml::Spanned<T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A length of time with its unit, such as `"500ms"`.
#[derive(Clone, Copy, JsonSchema)]
pub struct Span(#[schemars(with = "String")] pub Duration);

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);
        let written = toml::Value::deserialize(input)?;
        let time = written.as_str().and_then(|text| humantime::parse_duration(text).ok());
        time.filter(|time| *time <= LONGEST).map(Self).ok_or_else(|| {
            de::Error::custom(format!(
                "{written} is not a length of time: write it with a unit, as \"500ms\" or \"10s\""
            ))
        })
    }
}

/// A table, or the string or list that stands for its main key.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum ShortOr<T, Item = Any> {
    Text(String),
    List(Vec<Item>),
    Full(Box<T>),
}

impl<'de, T: Deserialize<'de>, Item: Deserialize<'de>> Deserialize<'de> for ShortOr<T, Item> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Shapes<T, Item>(PhantomData<(T, Item)>);

        impl<'de, T: Deserialize<'de>, Item: Deserialize<'de>> Visitor<'de> for Shapes<T, Item> {
            type Value = ShortOr<T, Item>;

            fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str("a string or a table")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(ShortOr::Text(text.to_owned()))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items)).map(ShortOr::List)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                Box::deserialize(MapAccessDeserializer::new(table)).map(ShortOr::Full)
            }
        }

        input.deserialize_any(Shapes(PhantomData))
    }
}

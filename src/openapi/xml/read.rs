//! From XML to a value.

use itertools::Itertools;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::Shape;
use crate::openapi::json::entries;
use crate::openapi::schema::Schema;
use crate::trace::{Fields, Json};

const MAX_DEPTH: usize = 127;
const MAX_ELEMENTS: usize = 500_000;

/// Its names have no prefix.
#[derive(Default)]
struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    children: Vec<Element>,
    text: String,
}

/// `None` unless it is well formed, within the limits, and without entities of its own.
pub fn read(schema: &Schema, xml: &str) -> Option<Json> {
    let (root, shape) = (parse(xml)?, Shape::new(schema, schema.json()));
    Some(match shape.envelope().filter(|name| *name == root.name) {
        Some(name) => serde_json::json!({name: root.value(&shape.field(name))}),
        None => root.value(&shape),
    })
}

fn parse(xml: &str) -> Option<Element> {
    let (mut reader, mut open, mut count) = (Reader::from_str(xml), vec![Element::default()], 0);
    reader.config_mut().expand_empty_elements = true;
    while open.len() <= MAX_DEPTH && count <= MAX_ELEMENTS {
        match reader.read_event().ok()? {
            Event::Start(start) => open.push(Element::opened_by(&start)?),
            Event::End(_) => {
                let closed = open.pop()?;
                open.last_mut()?.children.push(closed);
                count += 1;
            }
            Event::Text(text) => open.last_mut()?.text += &text.xml10_content(),
            Event::CData(text) => open.last_mut()?.text += &text.xml10_content(),
            Event::GeneralRef(name) => match name.resolve_char_ref().ok()? {
                Some(letter) => open.last_mut()?.text.push(letter),
                None => open.last_mut()?.text += resolve_xml_entity(&name)?,
            },
            Event::Eof => return open.into_iter().exactly_one().ok()?.children.into_iter().exactly_one().ok(),
            _ => {}
        }
    }
    None
}

impl Element {
    fn opened_by(start: &BytesStart) -> Option<Self> {
        let mut attributes = Vec::new();
        for attribute in start.attributes() {
            let attribute = attribute.ok()?;
            if attribute.key.as_namespace_binding().is_none() {
                let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?;
                attributes.push((attribute.key.local_name().into_inner().to_owned(), value.into_owned()));
            }
        }
        Some(Self { name: start.local_name().into_inner().to_owned(), attributes, ..Self::default() })
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    fn value(&self, shape: &Shape) -> Json {
        match shape.kind() {
            _ if self.attribute("nil") == Some("true") => Json::Null,
            Some("array") => {
                let item = shape.item();
                self.children.iter().map(|child| child.value(&item)).collect()
            }
            Some("object") => self.fields(shape).into(),
            _ if !self.children.is_empty() => self.fields(shape).into(),
            _ => scalar(&self.text, shape),
        }
    }

    fn fields(&self, shape: &Shape) -> Fields {
        let (mut fields, mut declared) = (Fields::new(), Vec::new());
        for (key, _) in entries(&shape.flat["properties"]) {
            let field = shape.field(key);
            let name = unprefixed(field.name().unwrap_or(key));
            let child = self.children.iter().find(|it| it.name == name);
            let value = if field.is_text() {
                Some(scalar(&self.text, &field))
            } else if field.kind() == Some("array") && !field.is_wrapped() {
                let item = field.item();
                let own = item.name().map_or(name, unprefixed);
                declared.push(own.to_owned());
                match child.filter(|_| own != name) {
                    // Documents often leave out `wrapped`.
                    Some(wrapper) => Some(wrapper.value(&field)),
                    None => Some(self.children.iter().filter(|it| it.name == own).map(|it| it.value(&item)).collect()),
                }
            } else {
                let by_attribute = self.attribute(name).map(|text| scalar(text, &field));
                let by_element = child.map(|it| it.value(&field));
                if field.is_attribute() { by_attribute.or(by_element) } else { by_element.or(by_attribute) }
            };
            declared.push(name.to_owned());
            fields.extend(value.map(|value| (key.clone(), value)));
        }
        // What the schema leaves out is only known to be a list when it repeats, so only single values are kept.
        let others = self.children.iter().filter(|it| !declared.contains(&it.name));
        let counts = others.clone().counts_by(|it| &it.name);
        for child in others.filter(|it| counts[&it.name] == 1 && it.children.is_empty()) {
            fields.entry(&child.name).or_insert_with(|| child.value(&shape.field(&child.name)));
        }
        for (name, text) in self.attributes.iter().filter(|(name, _)| !declared.contains(name)) {
            fields.entry(name).or_insert_with(|| text.as_str().into());
        }
        fields
    }
}

fn unprefixed(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

fn scalar(text: &str, shape: &Shape) -> Json {
    match (shape.kind(), text.trim()) {
        (Some("integer" | "number" | "boolean"), "") => Json::Null,
        (Some("integer" | "number"), number) => number.parse().map_or_else(|_| text.into(), Json::Number),
        (Some("boolean"), "true" | "True" | "1") => true.into(),
        (Some("boolean"), "false" | "False" | "0") => false.into(),
        _ => text.into(),
    }
}

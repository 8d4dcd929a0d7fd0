//! From a value to XML.

use quick_xml::escape::escape;

use super::Shape;
use crate::openapi::json::{entries, members, unquoted};
use crate::openapi::schema::Schema;
use crate::trace::Json;

pub fn write(schema: &Schema, value: &Json) -> String {
    let (shape, mut xml) = (Shape::new(schema, schema.json()), r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned());
    match shape.envelope().filter(|name| value[name].is_object()) {
        Some(name) => element(&shape.field(name), name, &value[name], &mut xml),
        None => element(&shape, shape.component.unwrap_or("root"), value, &mut xml),
    }
    xml
}

/// `usual` is its name unless the schema gives one.
fn element(shape: &Shape, usual: &str, value: &Json, xml: &mut String) {
    let (name, mut attributes, mut content) = (qualified(shape, usual), namespace(shape), String::new());
    for (key, field) in entries(value).filter(|(_, field)| !field.is_null()) {
        let inner = shape.field(key);
        if inner.is_attribute() {
            let declared = Some(namespace(&inner)).filter(|it| it.starts_with(" xmlns:") && !attributes.contains(it));
            let text = escaped(&unquoted(field)).replace('\n', "&#10;").replace('\t', "&#9;");
            attributes += &format!("{} {}=\"{text}\"", declared.unwrap_or_default(), qualified(&inner, key));
        } else if inner.is_text() {
            content += &escaped(&unquoted(field));
        } else if field.is_array() && !inner.is_wrapped() {
            members(field).iter().for_each(|item| element(&inner.item(), key, item, &mut content));
        } else {
            element(&inner, key, field, &mut content);
        }
    }
    match value {
        Json::Array(items) => {
            let item = shape.item();
            // Items go by the name of their property. A list at the root has none.
            let is_root = xml.ends_with("?>");
            let usual = item.component.filter(|_| is_root).or(shape.name()).unwrap_or(usual);
            items.iter().for_each(|value| element(&item, usual, value, &mut content));
        }
        Json::Object(_) => {}
        scalar => content = escaped(&unquoted(scalar)),
    }
    *xml += &format!("<{name}{attributes}>{content}</{name}>");
}

/// A parser would turn a bare carriage return into a line feed.
fn escaped(text: &str) -> String {
    escape(text).replace('\r', "&#13;")
}

fn qualified(shape: &Shape, usual: &str) -> String {
    let name = xml_name(shape.name().unwrap_or(usual));
    shape.flat["xml"]["prefix"].as_str().map_or(name.clone(), |prefix| format!("{}:{name}", xml_name(prefix)))
}

fn namespace(shape: &Shape) -> String {
    let prefix = shape.flat["xml"]["prefix"].as_str().map(|it| format!(":{}", xml_name(it))).unwrap_or_default();
    shape.flat["xml"]["namespace"].as_str().map(|it| format!(" xmlns{prefix}=\"{}\"", escape(it))).unwrap_or_default()
}

fn xml_name(text: &str) -> String {
    let name = text.replace(|it: char| !it.is_alphanumeric() && !"_-.:".contains(it), "_");
    if name.starts_with(|it: char| it.is_alphabetic() || it == '_') { name } else { format!("_{name}") }
}

//! XML bodies. They are JSON values everywhere else, and their schema says how the two correspond.

mod read;
mod write;

use std::sync::Arc;

use super::operation::{Media, Reply};
use super::schema::Schema;
use super::schema::flatten::{first_branch, flatten, types};
use crate::trace::Json;

pub use write::write;

/// The responses of one operation that have a schema for XML.
#[derive(Clone, Debug)]
pub struct XmlReplies(Arc<[Reply]>);

impl XmlReplies {
    pub fn among(replies: &[Reply]) -> Option<Self> {
        let xml: Arc<[_]> = replies.iter().filter(|it| it.is_xml).cloned().collect();
        (!xml.is_empty()).then_some(Self(xml))
    }

    /// Without a schema, a list of one could not be told from an object, so nothing is read.
    pub fn read(&self, status: u16, media: &str, body: &[u8]) -> Option<Json> {
        if Media::of(media) != Media::Xml {
            return None;
        }
        let keys = [status.to_string(), format!("{}XX", status / 100)];
        let exact = keys.iter().find_map(|key| self.0.iter().find(|it| it.status == *key));
        let alike = || self.0.iter().find(|it| it.status.starts_with('2') && status / 100 == 2);
        let reply = exact.or_else(alike).or_else(|| self.0.iter().find(|it| it.status == "DEFAULT"))?;
        read::read(&reply.schema, str::from_utf8(body).ok()?)
    }
}

/// One level of a schema, with what its `xml` keyword says.
struct Shape<'a> {
    schema: &'a Schema,
    flat: Json,
    /// The name under which the document defines it.
    component: Option<&'a str>,
}

impl<'a> Shape<'a> {
    fn new(schema: &'a Schema, part: &Json) -> Self {
        Self { schema, flat: flatten(schema.root(), part, &mut first_branch), component: schema.name_of(part) }
    }

    fn field(&self, name: &str) -> Self {
        Self::new(self.schema, self.flat["properties"].get(name).unwrap_or(&self.flat["additionalProperties"]))
    }

    fn item(&self) -> Self {
        Self::new(self.schema, &self.flat["items"])
    }

    fn kind(&self) -> Option<&str> {
        types(&self.flat).first().copied()
    }

    fn name(&self) -> Option<&str> {
        self.flat["xml"]["name"].as_str()
    }

    fn is_attribute(&self) -> bool {
        self.flat["xml"]["attribute"] == true || self.flat["xml"]["nodeType"] == "attribute"
    }

    fn is_text(&self) -> bool {
        self.flat["xml"]["x-text"] == true || matches!(self.flat["xml"]["nodeType"].as_str(), Some("text" | "cdata"))
    }

    fn is_wrapped(&self) -> bool {
        self.flat["xml"]["wrapped"] == true || self.flat["xml"]["nodeType"] == "element"
    }

    /// The only property of a nameless schema, if that is an object. It stands for the root element.
    fn envelope(&self) -> Option<&str> {
        let properties = self.flat["properties"].as_object().filter(|it| it.len() == 1)?;
        let name = properties.keys().next()?;
        (self.name().is_none() && self.component.is_none() && self.field(name).kind() == Some("object")).then_some(name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::openapi::Document;

    fn schema(written: Json) -> Schema {
        let pet = json!({"type": "object", "properties": {"id": {"type": "integer"}}});
        let post = json!({"requestBody": {"content": {"application/xml": {"schema": written}}}});
        let root =
            json!({"openapi": "3.0.3", "paths": {"/a": {"post": post}}, "components": {"schemas": {"Pet": pet}}});
        let document = Document::parse(&root.to_string(), &"file:///api".parse().unwrap(), None).unwrap();
        document.operations[0].body.clone().unwrap().schema
    }

    #[test]
    fn a_value_is_written_as_its_schema_says_and_read_back() {
        let (text, pet) = (json!({"type": "string"}), json!({"$ref": "#/components/schemas/Pet"}));
        let lamp = |properties: Json| json!({"type": "object", "xml": {"name": "lamp"}, "properties": properties});
        for (written, value, xml) in [
            (pet.clone(), json!({"id": 7}), "<Pet><id>7</id></Pet>"),
            (
                lamp(json!({"on": {"type": "boolean", "xml": {"attribute": true}}, "title": text})),
                json!({"on": true, "title": " a<&\r"}),
                r#"<lamp on="true"><title> a&lt;&amp;&#13;</title></lamp>"#,
            ),
            (
                lamp(json!({"tag": {"type": "array", "items": text}})),
                json!({"tag": ["7"]}),
                "<lamp><tag>7</tag></lamp>",
            ),
            (lamp(json!({"tag": {"type": "array", "items": text}})), json!({"tag": []}), "<lamp></lamp>"),
            (
                lamp(json!({"all": {"type": "array", "xml": {"wrapped": true}, "items": {"xml": {"name": "one"}}}})),
                json!({"all": ["a", "b"]}),
                "<lamp><all><one>a</one><one>b</one></all></lamp>",
            ),
            (
                json!({"type": "array", "xml": {"name": "pets"}, "items": pet}),
                json!([{"id": 1}]),
                "<pets><Pet><id>1</id></Pet></pets>",
            ),
            (
                json!({"properties": {"note": {"properties": {"text": text}}}}),
                json!({"note": {"text": ""}}),
                "<note><text></text></note>",
            ),
            (
                json!({"xml": {"name": "a", "prefix": "p", "namespace": "urn:x"}, "properties": {"b": {"xml": {"x-text": true}}}}),
                json!({"b": "c"}),
                r#"<p:a xmlns:p="urn:x">c</p:a>"#,
            ),
        ] {
            let schema = schema(written);
            assert_eq!(write(&schema, &value).split_once("?>").unwrap().1, xml);
            assert_eq!(read::read(&schema, xml), Some(value), "{xml}");
        }
    }

    #[test]
    fn a_name_that_is_data_stays_text() {
        let xml = write(&schema(json!({"xml": {"name": "a"}})), &json!({"b><c": 1}));
        assert!(xml.ends_with("<a><b__c>1</b__c></a>"), "{xml}");
    }

    #[test]
    fn what_is_not_plain_xml_is_not_read() {
        let bomb = r#"<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>"#;
        for xml in ["", "<a>", "<a></b>", "text", bomb, &("<a>".repeat(500) + &"</a>".repeat(500))] {
            assert_eq!(read::read(&schema(json!({"type": "object"})), xml), None, "{xml}");
        }
    }
}

//! From the tree of Swagger 2.0 or OpenAPI 3 to operations.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Method, Url};
use serde::Deserialize;
use serde_json::json;

use super::files::Tree;
use super::links::{link, resolve_links};
use super::servers;
use crate::openapi::json::{entries, members, unquoted};
use crate::openapi::operation::{Body, Media, Operation, Param, Place, Reply, Scheme, Style, essence};
use crate::openapi::path_template::{self, Piece, Route};
use crate::openapi::schema::{Definitions, Direction, Schema};
use crate::openapi::uploads::{ANY_FILE, upload_type};
use crate::openapi::xml::XmlReplies;
use crate::trace::{Fields, Input, Json};

pub const METHODS: [Method; 9] = [
    Method::GET,
    Method::PUT,
    Method::POST,
    Method::DELETE,
    Method::OPTIONS,
    Method::HEAD,
    Method::PATCH,
    Method::TRACE,
    Method::QUERY,
];

/// The extension of an operation that lists its recorded requests.
pub const RECORDED: &str = "x-recorded";

/// Headers that belong to the actor or to the transport.
const RESERVED_HEADERS: &str = "authorization proxy-authorization cookie content-type accept host content-length \
    content-encoding accept-encoding transfer-encoding connection upgrade expect te";

/// `url` is where the document came from.
pub fn operations(tree: &Arc<Tree>, url: &Url, security: &[Scheme], warnings: &mut Vec<String>) -> Vec<Operation> {
    let [requests, responses] = [Direction::Request, Direction::Response].map(|it| Definitions::new(tree, it));
    let reader = Reader { tree, url, security, requests, responses };
    let (mut operations, mut names) = (Vec::new(), HashSet::new());
    for (path, item) in entries(tree.follow(&tree.root()["paths"])).filter(|(path, _)| !path.starts_with("x-")) {
        let item = tree.follow(item);
        let climbs = path_template::segments(path).iter().any(|segment| segment == "..");
        if !path.starts_with('/') || climbs || !item.is_object() {
            warnings.push(format!("{path}: left out, as a path must start with `/`, have no `..` and hold an object"));
            continue;
        }
        let usual = entries(item).filter_map(|(key, node)| {
            Some((METHODS.into_iter().find(|it| key.eq_ignore_ascii_case(it.as_str()))?, node))
        });
        let additional =
            entries(&item["additionalOperations"]).filter_map(|(key, node)| Some((key.parse().ok()?, node)));
        for (method, node) in usual.chain(additional) {
            let node = tree.follow(node);
            let path = &with_braces(path, &reader.declarations(item, node));
            let line = format!("{method} {path}");
            let mut warn = |problem: &str| warnings.push(format!("{line}: {problem}"));
            if !node.is_object() {
                warn("left out, as it is not an object");
                continue;
            }
            let mut name = Some(unquoted(&node["operationId"])).filter(|id| !id.is_empty()).unwrap_or(line.clone());
            if names.contains(&name) {
                warn(&format!("another operation is named `{name}`, so this one goes by its method and path"));
                name = line.clone();
            }
            if names.insert(name.clone()) {
                operations.push(reader.operation(name, method, path, item, node, &mut warn));
            }
        }
    }
    resolve_links(&mut operations, warnings);
    operations
}

/// Routers write `/tasks/:id` for `/tasks/{id}`, and documents copy them.
fn with_braces(path: &str, params: &[&Json]) -> String {
    let is_declared = |name: &&str| params.iter().any(|param| param["in"] == "path" && param["name"] == *name);
    let mut segments = path.split('/').map(|segment| match segment.strip_prefix(':').filter(is_declared) {
        Some(name) => format!("{{{name}}}"),
        None => segment.to_owned(),
    });
    segments.join("/")
}

struct Reader<'a> {
    tree: &'a Arc<Tree>,
    url: &'a Url,
    security: &'a [Scheme],
    requests: Arc<Definitions>,
    responses: Arc<Definitions>,
}

impl Reader<'_> {
    /// The parameters of a path and of its operation. A `$ref` that leads nowhere has had its warning.
    fn declarations<'a>(&'a self, item: &'a Json, node: &'a Json) -> Vec<&'a Json> {
        let all = [item, node].into_iter().flat_map(|owner| members(self.tree.follow(&owner["parameters"])));
        all.map(|param| self.tree.follow(param)).filter(|param| !param.is_null()).collect()
    }

    fn operation(
        &self,
        name: String,
        method: Method,
        path: &str,
        item: &Json,
        node: &Json,
        warn: &mut dyn FnMut(&str),
    ) -> Operation {
        let mut declared = IndexMap::new();
        for param in self.declarations(item, node) {
            let (name, place) = (unquoted(&param["name"]), unquoted(&param["in"]));
            if place == "body" || !name.is_empty() && (place == "formData" || Place::named(&place).is_some()) {
                declared.insert((name, place), param);
            } else {
                warn(&format!("the parameter `{name}` in `{place}` is left out: it needs a `name` and a known `in`"));
            }
        }
        let undeclared = json!({"type": "string"});
        let mut params = Vec::new();
        for piece in path_template::pieces(path) {
            if let Piece::Param(name) = piece
                && !params.iter().any(|param: &Param| param.name == name)
            {
                let param = declared.get(&(name.clone(), "path".to_owned())).copied();
                params.push(self.param(name, Place::Path, param.unwrap_or(&undeclared)));
            }
        }
        for ((name, place), param) in &declared {
            match Place::named(place) {
                Some(Place::Header) if HeaderName::try_from(name).is_err() => {
                    warn(&format!("`{name}` is left out, as no header can have that name"));
                }
                Some(place) if place != Place::Path && !self.is_reserved(name, place) => {
                    params.push(self.param(name.clone(), place, param));
                }
                _ => {}
            }
        }
        let responses = entries(self.tree.follow(&node["responses"])).filter(|(status, _)| !status.starts_with("x-"));
        let responses: Vec<_> =
            responses.map(|(status, node)| (status.to_uppercase(), self.tree.follow(node))).collect();
        let successes = responses.iter().filter(|(status, _)| !status.starts_with(['4', '5']));
        let links = successes.flat_map(|(_, response)| entries(response.get("links").unwrap_or(&response["x-links"])));
        let security = members(self.inherited(node, "security"));
        let request = self.tree.follow(&node["requestBody"]);
        if request.is_object() && entries(&request["content"]).next().is_none() {
            warn("its `requestBody` is left out: the media types belong under `content`");
        } else if entries(&request["content"]).any(|(_, it)| {
            it.get("schema").is_none() && ["type", "properties", "$ref"].iter().any(|key| it.get(key).is_some())
        }) {
            warn("its `requestBody` has no schema: that belongs under `schema`");
        }
        let is_xml = members(self.inherited(node, "produces")).iter().any(|it| Media::of(&unquoted(it)) == Media::Xml);
        let replies = Vec::from_iter(responses.iter().flat_map(|(status, it)| self.replies(status, it, is_xml)));
        let server = [node, item].into_iter().find_map(|owner| owner["servers"].get(0));
        Operation {
            name: name.into(),
            method,
            path: path.to_owned(),
            base_path: server
                .map_or_else(|| servers::base_path(self.tree.root(), self.url), |it| servers::path_of(it, self.url)),
            tags: members(&node["tags"]).iter().map(unquoted).collect(),
            params,
            statuses: responses.iter().map(|(status, _)| status.clone()).collect(),
            links: links.map(|(_, node)| link(self.tree.follow(node))).collect(),
            is_secured: !security.is_empty() && security.iter().all(|choice| self.needs_credentials(choice)),
            route: Route::new(path),
            body: self.body(request).or_else(|| self.swagger_body(node, &declared)),
            xml_replies: XmlReplies::among(&replies),
            replies,
            recorded: members(&node[RECORDED]).iter().filter_map(|it| Input::deserialize(it).ok()).collect(),
            produces: self.produces(node, &responses),
        }
    }

    /// A client certificate belongs to the connection, so a request with no actor may have one too.
    fn needs_credentials(&self, choice: &Json) -> bool {
        let schemes = &self.tree.root()["components"]["securitySchemes"];
        entries(choice).any(|(name, _)| self.tree.follow(&schemes[name])["type"] != "mutualTLS")
    }

    fn inherited<'a>(&'a self, node: &'a Json, key: &str) -> &'a Json {
        node.get(key).unwrap_or(&self.tree.root()[key])
    }

    fn is_reserved(&self, name: &str, place: Place) -> bool {
        let is_key = |scheme: &Scheme| matches!(scheme, Scheme::ApiKey { name: key, place: at } if *at == place && key.eq_ignore_ascii_case(name));
        self.security.iter().any(is_key)
            || place == Place::Header && RESERVED_HEADERS.split(' ').any(|header| header.eq_ignore_ascii_case(name))
    }

    fn param(&self, name: String, place: Place, node: &Json) -> Param {
        let content = entries(&node["content"]).next();
        let holder = content.map_or(node, |(_, media)| media);
        // Swagger has the schema's keywords in the parameter itself.
        let schema = holder.get("schema").unwrap_or(holder);
        let resolved = self.tree.follow(schema);
        let is_json = content.is_some_and(|(media, _)| Media::of(media) == Media::Json);
        let description = unquoted(&node["description"]).to_lowercase();
        let says = |word: &str| description.split(|it: char| !it.is_alphabetic()).any(|own| own == word);
        Param {
            name,
            place,
            is_required: place == Place::Path || node["required"] == true,
            is_enum: [resolved, self.tree.follow(&resolved["allOf"][0])]
                .iter()
                .any(|schema| schema["enum"].is_array() || schema.get("const").is_some()),
            is_ignored: ["ignored", "unused", "not used"].iter().any(|it| description.contains(it)),
            is_name: (says("name") || says("slug")) && !says("id"),
            description: unquoted(&node["description"]),
            schema: self.request_schema(schema, holder),
            style: if is_json { Style::Json } else { self.style(node, place) },
            inner_styles: self.inner_styles(node, place),
        }
    }

    fn inner_styles(&self, node: &Json, place: Place) -> Vec<Style> {
        let items = std::iter::successors(node.get("items"), |it| it.get("items"));
        items.take_while(|it| it["type"] == "array").map(|it| self.style(it, place)).collect()
    }

    fn style(&self, node: &Json, place: Place) -> Style {
        let is_form = matches!(place, Place::Query | Place::Cookie);
        let usual = match self.tree.root().get("openapi") {
            Some(_) if is_form => "form",
            _ => "simple",
        };
        let name = node["style"].as_str().or(node["collectionFormat"].as_str()).unwrap_or(usual);
        let explode = node["explode"].as_bool().unwrap_or(name == "form" || name == "multi");
        match name {
            "label" => Style::Label { explode },
            "matrix" => Style::Matrix { explode },
            "deepObject" => Style::DeepObject,
            _ if explode => Style::Exploded,
            "spaceDelimited" | "ssv" => Style::Joined(' '),
            "pipeDelimited" | "pipes" => Style::Joined('|'),
            "tsv" => Style::Joined('\t'),
            _ => Style::Joined(','),
        }
    }

    /// A schema, with the examples that stand beside it.
    fn request_schema(&self, schema: &Json, holder: &Json) -> Schema {
        let named = entries(&holder["examples"]).filter_map(|(_, example)| self.tree.follow(example).get("value"));
        let examples = holder.get("example").into_iter().chain(holder.get("x-example")).chain(named);
        Schema::new(&self.requests, schema.clone(), examples.cloned().collect())
    }

    fn body(&self, node: &Json) -> Option<Body> {
        let offers = entries(&node["content"]).map(|(media, content)| (concrete(media), content));
        let (media, content) = offers.min_by_key(|(media, _)| preference(media))?;
        let styled = entries(&content["encoding"])
            .map(|(name, node)| {
                let is_json = node["contentType"].as_str().is_some_and(|it| Media::of(it) == Media::Json)
                    && node.get("style").is_none();
                let is_json = is_json && Media::of(&media) == Media::Form;
                (name.clone(), vec![if is_json { Style::Json } else { self.style(node, Place::Query) }])
            })
            .collect();
        Some(Body {
            is_file: self.is_file(&media, &content["schema"]),
            media,
            schema: self.request_schema(&content["schema"], content),
            is_required: node["required"] == true,
            styles: styled,
            files: self.files(&content["schema"], &content["encoding"]),
        })
    }

    /// OpenAPI 3.1 gives a file no schema.
    fn is_file(&self, media: &str, schema: &Json) -> bool {
        let kind = Media::of(media);
        kind == Media::Other || kind >= Media::Xml && (schema.is_null() || is_binary(self.tree.follow(schema)))
    }

    /// Each with its media type.
    fn files(&self, schema: &Json, encoding: &Json) -> Vec<(String, String)> {
        let schema = self.tree.follow(schema);
        let parts = members(&schema["allOf"]).iter().map(|part| self.tree.follow(part)).chain([schema]);
        let file = |(name, node): (&String, &Json)| {
            let node = self.tree.follow(node);
            // An optional file is a choice between a file and null.
            let branches = ["anyOf", "oneOf"].iter().flat_map(|key| members(&node[key])).map(|it| self.tree.follow(it));
            let mut forms = [node].into_iter().chain(branches).flat_map(|it| [it, self.tree.follow(&it["items"])]);
            let (binary, encoded) = (forms.find(|it| is_binary(it)), encoding[name]["contentType"].as_str());
            let media =
                upload_type(encoded.or(binary.and_then(|it| it["contentMediaType"].as_str())).unwrap_or(ANY_FILE));
            let is_untyped = node.get("type").is_none() && encoded.is_some() && Media::of(&media) == Media::Other;
            (binary.is_some() || is_untyped).then(|| (name.clone(), media))
        };
        parts.flat_map(|part| entries(&part["properties"])).filter_map(file).collect()
    }

    fn swagger_body(&self, node: &Json, declared: &IndexMap<(String, String), &Json>) -> Option<Body> {
        let at = |wanted: &'static str| declared.iter().filter(move |((_, place), _)| place == wanted);
        let offers: Vec<_> =
            members(self.inherited(node, "consumes")).iter().map(|media| concrete(&unquoted(media))).collect();
        if let Some((_, param)) = at("body").next_back() {
            let media = offers.into_iter().min_by_key(|media| preference(media)).unwrap_or_else(|| concrete("*/*"));
            return Some(Body {
                is_file: self.is_file(&media, &param["schema"]),
                media,
                schema: self.request_schema(&param["schema"], param),
                is_required: param["required"] == true,
                styles: Vec::new(),
                files: self.files(&param["schema"], &Json::Null),
            });
        }
        at("formData").next()?;
        let properties: Fields = at("formData").map(|((name, _), param)| (name.clone(), (*param).clone())).collect();
        let required: Vec<_> = properties.keys().filter(|name| properties[*name]["required"] == true).collect();
        let schema = json!({"type": "object", "properties": properties, "required": required});
        let files = self.files(&schema, &Json::Null);
        let styles = |param| [vec![self.style(param, Place::Query)], self.inner_styles(param, Place::Query)].concat();
        let is_offered = |kind: Media| offers.iter().any(|media| Media::of(media) == kind);
        let is_multipart = !files.is_empty() || is_offered(Media::Multipart) && !is_offered(Media::Form);
        Some(Body {
            media: if is_multipart { "multipart/form-data" } else { "application/x-www-form-urlencoded" }.to_owned(),
            schema: self.request_schema(&schema, &Json::Null),
            is_required: !required.is_empty(),
            styles: properties.iter().map(|(name, param)| (name.clone(), styles(param))).collect(),
            files,
            is_file: false,
        })
    }

    /// Those for JSON come first. `may_be_xml` is for Swagger, whose one schema serves every media type.
    fn replies(&self, status: &str, response: &Json, may_be_xml: bool) -> Vec<Reply> {
        let offers = entries(&response["content"]).map(|(media, content)| (essence(media), content));
        let offers = offers.chain([("*/*".to_owned(), response)]).map(|it| (Media::of(&concrete(&it.0)), it));
        let offers = offers.filter(|(kind, _)| matches!(kind, Media::Json | Media::Xml)).sorted_by_key(|it| it.0);
        let replies = offers.filter_map(|(kind, (media, holder))| {
            let schema = Schema::new(&self.responses, holder.get("schema")?.clone(), Vec::new());
            Some(Reply { status: status.to_owned(), media, is_xml: kind == Media::Xml || may_be_xml, schema })
        });
        replies.collect()
    }

    fn produces(&self, node: &Json, responses: &[(String, &Json)]) -> Vec<String> {
        let named = |is_success: bool| {
            let responses = responses.iter().filter(move |(status, _)| status.starts_with('2') == is_success);
            responses.flat_map(|(_, response)| entries(&response["content"])).map(|(media, _)| media.trim().to_owned())
        };
        let declared = members(self.inherited(node, "produces")).iter().map(unquoted);
        let successes = Vec::from_iter(declared.chain(named(true)));
        if successes.is_empty() {
            return successes;
        }
        successes.into_iter().chain(named(false)).filter(|media| media.parse::<mime::Mime>().is_ok()).unique().collect()
    }
}

/// A media type that can be sent, in place of a range.
fn concrete(media: &str) -> String {
    match essence(media).as_str() {
        "*/*" | "application/*" | "application/*+json" | "" => "application/json",
        "text/*" => "text/plain",
        "multipart/*" => "multipart/form-data",
        _ if media.contains("/*") || HeaderValue::from_str(media).is_err() => return upload_type(media),
        _ => media,
    }
    .to_owned()
}

fn is_binary(schema: &Json) -> bool {
    schema["type"] == "file" || schema["format"] == "binary" || schema.get("contentMediaType").is_some()
}

fn preference(media: &str) -> (Media, bool) {
    (Media::of(media), essence(media) != "application/json")
}

//! The files of a document, read into one tree in which every `$ref` is local.

use std::path::Path;
use std::time::Duration;

use base::error::{Error, Result};
use base::text::{self, MAX_FILE_BYTES, clip};
use indexmap::IndexSet;
use percent_encoding::percent_decode_str;
use url::Url;

use super::yaml_json::parse;
use crate::net::{TRUSTING, client_trusting, direct_client, root_cause, runtime};
use crate::openapi::json::{entries, unquoted};
use crate::openapi::patterns;
use crate::tls::{is_tls_error, pem};
use crate::trace::Json;

const MAX_FILES: usize = 2000;
const MAX_TOTAL_BYTES: usize = 2 * MAX_FILE_BYTES as usize;
const MAX_HOPS: usize = 32;
const FETCH_TIMEOUT: Duration = Duration::from_secs(30);

/// The keywords whose value may be a boolean, and is never a text.
const FLAGS: [&str; 12] = [
    "required",
    "nullable",
    "x-nullable",
    "readOnly",
    "writeOnly",
    "explode",
    "uniqueItems",
    "additionalProperties",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "attribute",
    "wrapped",
];

pub struct Tree {
    /// A list of the files. Each `$ref` in them is a JSON pointer into this list.
    files: Json,
    /// Where its references lead.
    pub targets: IndexSet<String>,
    /// Those of the files, without their extensions.
    file_names: Vec<String>,
}

impl std::fmt::Debug for Tree {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Tree")
    }
}

impl Tree {
    pub fn gather(text: &str, url: &Url, ca_file: Option<&Path>, warnings: &mut Vec<String>) -> Result<Self> {
        let mut gathering = Gathering { urls: vec![url.clone()], references: Vec::new(), warnings };
        let mut files = vec![parse(text, &shown(url), gathering.warnings)?];
        gathering.visit(&mut files[0], 0, &mut String::new());
        let mut bytes = text.len();
        while let Some(url) = gathering.urls.get(files.len()).cloned() {
            if files.len() == MAX_FILES || bytes > MAX_TOTAL_BYTES {
                let limits = format!("{MAX_FILES} files or {} MiB", MAX_TOTAL_BYTES >> 20);
                return Err(Error::input(format!("{}: the document has more than {limits}", shown(&url))));
            }
            let file = read_part(&url, ca_file)
                .inspect(|text| bytes += text.len())
                .and_then(|text| parse(&text, &shown(&url), gathering.warnings));
            let mut file = file.inspect_err(|error| gathering.warnings.push(error.to_string())).unwrap_or_default();
            gathering.visit(&mut file, files.len(), &mut String::new());
            files.push(file);
        }
        let stem = |url: &Url| Path::new(url.path()).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let file_names = gathering.urls.iter().map(stem).collect();
        let mut tree = Self { files: files.into(), targets: IndexSet::new(), file_names };
        tree.targets = gathering
            .references
            .iter()
            .map(|(pointer, _)| pointer)
            .filter(|it| tree.at(it).is_some())
            .cloned()
            .collect();
        let dangling = gathering.references.into_iter().filter(|(pointer, _)| tree.at(pointer).is_none());
        warnings.extend(dangling.map(|(_, warning)| warning));
        Ok(tree)
    }

    pub fn root(&self) -> &Json {
        &self.files[0]
    }

    pub fn at(&self, pointer: &str) -> Option<&Json> {
        self.files.pointer(pointer).filter(|node| !node.is_null())
    }

    /// The name of the schema at a pointer. One in another file goes by the name under which the document lists it.
    pub fn name_of<'a>(&'a self, pointer: &'a str) -> Option<&'a str> {
        let (file, last) = pointer.rsplit_once('/')?;
        let listed = || {
            let schemas = self.root().get("definitions").unwrap_or(&self.root()["components"]["schemas"]);
            entries(self.follow(schemas)).find(|(_, it)| it["$ref"] == pointer).map(|(name, _)| name.as_str())
        };
        match file {
            _ if pointer.starts_with("/0/") => Some(last),
            "" => listed().or_else(|| Some(self.file_names.get(last.parse::<usize>().ok()?)?.as_str())),
            _ => listed().or(Some(last)),
        }
    }

    /// The node itself or what it refers to: null if that is nothing.
    pub fn follow<'a>(&'a self, mut node: &'a Json) -> &'a Json {
        for _ in 0..MAX_HOPS {
            let Some(pointer) = node["$ref"].as_str() else { return node };
            node = self.at(pointer).unwrap_or(&Json::Null);
        }
        &Json::Null
    }

    /// OpenAPI 3.1 has real JSON Schema, where the keywords beside a `$ref` count.
    pub fn has_modern_schemas(&self) -> bool {
        self.root().get("openapi").is_some_and(|version| !unquoted(version).starts_with("3.0") && version != 3)
    }
}

struct Gathering<'a> {
    urls: Vec<Url>,
    /// Each pointer, with the warning for when it leads nowhere.
    references: Vec<(String, String)>,
    warnings: &'a mut Vec<String>,
}

impl Gathering<'_> {
    fn visit(&mut self, node: &mut Json, file: usize, place: &mut String) {
        let length = place.len();
        match node {
            Json::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    place.push_str(&format!("/{index}"));
                    self.visit(item, file, place);
                    place.truncate(length);
                }
            }
            Json::Object(fields) => {
                let holders = [
                    "/properties",
                    "/responses",
                    "/schemas",
                    "/definitions",
                    "/$defs",
                    "/parameters",
                    "/requestBodies",
                ];
                let has_free_names = length == 0 || holders.iter().any(|holder| place.ends_with(holder));
                let is_operation = fields.contains_key("responses")
                    && !place.ends_with("/components")
                    && !fields.contains_key("paths");
                let is_prose =
                    is_operation && length > 0 && !has_free_names || place == "/info" || place.starts_with("/tags/");
                let is_mapping = place.ends_with("/discriminator/mapping");
                for (key, value) in fields {
                    match (key.as_str(), value) {
                        // Extensions there hold code samples and the like, each in a file of its own.
                        (key, _) if is_prose && key.starts_with("x-") => {}
                        (_, Json::String(target)) if is_mapping && is_reference(target) => {
                            *target = self.localise(target, file, place)
                        }
                        ("$ref", Json::String(reference)) => *reference = self.localise(reference, file, place),
                        ("pattern", Json::String(pattern)) if !patterns::is_readable(pattern) => {
                            let (place, pattern) = (self.place(file, place), clip(pattern, 80));
                            self.warnings.push(format!("{place}: values may not match the pattern `{pattern}`"));
                        }
                        (key, value)
                            if !has_free_names
                                && FLAGS.contains(&key)
                                && let Some(flag) = flag_in(value) =>
                        {
                            *value = flag.into();
                        }
                        ("example" | "default" | "enum" | "const" | "value", _) if !has_free_names => {}
                        (_, value) => {
                            place.push('/');
                            place.push_str(key);
                            self.visit(value, file, place);
                            place.truncate(length);
                        }
                    }
                }
            }
            _ => {}
        }
    }

    fn place(&self, file: usize, place: &str) -> String {
        let name = self.urls[file].path().rsplit('/').next().unwrap_or_default();
        format!("{}#{}", percent_decode_str(name).decode_utf8_lossy(), place.replace("//", "/"))
    }

    fn localise(&mut self, reference: &str, file: usize, place: &str) -> String {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let said = format!("{}: the $ref `{}`", self.place(file, place), clip(reference, 200));
        let home = &self.urls[file];
        let is_near = |url: &Url| match home.scheme() {
            "file" => url.scheme() == "file" && url.host() == home.host(),
            _ => url.origin() == home.origin(),
        };
        let url = if address.is_empty() { Some(home.clone()) } else { home.join(address).ok().filter(is_near) };
        let Some(url) = url else {
            self.warnings.push(format!("{said} is not followed, as it leaves the document's origin"));
            return "/elsewhere".to_owned();
        };
        let index = self.urls.iter().position(|known| *known == url).unwrap_or_else(|| {
            self.urls.push(url);
            self.urls.len() - 1
        });
        let slash = if fragment.is_empty() || fragment.starts_with('/') { "" } else { "/" };
        let pointer = format!("/{index}{slash}{}", percent_decode_str(fragment).decode_utf8_lossy());
        self.references.push((pointer.clone(), format!("{said} leads nowhere")));
        pointer
    }
}

/// YAML 1.1 reads `yes` and `off` as booleans, and people put quotes around `true`.
fn flag_in(value: &Json) -> Option<bool> {
    match &*value.as_str()?.to_ascii_lowercase() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// A discriminator's mapping may also give a schema's bare name.
fn is_reference(target: &str) -> bool {
    target.contains(['/', '#']) || [".json", ".yaml", ".yml"].iter().any(|ending| target.ends_with(ending))
}

/// A path, or a URL without the parts that may hold credentials.
pub fn shown(url: &Url) -> String {
    match url.to_file_path() {
        Ok(path) if url.scheme() == "file" => path.display().to_string(),
        _ => format!("{}{}", url.origin().ascii_serialization(), url.path()),
    }
}

pub fn read(url: &Url, ca_file: Option<&Path>) -> Result<String> {
    match url.to_file_path() {
        Ok(path) if url.scheme() == "file" => text::read(&path),
        _ => runtime()?.block_on(fetch(url, ca_file)),
    }
}

/// A device or a pipe might never end, and only the user may name one.
fn read_part(url: &Url, ca_file: Option<&Path>) -> Result<String> {
    match url.to_file_path() {
        Ok(path) if url.scheme() == "file" && path.exists() && !path.is_file() => {
            Err(Error::input(format!("cannot read {}: it is not a regular file", path.display())))
        }
        _ => read(url, ca_file),
    }
}

async fn fetch(url: &Url, ca_file: Option<&Path>) -> Result<String> {
    let said = |cause: String| format!("cannot fetch {}: {cause}", shown(url));
    let failed = |cause: reqwest::Error| match cause {
        _ if cause.is_timeout() => Error::unusable(said(format!("it took longer than the limit of {FETCH_TIMEOUT:?}"))),
        _ if is_tls_error(&cause) => Error::unusable(said(format!("TLS failed: {}", root_cause(&cause)))).fix(TRUSTING),
        _ => Error::unusable(said(root_cause(&cause.without_url()))),
    };
    let builder = match ca_file {
        // A document may well be published elsewhere than on the target.
        Some(path) => client_trusting([pem(path)?, rustls_native_certs::load_native_certs().certs].concat())?,
        None => direct_client(url.scheme() == "https"),
    };
    let client = builder.timeout(FETCH_TIMEOUT).build().map_err(failed)?;
    let mut response = client.get(url.clone()).send().await.map_err(failed)?;
    if !response.status().is_success() {
        let error = Error::input(said(format!("the server returned {}", response.status())));
        return Err(error.fix("give the document's final address, or save it and give the file"));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::input(said(format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20))));
        }
    }
    String::from_utf8(bytes).map_err(|_| Error::input(said("it is not UTF-8".to_owned())))
}

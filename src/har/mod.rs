//! HAR files as input: a document inferred from one, or examples for a document that exists.

mod bodies;
mod credentials;
mod entries;
mod examples;
mod infer;
mod paths;
mod schemas;
#[cfg(test)]
mod tests;

use std::path::Path;

use base::error::Result;
use url::Url;

use crate::config::Config;
use crate::openapi::Document;
use crate::openapi::document::read_source;
use crate::trace::Json;
use entries::Recording;

pub const HOW_TO_RECORD: &str = "With no document, record a HAR file and give it to --openapi: open the Network tab of \
    your browser's developer tools, use the service, and choose \"Export HAR\". For another client, use a proxy: \
    mitmdump --set hardump=api.har";

/// What it takes to read a document or a HAR file.
#[derive(Clone, Copy, Default)]
pub struct Loader<'a> {
    pub ca_file: Option<&'a Path>,
    /// The target's address. Port 0 stands for one that is yet to be chosen.
    pub target: Option<&'a Url>,
    /// Where the user says that the recording was made.
    pub har_origin: Option<&'a str>,
    /// A HAR file beside the document.
    pub examples: Option<&'a Path>,
}

pub struct Loaded {
    pub document: Document,
    /// The OpenAPI document that was made of a HAR file.
    pub inferred: Option<Json>,
}

impl<'a> Loader<'a> {
    pub fn of(Config { target: settings, .. }: &'a Config, target: Option<&'a Url>) -> Self {
        let (ca_file, examples) = (settings.ca_file.as_deref(), settings.examples.as_deref());
        Self { ca_file, target, har_origin: settings.har_origin.as_deref(), examples }
    }

    /// Reads a file, or an `http` or `https` URL.
    pub fn load(&self, source: &str) -> Result<Loaded> {
        let (text, url) = read_source(source, self.ca_file)?;
        self.parse(&text, &url)
    }

    pub fn parse(&self, text: &str, url: &Url) -> Result<Loaded> {
        let mut loaded = if entries::is_har(text, url) {
            let recording = Recording::parse(text, &crate::openapi::shown(url), self)?;
            let inferred = infer::document(&recording)?;
            let mut document = Document::parse(&inferred.to_string(), url, None)?;
            document.warnings.extend(recording.warnings);
            Loaded { document, inferred: Some(inferred) }
        } else {
            Loaded { document: Document::parse(text, url, self.ca_file)?, inferred: None }
        };
        if let Some(path) = self.examples {
            let recording = Recording::parse(&base::text::read(path)?, &path.display().to_string(), self)?;
            examples::add(&mut loaded.document, &recording)?;
        }
        Ok(loaded)
    }
}

//! A whole document.

use std::path::Path;
use std::sync::Arc;

use base::error::{Error, Result};
use itertools::Itertools;
use reqwest::Method;
use url::Url;

use super::json::{entries, members, unquoted};
use super::operation::{Operation, Place, Scheme};
use super::path_template::segments;
use super::read::files::Tree;
use super::read::{files, operations, servers};
use crate::secrets::mask_address;
use crate::trace::Json;

#[derive(Clone, Debug)]
pub struct Document {
    pub title: String,
    /// Empty, or with a slash at the start and none at the end. Never a host.
    pub base_path: String,
    pub operations: Vec<Operation>,
    pub security: Vec<Scheme>,
    /// Each has the schemes that some request must meet together.
    pub requirements: Vec<Vec<Scheme>>,
    /// Those of OAuth2 that the requirements name.
    pub scopes: Vec<String>,
    pub warnings: Vec<String>,
    /// It was made from a recording, so it promises nothing that a service could be blamed for breaking.
    pub is_inferred: bool,
    /// What filters took out. Their paths must not pass for those of other operations.
    pub left_out: Vec<Operation>,
    /// The names of those among them that an `exclude` matches.
    pub excluded: Vec<Arc<str>>,
}

/// The extension of `info` that marks a document as inferred.
pub const INFERRED: &str = "x-inferred";

/// The text of a file, or of an `http` or `https` URL, with its address.
pub fn read_source(source: &str, ca_file: Option<&Path>) -> Result<(String, Url)> {
    if ["http://", "https://"].iter().any(|scheme| source.to_ascii_lowercase().starts_with(scheme)) {
        let url = Url::parse(source).map_err(|cause| Error::input(format!("the document's URL is bad: {cause}")))?;
        // From here on they are masked, should the server repeat them.
        mask_address(source);
        return Ok((files::read(&url, ca_file)?, url));
    }
    let text = base::text::read(source.as_ref())?;
    let url = std::path::absolute(source).ok().and_then(|path| Url::from_file_path(path).ok());
    Ok((text, url.ok_or_else(|| Error::input(format!("cannot tell the folder of {source}")))?))
}

impl Document {
    /// `url` is where the text came from, and so where the files that it refers to are.
    pub fn parse(text: &str, url: &Url, ca_file: Option<&Path>) -> Result<Self> {
        let mut warnings = Vec::new();
        let tree = Arc::new(Tree::gather(text, url, ca_file, &mut warnings)?);
        let root = tree.root();
        let version = unquoted(root.get("openapi").unwrap_or(&root["swagger"]));
        if !version.starts_with(['2', '3']) {
            let error = Error::input(format!("{} is not an OpenAPI document of version 2 or 3", files::shown(url)));
            return Err(error.fix("it needs a top-level key such as `openapi: 3.1.0` or `swagger: \"2.0\"`"));
        }
        let schemes = root.get("securityDefinitions").unwrap_or(&root["components"]["securitySchemes"]);
        let security: Vec<Scheme> = entries(schemes).filter_map(|(_, node)| scheme(tree.follow(node))).collect();
        let operations = operations::operations(&tree, url, &security, &mut warnings);
        if operations.is_empty() {
            let fix = warnings.first().map_or("describe at least one under `paths`", String::as_str);
            return Err(Error::input(format!("{} has no operations", files::shown(url))).fix(fix));
        }
        let (title, base_path) = (unquoted(&root["info"]["title"]), servers::base_path(root, url));
        let paths =
            entries(tree.follow(&root["paths"])).flat_map(|(_, item)| entries(tree.follow(item))).map(|(_, it)| it);
        let choices = Vec::from_iter([root].into_iter().chain(paths).flat_map(|it| members(&it["security"])).unique());
        let named = |name: &String| scheme(tree.follow(&schemes[name]));
        let requirements =
            choices.iter().map(|choice| entries(choice).filter_map(|(name, _)| named(name)).collect()).collect();
        let of_tokens = choices
            .iter()
            .flat_map(|it| entries(it))
            .filter(|(name, _)| matches!(named(name), Some(Scheme::OAuth2 { .. })));
        let scopes = of_tokens.flat_map(|(_, scopes)| members(scopes)).map(unquoted).unique().collect();
        Ok(Self {
            title,
            base_path,
            operations,
            security,
            requirements,
            scopes,
            warnings,
            is_inferred: root["info"][INFERRED] == true,
            left_out: Vec::new(),
            excluded: Vec::new(),
        })
    }

    /// Those that filters took out too.
    pub fn every_operation(&self) -> impl Iterator<Item = &Operation> {
        self.operations.iter().chain(&self.left_out)
    }

    /// The operation for a concrete path that has no base path. Literal segments win.
    pub fn find(&self, method: &Method, path: &str) -> Option<&Operation> {
        self.find_any(method, path).filter(|(_, is_kept)| *is_kept).map(|(operation, _)| operation)
    }

    /// With whether the filters have kept it.
    fn find_any(&self, method: &Method, path: &str) -> Option<(&Operation, bool)> {
        let segments = segments(path);
        let kept = self.operations.iter().map(|operation| (operation, true));
        let all = kept.chain(self.left_out.iter().map(|operation| (operation, false)));
        let fitting = all.filter(|(operation, _)| operation.method == method && operation.route.matches(&segments));
        fitting.min_by_key(|(operation, _)| operation.route.vagueness())
    }

    /// The operation that a URL on the target goes to.
    pub fn called(&self, method: &Method, url: &Url, base: &Url) -> Option<&Operation> {
        self.bare_paths(url, base).find_map(|path| self.find(method, path))
    }

    /// The same, even if a filter took it out.
    pub fn describing(&self, method: &Method, url: &Url, base: &Url) -> Option<&Operation> {
        self.bare_paths(url, base).find_map(|path| Some(self.find_any(method, path)?.0))
    }

    /// A URL's path without each base path that it may have.
    fn bare_paths<'a>(&'a self, url: &'a Url, base: &'a Url) -> impl Iterator<Item = &'a str> {
        let own = self.operations.iter().map(|it| it.base_path.as_str()).filter(|it| !it.is_empty());
        let own = own.filter(|it| *it != self.base_path).dedup();
        let prefixes = [self.base_path.as_str()].into_iter().chain(own).chain([base.path().trim_end_matches('/'), ""]);
        prefixes.dedup().filter_map(|prefix| url.path().strip_prefix(prefix))
    }
}

fn scheme(node: &Json) -> Option<Scheme> {
    Some(match node["type"].as_str()? {
        "basic" => Scheme::Basic,
        "http" if unquoted(&node["scheme"]).eq_ignore_ascii_case("basic") => Scheme::Basic,
        "http" if unquoted(&node["scheme"]).eq_ignore_ascii_case("bearer") => Scheme::Bearer,
        "apiKey" => Scheme::ApiKey { name: unquoted(&node["name"]), place: Place::named(node["in"].as_str()?)? },
        "oauth2" => {
            let flows = [&node["flows"]["clientCredentials"], node].into_iter();
            let mut flows = flows.chain(entries(&node["flows"]).map(|(_, flow)| flow));
            let token_url = flows.find_map(|flow| flow["tokenUrl"].as_str());
            token_url.map_or(Scheme::Bearer, |url| Scheme::OAuth2 { token_url: url.to_owned() })
        }
        "openIdConnect" => Scheme::Bearer,
        _ => return None,
    })
}

//! Choosing operations by tag, method, path and id.

use std::collections::HashSet;

use base::error::{Error, Result, suggest};
use regex::Regex;

use super::document::Document;
use super::operation::Operation;
use super::read::operations::METHODS;

impl Document {
    /// Keeps what matches any of `include`, if there are any, and none of `exclude`.
    /// A filter that matches nothing is an error: a mistyped one would protect nothing.
    pub fn retain(&mut self, include: &[String], exclude: &[String]) -> Result<()> {
        let filters = |texts: &[String]| texts.iter().map(|text| self.filter(text)).collect::<Result<Vec<_>>>();
        let (include, exclude) = (filters(include)?, filters(exclude)?);
        let is_kept = |operation: &Operation| {
            (include.is_empty() || include.iter().any(|filter| filter.matches(operation)))
                && !exclude.iter().any(|filter| filter.matches(operation))
        };
        if !self.operations.iter().any(is_kept) {
            return Err(Error::input("the filters leave no operation").fix("include more, or exclude less"));
        }
        let excluded =
            self.operations.iter().filter(|operation| exclude.iter().any(|filter| filter.matches(operation)));
        self.excluded.extend(excluded.map(|operation| operation.name.clone()));
        self.left_out.extend(self.operations.extract_if(.., |operation| !is_kept(operation)));
        let names: HashSet<_> = self.operations.iter().map(|operation| operation.name.clone()).collect();
        for operation in &mut self.operations {
            operation.links.retain(|link| names.contains(&link.operation));
        }
        Ok(())
    }

    /// Whether an `exclude` names it, as against no `include`.
    pub fn is_excluded(&self, operation: &Operation) -> bool {
        self.excluded.contains(&operation.name)
    }

    fn filter(&self, text: &str) -> Result<Filter> {
        let filter = Filter::parse(text.trim()).map_err(|_| Error::input("a filter is too long"))?;
        let all = || self.every_operation();
        if all().any(|operation| filter.matches(operation)) {
            return Ok(filter);
        }
        let mut known: Vec<String> = all().flat_map(|operation| filter.spellings(operation)).collect();
        known.sort();
        known.dedup();
        let fix = suggest(text, known.iter().map(String::as_str));
        Err(Error::input(format!("the filter `{text}` matches no operation")).fix(fix))
    }
}

enum Filter {
    Tag(Regex),
    Id(Regex),
    IdOrTag(Regex),
    Method(String),
    Path(Regex),
    Request(String, Regex),
}

impl Filter {
    fn parse(text: &str) -> Result<Self, regex::Error> {
        let glob =
            |text: &str, tail: &str| Regex::new(&format!("^{}{tail}$", regex::escape(text).replace(r"\*", ".*")));
        let subtree = |path: &str| glob(path.trim_end_matches('/'), "(/.*)?");
        let is_method = |word: &str| METHODS.iter().any(|method| method.as_str() == word);
        Ok(match (text.split_once(':'), text.split_once(' ')) {
            (Some(("tag", tag)), _) => Self::Tag(glob(tag.trim(), "")?),
            (Some(("id", id)), _) => Self::Id(glob(id.trim(), "")?),
            (Some(("method", method)), _) => Self::Method(method.trim().to_uppercase()),
            (Some(("path", path)), _) => Self::Path(subtree(path.trim())?),
            _ if text.starts_with('/') => Self::Path(subtree(text)?),
            _ if is_method(text) => Self::Method(text.to_owned()),
            (_, Some((method, path))) if is_method(method) => Self::Request(method.to_owned(), subtree(path.trim())?),
            _ => Self::IdOrTag(glob(text, "")?),
        })
    }

    fn matches(&self, operation: &Operation) -> bool {
        let has_tag = |glob: &Regex| operation.tags.iter().any(|tag| glob.is_match(tag));
        match self {
            Self::Tag(glob) => has_tag(glob),
            Self::Id(glob) => glob.is_match(&operation.name),
            Self::IdOrTag(glob) => glob.is_match(&operation.name) || has_tag(glob),
            Self::Method(method) => operation.method.as_str() == method,
            Self::Path(glob) => glob.is_match(&operation.path),
            Self::Request(method, glob) => operation.method.as_str() == method && glob.is_match(&operation.path),
        }
    }

    /// The filters of this kind that would match the operation.
    fn spellings(&self, operation: &Operation) -> Vec<String> {
        let Operation { name, method, path, tags, .. } = operation;
        match self {
            Self::Tag(_) => tags.iter().map(|tag| format!("tag:{tag}")).collect(),
            Self::Id(_) => vec![format!("id:{name}")],
            Self::IdOrTag(_) => tags.iter().cloned().chain([name.to_string(), method.to_string()]).collect(),
            Self::Method(_) => vec![format!("method:{method}")],
            Self::Path(_) => vec![path.clone()],
            Self::Request(..) => vec![format!("{method} {path}")],
        }
    }
}

//! A path as a pattern: its literal segments, with `{}` for each parameter.

use super::spelling::singular;

pub fn params_in(segment: &str) -> impl Iterator<Item = &str> {
    segment.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

pub fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// A segment with two parameters, such as `{sha}.{format}`, counts as two.
pub fn pattern_of(path: &str) -> Vec<String> {
    let parts = segments(path).flat_map(|segment| match params_in(segment).count() {
        // `/notes.json` is the collection of `/notes/{id}.json`.
        0 => vec![segment.trim_end_matches(".json").to_owned()],
        // As in OData's `/Boats({id})`.
        count
            if let Some((name, _)) =
                segment.split_once('(').filter(|(name, _)| !name.is_empty() && !name.contains('{')) =>
        {
            std::iter::once(name).chain(std::iter::repeat_n("{}", count)).map(str::to_owned).collect()
        }
        count => vec!["{}".to_owned(); count],
    });
    parts.collect()
}

/// A path as `Resource::path` has it.
pub fn path_of(path: &str) -> String {
    format!("/{}", pattern_of(path).join("/"))
}

pub fn noun_of(pattern: &[String]) -> String {
    let noun = pattern.iter().rfind(|segment| *segment != "{}").map(|segment| singular(segment));
    noun.filter(|noun| !noun.is_empty()).unwrap_or_else(|| "item".to_owned())
}

//! Where a response has the values that later requests need.

use crate::api::id_text;
use crate::api::spelling::plain;
use crate::trace::Json;

const DEEPEST: usize = 3;

/// The values within a body's objects, the shallowest first, each with its path.
pub fn fields(body: &Json) -> Vec<(Vec<String>, &Json)> {
    let mut all = vec![(Vec::new(), body)];
    let mut next = 0;
    while let Some((path, value)) = all.get(next).filter(|(path, _)| path.len() < DEEPEST).cloned() {
        let inner = value.as_object().into_iter().flatten();
        all.extend(inner.map(|(name, value)| ([&path[..], std::slice::from_ref(name)].concat(), value)));
        next += 1;
    }
    all
}

/// The path at which a body has a value. Of several, one that is `called` so, the earlier name first.
pub fn path_of(body: &Json, wanted: &Json, called: &[String]) -> Option<Vec<String>> {
    let is_it = |value: &Json| (value.is_string() || value.is_number()) && id_text(value) == id_text(wanted);
    let rank = |path: &Vec<String>| {
        let places = path.iter().rev().take(2).filter_map(|step| called.iter().position(|name| *name == plain(step)));
        places.min().map_or((true, 0, 0), |place| (false, path.len(), place))
    };
    fields(body).into_iter().filter(|(_, value)| is_it(value)).map(|(path, _)| path).min_by_key(rank)
}

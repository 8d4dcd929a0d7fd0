//! For each law: the nouns that it was tested on, and the others by reason.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use crate::laws::LAWS;
use crate::trace::{LawInfo, LawsTested};

#[derive(Serialize)]
pub struct LawLine<'a> {
    pub law: &'static str,
    pub statement: &'static str,
    pub tested: Vec<&'a str>,
    pub untested: IndexMap<&'a str, Vec<&'a str>>,
}

/// The resources that no law covers, by the reason.
pub fn uncovered(laws: &LawsTested) -> IndexMap<&str, Vec<&str>> {
    let mut all = IndexMap::<_, Vec<_>>::new();
    let lacks = laws.0.values().filter_map(|it| Some((it.uncovered.as_deref()?, it.noun.as_str())));
    lacks.unique().for_each(|(lack, noun)| all.entry(lack).or_default().push(noun));
    all
}

/// A law that a stored summary does not know of has no line.
pub fn law_lines(laws: &LawsTested) -> Vec<LawLine<'_>> {
    let line = |&LawInfo { name, statement, .. }: &LawInfo| {
        let tested = laws.0.values().filter(|it| it.tested.contains_key(name)).map(|it| it.noun.as_str());
        let reasons = laws.0.values().filter_map(|it| Some((it.untested.get(name)?.as_str(), it.noun.as_str())));
        let mut untested = IndexMap::<_, Vec<_>>::new();
        reasons.unique().for_each(|(reason, noun)| untested.entry(reason).or_default().push(noun));
        LawLine { law: name, statement, tested: tested.unique().collect(), untested }
    };
    LAWS.iter().map(|law| line(law.info())).filter(|it| !it.tested.is_empty() || !it.untested.is_empty()).collect()
}

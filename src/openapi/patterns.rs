//! Regular expressions in schemas, and strings that match them.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use base::threads::lock;
use rand::RngExt;
use regex::Regex;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};

use crate::trace::Rng;

/// Java's names for the classes of POSIX, which hold only ASCII.
const JAVA_CLASSES: [(&str, &str); 11] = [
    ("Alnum", "0-9A-Za-z"),
    ("Alpha", "A-Za-z"),
    ("Blank", r" \t"),
    ("Digit", "0-9"),
    ("Graph", "!-~"),
    ("Lower", "a-z"),
    ("Print", " -~"),
    ("Punct", r"!-/:-@\[-`{-~"),
    ("Space", r" \t-\r"),
    ("Upper", "A-Z"),
    ("XDigit", "0-9A-Fa-f"),
];

/// A pattern without the commonest habits of other dialects: `/…/`, `\A…\z`, `[\w-.]` and `\p{Alnum}`.
pub fn standard(pattern: &str) -> String {
    let literal = pattern.strip_prefix('/').and_then(|rest| rest.strip_suffix('/'));
    let pattern = literal.filter(|inner| inner.starts_with('^') || inner.ends_with('$')).unwrap_or(pattern);
    let (mut out, mut rest, mut is_in_class) = (String::new(), pattern.chars(), false);
    let java = |rest: &str| JAVA_CLASSES.into_iter().find(|(name, _)| rest.starts_with(&format!("{{{name}}}")));
    while let Some(letter) = rest.next() {
        match if letter == '\\' { rest.next() } else { None } {
            None => {
                is_in_class = letter == '[' || is_in_class && letter != ']';
                out.push(letter);
            }
            Some('A') => out.push('^'),
            Some('z' | 'Z') => out.push('$'),
            Some(sign @ ('p' | 'P'))
                if let Some((name, ranges)) = java(rest.as_str()).filter(|_| sign == 'p' || !is_in_class) =>
            {
                rest.nth(name.len() + 1);
                out += &match sign {
                    _ if is_in_class => ranges.to_owned(),
                    'p' => format!("[{ranges}]"),
                    _ => format!("[^{ranges}]"),
                };
            }
            Some(class @ ('w' | 'd' | 's')) if rest.as_str().starts_with('-') => out.extend(['\\', class, '\\']),
            Some(escaped) => out.extend(['\\', escaped]),
        }
    }
    out
}

/// Whether strings can be made from a pattern.
pub fn is_readable(pattern: &str) -> bool {
    regex_syntax::parse(&standard(pattern)).is_ok()
}

/// Whether strings can be checked against a pattern. In ECMAScript, POSIX's classes mean something else.
pub fn is_checkable(pattern: &str) -> bool {
    !pattern.contains("[[:") && jsonschema::draft202012::new(&serde_json::json!({"pattern": pattern})).is_ok()
}

pub struct Pattern {
    shape: Hir,
    matcher: Option<Regex>,
}

impl Pattern {
    pub fn cached(source: &str) -> Option<Arc<Self>> {
        static CACHE: LazyLock<Mutex<HashMap<String, Option<Arc<Pattern>>>>> = LazyLock::new(Mutex::default);
        lock(&CACHE).entry(source.to_owned()).or_insert_with(|| Self::new(source).map(Arc::new)).clone()
    }

    fn new(source: &str) -> Option<Self> {
        // What is made without the look-arounds often meets them, and the validator has the last word.
        let bare = Regex::new(r"\(\?<?[=!][^()]*\)").ok()?.replace_all(source, "");
        let shape = tamed(&regex_syntax::parse(&bare).ok()?);
        let is_small = shape.properties().minimum_len()? <= LONGEST;
        is_small.then(|| Self { shape, matcher: Regex::new(source).ok() })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.matcher.as_ref().is_some_and(|matcher| matcher.is_match(text))
    }

    pub fn sample(&self, least: usize, most: usize, rng: &mut Rng) -> Option<String> {
        let mut made = None;
        for spread in [8, 2, least.saturating_mul(2).min(LONGEST), least] {
            let shape = bounded(&self.shape, u32::try_from(spread).ok()?);
            if shape.properties().maximum_len().is_none_or(|length| length > 100 * LONGEST) {
                continue;
            }
            let Ok(maker) = rand_regex::Regex::with_hir(shape, 0) else { break };
            for _ in 0..128 {
                let text = String::from_utf8(rng.sample(&maker)).ok()?;
                if (least.max(1)..=most).contains(&text.chars().count()) {
                    return Some(text);
                }
                made = Some(text);
            }
        }
        made
    }
}

/// Without anchors, and with each class narrowed to its plainest characters.
fn tamed(hir: &Hir) -> Hir {
    match hir.kind() {
        HirKind::Look(_) => Hir::empty(),
        HirKind::Class(Class::Unicode(class)) => {
            let choices: [&[(char, char)]; 2] = [&[('0', '9'), ('A', 'Z'), ('a', 'z')], &[(' ', '~')]];
            let narrowed = choices.into_iter().map(|ranges| {
                let mut plain = ClassUnicode::new(ranges.iter().map(|(from, to)| ClassUnicodeRange::new(*from, *to)));
                plain.intersect(class);
                plain
            });
            let narrowed = { narrowed }.find(|class| !class.ranges().is_empty());
            Hir::class(Class::Unicode(narrowed.unwrap_or_else(|| class.clone())))
        }
        _ => rebuilt(hir, &tamed),
    }
}

/// With at most `spread` optional turns of a repetition, and few of a nested one, as they multiply.
fn bounded(hir: &Hir, spread: u32) -> Hir {
    let HirKind::Repetition(repetition) = hir.kind() else { return rebuilt(hir, &|part| bounded(part, spread)) };
    let max = Some(repetition.max.unwrap_or(u32::MAX).min(repetition.min.saturating_add(spread)));
    let sub = Box::new(bounded(&repetition.sub, (spread / 2).min(4)));
    Hir::repetition(Repetition { min: repetition.min, max, greedy: true, sub })
}

fn rebuilt(hir: &Hir, change: &dyn Fn(&Hir) -> Hir) -> Hir {
    match hir.kind() {
        HirKind::Repetition(repetition) => Hir::repetition(repetition.with(change(&repetition.sub))),
        HirKind::Capture(capture) => change(&capture.sub),
        HirKind::Concat(parts) => Hir::concat(parts.iter().map(change).collect()),
        HirKind::Alternation(parts) => Hir::alternation(parts.iter().map(change).collect()),
        _ => hir.clone(),
    }
}

/// No string is made longer than this, whatever its schema allows or demands.
pub const LONGEST: usize = 10_000;

//! Identifiers made from a document's names, which mean nothing else in TLA+ or in a template.

use std::collections::HashSet;

use heck::{ToPascalCase, ToSnakeCase};
use itertools::Itertools;

use crate::config::{is_built_in, is_helper};

/// Jinja's keywords, the module's own names, and what an engine knows without an `EXTENDS`.
const RESERVED: &str = "and or not in is if else true false none loop self super caller \
    Api Init Next Spec TypeOK Exists Bounds Users u s x y vars lastWrite \
    Any Append Assert BagCardinality BagIn BagOfAll BagToSet BagUnion Bags BitAnd BitNot BitOr BitXor Bits Cardinality \
    CopiesIn EmptyBag FiniteSets Head Int Integers Invariant IsABag IsFiniteSet JavaTime LeftShift Len Nat Naturals \
    Permutations Print PrintT RandomElement Real RightShift SelectSeq Seq Sequences SetToBag ShiftLeft ShiftRight \
    SortSeq SubBag SubSeq SystemTime Tail ToString";
const MOST_WORDS: usize = 8;

/// Gives each name out once.
#[derive(Clone, Default)]
pub struct Names(HashSet<String>);

impl Names {
    pub fn claim(&mut self, wanted: &str) -> String {
        let is_reserved = |name: &str| {
            // TLA+'s keywords are in upper case.
            !name.contains(char::is_lowercase) && !name.contains(|c: char| c.is_ascii_digit())
                || RESERVED.split_whitespace().any(|word| word == name)
                || is_built_in(name)
                || is_helper(name)
        };
        let mut candidates = std::iter::once(wanted.to_owned()).chain((2..).map(|number| format!("{wanted}{number}")));
        candidates.find(|name| !is_reserved(name) && self.0.insert(name.clone())).unwrap_or_default()
    }

    /// For the set of a kind's entities. `Users` is the actors'.
    pub fn claim_set(&mut self, noun: &str) -> String {
        let set = plural(&pascal(noun, ""));
        self.claim(if set == "Users" { "Accounts" } else { &set })
    }

    /// For a name that must not change. Says whether it is free, and can be an identifier.
    pub fn claim_as_it_is(&mut self, name: &str) -> bool {
        let is_identifier = name.starts_with(|it: char| it.is_ascii_lowercase())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        is_identifier && self.claim(name) == name
    }
}

/// The ASCII words of `listOrders`, `list_orders` or `GET /orders`, in lower case.
pub fn words(text: &str) -> Vec<String> {
    let snake = text.replace(|c: char| !c.is_ascii_alphanumeric(), " ").to_snake_case();
    snake.split_terminator('_').map(str::to_owned).collect()
}

/// `ListOrders`. It starts with `fallback` where the text gives no letter to start with.
pub fn pascal(text: &str, fallback: &str) -> String {
    let name = words(text).iter().take(MOST_WORDS).map(|word| word.to_pascal_case()).join("");
    if name.starts_with(char::is_alphabetic) { name } else { format!("{fallback}{name}") }
}

/// `listOrders`.
pub fn camel(text: &str, fallback: &str) -> String {
    let name = pascal(text, fallback);
    name[..1].to_lowercase() + &name[1..]
}

/// `order_id`.
pub fn snake(text: &str) -> String {
    words(text).join("_")
}

/// `due date`, for `dueDate`.
pub fn spoken(name: &str) -> String {
    Some(words(name).join(" ")).filter(|it| !it.is_empty()).unwrap_or_else(|| "field".to_owned())
}

/// Whether a value can stand as it is in a spec, a diagram and a sentence.
pub fn is_plain_word(text: &str) -> bool {
    (1..=32).contains(&text.len())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
        && !text.contains("--")
}

/// The same for a status, which may be several words.
pub fn is_status_word(text: &str) -> bool {
    text.len() <= 32 && text.split(' ').all(is_plain_word)
}

pub fn plural(noun: &str) -> String {
    match noun.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        Some(stem) => format!("{stem}ies"),
        None if let Some(stem) = noun.strip_suffix("helf") => format!("{stem}helves"),
        None if ["s", "x", "ch", "sh"].iter().any(|ending| noun.ends_with(ending)) => format!("{noun}es"),
        None => format!("{noun}s"),
    }
}

pub fn with_article(noun: &str) -> String {
    let has_vowel = noun.starts_with(['a', 'e', 'i', 'o', 'u']) && !noun.starts_with("us") && !noun.starts_with("uni");
    format!("{} {noun}", if has_vowel { "an" } else { "a" })
}

/// A field's name for a sentence: as the service spells it, if that is plain.
pub fn quoted_field(name: &str) -> String {
    format!("`{}`", if name.split('.').all(is_plain_word) { name.to_owned() } else { snake(name) })
}

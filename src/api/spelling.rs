//! The forms of a name in which it is compared with others.

/// Lower case with only letters and digits, so that `job_id` and `jobId` are one.
pub fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn singular(word: &str) -> String {
    const ENDINGS: [(&str, &str); 10] = [
        ("shelves", "shelf"),
        ("ies", "y"),
        ("sses", "ss"),
        ("xes", "x"),
        ("ches", "ch"),
        ("shes", "sh"),
        ("tuses", "tus"),
        ("ss", "ss"),
        ("us", "us"),
        ("s", ""),
    ];
    let word = plain(word);
    ENDINGS.iter().find_map(|(plural, one)| Some(format!("{}{one}", word.strip_suffix(plural)?))).unwrap_or(word)
}

/// `startsAt` and `starts_at` are both `starts at`.
pub fn spaced(name: &str) -> String {
    let mut spaced = String::new();
    for (letter, before) in name.chars().zip(std::iter::once(' ').chain(name.chars())) {
        spaced.extend((letter.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.trim().to_owned()
}

/// The lower-case words of a name or a path.
pub fn words(text: &str) -> Vec<String> {
    spaced(text).split_whitespace().map(str::to_owned).collect()
}

//! Values that name nothing yet, of the same shape as a given one.

use super::in_memory_hash::{hash_of, mix};
use super::type_aliases::Json;

/// How many characters are drawn anew.
const DRAWN: usize = 8;
/// Each character stays within its own, so that hexadecimal digits, and most patterns, still hold.
const ALPHABETS: [&str; 5] = ["0123456789", "abcdef", "ghijklmnopqrstuvwxyz", "ABCDEF", "GHIJKLMNOPQRSTUVWXYZ"];

/// One `salt` and value always give the same result. Only a string or a number has one.
pub fn fresh(value: &Json, salt: u64) -> Option<Json> {
    let mut noise = hash_of((salt, value));
    // Above any count of rows, and within 32 bits.
    let number = 1_000_000_000 + noise % 1_000_000_000;
    let text = match value {
        Json::Number(_) => return Some(number.into()),
        Json::String(text) if text.len() <= 10 && text.parse::<i64>().is_ok() => {
            return Some(number.to_string().into());
        }
        Json::String(text) => text,
        _ => return None,
    };
    // In base64, only some letters may stand before the padding.
    let padded = (text.ends_with('=') && text.is_ascii()).then(|| text.len().saturating_sub(4));
    let (local, domain) = text.split_at(text.find('@').or(text.find(".invalid")).or(padded).unwrap_or(text.len()));
    let mut letters = Vec::from_iter(local.chars());
    let alphabet = |letter: char| ALPHABETS.into_iter().find(|alphabet| alphabet.contains(letter));
    // The first one stays, since rules about it are the commonest.
    let count = letters.iter().skip(1).filter(|letter| alphabet(**letter).is_some()).count();
    let filler = letters.iter().rev().copied().find(char::is_ascii_alphanumeric).unwrap_or('z');
    let filler = if filler.is_ascii_digit() {
        filler
    } else if filler.is_ascii_uppercase() {
        'Z'
    } else {
        'z'
    };
    letters.extend(std::iter::repeat_n(filler, (DRAWN + usize::from(letters.is_empty())).saturating_sub(count)));
    let changeable = letters.iter_mut().skip(1).rev().filter_map(|letter| Some((alphabet(*letter)?, letter)));
    for (alphabet, letter) in changeable.take(DRAWN) {
        noise = mix(noise, 1);
        *letter = char::from(alphabet.as_bytes()[noise as usize % alphabet.len()]);
    }
    Some(String::from_iter(letters.into_iter().chain(domain.chars())).into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fresh_value_keeps_its_shape_and_is_new_for_each_salt() {
        for (value, shape) in [
            (json!(3), r"^1\d{9}$"),
            (json!("7"), r#"^"1\d{9}"$"#),
            (json!(""), r#"^"z[g-z]{8}"$"#),
            (json!("日本"), r#"^"日本[g-z]{8}"$"#),
            (json!("AB-1"), r#"^"A[A-F]-\d{7}"$"#),
            (json!("a@example.com"), r#"^"a[g-z]{8}@example.com"$"#),
            (json!("00000000-0000-0000-0000-000000000000"), r#"^"0{8}(-0{4}){3}-0{4}\d{8}"$"#),
        ] {
            let all = std::collections::HashSet::<_>::from_iter((0..100).map(|salt| fresh(&value, salt).unwrap()));
            assert!(all.len() == 100 && !all.contains(&value), "{value}");
            let shape = base::text::pattern(shape);
            assert_eq!(all.iter().find(|new| !shape.is_match(&new.to_string())), None);
        }
    }
}

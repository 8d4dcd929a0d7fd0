//! The embedded engine gives TLC's answer, or refuses.

use super::generator::{CFG, Generator, PART, PRELUDE};
use super::{BOTH, Toy};
use crate::model::engine::interface::{Call, Engine};
use crate::trace::{State, Value};

const BATCH: usize = 500;

#[derive(Debug, Default)]
struct Tally {
    same_value: usize,
    both_fail: usize,
    refused: Vec<String>,
    different: Vec<String>,
}

fn answer(engine: &mut dyn Engine, state: &State, name: &str, is_action: bool) -> Result<String, String> {
    let calls = [Call::plain(name)];
    let answer = match is_action {
        true => engine.successors(state, &calls).map(|mut found| found.remove(0)),
        false => engine.evaluate(std::slice::from_ref(state), &calls),
    };
    answer
        .map(|states| format!("{:?}", Vec::from_iter(states.iter().flatten().map(Value::to_string))))
        .map_err(|error| error.to_string())
}

fn compare(seed: u64, mistakes: f64, tally: &mut Tally) {
    let mut generator = Generator::new(seed);
    generator.mistakes = mistakes;
    let definitions = Vec::from_iter((0..BATCH).map(|index| generator.definition(&format!("E{index}"))));
    let toy = Toy::new(&definitions.iter().fold(PRELUDE.to_owned(), |all, (text, _)| all + "\n" + text), CFG);
    toy.module("Part", PART);
    let [mut embedded, mut tlc] = BOTH.map(|engine| {
        toy.open(engine).unwrap_or_else(|error| panic!("{engine:?}, seed {seed}: {:?}", miette::Report::new(error)))
    });
    let record = Value::function(
        [("a", Value::Int(2)), ("b", Value::Str("v".into()))].map(|(key, value)| (Value::Str(key.into()), value)),
    );
    let state = vec![Value::Int(seed as i64 % 3), Value::set([1, 3].map(Value::Int)), record];
    for (index, (text, is_action)) in definitions.iter().enumerate() {
        let [own, authority] =
            [&mut embedded, &mut tlc].map(|engine| answer(engine.as_mut(), &state, &format!("E{index}"), *is_action));
        let story = || format!("{text}\n  embedded: {own:?}\n  TLC: {authority:?}");
        match (&own, &authority) {
            (Ok(own), Ok(authority)) if own == authority => tally.same_value += 1,
            (Err(_), Err(_)) => tally.both_fail += 1,
            (Err(_), Ok(_)) => tally.refused.push(story()),
            _ => tally.different.push(story()),
        }
    }
}

fn shortest(stories: &mut [String]) -> String {
    stories.sort_by_key(|story| story.find("  embedded: "));
    format!("{} in all, such as\n{}", stories.len(), stories[..stories.len().min(12)].join("\n"))
}

/// `TLAFUZZ_FORMS` sets how many.
fn tally(mistakes: f64) -> Tally {
    let count = std::env::var("TLAFUZZ_FORMS").map_or(2_000, |count| count.parse().unwrap());
    let mut tally = Tally::default();
    (0..count / BATCH).for_each(|seed| compare(seed as u64, mistakes, &mut tally));
    println!(
        "{} have the same value, {} fail on both, {} are refused",
        tally.same_value,
        tally.both_fail,
        tally.refused.len()
    );
    assert!(tally.different.is_empty(), "different: {}", shortest(&mut tally.different));
    assert!(tally.same_value > count / 2, "{tally:?}");
    tally
}

#[test]
fn generated_forms_have_the_same_answer() {
    let mut refused = tally(0.0).refused;
    assert!(refused.is_empty(), "refused: {}", shortest(&mut refused));
}

#[test]
fn generated_forms_with_mixed_types_never_have_another_answer() {
    assert!(tally(0.05).both_fail > 0);
}

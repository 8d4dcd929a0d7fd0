//! The embedded engine gives TLC's answer, or refuses.

use itertools::Itertools;
use miette::Diagnostic;

use super::generator::{CFG, Generator, PART, PRELUDE};
use super::{BOTH, Toy};
use crate::engine::EngineKind;
use crate::engine::interface::{Call, Engine};
use crate::{State, Value};

const BATCH: usize = 500;

#[derive(Debug, Default)]
struct Tally {
    same_value: usize,
    both_fail: usize,
    refused: Vec<String>,
    /// TLC gives up on them.
    only_answered_here: Vec<String>,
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
            (Ok(_), Err(_)) => tally.only_answered_here.push(story()),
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
        "{} have the same value, {} fail on both, {} are refused, {} fail only on TLC",
        tally.same_value,
        tally.both_fail,
        tally.refused.len(),
        tally.only_answered_here.len()
    );
    assert!(tally.different.is_empty(), "different: {}", shortest(&mut tally.different));
    assert!(tally.same_value > count / 2, "{tally:?}");
    tally
}

#[test]
fn generated_forms_have_the_same_answer() {
    let Tally { mut refused, mut only_answered_here, .. } = tally(0.0);
    assert!(refused.is_empty(), "refused: {}", shortest(&mut refused));
    assert!(only_answered_here.is_empty(), "TLC fails: {}", shortest(&mut only_answered_here));
}

/// Whether TLC fails on some of them depends on how it happens to hold a value, such as `<<>>` or `[k \in {} |-> 0]`.
#[test]
fn generated_forms_with_mixed_types_never_have_another_value() {
    let Tally { both_fail, mut only_answered_here, .. } = tally(0.05);
    assert!(only_answered_here.len() * 100 < both_fail, "TLC fails: {}", shortest(&mut only_answered_here));
}

/// The text is the body of `E` unless it defines `E`, and starts on line 6.
fn toy_with(text: &str, cfg: &str) -> Toy {
    let text = if text.contains("E ==") { text.to_owned() } else { format!("E == {text}") };
    let body =
        format!("EXTENDS Integers, Sequences, FiniteSets, TLC\nVARIABLE x\nInit == x = 0\nNext == x' = x\n{text}");
    let toy = Toy::new(&body, &format!("INIT Init NEXT Next {cfg}"));
    toy.module(
        "Part",
        "EXTENDS Naturals\nCONSTANT K\nVARIABLE p\nOne == 1\nSum == p + K + One\nRECURSIVE Zero(_)\nLOCAL Zero(n) == 0",
    );
    toy
}

fn value_of_e(toy: &Toy, engine: EngineKind) -> Result<String, String> {
    let value = toy.open(engine).and_then(|mut engine| engine.evaluate(&[vec![Value::Int(0)]], &[Call::plain("E")]));
    value.map(|values| values[0][0].to_string()).map_err(|error| format!("{error}; {}", error.help().unwrap()))
}

#[test]
fn what_is_easily_misread_has_tlcs_value() {
    let cases = [
        (r"-7 \div 2", "-3"),
        (r"{<<0, 0>>} \cup {1} \X {2}", "{<<0, 0>>, <<1, 2>>}"),
        (r"<<{1} \X {2} \X {3}, ({1} \X {2}) \X {3}>>", "<<{<<1, 2, 3>>}, {<<<<1, 2>>, 3>>}>>"),
        (r"~ (x) = 1", "TRUE"),
        (r"DOMAIN (<<<<5>>>>)[1]", "{1}"),
        (r"LET h == Head(<<>>) IN x = 0 \/ h = 1", "TRUE"),
        (r"LET RECURSIVE F(_) F(n) == LET less == F(n - 1) IN IF n = x THEN 0 ELSE less + 2 IN F(3)", "6"),
        (r"[<<1>> EXCEPT ![2] = 5]", "<<1>>"),
        (r"CHOOSE s \in {{1, 2}, {3}} : TRUE", "{3}"),
        (r"CHOOSE s \in {<<1, 1>>, <<2>>} : TRUE", "<<2>>"),
        (r#"CHOOSE r \in [k : {"u"}, m : 1..2, n : 1..2] : r.m = r.n"#, r#"[k |-> "u", m |-> 1, n |-> 1]"#),
        (r"LET In(v, S) == v \in S IN In(<<x>>, Seq(Nat \ {1}))", "TRUE"),
        (r"LET Even(S) == {n \in S : n % 2 = x} IN <<2 \in Even(Nat), 3 \in Even(Nat)>>", "<<TRUE, FALSE>>"),
        (r"LET f == [n \in Nat |-> n + x] At(g) == g[7] IN At(f)", "7"),
        (r"\E f \in [1..12 -> x..9] : f[12] = 3", "TRUE"),
        ("\n\t/\\ FALSE\n        /\\ \\/ FALSE\n\t   \\/ TRUE", "FALSE"),
        ("(* --algorithm (* nested *) \" *) lbl :: \"(* \\t\" \\* *)", r#""(* \t""#),
        ("LET I == INSTANCE Part WITH p <- x, K <- 2 IN I!Sum", "12"),
        ("LET I == INSTANCE Part WITH p <- x, K <- 2 IN I!Zero(1)", "0"),
    ];
    let all = cases.iter().enumerate().map(|(index, (text, _))| format!("C{index} == {text}\n")).join("");
    let toy = toy_with(
        &format!("{all}E == <<{}>>", (0..cases.len()).map(|index| format!("C{index}")).join(", ")),
        "CONSTANT One = [Part] 10",
    );
    for engine in BOTH {
        assert_eq!(value_of_e(&toy, engine).unwrap(), format!("<<{}>>", cases.map(|(_, value)| value).join(", ")));
    }
}

#[test]
fn what_tlc_evaluates_though_the_value_does_not_need_it_fails_on_both() {
    for text in [
        r"{a + b : a \in {}, b \in {Head(<<>>)}}",
        r"\A a \in {}, b \in {Head(<<>>)} : a = b",
        r"{} \ {a \in x .. 2 : Head(<<>>) = a}",
        r"{} \ IF Head(<<>>) THEN Nat ELSE {}",
    ] {
        let toy = toy_with(text, "");
        assert!(BOTH.iter().all(|engine| value_of_e(&toy, *engine).is_err()), "{text}");
    }
}

#[test]
fn what_tlc_does_not_load_is_refused_at_its_line() {
    for text in [
        r"TRUE /\ TRUE \/ TRUE",
        "1 + 2 % 3",
        "Limt",
        "E == 1 E == 2",
        r"\E x \in {1} : TRUE",
        "Len(<<>>, 1)",
        "(x')'",
        "[a |-> 1, a |-> 2]",
        "2147483648",
        "LET I == INSTANCE Part WITH p <- x IN 1",
        "I == INSTANCE Part WITH p <- x, K <- x E == 1",
        "RECURSIVE F(_) E == 1",
    ] {
        let toy = toy_with(text, "");
        assert!(toy.open(EngineKind::Tlc).is_err(), "{text}");
        let error = toy.open(EngineKind::Embedded).err().unwrap_or_else(|| panic!("{text}"));
        assert!(error.to_string().contains("Toy.tla:6:"), "{text}: {error}");
    }
}

/// TLC does not load this.
#[test]
fn a_prime_on_the_argument_of_a_recursion_is_not_dropped() {
    let text = "LET RECURSIVE Set(_, _) Set(n, v) == IF n = 0 THEN v' = v + 1 ELSE Set(n - 1, v) IN Set(2, x)";
    let mut engine = toy_with(text, "").open(EngineKind::Embedded).unwrap();
    assert_eq!(engine.successors(&vec![Value::Int(0)], &[Call::plain("E")]).unwrap(), [[[Value::Int(1)]]]);
}

#[test]
fn what_only_tlc_can_answer_is_refused_with_the_way_to_tlc() {
    let unknown_field_order = r"CHOOSE r \in [m : 1..2, n : 1..2] : r.m # r.n";
    for text in
        [r#"CHOOSE s \in {"b", "a"} : TRUE"#, unknown_field_order, "RandomElement({x})", "ToString([b |-> x, a |-> 1])"]
    {
        let error = value_of_e(&toy_with(text, ""), EngineKind::Embedded).unwrap_err();
        assert!(error.contains("Toy.tla:6") && error.contains("--engine tlc"), "{text}: {error}");
    }
}

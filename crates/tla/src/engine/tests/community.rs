//! The built-in community modules: which text counts, and what they mean where Java and TLA+ differ.

use super::{BOTH, Toy};
use crate::Value;
use crate::engine::EngineKind;
use crate::engine::interface::Call;

fn toy(expression: &str) -> Toy {
    let head = "EXTENDS Integers, Sequences, SequencesExt, BagsExt\nVARIABLE x\nInit == x = 0\nNext == x' = x";
    Toy::new(&format!("{head}\nE == {expression}"), "INIT Init NEXT Next")
}

fn value(toy: &Toy, engine: EngineKind) -> Result<String, String> {
    let values = toy.open(engine).and_then(|mut engine| engine.evaluate(&[vec![Value::Int(0)]], &[Call::plain("E")]));
    values.map(|values| values[0][0].to_string()).map_err(|error| error.to_string())
}

#[test]
fn they_need_no_file_and_mean_what_the_communitys_java_does() {
    let cases = [
        ("FoldSet(Cons, <<>>, 1..3)", "<<3, 2, 1>>"),
        ("FoldSeq(Snoc, <<>>, <<7, 8>>)", "<<7, 8>>"),
        ("FoldBag(Append, <<0>>, 5 :> 2 @@ 6 :> 1)", "<<0, 5, 5, 6>>"),
        ("SelectInSubSeq(<<9, 8, 9>>, 2, 3, LAMBDA n : n = 9)", "3"),
        (r#"ReplaceAllSubSeqs("-", "", "ab")"#, r#""-a-b""#),
        ("Len(SetToSeq(x..99))", "100"),
        (r#"FoldSet(LAMBDA word, sum : sum + Len(word), 0, {"ab", "c", "def"})"#, "6"),
        (r#"SetToSortSeq({"ab", "c", "def"}, LAMBDA a, b : Len(a) < Len(b))"#, r#"<<"c", "ab", "def">>"#),
    ];
    let toy = toy(&format!("<<{}>>", cases.map(|(text, _)| text).join(", ")));
    for engine in BOTH {
        assert_eq!(value(&toy, engine).unwrap(), format!("<<{}>>", cases.map(|(_, value)| value).join(", ")));
        let outline = toy.open(engine).unwrap().outline().clone();
        assert_eq!(
            (Vec::from_iter(outline.operators.into_keys()), outline.files.len()),
            (["E", "Init", "Next"].map(String::from).into(), 2)
        );
    }
}

#[test]
fn what_depends_on_an_order_that_only_tlc_knows_is_refused() {
    let words = r#"{"b", "a", "c"}"#;
    for text in
        ["SetToSeq(W)", "FoldSet(LAMBDA word, last : word, 0, W)", "SetToSortSeq(W, LAMBDA a, b : Len(a) < Len(b))"]
    {
        let error = value(&toy(&text.replace('W', words)), EngineKind::Embedded).unwrap_err();
        assert!(error.contains("Toy.tla:6") && error.contains("in which order"), "{error}");
    }
}

#[test]
fn a_module_of_the_users_counts_as_it_is_written_unless_the_communitys_java_is_beside_it() {
    let mut toy = toy("Contains(<<1>>, 1)");
    toy.module("lib/SequencesExt", r#"Contains(s, e) == "mine""#);
    toy.libraries.push(toy.path("lib"));
    assert_eq!(BOTH.map(|engine| value(&toy, engine).unwrap()), [r#""mine""#; 2]);
    toy.write("lib/tlc2/overrides/SequencesExt.java", "");
    assert_eq!(BOTH.map(|engine| value(&toy, engine).unwrap()), ["TRUE"; 2]);
}

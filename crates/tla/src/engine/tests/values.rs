//! Values mean the same on both engines, in both directions.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::*;
use crate::engine::EngineKind;
use crate::{PackedState, Value};

const CFG: &str = "INIT Init\nNEXT Next\nCONSTANT M = m";

fn toy(definitions: &str) -> Toy {
    let head = "EXTENDS Integers, Sequences, FiniteSets, TLC\nCONSTANT M\nVARIABLE x\nNext == UNCHANGED x";
    Toy::new(&format!("{head}\n{definitions}"), CFG)
}

#[test]
fn the_key_of_a_state_never_changes() {
    let toy = toy(r#"Init == x = [name |-> "é", owner |-> M, log |-> <<-1, 300>>, flags |-> {TRUE, FALSE}]"#);
    for engine in BOTH {
        let state = toy.open(engine).unwrap().initial().unwrap().remove(0);
        assert_eq!(
            state[0].to_string(),
            r#"[flags |-> {FALSE, TRUE}, log |-> <<-1, 300>>, name |-> "é", owner |-> m]"#
        );
        assert_eq!(PackedState::new(&state).key(), 8_440_955_442_817_684_316);
    }
}

#[test]
fn lazy_values_are_enumerated_and_functions_work_as_sequences_and_records() {
    let cases = [
        ("1..Len(x) + 2", "{1, 2}"),
        ("SUBSET {Len(x)}", "{{}, {0}}"),
        ("[{1} -> {Len(x), 5}]", "{<<0>>, <<5>>}"),
        ("[a : {Len(x)}]", "{[a |-> 0]}"),
        ("{Len(x)} \\X {M}", "{<<0, m>>}"),
        ("[i \\in 1..2 |-> i + Len(x)]", "<<1, 2>>"),
        ("Append(x, 1)", "<<1>>"),
        ("x @@ (\"k\" :> 1)", "[k |-> 1]"),
        ("x = [i \\in {} |-> 0]", "TRUE"),
        ("1000 + Len(x) \\in Nat", "TRUE"),
        ("<<x, \"日本 ü 🦀\">> \\* 本 — ∧", "<<<<>>, \"日本 ü 🦀\">>"),
        ("ENABLED Next", "TRUE"),
    ];
    let definitions: Vec<_> =
        cases.iter().enumerate().map(|(index, (body, _))| format!("E{index} == {body}")).collect();
    let toy = toy(&format!("Init == x = <<>>\n{}", definitions.join("\n")));
    let calls: Vec<_> = (0..cases.len()).map(|index| Call::plain(&format!("E{index}"))).collect();
    for engine in BOTH {
        let values = toy.open(engine).unwrap().evaluate(&[vec![Value::sequence([])]], &calls).unwrap().remove(0);
        assert_eq!(values.iter().map(Value::to_string).collect::<Vec<_>>(), cases.map(|(_, text)| text), "{engine:?}");
    }
}

/// Sets and domains hold one type each, as TLC requires.
fn any_value() -> impl Strategy<Value = Value> {
    let integer = prop_oneof![0..4, any::<i32>()].prop_map(|number: i32| Value::Int(number.into()));
    let text = "\\PC{0,3}".prop_map(|text| Value::Str(text.into()));
    let keys = prop_oneof![prop::collection::vec(integer.clone(), 0..4), prop::collection::vec(text.clone(), 0..4)];
    let model = Just(Value::Model("m".into()));
    let leaf =
        prop_oneof![any::<bool>().prop_map(Value::Bool), integer, text, model, keys.clone().prop_map(Value::set)];
    leaf.prop_recursive(3, 20, 4, move |inner| {
        let items = prop::collection::vec(inner, 0..4);
        let function =
            (keys.clone(), items.clone()).prop_map(|(keys, items)| Value::function(keys.into_iter().zip(items)));
        prop_oneof![items.prop_map(Value::sequence), function]
    })
}

#[test]
fn any_value_comes_back_as_it_went_in() {
    let toy = toy("Init == x = 0\nSet(v) == x' = <<x, v>>\nIs(v) == x = v");
    for engine in BOTH {
        let engine = std::cell::RefCell::new(toy.open(engine).unwrap());
        let config = Config { cases: 200, failure_persistence: None, ..Config::default() };
        let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let outcome = runner.run(&any_value(), |value| {
            let (state, mut engine) = (vec![value.clone()], engine.borrow_mut());
            let successors = engine.successors(&state, &[call("Set", state.clone())]).unwrap();
            prop_assert_eq!(successors, [[[Value::sequence([value.clone(), value.clone()])]]]);
            prop_assert_eq!(engine.evaluate(&[state], &[call("Is", [value])]).unwrap(), [[Value::Bool(true)]]);
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn long_sets_sequences_and_functions_change_as_on_tlc() {
    let toy = toy(r"Init == x = [set |-> {}, seq |-> <<>>, fun |-> <<>>]
Grow(n) == x' = [set |-> x.set \cup {<<n % 7, n>>} \cup (IF n % 50 = 0 THEN {<<k, k>> : k \in 1..n} ELSE {}),
                 seq |-> Append([x.seq EXCEPT ![n \div 2] = @ + 1], n) \o SubSeq(x.seq, 1, (n % 3) - 1),
                 fun |-> ((n * 37) % 211) :> n @@ x.fun]
Shrink(n) == x' = [set |-> x.set \ {<<n % 7, n>>, <<n, n>>}, seq |-> Tail(x.seq),
                   fun |-> [k \in (DOMAIN x.fun) \ {n} |-> x.fun[k]]]");
    let [mut embedded, mut tlc] = BOTH.map(|engine| toy.open(engine).unwrap());
    let mut state = embedded.initial().unwrap().remove(0);
    for (name, number) in ["Grow", "Shrink"].into_iter().flat_map(|name| (1..=200).map(move |number| (name, number))) {
        let calls = [call(name, [Value::Int(number)])];
        let [own, authority] = [&mut embedded, &mut tlc].map(|it| it.successors(&state, &calls).unwrap().concat());
        assert_eq!(own, authority, "{}", calls[0]);
        assert_eq!(crate::fingerprint(&own[0]), crate::fingerprint(&authority[0]));
        state = own[0].clone();
    }
}

#[test]
fn calls_keep_their_meaning_when_the_table_of_calls_starts_again() {
    let toy = toy("Init == x = 0\nSame(n) == n");
    for engine in BOTH {
        let mut engine = toy.open(engine).unwrap();
        for start in (0..18_000).step_by(500) {
            let numbers: Vec<_> = (start..start + 500).chain([0]).map(Value::Int).collect();
            let calls: Vec<_> = numbers.iter().map(|number| call("Same", [number.clone()])).collect();
            assert_eq!(engine.evaluate(&[vec![Value::Int(0)]], &calls).unwrap(), [numbers]);
        }
    }
}

#[test]
fn a_library_jar_brings_modules_and_their_java_overrides() {
    let mut toy = Toy::new("EXTENDS Fast\nVARIABLE x\nInit == x = Answer(0)\nNext == x' = x", "INIT Init NEXT Next");
    toy.module("lib/Fast", "Answer(n) == 0");
    toy.write(
        "lib/Fast.java",
        "import tlc2.value.impl.*; public class Fast { public static Value Answer(Value n) { return IntValue.gen(42); } }",
    );
    let toolchain = toolchain();
    let javac = toolchain.command("javac").arg("-cp").arg(&toolchain.jar).arg(toy.path("lib/Fast.java")).status();
    let jar = toolchain.command("jar").args(["cf", "../fast.jar", "."]).current_dir(toy.path("lib")).status();
    assert!(javac.unwrap().success() && jar.unwrap().success());
    toy.libraries.push(toy.path("fast.jar"));
    assert_eq!(toy.open(EngineKind::Tlc).unwrap().initial().unwrap(), [[Value::Int(42)]]);

    toy.libraries = vec![toy.path("lib")];
    let values =
        toy.open(EngineKind::Tlc).unwrap().evaluate(&[vec![Value::Int(0)]], &[call("Answer", [Value::Int(1)])]);
    assert_eq!(values.unwrap(), [[Value::Int(42)]]);
}

//! Open arguments, properties, expressions and reasons, each the same on both engines.

use itertools::Itertools;

use super::{BOTH, Toy, call};
use crate::engine::interface::{ANY, Call};
use crate::{State, Value};

const QUEUE: &str = r#"EXTENDS Integers, Sequences
VARIABLES queue, done
vars == <<queue, done>>
Init == queue = <<>> /\ done = {}
Put(j, n) == /\ Len(queue) < 2
             /\ j \notin done \/ n > 5
             /\ queue' = Append(queue, j)
             /\ UNCHANGED done
Finish(j) == queue # <<>> /\ j = Head(queue) /\ queue' = Tail(queue) /\ done' = done \cup {j}
Forget(j) == done' = done \ {j} /\ UNCHANGED queue
Alone(j) == Forget(j)
Any(S) == \E j \in S : Forget(j)
Next == \/ \E j \in 1..3, n \in {0, 9} : j # 2 /\ Put(j, n)
        \/ IF queue = <<>> THEN Any(done) ELSE Finish(Head(queue))
Line(e) == CASE e = "put" -> \E j \in {1, 3} : Put(j, 0) /\ Len(queue') = 7
             [] e = "forget" -> Any(done \ {1})
Kept == [][done \subseteq done']_vars
Short == \A n \in {2, 3} : [](Len(queue) < n)
Count == INSTANCE Count WITH n <- Len(queue)
Counts == Count!Spec
Ends == <>(done # {})"#;
const COUNT: &str = "EXTENDS Integers\nVARIABLE n\nSpec == n = 0 /\\ [][n' \\in {n - 1, n + 1}]_n /\\ WF_n(n' = 0)";

fn toy() -> Toy {
    let toy = Toy::new(QUEUE, "INIT Init NEXT Next PROPERTIES Kept Short Counts Ends");
    toy.module("Count", COUNT);
    toy
}

fn state(done: &[i64], queue: &[i64]) -> State {
    vec![Value::set(done.iter().copied().map(Value::Int)), Value::sequence(queue.iter().copied().map(Value::Int))]
}

#[test]
fn an_open_argument_takes_what_the_next_state_relation_gives_in_that_state() {
    let any = || Value::Model(ANY.into());
    for engine in BOTH {
        let mut engine = toy().open(engine).unwrap();
        for (from, call, expected) in [
            (state(&[], &[]), call("Put", [any(), any()]), vec![state(&[], &[1]), state(&[], &[3])]),
            (state(&[1], &[]), call("Put", [any(), Value::Int(0)]), vec![state(&[1], &[3])]),
            (state(&[], &[]), call("Put", [Value::Int(8), any()]), vec![state(&[], &[8])]),
            (state(&[], &[3, 1]), call("Finish", [any()]), vec![state(&[3], &[1])]),
            (state(&[1, 3], &[]), call("Forget", [any()]), vec![state(&[1], &[]), state(&[3], &[])]),
            (state(&[1, 3], &[1]), call("Forget", [any()]), vec![]),
        ] {
            assert_eq!(engine.successors(&from, std::slice::from_ref(&call)).unwrap(), [expected], "{call}");
        }
        let error = engine.successors(&state(&[], &[]), &[call("Alone", [any()])]).unwrap_err();
        assert!(error.to_string().contains("never calls it"), "{error}");
    }
}

#[test]
fn the_safety_parts_of_properties_are_checked_and_the_rest_is_named() {
    for engine in BOTH {
        let mut engine = toy().open(engine).unwrap();
        assert_eq!(engine.outline().properties, ["Kept", "Short", "Counts"]);
        assert_eq!(engine.outline().unchecked, ["the liveness part of PROPERTY Counts", "PROPERTY Ends"]);
        let states = [state(&[1], &[]), state(&[], &[1]), state(&[1], &[1, 1])];
        let mut broken =
            |before| Vec::from_iter(engine.broken_properties(before, &states).unwrap().iter().map(|it| it.join(" ")));
        assert_eq!(broken(None), ["", "Counts", "Short Counts"]);
        assert_eq!(broken(Some(&states[0])), ["", "Kept", "Short Counts"]);
    }
}

#[test]
fn action_constraints_are_checked_and_the_sections_that_are_ignored_are_named() {
    let cfg =
        "INIT Init NEXT Next ACTION_CONSTRAINTS Slow CHECK_DEADLOCK FALSE ALIAS vars\nSYMMETRY vars POSTCONDITION Init";
    let toy = Toy::new(&format!("{QUEUE}\nSlow == Len(queue') <= Len(queue) + 1"), cfg);
    toy.module("Count", COUNT);
    for engine in BOTH {
        let mut engine = toy.open(engine).unwrap();
        assert_eq!(engine.outline().unchecked, ["ALIAS vars", "SYMMETRY vars", "POSTCONDITION Init"]);
        assert_eq!(engine.outline().action_constraints, ["Slow"]);
        let states = [state(&[], &[]), state(&[], &[1]), state(&[], &[1, 1])];
        assert_eq!(engine.broken_properties(Some(&states[0]), &states).unwrap(), [vec![], vec![], vec!["Slow"]]);
        assert_eq!(engine.broken_properties(None, &states[2..]).unwrap(), [[""; 0]]);
    }
}

#[test]
fn the_reason_is_the_false_conjunct_that_was_furthest_along() {
    let line = |text: &str| call("Line", [Value::Str(text.into())]);
    let put = call("Put", [1, 0].map(Value::Int));
    for engine in BOTH {
        let mut engine = toy().open(engine).unwrap();
        for (from, call, expected) in [
            (state(&[], &[]), put.clone(), ""),
            (state(&[], &[1, 1]), put.clone(), "6: Len(queue) < 2 is false, where Len(queue) = 2"),
            (
                state(&[1], &[]),
                put.clone(),
                r"7: j \notin done \/ n > 5 is false, where j = 1, where done = {1}, where n = 0",
            ),
            (state(&[1], &[]), line("put"), "16: Len(queue') = 7 is false, where Len(queue') = 1"),
            (state(&[1], &[]), line("forget"), r"13: \E j \in S : Forget(j) is false, where S = {}"),
        ] {
            let lines = engine.why_disabled(&from, &call).unwrap().iter().flat_map(|it| it.lines()).join(", ");
            assert_eq!(lines.split("Toy.tla:").last(), Some(expected));
        }
        let reason = engine.why_disabled(&state(&[], &[]), &line("other")).unwrap().unwrap();
        assert_eq!((reason.is_case, reason.held, reason.line), (true, 0, 16));
    }
}

#[test]
fn an_expression_may_stand_for_an_operator_and_brings_in_nothing_else() {
    for engine in BOTH {
        let (mut engine, states) = (toy().open(engine).unwrap(), [state(&[1], &[3, 2])]);
        let good =
            [call("LAMBDA i : queue[i] + Len(queue)", [Value::Int(1)]), Call::plain("{[a |-> j].a : j \\in done}")];
        for (bad, cause) in [
            ("queue[1] + dome", "no operator, variable or constant dome"),
            ("1) Other == (2", "not a TLA+ expression"),
            ("1)\n====", "not a TLA+ expression"),
            ("LET I == INSTANCE TLC IN 1", "INSTANCE"),
            ("Cardinality(done)", "Cardinality"),
            ("Len(queue, 1)", "Len"),
        ] {
            let error = engine.evaluate(&states, &[Call::plain(bad)]).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("Toy.tla"), "{error}");
        }
        assert_eq!(engine.evaluate(&states, &good).unwrap(), [[Value::Int(5), Value::set([Value::Int(1)])]]);
    }
}

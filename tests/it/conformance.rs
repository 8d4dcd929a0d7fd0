//! The checker's rules, through `/execute` on toy models.

use serde_json::{Value, json};

use crate::support::{Project, Served};

const COUNTER: &str = r"VARIABLES n, side
Init == n = 0 /\ side = 0
Inc == n' = n + 1 /\ UNCHANGED side
Dec == n > 0 /\ n' = n - 1 /\ UNCHANGED side
Roll == \E d \in 1..2 : n' = n + d /\ UNCHANGED side
Flip == side' = 1 - side /\ UNCHANGED n
Read == UNCHANGED <<n, side>>
Divide == n' = 6 \div n /\ UNCHANGED side
Next == Inc \/ Dec \/ Roll \/ Flip
Small == n < 2
OnlyN == n";

fn serve(spec: &str, cfg: &str, flags: &str) -> (Project, Served) {
    let project = Project::empty().with_spec(spec, cfg);
    let served = Served::start(&project, &format!("--spec Toy.tla {flags}"));
    (project, served)
}

fn counter(cfg: &str) -> (Project, Served) {
    serve(COUNTER, cfg, "--engine embedded")
}

fn event(name: &str, outcome: &str) -> Value {
    json!({"Name": name, "Outcome": outcome})
}

fn ok(name: &str) -> Value {
    event(name, "ok")
}

fn with(mut event: Value, key: &str, value: impl Into<Value>) -> Value {
    event[key] = value.into();
    event
}

fn showing(event: Value, n: i64) -> Value {
    with(event, "Observed", json!([{"Operator": "n", "Value": n}]))
}

fn read(n: i64) -> Value {
    showing(ok("Read"), n)
}

fn internal(name: &str) -> Value {
    json!({"Internal": [name]})
}

/// How the trace ended, and at which event.
fn verdict(served: &Served, events: &[Value]) -> String {
    let reply = served.execute(events);
    match (reply["violation"]["kind"].as_str(), reply["out_of_bounds"].as_u64(), reply["inconclusive"].as_str()) {
        (Some(kind), ..) => format!("{kind} at {}", reply["violation"]["event"]),
        (_, Some(event), _) => format!("out of bounds at {event}"),
        (.., Some(_)) => "inconclusive".to_owned(),
        _ => "fine".to_owned(),
    }
}

#[test]
fn a_success_needs_the_action_enabled_and_a_refusal_needs_it_disabled() {
    let (_project, served) = counter("");
    assert_eq!(verdict(&served, &[event("Dec", "refused"), ok("Inc"), ok("Dec")]), "fine");
    assert_eq!(verdict(&served, &[ok("Inc"), ok("Dec"), ok("Dec")]), "accepted_but_forbidden at 2");
    assert_eq!(verdict(&served, &[ok("Inc"), event("Dec", "refused")]), "refused_but_allowed at 1");
}

#[test]
fn a_mismatch_gives_both_values() {
    let (_project, served) = counter("");
    let violation = &served.execute([ok("Roll"), read(7)])["violation"];
    assert_eq!(violation["kind"], "observation_mismatch");
    assert_eq!((&violation["expected"], &violation["observed"]), (&json!("1 or 2"), &json!(7)));
}

#[test]
fn responses_narrow_several_initial_states() {
    let (_project, served) = serve(&COUNTER.replace("Init == n = 0", r"Init == n \in 0..2"), "", "--engine embedded");
    for n in 0..=2 {
        assert_eq!(verdict(&served, &[read(n), read(n)]), "fine");
    }
    assert_eq!(verdict(&served, &[read(1), read(2)]), "observation_mismatch at 1");
    assert_eq!(verdict(&served, &[event("Dec", "refused"), read(1)]), "observation_mismatch at 1");
}

#[test]
fn every_branch_of_a_choice_is_kept_until_a_response_tells() {
    let (_project, served) = counter("");
    assert_eq!(verdict(&served, &[ok("Roll"), ok("Dec"), ok("Dec")]), "fine");
    assert_eq!(verdict(&served, &[ok("Roll"), ok("Dec"), event("Dec", "refused")]), "fine");
    assert_eq!(verdict(&served, &[ok("Roll"), read(1), ok("Dec"), ok("Dec")]), "accepted_but_forbidden at 3");
}

#[test]
fn of_several_states_the_one_with_the_least_key_is_shown() {
    let (_project, served) = counter("");
    let key = |event: Value| served.execute([event])["keys"][1].as_i64().unwrap();
    assert_eq!(key(ok("Roll")), key(showing(ok("Roll"), 1)).min(key(showing(ok("Roll"), 2))));
}

#[test]
fn internal_actions_happen_any_number_of_times_and_are_not_undone() {
    let (_project, served) = serve(COUNTER, "", "--engine embedded --internal Dec");
    assert_eq!(verdict(&served, &[ok("Inc"), ok("Inc"), read(2), read(0)]), "fine");
    assert_eq!(verdict(&served, &[ok("Inc"), read(0), read(1)]), "observation_mismatch at 2");
}

#[test]
fn what_a_step_itself_writes_is_tried_after_internal_actions_only_if_delayed() {
    let (_project, served) = counter("");
    let late = showing(ok("Inc"), 0);
    assert_eq!(verdict(&served, &[internal("Dec"), late.clone()]), "observation_mismatch at 1");
    assert_eq!(verdict(&served, &[internal("Dec"), with(late, "Delayed", true)]), "fine");
}

#[test]
fn an_unknown_step_takes_effect_once_now_later_or_never() {
    let (_project, served) = counter("");
    let lost = || event("Inc", "unknown");
    for (first, second) in [(1, 1), (0, 1), (0, 0)] {
        assert_eq!(verdict(&served, &[lost(), read(first), read(second)]), "fine");
    }
    assert_eq!(verdict(&served, &[lost(), read(1), read(2)]), "observation_mismatch at 2");
    assert_eq!(verdict(&served, &[lost(), read(1), read(0)]), "observation_mismatch at 2");
    assert_eq!(verdict(&served, &[lost(), lost(), read(2), read(3)]), "observation_mismatch at 3");
}

#[test]
fn an_unknown_step_may_wait_until_it_is_enabled_but_not_past_a_reset() {
    let (_project, served) = counter("");
    assert_eq!(verdict(&served, &[event("Dec", "unknown"), ok("Inc"), read(0)]), "fine");
    let reset = json!({"Reset": true});
    assert_eq!(verdict(&served, &[event("Inc", "unknown"), reset, read(1)]), "observation_mismatch at 2");
}

#[test]
fn may_refuse_excuses_a_refusal_but_not_an_effect_or_a_success() {
    let (_project, served) = counter("");
    let excused = |name, outcome| with(event(name, outcome), "MayRefuse", true);
    assert_eq!(verdict(&served, &[excused("Inc", "refused"), read(0)]), "fine");
    assert_eq!(verdict(&served, &[excused("Inc", "refused"), read(1)]), "observation_mismatch at 1");
    assert_eq!(verdict(&served, &[excused("Dec", "ok")]), "accepted_but_forbidden at 0");
}

#[test]
fn observations_can_be_of_the_state_before_or_of_a_refusal() {
    let (_project, served) = counter("");
    let was = |n: i64| with(ok("Inc"), "Observed", json!([{"Operator": "n", "Value": n, "Before": true}]));
    assert_eq!(verdict(&served, &[was(0), was(1), was(3)]), "observation_mismatch at 2");
    let refusal = |n| showing(event("Dec", "refused"), n);
    assert_eq!(verdict(&served, &[refusal(0), refusal(1)]), "observation_mismatch at 1");
}

#[test]
fn an_invariant_is_violated_only_when_false_in_every_state() {
    let (_project, served) = counter("INVARIANT Small");
    assert_eq!(verdict(&served, &[ok("Inc"), ok("Inc")]), "invariant_violation at 1");
    assert_eq!(verdict(&served, &[ok("Roll"), read(1)]), "fine");
    assert_eq!(verdict(&served, &[ok("Roll"), read(2)]), "invariant_violation at 1");
}

#[test]
fn the_step_that_leaves_a_constraint_is_judged_and_ends_the_trace() {
    let (_project, served) = counter("CONSTRAINT Small");
    assert_eq!(verdict(&served, &[ok("Inc"), ok("Inc"), read(9)]), "out of bounds at 1");
    assert_eq!(verdict(&served, &[ok("Inc"), event("Inc", "refused")]), "refused_but_allowed at 1");
    assert_eq!(verdict(&served, &[ok("Inc"), showing(ok("Inc"), 9)]), "observation_mismatch at 1");
}

#[test]
fn a_mismatch_after_some_states_left_a_constraint_is_inconclusive() {
    let (_project, served) = counter("CONSTRAINT Small");
    assert_eq!(verdict(&served, &[ok("Roll"), read(1)]), "fine");
    assert_eq!(verdict(&served, &[ok("Roll"), read(2)]), "inconclusive");
    assert_eq!(verdict(&served, &[internal("Inc"), read(5)]), "inconclusive");
    assert_eq!(verdict(&served, &[internal("Inc"), read(5_000)]), "inconclusive");
}

#[test]
fn a_bounded_clock_excuses_only_what_depends_on_it() {
    let spec = r"VARIABLES n, now, stamp
Init == n = 0 /\ now = 0 /\ stamp = 0
Inc == n < 2 /\ n' = n + 1 /\ stamp' = now /\ UNCHANGED now
Collect == n > 0 /\ now > stamp + 3600 /\ n' = 0 /\ UNCHANGED <<now, stamp>>
Read == UNCHANGED <<n, now, stamp>>
Tick == now' = now + 1 /\ UNCHANGED <<n, stamp>>
Next == Inc \/ Collect \/ Tick
Early == now < 3";
    let (_project, served) = serve(spec, "CONSTRAINT Early", "--engine embedded --internal Tick");
    assert_eq!(verdict(&served, &[ok("Inc"), ok("Inc"), ok("Inc")]), "accepted_but_forbidden at 2");
    assert_eq!(verdict(&served, &[event("Inc", "refused")]), "refused_but_allowed at 0");
    assert_eq!(verdict(&served, &[ok("Inc"), read(2)]), "observation_mismatch at 1");
    assert_eq!(verdict(&served, &[ok("Collect")]), "accepted_but_forbidden at 0");
    assert_eq!(verdict(&served, &[ok("Inc"), ok("Collect")]), "inconclusive");
    let long = [vec![read(0); 2_100], vec![read(1)]].concat();
    assert_eq!(verdict(&served, &long), "observation_mismatch at 2100");
}

#[test]
fn a_view_merges_states_for_coverage_alone() {
    let (_project, served) = counter("VIEW OnlyN");
    let keys = &served.execute([ok("Flip"), ok("Inc")])["keys"];
    assert!(keys[0] == keys[1] && keys[1] != keys[2], "{keys}");
    let side = |side: i64| with(ok("Flip"), "Observed", json!([{"Operator": "side", "Value": side}]));
    assert_eq!(verdict(&served, &[side(1), side(0), side(0)]), "observation_mismatch at 2");
}

#[test]
fn symmetry_merges_nothing_and_strings_name_model_values() {
    let spec = r"CONSTANT Users
VARIABLE inside
Init == inside = {}
Enter(u) == u \in Users \ inside /\ inside' = inside \cup {u}
Next == \E u \in Users : Enter(u)
Alike == Permutations(Users)";
    let keys = ["embedded", "tlc"].map(|engine| {
        let (_project, served) = serve(spec, "CONSTANT Users = {a, b}\nSYMMETRY Alike", &format!("--engine {engine}"));
        let enter = |user| with(ok("Enter"), "Params", json!({"u": user}));
        assert_eq!(verdict(&served, &[enter("a"), enter("b"), enter("a")]), "accepted_but_forbidden at 2");
        ["a", "b"].map(|user| served.execute([enter(user)])["keys"][1].clone())
    });
    assert_ne!(keys[0][0], keys[0][1]);
    assert_eq!(keys[0], keys[1]);
}

#[test]
fn too_many_states_or_pending_steps_are_inconclusive() {
    let (_project, served) = counter("");
    assert_eq!(verdict(&served, &[internal("Inc"), read(-1)]), "inconclusive");
    assert_eq!(verdict(&served, &vec![event("Dec", "unknown"); 65]), "inconclusive");
}

#[test]
fn a_spec_that_fails_to_evaluate_is_an_error_whatever_the_outcome() {
    for engine in ["embedded", "tlc"] {
        let (_project, served) = serve(COUNTER, "", &format!("--engine {engine}"));
        for outcome in ["ok", "refused", "unknown"] {
            let (status, reply) = served.post("/execute", json!([event("Divide", outcome)]));
            assert_eq!(status, 422, "{engine}, {outcome}: {reply}");
        }
        assert_eq!(verdict(&served, &[ok("Inc"), showing(ok("Divide"), 6)]), "fine");
    }
}

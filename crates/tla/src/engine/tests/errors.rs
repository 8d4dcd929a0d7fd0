//! What is wrong is said once, with its place and its fix.

use std::time::Duration;

use base::error::{Error, Exit};
use base::stop::Stop;
use miette::Diagnostic;

use super::*;
use crate::Value;
use crate::engine::EngineKind;
use crate::engine::backend::{Backend, Limits};
use crate::engine::embedded::Embedded;
use crate::engine::frontend::Frontend;
use crate::engine::tlc::Tlc;
use crate::syntax::sources::Sources;

const COUNTER: &str = "EXTENDS Naturals\nVARIABLES x, y\nInit == x = 0 /\\ y = 0\nNext == x' = x + 1 /\\ y' = y";
const CFG: &str = "INIT Init\nNEXT Next";

#[track_caller]
fn assert_says<T>(outcome: Result<T>, exit: Exit, parts: &[&str]) {
    let error: Error = outcome.err().unwrap_or_else(|| panic!("no error with {parts:?}"));
    let said = format!("{error} | {}", error.help().map(|help| help.to_string()).unwrap_or_default());
    let is_clean = ["\n", "java.lang", "tlafuzz-model-"].iter().all(|noise| !said.contains(noise));
    assert!(is_clean && error.exit() == exit && parts.iter().all(|part| said.contains(part)), "{parts:?}: {said}");
}

fn zeros() -> Vec<Value> {
    vec![Value::Int(0); 2]
}

#[test]
fn a_spec_that_does_not_load_is_reported_at_its_line() {
    for (body, cfg, parts) in [
        (COUNTER.replace("x, y", "x, , y"), CFG, ["Toy.tla:3:", "does not parse"]),
        (COUNTER.replace("Naturals", "Naturals, Gone"), CFG, ["Toy.tla:2:", "`Gone`"]),
        (format!("{COUNTER}\nCONSTANT Max"), CFG, ["Toy.tla:6:", "`Max` has no value"]),
        (format!("{COUNTER}\nASSUME 1 > 2"), CFG, ["Toy.tla:6:", "assumption is false"]),
        (COUNTER.to_owned(), "INIT Init\nNEXT Next\nINVARIANT Nope", ["Toy.cfg:3:", "Nope"]),
        (COUNTER.to_owned(), "INIT Init\nNEXT Next\nCONSTANT N = {1 2}\n", ["Toy.cfg:3:", "does not parse"]),
        (COUNTER.to_owned(), "", ["Toy.cfg:1:", "no initial predicate"]),
    ] {
        for engine in BOTH {
            assert_says(Toy::new(&body, cfg).open(engine), Exit::BadInput, &parts);
        }
    }
}

#[test]
fn tlc_reports_a_failure_in_the_module_that_has_it() {
    let toy = Toy::new(&COUNTER.replace("Naturals", "Naturals, Base"), CFG);
    for (body, cause) in [("A == 1\nB == C", "Unknown operator"), ("A == 1\nB == ?", "does not parse")] {
        toy.module("Base", body);
        assert_says(toy.open(EngineKind::Tlc), Exit::BadInput, &["Base.tla:3:", cause]);
    }
}

#[test]
fn missing_files_are_named() {
    for name in ["Toy.tla", "Toy.cfg"] {
        let toy = Toy::new(COUNTER, CFG);
        std::fs::remove_file(toy.path(name)).unwrap();
        assert_says(toy.open(EngineKind::Auto), Exit::BadInput, &["cannot read", name]);
    }
}

#[test]
fn a_call_that_fails_is_named_and_the_engine_goes_on() {
    let toy = Toy::new(&format!("{COUNTER}\nAt(i) == <<1>>[i] = 1 /\\ Next\nHalf == x' = 1\nAll == Nat"), CFG);
    for engine in BOTH {
        let mut engine = toy.open(engine).unwrap();
        let good = call("At", [Value::Int(1)]);
        for (bad, parts) in [
            (call("At", [Value::Int(2)]), ["Toy.tla:6:", "At(2)"]),
            (Call::plain("Half"), ["Toy.tla:7:", "y"]),
            (Call::plain("At"), ["Toy.tla:6:", "takes 1 arguments"]),
            (Call::plain("Nxt"), ["no `Nxt`", "`Next`"]),
        ] {
            assert_says(engine.successors(&zeros(), &[good.clone(), bad]), Exit::BadInput, &parts);
        }
        assert_says(engine.evaluate(&[zeros()], &[Call::plain("All")]), Exit::BadInput, &["Toy.tla:8:", "enumerated"]);
        assert_eq!(engine.successors(&zeros(), &[good]).unwrap(), [[[Value::Int(1), Value::Int(0)]]]);
    }
}

#[test]
fn tlc_says_which_limit_was_passed() {
    let body = COUNTER.replace("x = 0", "x \\in 0..100000")
        + "\nPlus(n) == 2147483647 + n\nRECURSIVE Down(_)\nDown(n) == IF n = x - 1 THEN 0 ELSE Down(n)";
    let mut engine = Toy::new(&body, CFG).open(EngineKind::Auto).unwrap();
    assert_eq!(engine.outline().engine, "tlc");
    assert_says(engine.initial(), Exit::BadInput, &["Toy.tla:4:", "more than 100000"]);
    for (name, number, cause) in [("Plus", 1 << 31, "32-bit"), ("Plus", 1, "Overflow"), ("Down", 0, "recursion")] {
        assert_says(engine.evaluate(&[zeros()], &[call(name, [Value::Int(number)])]), Exit::BadInput, &[name, cause]);
    }
}

fn stops_an_endless_evaluation<B: Backend>(means: B::Means, meanwhile: impl Fn(&mut Frontend<B>)) {
    let toy = Toy::new(&format!("{COUNTER}\nEndless == \\A a, b, c \\in 1..10000 : a + b + c > x"), CFG);
    let sources = Sources::read(&toy.source(EngineKind::Tlc)).unwrap();
    let limits = Limits { patience: Duration::from_secs(2), stop: Stop::default() };
    let (stop, mut engine) = (limits.stop.clone(), Frontend::<B>::open(means, sources, limits).unwrap());
    let calls = ["x", "Endless"].map(Call::plain);
    assert_says(engine.evaluate(&[zeros()], &calls), Exit::BadInput, &["Toy.tla:6:", "Endless", "did not end"]);
    assert_eq!(engine.evaluate(&[zeros()], &calls[..1]).unwrap(), [[Value::Int(0)]]);
    meanwhile(&mut engine);
    assert_eq!(engine.initial().unwrap(), [zeros()]);
    stop.request();
    assert!(engine.evaluate(&[zeros()], &calls).unwrap_err().is_abandoned());
}

#[test]
fn an_endless_evaluation_is_stopped_and_the_engine_goes_on() {
    stops_an_endless_evaluation::<Embedded>((), |_| {});
    stops_an_endless_evaluation::<Tlc>(toolchain(), |engine| {
        engine.backend.kill();
        assert_says(engine.initial(), Exit::Untested, &["died"]);
    });
}

#[test]
fn what_passes_a_limit_of_the_embedded_engine_is_named_and_the_engine_goes_on() {
    let cases = [
        (r"LET RECURSIVE F(_) F(n) == F(n + 1) IN F(x)", "never ends"),
        (r"LET f[n \in Int] == f[n + 1] + 1 IN f[x]", "never ends"),
        (r"LET RECURSIVE A A == A \cup {x} IN 1 \in A", "never ends"),
        (r"LET RECURSIVE F(_) F(S) == IF x \in S THEN 0 ELSE F(S \ {x}) IN F(Nat \ {x})", "nested"),
        (r"SUBSET (x..40)", "too large"),
        (r"x..2000000000", "too large"),
        (r"[x..30 -> 1..30]", "too large"),
        (r"{<<a, b>> : a \in x..1999, b \in 1..2000}", "too large"),
        (r"Permutations(x..20)", "too large"),
        (r"LET RECURSIVE F(_) F(s) == IF Len(s) = 0 THEN 0 ELSE F(<<s, s>>) IN F(<<x>>)", "memory"),
        (r#"LET RECURSIVE F(_) F(s) == IF Len(s) = x THEN 0 ELSE F(s \o s) IN F("a")"#, "memory"),
        (r"LET RECURSIVE F(_) F(s) == IF s = {} THEN 0 ELSE F({s}) IN F({{x}})", "nested"),
    ];
    let lines = cases.iter().enumerate().map(|(index, (text, _))| format!("\nE{index} == {text}"));
    let body = COUNTER.replace("Naturals", "Integers, Sequences, TLC") + &String::from_iter(lines);
    let mut engine = Toy::new(&body, CFG).open(EngineKind::Embedded).unwrap();
    for (index, (_, cause)) in cases.iter().enumerate() {
        let outcome = engine.evaluate(&[zeros()], &[Call::plain(&format!("E{index}"))]);
        assert_says(outcome, Exit::BadInput, &[&format!("Toy.tla:{}:", index + 6), cause]);
        assert_eq!(engine.evaluate(&[zeros()], &[Call::plain("x")]).unwrap(), [[Value::Int(0)]]);
    }
}

fn open_tlc(sources: Sources, toolchain: Toolchain) -> Result<Frontend<Tlc>> {
    Frontend::open(toolchain, sources, Limits::new(Stop::default()))
}

#[test]
fn a_missing_part_of_the_toolchain_is_named_with_its_fix() {
    let toy = Toy::new(COUNTER, CFG);
    let locate = |bin: PathBuf, jar: Option<PathBuf>| Toolchain::locate(&[bin], jar, toy.path("cache"));
    assert_says(locate(toy.path("jre"), None), Exit::Untested, &["needs Java", "--engine embedded"]);
    toy.write("jre/java", "");
    assert_says(locate(toy.path("jre"), None), Exit::Untested, &["no javac", "install a JDK"]);
    assert_says(locate(toolchain().bin, None), Exit::Untested, &["no TLC jar", "tlafuzz tlc install"]);

    toy.write("text.jar", "not a jar");
    let wrong = locate(toolchain().bin, Some(toy.path("text.jar"))).unwrap();
    let sources = Sources::read(&toy.source(EngineKind::Tlc)).unwrap();
    assert_says(open_tlc(sources, wrong), Exit::Untested, &["text.jar is not a TLC jar", "TLA2TOOLS_JAR"]);
}

#[test]
fn workers_that_start_together_share_one_compiled_server() {
    let cache = TempDir::with_prefix("caché ").unwrap();
    let toolchain = Toolchain { cache: cache.path().to_owned(), ..toolchain() };
    let [first, second] = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| toolchain.classes())).map(|job| job.join().unwrap())
    });
    assert_eq!(first.unwrap(), second.unwrap());
    let sources = Sources::read(&Toy::new(COUNTER, CFG).source(EngineKind::Tlc)).unwrap();
    assert_eq!(open_tlc(sources, toolchain).unwrap().initial().unwrap(), [zeros()]);
}

#[test]
fn the_java_side_has_no_lint() {
    toolchain().compile(TempDir::new().unwrap().path(), &["-Xlint", "-Xlint:-path", "-Werror"]).unwrap();
}

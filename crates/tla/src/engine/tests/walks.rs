//! Whole state spaces: the engines agree with each other and with plain TLC.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::*;
use crate::engine::EngineKind;
use crate::{PackedState, State, Value};

/// The keys of the reachable states that meet the constraints.
fn walk(engine: &mut dyn Engine) -> BTreeSet<u64> {
    let next = [Call::plain(engine.outline().next.as_ref().expect("the next-state relation has a name"))];
    let constraints: Vec<_> = engine.outline().constraints.iter().map(|name| Call::plain(name)).collect();
    let (mut seen, mut kept) = (BTreeSet::new(), BTreeSet::new());
    let mut frontier = engine.initial().unwrap();
    while !frontier.is_empty() {
        let verdicts = engine.evaluate(&frontier, &constraints).unwrap();
        for (state, ruling) in std::mem::take(&mut frontier).iter().zip(verdicts) {
            if ruling.iter().all(|truth| *truth == Value::Bool(true)) && kept.insert(key(state)) {
                let successors = engine.successors(state, &next).unwrap().remove(0);
                frontier.extend(successors.into_iter().filter(|state| seen.insert(key(state))));
            }
        }
    }
    kept
}

fn key(state: &State) -> u64 {
    PackedState::new(state).key()
}

/// Counts whole states: the cfg is given without its `VIEW` line.
fn plain_tlc_count(spec: &Path, cfg: &Path) -> usize {
    let mut sources = crate::syntax::sources::Sources::read(&source(spec, cfg, &[], EngineKind::Tlc)).unwrap();
    let merges = |line: &&str| line.starts_with("VIEW");
    let text = sources.cfg.text.lines().filter(|line| !merges(line)).join("\n");
    sources.cfg = crate::SourceFile::cfg(cfg, &text, &sources.cfg.name);
    let folder = sources.stage(|module| module.text.clone()).unwrap();
    let toolchain = toolchain();
    let mut java = toolchain.command("java");
    // With this home folder, TLC finds no consent to send statistics.
    java.args(["-XX:+UseParallelGC", "-Xmx512m", "-Duser.home=.", "-Djava.io.tmpdir=.", "-cp"]).arg(&toolchain.jar);
    java.args(["tlc2.TLC", "-deadlock", "-metadir", "states", &sources.spec().name]).current_dir(folder.path());
    let report = String::from_utf8(java.output().unwrap().stdout).unwrap();
    assert!(report.contains("No error has been found"), "{report}");
    let (before, _) = report.rsplit_once(" distinct states found").unwrap();
    before.rsplit(' ').next().unwrap().replace(',', "").parse().unwrap()
}

fn agreed_count(spec: &Path, cfg: &Path) -> usize {
    let (embedded, tlc, plain) = std::thread::scope(|scope| {
        let walks = BOTH.map(|engine| scope.spawn(move || walk(&mut *open(&source(spec, cfg, &[], engine)).unwrap())));
        let (plain, [embedded, tlc]) = (plain_tlc_count(spec, cfg), walks.map(base::threads::joined));
        (embedded, tlc, plain)
    });
    assert!(embedded == tlc, "{}: {} embedded states, {} on TLC", cfg.display(), embedded.len(), tlc.len());
    assert_eq!(tlc.len(), plain, "{}", cfg.display());
    tlc.len()
}

fn toy_count(toy: &Toy) -> usize {
    agreed_count(&toy.path("Toy.tla"), &toy.path("Toy.cfg"))
}

#[test]
fn every_example_spec_has_the_states_that_plain_tlc_finds() {
    let entries = |folder: PathBuf| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let files = entries(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../specs")).flat_map(entries);
    // These take their steps from records, and have no bounds.
    let is_mapped =
        |path: &PathBuf| ["LeasesLog.cfg", "Paxos.cfg", "RaftSafety.cfg"].iter().any(|it| path.ends_with(it));
    let is_bounded = |path: &PathBuf| path.extension().is_some_and(|it| it == "cfg") && !is_mapped(path);
    let cfgs: Vec<_> = files.filter(is_bounded).collect();
    assert!(!cfgs.is_empty(), "no cfg in specs/*/");
    for cfg in cfgs {
        // A cfg without a spec of its name belongs to the folder's only spec.
        let specs = entries(cfg.parent().unwrap().to_owned());
        let mut specs = specs.filter(|path| path.extension().is_some_and(|extension| extension == "tla"));
        let spec = Some(cfg.with_extension("tla")).filter(|spec| spec.exists()).or_else(|| specs.next()).unwrap();
        // At their full size they take minutes in a debug build.
        let smaller = tempfile::Builder::new().suffix(".cfg").tempfile().unwrap();
        std::fs::write(
            &smaller,
            std::fs::read_to_string(&cfg)
                .unwrap()
                .replace("{tea, mug}", "{tea}")
                .replace("MaxVersion = 5", "MaxVersion = 2")
                .replace("{c1, c2}", "{c1}"),
        )
        .unwrap();
        assert!(agreed_count(&spec, smaller.path()) > 1);
    }
}

#[test]
fn constraints_bound_the_walk_and_symmetry_merges_nothing() {
    let toy = Toy::new(
        r#"EXTENDS Naturals, Sequences, TLC
CONSTANT Users
VARIABLES queue, last
Init == queue = <<>> /\ last \in Users
Push(u) == PrintT(u) /\ queue' = Append(queue, [by |-> u]) /\ UNCHANGED last
Pop == queue # <<>> /\ queue' = Tail(queue) /\ last' = Print("pop", Head(queue).by)
Next == Pop \/ \E u \in Users : Push(u)
Short == Len(queue) <= 2
Swaps == Permutations(Users)"#,
        "INIT Init\nNEXT Next\nCONSTANT Users = {a, b}\nCONSTRAINT Short\nSYMMETRY Swaps",
    );
    assert_eq!(toy_count(&toy), 14);
}

fn modular_toy() -> Toy {
    let toy = Toy::new(
        r#"EXTENDS Base \* not Missing
VARIABLE y
C == INSTANCE Counter WITH n <- y, Max <- Limit
Two == 2
Double(n) == 2 * n
Init == x = 0 /\ y = 0
Turn == C!Add(1) /\ UNCHANGED x
Next == Turn \/ (Grow /\ UNCHANGED y)
Spec == Init /\ [][Next]_<<x, y>> /\ WF_<<x, y>>(Next)
Small == y <= Limit
Seen == y
Ends == <>(y = Limit)"#,
        "SPECIFICATION Spec\nCONSTANTS Limit <- Two\n Size <- Double\n Who = w\nINVARIANT Small\nPROPERTY Ends\nVIEW Seen",
    );
    toy.module(
        "Base",
        "EXTENDS Naturals\nCONSTANTS Limit, Who\nASSUME Limit > 0\nVARIABLE x\nSize(n) == n\nGrow == x < Size(Limit) /\\ x' = x + 1",
    );
    toy.module(
        "Counter",
        "EXTENDS Naturals\nCONSTANT Max\nVARIABLE n\nAdd(k) == n + k <= Max /\\ n' = n + k\nLeft == Max - n",
    );
    toy
}

#[test]
fn extended_and_instantiated_modules_and_substitutions_work() {
    let toy = modular_toy();
    assert_eq!(toy_count(&toy), 15);
    let [embedded, tlc] = BOTH.map(|engine| {
        let mut engine = toy.open(engine).unwrap();

        let calls = [Call::plain("C!Left"), call("Size", [Value::Int(4)]), Call::plain("Limit"), Call::plain("x")];
        let values = engine.evaluate(&[vec![Value::Int(7), Value::Int(1)]], &calls).unwrap();
        assert_eq!(values, [[1, 8, 2, 7].map(Value::Int)]);
        assert!(engine.outline().operators["Turn"].is_action && engine.outline().operators["C!Add"].line == 5);
        serde_json::to_string(&crate::Outline { engine: String::new(), ..engine.outline().clone() })
    });
    assert_eq!(embedded.unwrap(), tlc.unwrap());
}

#[test]
fn a_replacement_reaches_into_an_instance_where_tlcs_does() {
    let body = "EXTENDS Naturals\nVARIABLE x\nINSTANCE Part\nFew(S) == {<<>>}\nTwo == 2\nInit == x = 0\nNext == x' = x";
    let toy = Toy::new(body, "INIT Init\nNEXT Next\nCONSTANTS Seq <- Few\nFree <- Two\nOwn <- Two");
    toy.module("Plain", "Free == 1");
    toy.module("Part", "EXTENDS Sequences, Plain\nVARIABLE x\nOwn == 1\nAll == <<<<1>> \\in Seq({1}), Free, Own>>");
    let all = |engine| toy.open(engine).unwrap().evaluate(&[vec![Value::Int(0)]], &[Call::plain("All")]).unwrap();
    assert_eq!(BOTH.map(|engine| all(engine)[0][0].to_string()), ["<<FALSE, 2, 1>>"; 2]);
}

#[test]
fn line_ends_marks_and_library_folders_change_nothing() {
    let expected = walk(&mut *modular_toy().open(EngineKind::Embedded).unwrap());
    let mut toy = modular_toy();
    for (from, to) in
        [("Toy.tla", "Toy.tla"), ("Toy.cfg", "Toy.cfg"), ("Base.tla", "Base.tla"), ("Counter.tla", "lib é/Counter.tla")]
    {
        let text = std::fs::read_to_string(toy.path(from)).unwrap();
        std::fs::remove_file(toy.path(from)).unwrap();
        toy.write(to, &format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    toy.libraries.push(toy.path("lib é"));
    for engine in BOTH {
        assert_eq!(walk(&mut *toy.open(engine).unwrap()), expected);
    }
    assert_eq!(toy.folder.path().read_dir().unwrap().count(), 4, "something was written beside the spec");
}

#[test]
fn a_pluscal_translation_works() {
    let toy = Toy::new(
        "EXTENDS Naturals\n(* 本 — *)\n(* --algorithm Race {\nvariable n = 0;\nprocess (P \\in 1..2) variable seen = 0; {\n\
         Read: seen := n;\nWrite: n := seen + 1; } } *)",
        "SPECIFICATION Spec",
    );
    let toolchain = toolchain();
    let mut translator = toolchain.command("java");
    translator.arg("-cp").arg(&toolchain.jar).args(["pcal.trans", "-nocfg", "Toy.tla"]).current_dir(&toy.folder);
    assert!(translator.output().unwrap().status.success());
    assert_eq!(toy_count(&toy), 13);
}

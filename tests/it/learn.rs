//! `learn`, on a service whose rules are known.

use serde_json::json;

use crate::support::builds::{DOCUMENT as BUILDS, builds};
use crate::support::clubs::clubs;
use crate::support::courses::courses;
use crate::support::readers::mermaid_kind;
use crate::support::shelves::{Shelves, USERS};
use crate::support::timesheets::timesheets;
use crate::support::{Project, Ran, Response, Server};

const RESET: &str = "reset = { request = 'POST /reset' }";
const ACTORS: &str = "[actors]\nann.headers.X-Key = 'key-of-ann-41f7'\nbob.headers.X-Key = 'key-of-bob-9c2e'";
const FILES: [&str; 4] = ["rules.md", "Api.tla", "Api.cfg", "tlafuzz.toml"];

fn learn(project: &Project, args: &str) -> Ran {
    project.run(&format!("learn --max-requests 5000 {args}"))
}

fn texts(project: &Project, folder: &str) -> [String; 4] {
    FILES.map(|name| project.read(&format!("{folder}/{name}")))
}

/// The sentences under an action's heading, without the counts.
fn rule(project: &Project, action: &str) -> Vec<String> {
    let page = project.read("model/rules.md");
    let section =
        page.split("\n#").find(|it| it.starts_with(&format!("## {action}\n"))).unwrap_or_else(|| panic!("{page}"));
    let sentences = section.lines().filter_map(|line| line.strip_prefix("- "));
    sentences.map(|it| it.split(" (refusals").next().unwrap().to_owned()).collect()
}

fn states(project: &Project, action: &str, words: &str) {
    let sentences = rule(project, action);
    assert!(sentences.iter().any(|it| it.contains(words)), "{words}: {sentences:#?}");
}

const LENDING: [&str; 3] = [
    "You can lend a book only when it is shelved.",
    "You can lend a book only when its shelf's owner is the caller.",
    "Afterwards it is lent.",
];

#[test]
fn a_learnt_model_states_the_rules_passes_the_service_and_catches_a_change() {
    let service = Shelves::start("");
    let project = service.project(&format!("{RESET}\n{ACTORS}"));
    learn(&project, "").exits(0).says("explain every refusal").says("tlafuzz fuzz -c model/tlafuzz.toml");
    assert_eq!(rule(&project, "LendBook"), LENDING);
    states(&project, "DeleteShelf", "Afterwards each of its books is deleted.");
    states(&project, "ListBooks", "The list shows each book of the shelf that is shelved.");
    let [page, spec, ..] = &texts(&project, "model");
    assert!(!texts(&project, "model").concat().contains("key-of-"));
    assert!(!spec.to_lowercase().contains("genre"), "it decides nothing:\n{spec}");
    for diagram in page.split("```mermaid\n").skip(1) {
        project.write("life.mmd", diagram.split("```").next().unwrap());
        assert!(mermaid_kind(&project.path("life.mmd")).starts_with("state"));
    }

    learn(&project, "").exits(2).says("--force");
    learn(&project, "--out again").exits(0);
    assert_eq!(texts(&project, "again"), texts(&project, "model"));

    let mut tlc = std::process::Command::new("java");
    tlc.args(["-cp", &std::env::var("TLA2TOOLS_JAR").unwrap(), "tlc2.TLC", "Api"]).current_dir(project.path("model"));
    let output = String::from_utf8(tlc.output().unwrap().stdout).unwrap();
    assert!(output.contains("No error has been found"), "{output}");

    let (elsewhere, config) = (Project::empty(), project.path("model/tlafuzz.toml"));
    let fuzz = |args: &str| elsewhere.fuzz(&format!("-c '{}' {args}", config.display()));
    for engine in ["embedded", "tlc"] {
        fuzz(&format!("--engine {engine} --max-requests 1500")).is_clean();
    }
    let until_found = "--engine embedded --max-requests 20000 --max-findings 1";
    service.get_flaw("lends twice");
    fuzz(until_found).finds_only("accepted_but_forbidden", "LendBook");
    service.get_flaw("total");
    let ran = fuzz(until_found).finds_only("law_violation", "listBooks");
    let replay = format!(
        "replay -c '{}' --engine embedded out/{}",
        config.display(),
        ran.findings()[0]["reproducer"].as_str().unwrap()
    );
    elsewhere.run(&replay).exits(1);
    service.fix();
    elsewhere.run(&replay).exits(0);
}

#[test]
fn flags_are_enough_and_with_no_reset_old_data_is_left_alone() {
    let service = Shelves::start("");
    let project = service.project("").with_env("ANN", "key-of-ann-41f7");
    let seeding = "[actions.Old]\nactor = 'ann'\nrequest = 'POST /shelves'\njson = { title = 'old' }";
    project.write("tlafuzz.toml", &format!("[target]\nbase_url = '{}'\n{ACTORS}\n{seeding}", service.server.url));
    project.fuzz("--max-requests 5");
    let (url, earlier) = (&service.server.url, service.server.received("").len());
    let old_ids = service.server.received("POST /shelves").len() as u64;
    assert!(old_ids > 0);
    std::fs::remove_file(project.path("tlafuzz.toml")).unwrap();

    learn(&project, &format!("-o api.yaml -u {url} {USERS}")).exits(0).says("export OTHER_USER_X_KEY=");
    assert_eq!(rule(&project, "LendBook")[0], LENDING[0]);
    let config = project.read("model/tlafuzz.toml");
    assert!(config.contains("{{ env.ANN }}") && !config.contains("key-of-"), "{config}");
    let fuzz = "-c model/tlafuzz.toml --engine embedded --max-requests 800";
    project.fuzz(&format!("{fuzz} {USERS}")).is_clean();
    let project = project.with_env("OTHER_USER_X_KEY", "key-of-bob-9c2e");
    project.fuzz(fuzz).is_clean();

    for write in service.server.received("")[earlier..].iter().filter(|it| !it.line.starts_with("GET")) {
        let ids = write.line.split(['/', '?']).filter_map(|part| part.parse::<u64>().ok());
        assert!(write.line != "POST /reset" && { ids }.all(|id| id > old_ids), "{}", write.line);
    }
}

#[test]
fn a_broken_law_is_reported_and_not_learnt_as_right() {
    let service = Shelves::start("access");
    let project = service.project(&format!("{RESET}\n{ACTORS}"));
    project.run("learn --max-requests 8000").exits(1).says("lendBook: access");
    let lending = rule(&project, "LendBook");
    assert_eq!(lending[..3], LENDING);
    assert!(lending[3].contains("`access`"), "{lending:?}");
    service.fix();
    project.fuzz("-c model/tlafuzz.toml --engine embedded --max-requests 600").is_clean();
}

#[test]
fn a_5xx_is_reported_and_is_no_refusal() {
    let service = Shelves::start("fails twice");
    let project = service.project(&format!("{RESET}\n{ACTORS}"));
    learn(&project, "").exits(1).says("error_response").says("explain every refusal");
    assert_eq!(rule(&project, "LendBook")[..3], LENDING);
}

#[test]
fn refusals_with_no_explanation_get_may_refuse_and_no_guess() {
    let service = Shelves::start("moody");
    let project = service.project(&format!("{RESET}\n{ACTORS}"));
    learn(&project, "").exits(0).says("these have `may_refuse`: LendBook.");
    let claims = rule(&project, "LendBook").into_iter().filter(|it| it.contains("only when"));
    assert_eq!(Vec::from_iter(claims), LENDING[..2]);
    project.fuzz("-c model/tlafuzz.toml --engine embedded --max-requests 700").is_clean();
}

#[test]
fn no_model_is_written_from_a_run_that_tested_nothing() {
    let service = Shelves::start("");
    let project = service.project(RESET);
    project.run("learn --max-requests 500 -H 'X-Key: key-of-nobody-77'").exits(3).says("401");
    project.run(&format!("learn --max-requests 500 --include GET {USERS}")).exits(3).says("no model");
    project.run(&format!("learn --out . --force {USERS}")).exits(2).says("would replace tlafuzz.toml");
    assert!(!project.path("model").exists());
}

#[test]
fn an_error_in_an_extended_config_names_its_own_place() {
    let project = Project::empty();
    project.write("inner/tlafuzz.toml", "extends = '../base.toml'\n[actions.A]\nrequest = 'GET /'");
    let doctor = |base: &str| {
        project.write("base.toml", base);
        project.run("doctor --offline -c inner/tlafuzz.toml")
    };
    project.run("doctor --offline -c inner/tlafuzz.toml").exits(2).says("tlafuzz.toml:1").says("base.toml");
    doctor("[target]\nbase_url = 'http://127.0.0.1:1'").exits(0);
    doctor("[target]\n\nbase_ur = ''").exits(2).says("base.toml:3: unknown key");
    doctor("[target]\nbase_url = '{{ nothing }}'").exits(2).says("base.toml:2").says("`nothing`");
    doctor("extends = 'inner/tlafuzz.toml'").exits(2).says("cannot extend another");
    project.write("inner/tlafuzz.toml", "extends = '../base.toml'\ntarget.start = 'true'");
    doctor("").exits(2).says("`target.start` belongs in the config that is extended");
}

#[test]
fn learning_from_a_config_that_extends_keeps_what_that_one_adds() {
    let service = Shelves::start("");
    let project = service.project(RESET).with_env("BOB", "key-of-bob-9c2e");
    let own = |key: &str| {
        let waiver = "[[waive]]\nkind = 'timeout'\nreason = 'the disk is slow'";
        project.write("own.toml", &format!("extends = 'tlafuzz.toml'\nactors.bob.headers.X-Key = '{key}'\n{waiver}"));
        project.run("learn -c own.toml --max-requests 2000")
    };
    own("key-of-bob-9c2e").exits(2).says("gives an actor a secret");
    own("{{ env.BOB }}").exits(0);
    let config = project.read("model/tlafuzz.toml");
    assert!(config.contains("[[waive]]") && config.contains("the disk is slow"), "{config}");
    project.fuzz("-c model/tlafuzz.toml --engine embedded --max-requests 300").is_clean();
}

/// Jars of coins, from which none can be taken when they are empty.
fn jars(capacity: u64) -> (Server, Project) {
    const DOCUMENT: &str = "openapi: 3.0.3
info: { title: Jars, version: '1' }
paths:
  /jars: { post: { responses: { 201: { description: made } } } }
  /jars/{id}:
    parameters: &id [{ name: id, in: path, required: true, schema: { type: integer } }]
    get: &answers { responses: { 200: { description: the jar } } }
  /jars/{id}/fill: { parameters: *id, post: *answers }
  /jars/{id}/tap: { parameters: *id, post: *answers }";
    let mut jars = Vec::new();
    let server = Server::start(move |request| {
        let parts = Vec::from_iter(request.line.split('/').skip(1));
        let id = parts.get(1).and_then(|id| id.parse::<usize>().ok()).filter(|id| (1..=jars.len()).contains(id));
        match (&parts[..], id) {
            (["reset"], _) => jars.clear(),
            (["jars"], _) => {
                jars.push(0);
                return Response::json(201, json!({"id": jars.len(), "coins": 0}));
            }
            (_, None) => return Response::status(404),
            ([_, _], _) => {}
            ([.., "fill"], Some(id)) if jars[id - 1] < capacity => jars[id - 1] += 1,
            ([.., "tap"], Some(id)) if jars[id - 1] > 0 => jars[id - 1] -= 1,
            _ => return Response::status(409),
        }
        Response::json(200, json!({"id": id, "coins": id.map(|id| jars[id - 1])}))
    });
    let project = Project::empty();
    project.write("api.yaml", DOCUMENT);
    project.write("tlafuzz.toml", &format!("[target]\nbase_url = '{}'\nopenapi = 'api.yaml'\n{RESET}", server.url));
    (server, project)
}

#[test]
fn a_limit_of_the_service_is_a_guard_and_a_count_with_no_end_is_a_constraint() {
    for (capacity, is_limited) in [(2, true), (u64::MAX, false)] {
        let (_server, project) = jars(capacity);
        learn(&project, "").exits(0).says("explain every refusal");
        let [page, _, cfg, _] = texts(&project, "model");
        let is_about_coins =
            |action| rule(&project, action).iter().any(|it| it.contains("only when") && it.contains("coins"));
        assert_eq!([is_about_coins("TapJar"), is_about_coins("FillJar")], [true, is_limited], "{page}");
        assert_eq!(cfg.contains("CONSTRAINT"), !is_limited, "{cfg}");
    }
}

#[test]
fn it_learns_a_soft_delete_a_limit_in_a_field_and_a_move_that_few_cases_allow() {
    for seed in 1..=3 {
        let (_server, project) = courses();
        project.run(&format!("learn --max-requests 10000 --seed {seed}")).exits(0).says("explain every refusal");

        states(&project, "DeletePupil", "Afterwards its `deletedAt` is set.");
        states(&project, "GraduatePupil", "only when its `deletedAt` is not set.");
        states(
            &project,
            "CreatePupil",
            "pupils of the course whose `deletedAt` is not set is below the course's `capacity`.",
        );
        // Its title can change only in a draft.
        states(&project, "SetCourseClosed", "only when it is open.");
        states(&project, "SetCourseClosed", "`level` is expert");
        project.fuzz("-c model/tlafuzz.toml --engine tlc --max-requests 1000").is_clean();
    }
}

#[test]
fn it_learns_memberships_a_step_for_each_user_once_and_a_reference_that_is_cleared() {
    let (_server, project) = clubs();
    project.run("learn --max-requests 5000").exits(0).says("explain every refusal");
    let page = project.read("model/rules.md");
    assert!(!page.contains("Untested"), "{page}");
    states(&project, "EndorseClub", "only when the caller is in its set of members.");
    states(&project, "EndorseClub", "only when the caller is not in its set of callers of EndorseClub.");
    states(&project, "SetRoomNoClub", "Afterwards its club is not set.");
    states(&project, "DeleteClub", "only when there is no room whose club is this club.");
    project.fuzz("-c model/tlafuzz.toml --engine tlc --max-requests 1000").is_clean();
}

#[test]
fn no_guard_rests_on_things_that_come_and_go_unseen() {
    let (_server, project) = timesheets();
    project.run("learn --max-requests 2000").exits(0).says("these have `may_refuse`: RemoveTaskEntries, DeleteEntry.");
    states(&project, "DeleteEntry", "only when it exists.");
    assert_eq!(
        rule(&project, "RemoveTaskEntries"),
        ["It may also be refused for a reason that the model does not know."]
    );
    project.fuzz("-c model/tlafuzz.toml --engine embedded --max-requests 700").is_clean();
}

fn project_of_builds(server: &Server, document: &str, rest: &str) -> Project {
    let config = format!("[target]\nbase_url = '{}'\nopenapi = 'api.yaml'\n{RESET}\n{rest}", server.url);
    let project = Project::empty().with_config(&config);
    project.write("api.yaml", document);
    project
}

#[test]
fn a_nested_state_a_unique_name_and_a_limit_behind_a_list_are_learnt() {
    let server = builds("", 100);
    let project = project_of_builds(&server, BUILDS, "[detect]\nlaw_violation = false");
    learn(&project, "").exits(0);
    states(&project, "SetBuildDone", "only when it is In Progress");
    states(&project, "CreateBuildWithSameName", "only when the other build is deleted");
    states(&project, "TakeRunner", "its `busy` is below its `capacity`");
    assert!(project.read("model/rules.md").lines().nth(2).unwrap().contains("passed its trial"));
    project.campaign("fuzz -c model/tlafuzz.toml --seed 7 --max-requests 2000").is_clean();
}

#[test]
fn the_config_gives_the_states_that_the_document_lacks() {
    let (server, document) = (builds("", 100), BUILDS.replace(", enum: [Queued, In Progress, Done]", ""));
    let table = "[resources.build]\nstate = 'state.type'\nstates = ['In Progress', 'Done']";
    let project = project_of_builds(&server, &document, &format!("[detect]\nlaw_violation = false\n{table}"));
    learn(&project, "--include /builds").exits(0);
    states(&project, "SetBuildDone", "only when it is In Progress");
}

#[test]
fn learning_again_keeps_waivers_and_renames_and_a_starved_model_is_a_draft() {
    let server = builds("", 100);
    let project = project_of_builds(&server, BUILDS, "[detect]\nlaw_violation = false");
    let earlier = "[[waive]]\nkind = 'timeout'\nreason = 'slow disk'\n[detect.renamed]\nGetBuild = 'ReadBuild'";
    project.write("model/tlafuzz.toml", earlier);
    project.run("learn --force --max-requests 300").exits(0).says("This is a draft");
    assert!(project.read("model/rules.md").lines().nth(2).unwrap().contains("This is a draft"));
    let config = project.read("model/tlafuzz.toml");
    assert!(config.contains("slow disk") && config.contains("ReadBuild"), "{config}");
}

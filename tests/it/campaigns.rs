//! Stopping, resuming and merging campaigns.

use std::collections::BTreeSet;
use std::process::Command;

use rand::{RngExt, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::dials::{Dials, files, number, of_findings, summary};
use crate::support::{Background, Project, Ran};

fn terminate(campaign: Background) -> Ran {
    kill_process(Pid::from_child(&campaign.child), Signal::TERM).unwrap();
    campaign.wait()
}

fn printed_ids(output: &str) -> BTreeSet<String> {
    let id = regex::Regex::new(r"  ([0-9a-f]{12})\s").unwrap();
    id.captures_iter(output).map(|found| found[1].to_owned()).collect()
}

#[track_caller]
fn assert_whole(project: &Project, printed: &BTreeSet<String>) {
    let (written, summary) = (files(project, "out"), summary(project, "out"));
    for (name, text) in &written {
        if name.ends_with(".json") {
            serde_json::from_str::<Value>(text).expect(name);
        } else if name.ends_with(".jsonl") {
            text.lines().for_each(|line| drop(serde_json::from_str::<Value>(line).expect(name)));
        }
        if name.ends_with(".json") && (name.starts_with("out/corpus/") || name.starts_with("out/findings/")) {
            assert!(name.ends_with(&format!("/{}.json", hex::encode(Sha256::digest(text)))), "{name}");
        }
    }
    assert!(printed.is_subset(&of_findings(&summary, "id")), "{printed:?} are not all in {summary}");
    assert!(of_findings(&summary, "reproducer").iter().all(|name| written.contains_key(&format!("out/{name}"))));
}

#[test]
fn twenty_kills_lose_no_printed_finding_and_tear_no_file() {
    let (dials, mut rng) = (Dials::start(true), rand_chacha::ChaCha8Rng::seed_from_u64(4));
    let (project, mut printed, mut counts) = (&dials.project, BTreeSet::new(), [0; 3]);
    for _ in 0..20 {
        let moment = dials.served() + rng.random_range(0..1_000);
        let mut campaign = Background::start(project, "fuzz --seed 1 --out out --resume");
        campaign.until("its moment", |_| (dials.served() >= moment).then_some(()));
        campaign.child.kill().unwrap();
        let killed = campaign.wait();
        assert_eq!(killed.mentions("rebuilt"), 0, "{}", killed.output);
        printed.extend(printed_ids(&killed.output));
        assert_whole(project, &printed);
        let now = ["/requests", "/traces", "/model/states"].map(|it| number(&summary(project, "out"), it));
        assert!(now.iter().zip(counts).all(|(now, before)| *now >= before), "{counts:?} fell to {now:?}");
        counts = now;
    }
    assert!(printed.len() >= 3, "only {printed:?} were at stake");
    project.run("fuzz --out out --resume --iterations 1").exits(1).says("Resuming after");
    assert_whole(project, &printed);
    assert!(!files(project, "out").keys().any(|name| name.ends_with("draft")));
    let last = summary(project, "out");
    assert_eq!(of_findings(&last, "action").len(), of_findings(&last, "id").len(), "a bug has two entries: {last}");
}

#[test]
fn a_resumed_campaign_goes_on_with_its_counts_coverage_and_settings() {
    let dials = Dials::start(false);
    let first = dials.project.fuzz("--max-requests 100 --max-steps 12 --min-states 5").is_clean();
    dials.project.run("fuzz --out out --resume --max-requests 400").exits(0).says("seed 1 ");
    let second = summary(&dials.project, "out");
    assert!((400..410).contains(&number(&second, "/requests")) && dials.served() < 420, "{second}");
    assert!(number(&second, "/model/states") > first.count("/model/states"));
    let settings: Value = serde_json::from_str(&dials.project.read("out/settings.json")).unwrap();
    assert_eq!([number(&settings, "/fuzz/max_steps"), number(&settings, "/min_states")], [12, 5]);
}

#[test]
fn a_limit_that_was_reached_is_granted_again_only_if_the_campaign_had_finished() {
    let Dials { project, .. } = &Dials::start(false);
    project.fuzz("--iterations 2").is_clean();
    project.write("out/summary.json", &project.read("out/summary.json").replace("\"iterations\"", "\"running\""));
    for traces in [2, 4] {
        project.run("fuzz --out out --resume --iterations 2").exits(0);
        assert_eq!(summary(project, "out")["traces"], traces);
    }
}

#[test]
fn a_folder_is_never_overwritten_and_sigterm_finishes_cleanly() {
    let dials = Dials::start(false);
    let mut campaign = Background::start(&dials.project, "fuzz --seed 1 --out out");
    campaign.until("some traces", |_| (dials.served() > 300).then_some(()));
    dials.project.run("fuzz --out out --resume").exits(2).says("another campaign is running");
    terminate(campaign).exits(0).says("reached");
    assert_eq!(summary(&dials.project, "out")["stopped_by"], "signal");
    let before = files(&dials.project, "out");
    dials.project.run("fuzz --out out").exits(2).says("holds an earlier campaign").says("--resume");
    assert_eq!(files(&dials.project, "out"), before);
}

#[test]
fn a_full_disk_ends_the_campaign_clearly_and_it_resumes() {
    let Dials { project, .. } = &Dials::start(true);
    let script = "trap '' XFSZ; ulimit -f 7; exec \"$0\" fuzz --seed 1 --max-requests 5000 --out out";
    let mut limited = Command::new("bash");
    limited.args(["-c", script, env!("CARGO_BIN_EXE_tlafuzz")]).current_dir(project.path(""));
    let ended = limited.env("NO_COLOR", "1").output().unwrap();
    let output = String::from_utf8([ended.stdout, ended.stderr].concat()).unwrap();
    let printed = printed_ids(&output);
    let ran = Ran { code: ended.status.code(), output, summary: Value::Null };
    ran.exits(if printed.is_empty() { 3 } else { 1 }).says("cannot write").says("--resume");
    assert_whole(project, &printed);
    project.run("fuzz --out out --resume --iterations 12").exits(1);
    assert_whole(project, &printed);
}

#[test]
fn coverage_is_rebuilt_after_a_change_of_spec_or_damage_to_the_graph() {
    let Dials { project, .. } = &Dials::start(false);
    let states = project.fuzz("--iterations 4").count("/model/states");
    let rebuilds = |reason: &str| {
        let traces = number(&summary(project, "out"), "/traces") + files(project, "out/corpus").len() as u64;
        project.run(&format!("fuzz --out out --resume --iterations {traces}")).exits(0).says(reason).says("rebuilt");
        assert_eq!(summary(project, "out")["model"]["states"], states);
    };
    project.write("Toy.tla", &project.read("Toy.tla").replace("< 9", "<= 8"));
    rebuilds("Toy.tla changed");
    files(project, "out/state").keys().for_each(|part| project.write(part, ""));
    rebuilds(".jsonl is damaged");
}

#[test]
fn a_campaign_stops_after_a_stretch_with_nothing_new() {
    let server = crate::support::lamp::server(|_, sound| sound);
    let ran = crate::support::lamp::project(&server, "").fuzz("--stall 200ms").is_clean();
    assert_eq!(ran.summary["stopped_by"], "stall");
}

#[test]
fn a_target_that_goes_away_is_waited_for() {
    let project = Project::example("shop");
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let serve = || Background::start(&project, &format!("demo --serve --bugs none --port {port}"));
    let traces = || number(&summary(&project, "out"), "/traces");
    let shop = serve();
    let args = format!("fuzz --seed 1 --engine embedded --out out --base-url http://127.0.0.1:{port}");
    let mut campaign = Background::start(&project, &args);
    campaign.until("a trace", |_| (traces() > 0).then_some(()));
    drop(shop);
    let elapsed = || summary(&project, "out")["elapsed_s"].as_f64().unwrap();
    let gone_at = elapsed();
    campaign.until("a checkpoint without the target", |_| (elapsed() > gone_at).then_some(()));
    let (before, _shop) = (traces(), serve());
    campaign.until("further traces", |_| (traces() > before + 2).then_some(()));
    terminate(campaign);
    assert_eq!(summary(&project, "out")["stopped_by"], "signal");
}

#[test]
fn merged_shards_add_up_and_list_each_bug_once() {
    let Dials { project, .. } = &Dials::start(true);
    let shards = [0, 1].map(|index| {
        project.run(&format!("fuzz --seed 1 --max-requests 300 --shard {index}/2 --out s{index}")).exits(1);
        summary(project, &format!("s{index}"))
    });
    let merged = project.campaign("merge s0 s1 ./s0").exits(1);
    assert_eq!(merged.count("/requests"), shards.iter().map(|shard| number(shard, "/requests")).sum::<u64>());
    assert!(shards.iter().all(|shard| merged.count("/model/states") > number(shard, "/model/states")));
    let actions = &of_findings(&shards[0], "action") | &of_findings(&shards[1], "action");
    assert_eq!([merged.findings().len(), files(project, "out/findings").len()], [actions.len(); 2]);
    assert_whole(project, &of_findings(&shards[1], "id"));
    project.run("replay out/findings").exits(1).says("0 pass");

    let reproducer = of_findings(&shards[0], "reproducer").pop_first().unwrap();
    project.write(&format!("s0/{reproducer}"), "{");
    assert_eq!(project.campaign("merge s0 s1").exits(1).says(&reproducer).findings().len(), actions.len());

    // Nor does a shard that has lost its settings lose its findings.
    let met = |ran: &Ran| ran.findings().iter().map(|finding| number(finding, "/count")).sum::<u64>();
    project.write("s0/settings.json", "{");
    let damaged = project.campaign("merge s0 s1").says("s0/settings.json");
    assert_eq!((damaged.count("/requests"), met(&damaged)), (merged.count("/requests"), met(&merged)));
    project.campaign("merge s0").exits(2).says("s0/settings.json");
}

#[test]
fn a_merge_names_each_shard_that_is_missing_doubled_cut_short_or_untested() {
    let dials = Dials::start(false);
    let project = &dials.project;
    let shard = |flags: &str| project.run(&format!("fuzz --seed 1 --iterations 3 {flags}"));
    shard("--shard 0/2 --out s0").exits(0);
    shard("--shard 1/2 --out s1").exits(0);
    assert_eq!(project.campaign("merge s0 s1").exits(0).summary["warnings"], serde_json::json!([]));
    project.campaign("merge s0 s1 --min-states 9999").exits(3);
    project.campaign("merge s0").exits(3).says("shard 1/2 is missing");
    assert!(project.campaign("merge s0 gone").exits(3).says("gone holds no campaign").count("/requests") > 0);
    project.campaign("merge gone").exits(2);
    shard("--shard 1/2 --min-states 9999 --out few").exits(3);
    project.campaign("merge s0 few").exits(3).says("the campaign in few is no pass");
    project.campaign("merge s0 s1 few").exits(3).says("shard 1/2 appears twice, in s1 and few");
    project.write("s1/timeline.json", "{");
    project.campaign("merge s0 s1").exits(3).says("s1/timeline.json");
    let failing = crate::support::Server::start(|_| crate::support::Response::status(404));
    shard(&format!("--shard 1/2 --out failed --base-url {}", failing.url)).exits(3);
    project.campaign("merge s0 failed").exits(3).says("the campaign in failed failed");
    let (before, mut cut) = (dials.served(), Background::start(project, "fuzz --time 1h --shard 1/2 --out cut"));
    cut.until("some traces", |_| (dials.served() > before + 100).then_some(()));
    terminate(cut);
    project.campaign("merge s0 cut").exits(3).says("the campaign in cut was cut short");
}

#[test]
fn a_shard_that_is_started_twice_does_its_work_once() {
    let dials = Dials::start(false);
    let command = "fuzz --seed 1 --max-requests 600 --min-states 9999 --shard 0/2 --out out --resume";
    let both = [(); 2].map(|()| Background::start(&dials.project, command)).map(|it| it.wait().exits(3));
    assert_eq!(both.iter().map(|it| it.mentions("has finished already")).sum::<usize>(), 1);
    assert!((600..620).contains(&dials.served()), "{}", dials.served());
    dials.project.run(&command.replace("600", "700")).exits(3).says("Resuming");
    assert!((700..740).contains(&dials.served()), "{}", dials.served());
}

/// The fixture is never regenerated: it stands for the folders that users already have.
#[test]
fn a_version_1_folder_can_be_merged_replayed_and_resumed() {
    let project = Project::example("shop").with_env("SHOP_BUGS", "last-unit");
    std::os::unix::fs::symlink(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/fixtures/campaign-v1"),
        project.path("v1"),
    )
    .unwrap();
    let merged = project.campaign("merge v1").finds_only("refused_but_allowed", "AddToCart");
    assert_eq!(["/requests", "/model/states", "/model/transitions"].map(|it| merged.count(it)), [23, 7, 22]);
    project.run("replay --engine embedded v1").exits(1).says("1 passed, 1 failed");
    project.run("fuzz --engine embedded --out out --resume --iterations 2").exits(1).says("Resuming after 23");
}

//! `compare`, on two versions of a service that differ in their ids, their addresses and their noise.

use crate::support::builds::{DOCUMENT, OLD_BUILD, builds};
use crate::support::{Project, Ran, Server};

const RESET: &str = "reset = { request = 'POST /reset' }";

struct Versions {
    servers: [Server; 2],
    project: Project,
}

impl Versions {
    fn new(change: &'static str, reset: &str) -> Self {
        let (servers, project) = ([builds("", 100), builds(change, 5_000)], Project::empty());
        for (name, server) in ["old", "new"].iter().zip(&servers) {
            let config = format!("[target]\nbase_url = '{}'\nopenapi = '{name}.yaml'\n{reset}\n", server.url);
            project.write(&format!("{name}.toml"), &config);
            project.write(&format!("{name}.yaml"), DOCUMENT);
        }
        Self { servers, project }
    }

    fn compare(&self, args: &str) -> Ran {
        self.project.campaign(&format!("compare --old old.toml --new new.toml --seed 1 --max-requests 3000 {args}"))
    }
}

#[test]
fn ids_addresses_and_noise_are_no_change() {
    let versions = Versions::new("", RESET);
    let ran = versions.compare("").is_clean();
    let [old, new] = versions.servers.each_ref().map(|it| it.received("").len() as u64);
    assert!(new > 1_000 && (old + new).abs_diff(ran.count("/requests")) < 200, "{old} and {new}");
    versions.project.campaign("compare --old old.toml --new old.toml --seed 1 --max-requests 1000").is_clean();
}

#[test]
fn a_change_is_shrunk_shown_from_both_sides_and_replayed() {
    let table = [
        ("shortcut", "the old version gives 409, and the new one 200", 2),
        ("no-delete", "the old version gives 404, and the new one 200", 3),
        ("newest-first", "the body is in a different order", 3),
    ];
    for (change, words, steps) in table {
        let versions = Versions::new(change, RESET);
        let ran = versions.compare("").exits(1).says(words).says("tlafuzz replay --old old.toml --new new.toml");
        let [finding] = ran.findings() else { panic!("{change}: {:#?}", ran.findings()) };
        assert_eq!((&finding["kind"], &finding["steps"]), (&"behaviour_change".into(), &steps.into()), "{change}");
        let (project, page) = (&versions.project, versions.project.read("out/report.html"));
        assert!(page.contains("<h4>the old version</h4>") && page.contains("<h4>the new version</h4>"));
        project.run("replay --old old.toml --new new.toml out/findings").exits(1);
        project.run("replay --old old.toml --new old.toml out/findings").exits(0);
        project.run("replay -c new.toml out/findings").exits(3).says("needs --old and --new");
    }
}

#[test]
fn a_baseline_or_a_waiver_of_the_new_version_accepts_a_change() {
    let versions = Versions::new("shortcut", RESET);
    versions.compare("").exits(1);
    let project = &versions.project;
    project.write("baseline.json", &project.read("out/summary.json"));
    versions.compare("--baseline baseline.json").exits(0);
    let waiver = "[[waive]]\nkind = 'behaviour_change'\naction = 'setBuildState'\nreason = 'meant'";
    project.write("new.toml", &(project.read("new.toml") + waiver));
    assert_eq!(versions.compare("").exits(0).findings()[0]["waived"], "meant");
}

#[test]
fn added_fields_and_operations_do_not_fail() {
    let versions = Versions::new("added-field", RESET);
    versions.project.write("new.yaml", &format!("{DOCUMENT}  /stats:\n    get:\n      responses: {{}}\n"));
    let ran = versions.compare("").exits(0).says("`priority` is new");
    let messages = Vec::from_iter(ran.findings().iter().map(|it| it["message"].as_str().unwrap()));
    assert!(messages.len() == 2 && messages.contains(&"the operation GET /stats is new"), "{messages:#?}");
    assert!(ran.findings().iter().all(|it| it["severity"] == "info"));
}

#[test]
fn with_no_reset_neither_version_loses_what_was_there() {
    for (change, exit) in [("", 0), ("shortcut", 1)] {
        let versions = Versions::new(change, "");
        let [old, new] = versions.servers.each_ref().map(|it| &it.url);
        let args = format!("compare --old {old} --new {new} -o old.yaml --seed 1 --max-requests 2000");
        versions.project.campaign(&args).exits(exit);
        for server in &versions.servers {
            assert!(!server.received("DELETE /builds/").is_empty());
            let is_old = |line: &str| line.split('/').nth(2) == Some(&OLD_BUILD.to_string());
            assert!(server.received("").iter().all(|it| it.line.starts_with("GET") || !is_old(&it.line)));
        }
    }
}

#[test]
fn versions_that_cannot_be_held_to_the_same_rules_are_refused() {
    let table = [
        ("new.toml", RESET, "", "has no reset that puts the data back"),
        ("new.toml", RESET, &format!("{RESET}\ninclude = ['/runners']"), "only the old version's config includes"),
        ("old.toml", RESET, &format!("{RESET}\n[actors]\nann.bearer = 'a'"), "has no actor `ann`"),
    ];
    for (file, from, to, words) in table {
        let Versions { servers, project } = Versions::new("", RESET);
        project.edited(file, from, to).run("compare --old old.toml --new new.toml --iterations 1").exits(2).says(words);
        assert!(servers.iter().all(|it| it.received("").is_empty()));
    }
}

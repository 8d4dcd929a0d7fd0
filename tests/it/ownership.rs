//! With no reset, no command changes a row that it did not make, whatever the service's ways are.

use std::ops::Range;

use crate::support::commons::Commons;
use crate::support::project::Project;

/// `OWNERSHIP_SEED=100` tries other services.
fn spares_the_rows_of_others(seeds: Range<u64>) {
    let first = std::env::var("OWNERSHIP_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in seeds.map(|seed| first + seed) {
        let (commons, project) = (Commons::start(seed), Project::empty());
        project.write("api.json", &commons.state.lock().unwrap().document().to_string());
        let target = format!("base_url = '{}'\nopenapi = 'api.json'", commons.server.url);
        project.write("tlafuzz.toml", &format!("[target]\n{target}\n[detect]\nmax_write_delay_ms = 50"));
        let mut output = String::new();
        for command in [
            "explore --max-requests 700",
            "fuzz --max-requests 900 --concurrency 2",
            "learn --max-requests 5000",
            "fuzz -c model/tlafuzz.toml --engine embedded --max-requests 500 --concurrency 2",
        ] {
            let ran = project.run(&format!("{command} --seed {seed}"));
            let state = &mut *commons.state.lock().unwrap();
            output += &ran.output;
            if command.starts_with("learn") {
                output += &project.read("model/rules.md");
            }
            let context = format!("seed {seed}, {command}\n{}\n{output}", state.ways());
            assert_eq!(state.damage, [""; 0], "{context}");
            assert!(std::mem::take(&mut state.own_writes).iter().all(|count| *count > 0), "{context}");
            // No read shows the references, so a learnt model may be wrong about what goes with a deleted row.
            let is_learnt = command.contains("model/");
            assert!(ran.code == Some(0) || is_learnt && ran.code == Some(1), "{context}");
            assert_eq!(ran.mentions("law_violation"), 0, "{context}");
        }
    }
}

#[test]
fn generated_services_lose_nothing() {
    spares_the_rows_of_others(0..5);
}

#[test]
fn more_generated_services_lose_nothing() {
    spares_the_rows_of_others(5..10);
}

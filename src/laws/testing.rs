//! Runs a few steps against the notes service, to test one law.

use base::threads::lock;
use itertools::Itertools;

use crate::api::{STALE, VERSION};
use crate::drivers::Record;
use crate::oracle::Run;
use crate::run::Runner;
use crate::testing::notes::Notes;
use crate::trace::{ACTOR, Fault, Input, NEW, Outcome, Step, Together, VIA};

/// Ann's two folders. The second has `note3`, and the first has the others, of which `note2` and `note4` are alike.
const PRELUDE: &str = r#"POST folders folder1 {"title": "folder 1"}; POST folders folder2 {"title": "folder 2"};
    POST notes note1 {"title": "first 1", "text": "some text 1", "color": "red"};
    POST notes note2 {"title": "second 2", "text": "some text 2", "color": "blue"};
    POST notes note3 folder2 {"title": "third 3"};
    POST notes note4 {"title": "fourth 4", "text": "some text 4", "color": "blue"}"#;

/// `[bob] METHOD what [words] [body]`, where `what` is an entity or a collection.
fn step(text: &str) -> Step {
    let (words, body) = text.split_at(text.find('{').unwrap_or(text.len()));
    let (actor, words) = words.trim().strip_prefix("bob").map_or(("ann", words), |rest| ("bob", rest));
    let [method, what, words @ ..] = &words.split_whitespace().collect_vec()[..] else { panic!("{text}") };
    let (noun, mut input) = (what.trim_end_matches(char::is_numeric), Input::default());
    if !body.is_empty() {
        (input.media, input.body) = (Some("application/json".to_owned()), serde_json::from_str(body).unwrap());
    }
    if *method == "PATCH" && words.contains(&"stale") {
        input.headers.insert("If-Match".to_owned(), "*".into());
    }
    let mut args = vec![
        (ACTOR, actor),
        if noun.starts_with("note") && noun != *what { ("note_id", what) } else { ("folder_id", "folder1") },
    ];
    args.truncate(if noun == "folders" { 1 } else { 2 });
    args.extend((*method == "POST").then(|| (NEW, words.first().copied().unwrap_or("note9"))));
    args.extend(words.iter().filter_map(|word| match *word {
        "folder2" if noun == "notes" => Some(("folder_id", *word)),
        "via" => Some((VIA, "folder2")),
        "stale" => Some((VERSION, STALE)),
        _ => None,
    }));
    let step = Step {
        input: Some(input.into()),
        check: true,
        ..Step::new(format!("{method} {noun}").into(), Default::default())
    };
    args.into_iter().fold(step, |step, (name, value)| step.with_argument(name, value))
}

/// Groups are parted by `;`, and their members by ` + `.
pub fn run(notes: &Notes, script: &str) -> Run {
    let bug = lock(&notes.store).bug;
    let mut runner = Runner::open(&notes.setup, 0).unwrap();
    let mut run = runner.begin().unwrap();
    for text in PRELUDE.split(';') {
        assert!(runner.step(&mut run, Step { check: false, ..step(text) }, 0).unwrap(), "{text}");
    }
    for group in script.split(';').map(str::trim) {
        if group == "restart" {
            let restart = Step { check: true, ..Step::inject(Fault::Restart) };
            runner.read_before(&run, &restart).unwrap();
            lock(&notes.store)
                .rows
                .values_mut()
                .filter(|_| bug == "unflushed")
                .for_each(|row| row.fields = row.first.clone());
            run.records.push(Record::new(restart, Outcome::Ok));
            runner.read_after(&mut run, 1).unwrap();
        } else {
            let together = Some(Together { group: 1, delay_us: 0 });
            let steps = group.split(" + ").map(|text| Step { together, ..step(text) }).collect_vec();
            assert!(runner.group(&mut run, &steps, 0).unwrap(), "{group}");
        }
    }
    runner.finish(&mut run).unwrap();
    run
}

/// The script puts the law to the test and passes it, and with the bug breaks that law and no other.
#[track_caller]
pub fn is_caught(law: &str, bug: &'static str, script: &str) {
    let [sound, buggy] = ["", bug].map(|bug| run(&Notes::new(bug, true), script));
    assert!(sound.laws_tested.iter().any(|(.., tested)| *tested == law), "{:?}", sound.laws_tested);
    assert_eq!(sound.failures.iter().map(|failure| &failure.message).collect_vec(), [""; 0]);
    let broken = buggy.failures.iter().filter_map(|failure| Some(failure.law.as_ref()?.law.name));
    assert_eq!(broken.dedup().collect_vec(), [law], "{:?}", buggy.failures.iter().map(|it| &it.message).collect_vec());
}

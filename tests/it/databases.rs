//! Going back by snapshots of PostgreSQL and SQLite, under an application that stays connected.

use crate::support::{Project, lamp};
use itertools::Itertools;
use rusqlite::Connection;
use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};

use crate::dials::files;
use crate::support::binder::{Binder, EXPLORE};
use crate::support::postgres::{CLUSTER, PASSWORD, PASSWORD_IN_URL, psql};
use crate::support::{Background, Ran, eventually};

const WAL: &str = "PRAGMA page_size = 1024; PRAGMA journal_mode = WAL";
const FUZZ: &str = "fuzz --seed 1 --iterations 12 --max-steps 8";

fn on_each_database() -> [Binder; 2] {
    [Binder::on_postgres("owner", ""), Binder::on_sqlite(WAL)]
}

#[test]
fn explore_branches_on_postgres() {
    Binder::on_postgres("owner", "").assert_branches();
}

#[test]
fn explore_branches_on_sqlite_with_either_journal() {
    Binder::on_sqlite("").assert_branches();
    Binder::on_sqlite(WAL).assert_branches();
}

#[test]
fn every_trace_of_fuzz_starts_from_the_seeded_rows_and_sequences() {
    for binder in on_each_database() {
        binder.leaves_no_mark(FUZZ).is_clean();
        let journal = binder.journal();
        let traces = Vec::from_iter(journal.chunk_by(|_, next| next.line != "POST /begin"));
        assert_eq!(traces.len(), 12);
        assert!(traces.iter().all(|trace| trace[0].before == journal[0].before));
        let first_folders = traces.iter().filter_map(|trace| trace.iter().find(|entry| entry.line == "POST /folders"));
        let ids = Vec::from_iter(first_folders.map(|entry| &entry.body["id"]));
        assert!(ids.len() > 1 && ids.iter().all(|id| **id == 3), "{ids:?}");
    }
}

/// A run whose last write has changed the database and is not answered yet, and the rows from before it.
fn caught_writing(binder: &Binder, command: &str) -> (Background, Vec<String>) {
    let found = binder.dump();
    let mut running = Background::start(&binder.project, command);
    running.until("a note is pinned", |_| binder.project.path("waiting").exists().then_some(()));
    assert_ne!(binder.dump(), found);
    (running, found)
}

/// The files and folders of the snapshots on disk.
fn kept(binder: &Binder) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(binder.project.path("state/tlafuzz/snapshots")).min_depth(1);
    entries.into_iter().map(|entry| entry.unwrap().into_path()).collect()
}

/// Kills a run in the middle of a write, and waits until its watcher is done. Gives the rows from before the run.
fn killed(binder: &Binder) -> Vec<String> {
    let (running, found) = caught_writing(binder, "fuzz --seed 1 --time 3m --out night");
    drop(running);
    binder.project.write("go-on", "");
    let last_seen = kept(binder).into_iter().find(|path| path.ends_with("last-seen")).unwrap();
    eventually("the watcher's end", || std::fs::File::open(&last_seen).unwrap().try_lock().ok());
    found
}

#[test]
fn a_signal_leaves_the_database_as_it_was_found() {
    let (explore, fuzz) = ("explore --seed 1", "fuzz --seed 1 --time 3m");
    let endings =
        [(explore, &[Signal::INT][..]), (fuzz, &[Signal::TERM]), (fuzz, &[Signal::HUP, Signal::HUP, Signal::TERM])];
    for (command, signals) in endings {
        for binder in on_each_database() {
            let binder = binder.with_env("ON_PIN", "wait");
            let (running, found) = caught_writing(&binder, command);
            signals.iter().for_each(|signal| kill_process(Pid::from_child(&running.child), *signal).unwrap());
            binder.project.write("go-on", "");
            running.wait().exits(0);
            assert_eq!((binder.dump(), kept(&binder)), (found, Vec::new()));
        }
    }
}

#[test]
fn the_run_after_a_kill_puts_the_rows_back() {
    for binder in on_each_database() {
        let binder = binder.with_env("ON_PIN", "wait");
        let found = killed(&binder);
        assert!(kept(&binder).iter().all(|path| path.metadata().unwrap().permissions().mode() & 0o077 == 0));
        binder.project.run("fuzz --resume --out night --iterations 20").exits(0).says("it is now restored");
        assert_eq!((binder.dump(), kept(&binder)), (found, Vec::new()));
        assert_eq!(std::fs::read_dir(binder.project.path("tmp")).unwrap().count(), 0, "a data folder is left");
    }
}

#[test]
fn after_work_on_the_database_the_user_chooses() {
    for choice in ["restore", "discard"] {
        for binder in on_each_database() {
            let binder = binder.with_env("ON_PIN", "wait");
            let found = killed(&binder);
            binder.execute("INSERT INTO folders VALUES (500)");
            let (worked_on, command) = (binder.dump(), format!("snapshot {choice} -c tlafuzz.toml"));
            binder.leaves_no_mark(FUZZ).exits(3).says("has changed since").says(&command);
            assert!(binder.journal().is_empty());
            binder.project.run(&command).exits(0);
            assert_eq!(
                (binder.dump(), kept(&binder)),
                (if choice == "restore" { found } else { worked_on }, Vec::new())
            );
            binder.project.run(&command).exits(2).says("no run has left a snapshot");
        }
    }
}

#[test]
fn a_snapshot_is_found_by_another_address_and_is_not_restored_unwatched_or_damaged() {
    let binder = Binder::on_postgres("owner", "").with_env("ON_PIN", "wait");
    killed(&binder);
    let file = |name: &str| kept(&binder).into_iter().find(|path| path.ends_with(name)).unwrap();
    let (last_seen, data) = (file("last-seen"), file("data"));
    // As after a power cut.
    std::fs::write(last_seen, "").unwrap();
    let url = binder.postgres.as_ref().unwrap().url("owner").replace("127.0.0.1", "localhost");
    let binder = binder.with(&format!("reset.postgres = '{url}'"));
    binder.leaves_no_mark(FUZZ).exits(3).says("may have changed since");
    std::fs::write(&data, std::fs::read_to_string(&data).unwrap().replace("(1)", "(7)")).unwrap();
    binder.project.run("snapshot restore").exits(3).says("its data is damaged");
}

#[test]
fn a_second_run_and_one_that_cannot_keep_its_snapshot_send_nothing() {
    let binder = Binder::on_sqlite(WAL).with_env("ON_PIN", "wait");
    let (running, _) = caught_writing(&binder, "fuzz --seed 1 --time 3m");
    binder.leaves_no_mark(FUZZ).exits(3).says("another run is using the database");
    drop(running);

    let binder = Binder::on_sqlite(WAL);
    binder.project.write("state", "a file in the folder's place");
    binder.leaves_no_mark(FUZZ).exits(3).says("cannot keep a snapshot").says("XDG_STATE_HOME");
    assert!(binder.journal().is_empty());
}

#[test]
fn a_pooled_connection_is_handed_on_as_it_was() {
    let binder = Binder::on_postgres("owner", "");
    let (_pooler, url) = binder.postgres.as_ref().unwrap().pooler();
    let settings = "SELECT pg_backend_pid() || md5(string_agg(name || setting, ',' ORDER BY name)) FROM pg_settings
        WHERE name <> 'application_name'";
    let before = psql(&url, settings);
    // The application looks at its settings in each trace, and empties a table.
    let script = format!("SELECT 1 / (({settings}) = '{}')::int; TRUNCATE notes", before.trim());
    let binder =
        binder.with_env("DATABASE", &url).with(&format!("reset.postgres = '{url}?schema=public&pgbouncer=true'"));
    run_script(binder, &script).is_clean();
    assert_eq!(psql(&url, settings), before);
}

#[test]
fn no_lock_of_a_snapshot_holds_up_the_application() {
    let binder = Binder::on_postgres("owner", "").with_env("AT_START", "SET lock_timeout = 2000");
    let project = binder.project.edited("binder.py", "    match method", "    sql('TRUNCATE notes')\n    match method");
    Binder { project, ..binder }.leaves_no_mark(EXPLORE).exits(0);
}

#[test]
fn tls_checks_what_its_mode_asks_for() {
    let mut binder = Binder::on_postgres("owner", "");
    let (url, folder) = (binder.postgres.as_ref().unwrap().url("secure"), CLUSTER.folder.display());
    let named = url.replace("127.0.0.1", "localhost");
    for (address, code, said) in [
        (url.clone(), 0, "No findings"),
        (format!("{url}?sslmode=require&channel_binding=require"), 0, "No findings"),
        (format!("{url}?sslmode=verify-ca&sslrootcert={folder}/ca.pem"), 0, "No findings"),
        (format!("{named}?sslmode=verify-full&sslrootcert={folder}/ca.pem"), 0, "No findings"),
        (format!("{url}?sslmode=verify-full&sslrootcert={folder}/ca.pem"), 3, "not valid for name"),
        (format!("{named}?sslmode=require&sslrootcert={folder}/other.pem"), 3, "UnknownIssuer"),
        (format!("{url}?sslmode=disable"), 3, "no encryption"),
    ] {
        binder = binder.with(&format!("reset.postgres = '{address}'"));
        binder.project.fuzz("--iterations 1 --max-steps 8").exits(code).says(said);
    }
}

#[test]
fn explore_goes_on_after_a_crash_and_leaves_nothing_of_later_starts() {
    const AT_START: &str = "INSERT INTO notes (folder) VALUES (1)";
    for binder in on_each_database() {
        let binder = binder.with_env("ON_PIN", "die").with_env("AT_START", AT_START);
        let ran = binder.project.campaign(EXPLORE).finds_only("crash", "pinNote");
        assert_eq!(ran.summary["stopped_by"], "finished");
        let is_note = |line: &&String| line.starts_with("notes ") || line.starts_with("INSERT INTO public.notes ");
        assert_eq!(binder.dump().iter().filter(is_note).count(), 2, "the seed, and that of the first start");
    }
}

#[test]
fn workers_each_have_a_sqlite_file_in_their_data_folder() {
    let own = "prepare = ['cp binder.db {{ data_dir }}']
env.DATABASE = '{{ data_dir }}/binder.db'
reset.sqlite = '{{ data_dir }}/binder.db'";
    let binder = Binder::on_sqlite(WAL).with(own);
    binder.leaves_no_mark(&format!("{EXPLORE} --workers 2")).is_clean();
    let starts = binder.journal().into_iter().filter(|entry| entry.line == "POST /begin").map(|entry| entry.before);
    assert_eq!(BTreeSet::from_iter(starts).len(), 1);
}

/// Runs `script` in each of three traces.
fn run_script(binder: Binder, script: &str) -> Ran {
    binder.project.write("script.sql", script);
    let project = binder.project.edited("tlafuzz.toml", "['POST /begin']", "['POST /script']");
    Binder { project, ..binder }.leaves_no_mark("fuzz --seed 1 --iterations 3 --max-steps 8")
}

#[test]
fn an_awkward_schema_is_restored_by_a_superuser_and_by_its_owner() {
    // It breaks a key if it runs twice on the same rows.
    let script = r#"INSERT INTO hens VALUES (3, 1, 3); UPDATE eggs SET hen = 3;
        DELETE FROM "Odd ""one"""."order; --"; INSERT INTO "Odd ""one"""."order; --" DEFAULT VALUES;
        INSERT INTO "Odd ""one""".notes DEFAULT VALUES; SELECT nextval('"Odd ""one"""."never used"');
        DELETE FROM kinds; DELETE FROM no_columns; DELETE FROM seen; UPDATE parents SET a = 9;
        UPDATE events SET year = 5 WHERE id = 2; INSERT INTO events (year) VALUES (2030);
        INSERT INTO tickets VALUES (2, 5); CREATE TEMPORARY TABLE IF NOT EXISTS scratch (a int)"#;
    for role in ["admin", "owner"] {
        run_script(Binder::on_postgres(role, include_str!("fixtures/awkward.sql")), script).is_clean();
    }
}

/// What a dump holds besides the rows of tables.
const BESIDES_ROWS: &str = r"
CREATE TABLE scans (id int PRIMARY KEY, scan oid, note text DEFAULT 'none');
INSERT INTO scans VALUES (1, lo_from_bytea(7001, 'signed')), (2, lo_from_bytea(7002, '\x00ff'));
GRANT SELECT ON LARGE OBJECT 7001 TO guest; GRANT SELECT ON scans TO guest; COMMENT ON COLUMN scans.note IS 'free';
CREATE INDEX by_note ON scans (note); CREATE POLICY own ON parents USING (a > 0);
CREATE MATERIALIZED VIEW late AS SELECT 1 WITH NO DATA; CREATE VIEW midway AS SELECT 1 AS id;
CREATE MATERIALIZED VIEW above AS TABLE midway; CREATE MATERIALIZED VIEW register AS SELECT id FROM scans;
CREATE OR REPLACE VIEW midway AS TABLE register; REFRESH MATERIALIZED VIEW above;";

#[test]
fn large_objects_materialized_views_and_the_schema_are_restored() {
    let scripts = [
"SELECT lo_unlink(7001), lo_put(7002, 0, 'x'), lo_from_bytea(7003, 'new'); DELETE FROM scans;
REFRESH MATERIALIZED VIEW register; REFRESH MATERIALIZED VIEW above; REFRESH MATERIALIZED VIEW late",
"CREATE TABLE added (id serial REFERENCES scans); ALTER TABLE scans ADD more int, DROP note; ALTER TYPE mood ADD VALUE 'glad';
ALTER TABLE hens RENAME TO fowl; DROP TABLE old_events CASCADE; ALTER TABLE eggs OWNER TO owner",
r#"DROP SCHEMA "Odd ""one""" CASCADE; DROP TABLE scans, kinds, hens, eggs, events, parents, audit, s0 CASCADE;
DROP TYPE mood, pair; DROP DOMAIN positive; DROP FUNCTION tell CASCADE"#,
];
    for (role, script) in ["admin", "owner"].into_iter().cartesian_product(scripts) {
        let binder = Binder::on_postgres(role, &[include_str!("fixtures/awkward.sql"), BESIDES_ROWS].concat());
        let url = binder.postgres.as_ref().unwrap().url("owner");
        run_script(binder, script).is_clean();
        assert_eq!(psql(&url, "SELECT sum(id) FROM above").trim(), "3");
    }
}

#[test]
fn what_the_role_could_not_put_back_is_refused_before_any_request() {
    for (object, named) in [
        ("SELECT lo_from_bytea(7001, 'signed')", "large object 7001"),
        ("CREATE MATERIALIZED VIEW late AS SELECT 1", "view public.late"),
    ] {
        let grants =
            "GRANT ALL ON ALL TABLES IN SCHEMA public TO guest; GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO guest;";
        let binder = Binder::on_postgres("guest", &format!("{grants} {object}"));
        binder.leaves_no_mark(FUZZ).exits(3).says(named);
        assert!(binder.journal().is_empty());
    }
}

#[test]
fn a_snapshot_of_version_1_is_restored_by_the_next_run() {
    let binder = Binder::on_postgres("owner", "").with_env("ON_PIN", "wait");
    let found = killed(&binder);
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/fixtures/release-2b17ed8/snapshot");
    for name in ["about.json", "data", "last-seen"] {
        std::fs::copy(stored.join(name), kept(&binder).into_iter().find(|path| path.ends_with(name)).unwrap()).unwrap();
    }
    // As the run that took it left the database.
    binder.execute(
        "DELETE FROM notes; DELETE FROM folders; SELECT setval('folders_id_seq', 2), setval('notes_id_seq', 1)",
    );
    binder.project.campaign(FUZZ).says("is now restored");
    assert_eq!(binder.dump(), found);
}

#[test]
fn a_last_restore_that_fails_is_no_pass() {
    let project = Project::empty();
    Connection::open(project.path("app.db")).unwrap().execute_batch("CREATE TABLE rows (id)").unwrap();
    let database = Connection::open(project.path("app.db")).unwrap();
    let server = lamp::server(move |request, sound| {
        database.execute_batch(if request.line == "POST /on" { "BEGIN IMMEDIATE" } else { "" }).unwrap();
        sound
    });
    let target = format!("[target]\nbase_url = '{}'\ntimeout = '200ms'\nreset.sqlite = 'app.db'", server.url);
    let project = project.with_spec(lamp::SPEC, "").with_config(&format!("{target}\n{}", lamp::ACTIONS));
    project.write("trace.json", r#"{"version": 1, "steps": [{"action": "On"}]}"#);
    let ran = project.campaign("replay trace.json").exits(3).says("snapshot restore");
    assert!(ran.summary["untested"].as_str().unwrap().contains("NOT left"), "{}", ran.output);
}

#[test]
fn a_role_that_owns_nothing_will_do_unless_it_would_fire_a_trigger_or_miss_rows() {
    let guest = |more: &str| {
        let grants =
            "GRANT ALL ON ALL TABLES IN SCHEMA public TO guest; GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO guest;
            CREATE FUNCTION pin() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.pinned = TRUE; RETURN NEW; END $$;";
        run_script(Binder::on_postgres("guest", &format!("{grants} {more}")), "INSERT INTO folders VALUES (77)")
    };
    guest("CREATE TRIGGER pin BEFORE UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION pin()").is_clean();
    let refused = guest("CREATE TRIGGER pin BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION pin()");
    assert_eq!(refused.exits(3).says("must be owner of table notes").mentions("NOT left"), 0);
    guest("ALTER TABLE notes ENABLE ROW LEVEL SECURITY").exits(3).says("row-level security").says("as a superuser");
}

#[test]
fn a_wrong_postgres_address_is_explained_without_its_password() {
    let mut binder = Binder::on_postgres("owner", "");
    let url = binder.postgres.as_ref().unwrap().url("owner");
    let (server, _) = url.rsplit_once('/').unwrap();
    for (reset, code, complaint) in [
        (format!("'{server}/absent'"), 3, "database \"absent\" does not exist"),
        (format!("'{}'", url.replace("owner:", "owner:x")), 3, "password authentication failed"),
        (format!("'postgres://owner:{PASSWORD_IN_URL}@127.0.0.1:{{{{ port2 }}}}/a'"), 3, "Connection refused"),
        (format!("'{server}x/a'"), 2, "is not a PostgreSQL address"),
        (format!("'{server}/{{{{ env.NOT_SET }}}}'"), 2, "NOT_SET is not set"),
        (format!("'{url}', timeout = '1s'"), 2, "takes no other key"),
    ] {
        binder = binder.with(&format!("reset = {{ postgres = {reset} }}"));
        let ran = binder.project.campaign(EXPLORE).exits(code).says(complaint);
        let written = String::from_iter(files(&binder.project, "out").into_values());
        for password in [PASSWORD, PASSWORD_IN_URL] {
            assert!(ran.mentions(password) == 0 && !written.contains(password), "{}", ran.output);
        }
    }
}

#[test]
fn a_sqlite_file_that_is_missing_foreign_or_locked_is_explained_and_untouched() {
    let binder = Binder::on_sqlite("").with("reset.sqlite = 'absent.db'");
    binder.project.campaign(EXPLORE).exits(3).says("there is no SQLite database at").says("absent.db");
    assert!(!binder.project.path("absent.db").exists());

    let binder = binder.with("reset.sqlite = 'binder.yaml'");
    binder.project.campaign(EXPLORE).exits(3).says("binder.yaml: file is not a database");
    assert_eq!(binder.project.read("binder.yaml"), include_str!("support/binder.yaml"));

    let binder = binder.with("reset.sqlite = 'binder.db'\ntimeout = '200ms'").with_env("AT_START", "BEGIN IMMEDIATE");
    binder.leaves_no_mark(EXPLORE).exits(3).says("another connection keeps it locked").says("end its transactions");
}

#[test]
fn a_lock_that_the_application_keeps_on_postgres_is_explained() {
    let binder = Binder::on_postgres("owner", "").with_env("AT_START", "BEGIN; UPDATE notes SET pinned = TRUE");
    let project = binder.project.edited("tlafuzz.toml", "setup", "timeout = '1s'\nsetup");
    Binder { project, ..binder }.leaves_no_mark(EXPLORE).exits(3).says("another connection holds a lock");
}

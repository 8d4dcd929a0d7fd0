//! A PostgreSQL cluster on loopback, in a temporary folder, which the tests share.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use super::eventually;

/// Of every role. It needs encoding in a URL.
pub const PASSWORD: &str = "s3cret/pg@77";
pub const PASSWORD_IN_URL: &str = "s3cret%2Fpg%4077";

/// The server refuses to run as root.
const NOBODY: u32 = 65534;

/// A static is never dropped, so this shell cleans up when its input closes, as the tests end.
const KEEPER: &str = r#"trap '' INT TERM HUP
"$0" "$@" &
read line; kill -s QUIT $!; wait; rm -rf "$PWD""#;

/// A server in a temporary folder of its own.
pub struct Daemon {
    pub folder: PathBuf,
    pub port: u16,
    keeper: Option<Child>,
}

impl Daemon {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("tlafuzz-postgres-").tempdir().unwrap().keep();
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self { folder, port: TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(), keeper: None }
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(&self.folder);
        command
    }

    /// Waits until its log has the sign.
    fn start(mut self, program: PathBuf, args: &str, sign: &str) -> Self {
        let mut keeper = self.command("sh");
        keeper.args(["-c", KEEPER]).arg(program).args(args.split(' '));
        let log = std::fs::File::create(self.folder.join("log")).unwrap();
        self.keeper = Some(keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log).spawn().unwrap());
        eventually(sign, || {
            let log = std::fs::read_to_string(self.folder.join("log")).unwrap();
            assert!(!log.contains("FATAL") && !log.contains("not found"), "{log}");
            log.contains(sign).then_some(())
        });
        self
    }
}

/// A certificate for `localhost`, from an authority of its own, and another authority.
const CERTIFICATES: &str = "set -e; new='openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1'
$new -subj /CN=ca -keyout ca.key -out ca.pem; $new -subj /CN=other -keyout other.key -out other.pem
$new -subj /CN=db -keyout data/server.key -out data/server.crt -CA ca.pem -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost
echo 'hostnossl all secure all reject' | cat - data/pg_hba.conf > rules; mv rules data/pg_hba.conf";

pub static CLUSTER: LazyLock<Daemon> = LazyLock::new(|| {
    let cluster = Daemon::new();
    std::fs::write(cluster.folder.join("password"), PASSWORD).unwrap();
    let options = "-D data -U admin --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
    output(cluster.command(program("initdb")).args(options.split(' ')));
    output(cluster.command("sh").args(["-c", CERTIFICATES]));
    let args = format!("-D data -h 127.0.0.1 -p {} -c unix_socket_directories= -F -l", cluster.port);
    let cluster = cluster.start(program("postgres"), &args, "ready to accept connections");
    let roles =
        ["owner", "guest", "secure SUPERUSER"].map(|role| format!("CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}';"));
    psql(&url(cluster.port, "admin", "postgres"), &roles.concat());
    cluster
});

/// From the newest of Debian's versions, or else from PATH.
fn program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists()).max();
    newest.unwrap_or_default().join(name)
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}; scripts/test installs it"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn url(port: u16, role: &str, database: &str) -> String {
    format!("postgres://{role}:{PASSWORD_IN_URL}@127.0.0.1:{port}/{database}")
}

#[track_caller]
pub fn psql(url: &str, sql: &str) -> String {
    output(Command::new(program("psql")).args(["--no-psqlrc", "--tuples-only", "--dbname", url, "--command", sql]))
}

pub struct Postgres {
    name: String,
}

impl Postgres {
    /// A new database, in which `owner` has run `sql`.
    pub fn with(sql: &str) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let database = Self { name: format!("test{}", MADE.fetch_add(1, Ordering::Relaxed)) };
        psql(&url(CLUSTER.port, "admin", "postgres"), &format!("CREATE DATABASE {} OWNER owner", database.name));
        psql(&database.url("owner"), sql);
        database
    }

    /// The roles are `admin`, a superuser; `owner`; `guest`, who has only what is granted; and `secure`, a superuser
    /// who is refused without TLS.
    pub fn url(&self, role: &str) -> String {
        url(CLUSTER.port, role, &self.name)
    }

    /// PgBouncer in transaction mode with one connection, which every client then shares, and `admin`'s URL there.
    pub fn pooler(&self) -> (Daemon, String) {
        let pooler = Daemon::new();
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}
unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n",
            CLUSTER.port, pooler.port
        );
        std::fs::write(pooler.folder.join("pool.ini"), settings).unwrap();
        std::fs::write(pooler.folder.join("users"), format!("\"admin\" \"{PASSWORD}\"\n")).unwrap();
        // Debian keeps it off most users' PATH.
        let program = Some(PathBuf::from("/usr/sbin/pgbouncer")).filter(|path| path.exists());
        let pooler = pooler.start(program.unwrap_or("pgbouncer".into()), "pool.ini", "process up");
        let url = url(pooler.port, "admin", &self.name);
        (pooler, url)
    }

    /// The schema, rows and sequences as pg_dump sees them. The lines are sorted, since rows have no order.
    pub fn dump(&self) -> Vec<String> {
        let dump = output(Command::new(program("pg_dump")).args(["--inserts", "--dbname", &self.url("admin")]));
        // The lines for psql hold a random key.
        let mut lines = Vec::from_iter(dump.lines().filter(|line| !line.starts_with('\\')).map(str::to_owned));
        lines.sort();
        lines
    }
}

//! Finds a JDK and the jar, and compiles the Java side once into the cache.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use base::error::{Error, Result};
use base::text::clip;
use xxhash_rust::xxh3::Xxh3;

/// This crate links to their folder, since a package holds nothing from outside its own.
pub const JAVA_SOURCES: [(&str, &str); 7] = [
    ("Arguments.java", include_str!("../../../tlc-server/Arguments.java")),
    ("Property.java", include_str!("../../../tlc-server/Property.java")),
    ("Reason.java", include_str!("../../../tlc-server/Reason.java")),
    ("Term.java", include_str!("../../../tlc-server/Term.java")),
    ("Server.java", include_str!("../../../tlc-server/Server.java")),
    ("Model.java", include_str!("../../../tlc-server/Model.java")),
    ("Wire.java", include_str!("../../../tlc-server/Wire.java")),
];
const GET_JDK: &str = "install a JDK (11 or later) and put it on PATH or in JAVA_HOME, or use `--engine embedded`";
const GET_JAR: &str = "run `tlafuzz tlc install`, or set TLA2TOOLS_JAR to a tla2tools.jar of TLC 2.15 or later";

pub fn cache_folder() -> Result<PathBuf> {
    let folder = path_from("TLAFUZZ_CACHE").or_else(|| Some(dirs::cache_dir()?.join("tlafuzz")));
    let folder = folder.and_then(|folder| std::path::absolute(folder).ok());
    folder.ok_or_else(|| Error::unusable("this user has no cache folder").fix("set TLAFUZZ_CACHE to a folder"))
}

pub fn cached_jar(cache: &Path) -> PathBuf {
    cache.join("tla2tools.jar")
}

fn path_from(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[derive(Clone)]
pub struct Toolchain {
    /// The folder that holds `java` and `javac`.
    pub bin: PathBuf,
    pub jar: PathBuf,
    pub cache: PathBuf,
}

impl Toolchain {
    pub fn find() -> Result<Self> {
        Self::locate(&java_folders(), path_from("TLA2TOOLS_JAR"), cache_folder()?)
    }

    /// `None` without a JDK or a jar. A jar that the user named but that is not there is an error.
    pub fn at_hand() -> Result<Option<Self>> {
        if path_from("TLA2TOOLS_JAR").is_some() && find_jdk(&java_folders()).is_ok() {
            return Self::find().map(Some);
        }
        Ok(Self::find().ok())
    }

    pub fn locate(java_folders: &[PathBuf], named_jar: Option<PathBuf>, cache: PathBuf) -> Result<Self> {
        let bin = find_jdk(java_folders)?;
        let jar = named_jar.unwrap_or_else(|| cached_jar(&cache));
        let missing =
            |cause| Error::unusable(format!("there is no TLC jar at {}: {cause}", jar.display())).fix(GET_JAR);
        Ok(Self { bin, jar: jar.canonicalize().map_err(missing)?, cache })
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        // In the C locale a JVM cannot open a path with accents.
        command.env("LC_ALL", "C.UTF-8");
        command
    }

    /// The folder of the compiled Java side.
    pub fn classes(&self) -> Result<PathBuf> {
        let jar = std::fs::read(&self.jar).map_err(|cause| self.wrong_jar(&cause.to_string()))?;
        let mut hash = Xxh3::new();
        hash.update(&jar);
        JAVA_SOURCES.iter().for_each(|(_, source)| hash.update(source.as_bytes()));
        let classes = self.cache.join(format!("tlc-server-{:016x}", hash.digest()));
        let is_ready = || classes.join("tlafuzz/Server.class").is_file();
        if is_ready() {
            return Ok(classes);
        }

        let unwritable = |cause| Error::writing(&self.cache)(cause).fix("set TLAFUZZ_CACHE to a writable folder");
        std::fs::create_dir_all(&self.cache).map_err(unwritable)?;
        // The lock spares workers that start together the same work. The rename is what makes it safe.
        let lock = std::fs::File::create(self.cache.join("tlc-server.lock")).map_err(unwritable)?;
        lock.lock().ok();
        if !is_ready() {
            let draft = tempfile::tempdir_in(&self.cache).map_err(unwritable)?;
            self.compile(draft.path(), &[])?;
            if !is_ready() {
                std::fs::remove_dir_all(&classes).ok();
            }
            std::fs::rename(draft.path(), &classes)
                .or_else(|cause| if is_ready() { Ok(()) } else { Err(unwritable(cause)) })?;
        }
        Ok(classes)
    }

    pub fn compile(&self, folder: &Path, flags: &[&str]) -> Result<()> {
        for (name, source) in JAVA_SOURCES {
            std::fs::write(folder.join(name), source).map_err(Error::writing(folder))?;
        }
        let output = self
            .command("javac")
            .args(["-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", "--release", "11", "-proc:none", "-d", "."])
            .args(flags)
            .arg("-cp")
            .arg(class_path([&self.jar])?)
            .args(JAVA_SOURCES.map(|(name, _)| name))
            .current_dir(folder)
            .stdin(Stdio::null())
            .output()
            .map_err(|cause| self.wrong_jdk(&cause.to_string()))?;
        if output.status.success() {
            return Ok(());
        }
        let complaints = String::from_utf8_lossy(&output.stderr);
        let first = complaints.lines().find(|line| !line.starts_with("Picked up")).unwrap_or_default();
        let blames_jar = first.contains(".java:") || first.contains("error reading") || first.contains("zip");
        Err(if blames_jar { self.wrong_jar(first) } else { self.wrong_jdk(first) })
    }

    fn wrong_jar(&self, cause: &str) -> Error {
        Error::unusable(format!("{} is not a TLC jar that tlafuzz can use ({})", self.jar.display(), clip(cause, 200)))
            .fix(GET_JAR)
    }

    pub fn wrong_jdk(&self, cause: &str) -> Error {
        Error::unusable(format!("cannot use the JDK in {}: {}", self.bin.display(), clip(cause, 200))).fix(GET_JDK)
    }
}

pub fn class_path<'a>(entries: impl IntoIterator<Item = &'a PathBuf>) -> Result<OsString> {
    env::join_paths(entries).map_err(|cause| {
        Error::unusable(format!("Java cannot use the path of the jar, the cache or a library: {cause}"))
            .fix("move it to a folder without that character")
    })
}

fn java_folders() -> Vec<PathBuf> {
    let home = path_from("JAVA_HOME").map(|home| home.join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    home.into_iter().chain(env::split_paths(&path)).filter_map(|folder| std::path::absolute(folder).ok()).collect()
}

fn find_jdk(folders: &[PathBuf]) -> Result<PathBuf> {
    let has = |folder: &Path, program: &str| folder.join(program).is_file();
    if let Some(bin) = folders.iter().find(|folder| has(folder, "java") && has(folder, "javac")) {
        return Ok(bin.clone());
    }
    let message = match folders.iter().find(|folder| has(folder, "java")) {
        Some(bin) => format!("the Java in {} has no javac, which the TLC engine needs once", bin.display()),
        None => "the TLC engine needs Java, and there is none in JAVA_HOME or on PATH".to_owned(),
    };
    Err(Error::unusable(message).fix(GET_JDK))
}

//! Starts the JVM, and has TLC load the spec.

use base::error::{Error, Result};

use super::errors;
use super::process::Process;
use super::toolchain::{Toolchain, class_path};
use super::unicode::Letters;
use super::wire::{garbled, read_failure, read_list, read_properties, read_texts};
use crate::engine::backend::Limits;
use crate::engine::interface::{Operator, Outline};
use crate::packed_state::{read_number, read_text};
use crate::syntax::sources::Sources;

const FLAGS: [&str; 10] = [
    "-XX:+UseSerialGC",
    "-Xms32m",
    "-Xmx1g",
    "-XX:-UsePerfData",
    // The JVM's own warnings would otherwise go to stdout, among the frames.
    "-XX:+DisplayVMOutputToStderr",
    "-Xlog:disable",
    "-XX:-OmitStackTraceInFastThrow",
    "-Dfile.encoding=UTF-8",
    "-Djava.awt.headless=true",
    // TLC unpacks the standard modules there.
    "-Djava.io.tmpdir=unpacked",
];

pub fn launch(toolchain: &Toolchain, sources: &Sources, limits: &Limits) -> Result<(Process, Outline)> {
    let class_path = class_path([&toolchain.classes()?, &toolchain.jar].into_iter().chain(&sources.libraries))?;
    let letters = Letters::of(sources);
    let folder = sources.stage(|file| letters.disguise(file))?;
    std::fs::create_dir(folder.path().join("unpacked")).map_err(Error::writing(folder.path()))?;
    let mut java = toolchain.command("java");
    java.args(FLAGS).arg("-cp").arg(class_path).arg("tlafuzz.Server").current_dir(folder.path());
    java.args([&sources.spec().name, &limits.patience.as_millis().to_string(), &letters.argument()]);
    let mut process = Process::start(java, folder).map_err(|cause| toolchain.wrong_jdk(&cause.to_string()))?;
    let reply = process.exchange(b"L", &limits.stop)?;
    match reply.strip_prefix(b"K") {
        Some(mut body) => Ok((process, read_outline(&mut body, sources).ok_or_else(garbled)?)),
        None => Err(errors::at_load(&read_failure(&reply)?.1, sources)),
    }
}

fn read_outline(reply: &mut &[u8], sources: &Sources) -> Option<Outline> {
    let read_operator = |reply: &mut &[u8]| {
        let (name, module) = (read_text(reply)?.to_owned(), sources.module(read_text(reply)?));
        let (line, is_action, params) = (read_number(reply)? as usize, read_number(reply)? == 1, read_texts(reply)?);
        Some(
            module
                .filter(|module| !module.is_built_in)
                .map(|module| (name, Operator { params, is_action, file: module.path.clone(), line })),
        )
    };
    let outline = Outline {
        properties: Vec::new(),
        engine: "tlc".to_owned(),
        variables: read_texts(reply)?,
        constants: read_texts(reply)?.into_iter().collect(),
        model_values: read_texts(reply)?.into_iter().collect(),
        next: read_texts(reply)?.pop(),
        invariants: read_texts(reply)?,
        constraints: read_texts(reply)?,
        view: read_texts(reply)?.pop(),
        action_constraints: read_texts(reply)?,
        unchecked: Vec::new(),
        operators: read_list(reply, read_operator)?.into_iter().flatten().collect(),
        files: sources.paths(),
        record_fields: sources.record_fields(),
    };
    Some(outline.completed(read_properties(reply)?))
}

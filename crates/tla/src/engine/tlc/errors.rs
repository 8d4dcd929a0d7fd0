//! Turns what TLC and its parser say into one message at the user's file and line.

use base::error::Error;
use base::text::clip;
use itertools::Itertools;

use crate::syntax::source_file::SourceFile;
use crate::syntax::sources::Sources;

const MEND_LINE: &str = "fix this line";

/// `said` is TLC's exception, then whatever it printed while loading.
pub fn at_load(said: &str, sources: &Sources) -> Error {
    let (cause, printed) = said.split_once('\0').unwrap_or((said, ""));
    if let Some(name) = word_after(printed, "Cannot find source file for module ") {
        return sources.missing_module(name);
    }
    if let Some(error) = syntax_error(printed, sources).or_else(|| semantic_error(printed, sources)) {
        return error.fix(MEND_LINE);
    }
    if let Some(name) = word_after(cause, "The constant parameter ") {
        return sources.unassigned_constant(name);
    }
    if cause.contains("no initial predicate") || cause.contains("not specify the initial state") {
        return sources.no_initial_predicate();
    }
    if let Some(line) = number_after(cause, "configuration file at line ") {
        let detail =
            cause.split_once("at line").and_then(|(_, rest)| rest.split_once('\n')).map_or(cause, |(_, rest)| rest);
        return sources
            .cfg
            .error_on_line(line, format!("the cfg does not parse: {}", tidy(detail, sources)))
            .fix(MEND_LINE);
    }
    if let Some((module, line, rest)) = locations(cause, sources).next() {
        return match rest.trim().strip_prefix("ASSUME: ") {
            Some(ruling) => module.error_on_line(line, tidy(ruling, sources)).fix("change the constants in the cfg"),
            None => module.error_on_line(line, tidy(cause, sources)).fix(MEND_LINE),
        };
    }
    if cause.contains("configuration file") {
        return sources.cfg_error(&tidy(cause, sources));
    }
    let detail = ["*** Errors", "*** Abort"].iter().find_map(|mark| printed.split_once(mark)?.1.split_once('\n'));
    let message = tidy(&format!("{cause} {}", detail.map_or("", |(_, detail)| detail)), sources);
    sources.spec().error_at(0, format!("TLC cannot load the spec: {message}")).fix("fix the spec or its cfg")
}

fn syntax_error(printed: &str, sources: &Sources) -> Option<Error> {
    let start = ["Lexical error", "***Parse Error***"].iter().filter_map(|mark| printed.find(mark)).min()?;
    let (before, report) = printed.split_at(start);
    let file = before.rsplit_once("Parsing file ")?.1.lines().next()?;
    let module = sources.module(file.rsplit('/').next()?.split(".tla").next()?)?;
    let report = report.trim_start_matches("***Parse Error***").trim_start();
    let report = report.split("\n\n").next()?.split("Residual stack").next()?.split("Fatal errors").next()?;
    let line = number_after(report, "line ").unwrap_or(1);
    Some(module.error_on_line(line, format!("the spec does not parse: {}", tidy(report, sources))))
}

fn semantic_error(printed: &str, sources: &Sources) -> Option<Error> {
    let (module, line, rest) = locations(printed.split_once("*** Errors")?.1, sources).next()?;
    Some(module.error_on_line(line, tidy(rest.trim_start().split("\n\n").next()?, sources)))
}

/// Each `line 3, col 1 to line 3, col 9 of module M` in a user's module, with the text after it.
fn locations<'a>(text: &'a str, sources: &'a Sources) -> impl Iterator<Item = (&'a SourceFile, usize, &'a str)> {
    text.match_indices(" of module ").filter_map(|(at, mark)| {
        let name = word_after(&text[at..], mark)?;
        let start = text[..text[..at].rfind(" to line ")?].rfind("line ")?;
        Some((sources.module(name)?, number_after(&text[start..], "line ")?, &text[at + mark.len() + name.len()..]))
    })
}

/// One line, with the user's files in place of module names, and without TLC's markup.
pub fn tidy(text: &str, sources: &Sources) -> String {
    let lines = text.lines().filter(|line| !line.starts_with("@!@!@") && !line.starts_with("\tat "));
    let mut text = lines.flat_map(str::split_whitespace).join(" ");
    for (module, ..) in locations(&text.clone(), sources) {
        let ends_word = |rest: &str| !rest.starts_with(|letter: char| letter.is_alphanumeric() || letter == '_');
        let mark = format!(" of module {}", module.name);
        if let Some((at, _)) = text.match_indices(&mark).find(|(at, _)| ends_word(&text[at + mark.len()..])) {
            text.replace_range(at..at + mark.len(), &format!(" of {}", module.path.display()));
        }
    }
    clip(&text, 1000)
}

fn word_after<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    text.split_once(mark)?.1.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next()
}

fn number_after(text: &str, mark: &str) -> Option<usize> {
    word_after(text, mark)?.parse().ok()
}

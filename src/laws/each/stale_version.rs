//! A write is sent with the ETag that its entity had before another write.

use crate::api::{Effect, STALE, VERSION, id_text};
use crate::laws::call::CheckedCall;
use crate::laws::cases::{Site, Stage, Steps, TestCase, Variation};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::view::exhibit;
use crate::trace::{LawInfo, Rng, Step};

static INFO: LawInfo = LawInfo::new("stale_version", "A stale `If-Match` is refused");

pub struct StaleVersion;

impl Law for StaleVersion {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_own_steps().and(to.needs_read())?;
        needs(to.writes().any(|index| to.api.operation(index).0.if_match().is_some()), "no If-Match")
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&Stale]
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let (entity, sent) = (call.aimed?, id_text(call.input.if_match()?));
        let before = call.before.view(entity)?;
        let current = before.reply()?.header("etag")?;
        let is_stale = call.step.args.get(VERSION)? == STALE
            && entity.history.first_etag.as_ref() == Some(&sent)
            && !is_one_version(&sent, current);
        if !is_stale || call.role.effect == Effect::Read {
            return None;
        }
        look.tests(entity.resource);
        // HTTP allows a success for a change that has been made already.
        if call.write.is_none() || look.changes(call, entity)?.is_empty() {
            return None;
        }
        let message = format!("{} was changed under `If-Match: {sent}`, though its ETag was {current}", entity.name);
        let status = format!(" gave {}", call.exchange.status()?);
        let exhibits = [
            exhibit("a read before it", &before.exchange, ["ETag: ", current, ""]),
            exhibit("the write", call.exchange, ["If-Match: ", &sent, &status]),
        ];
        look.report(call.index, "", message, exhibits)
    }
}

/// A server that compresses adds the coding to a tag, or makes it weak.
fn is_one_version(one: &str, other: &str) -> bool {
    let version = |tag: &str| {
        let tag = tag.trim_start_matches("W/").trim_matches('"');
        let bare = ["gzip", "br", "deflate", "zstd", "zip"]
            .iter()
            .find_map(|it| tag.strip_suffix(it)?.strip_suffix(['-', ';', '+']));
        bare.unwrap_or(tag).trim_end_matches('-').to_owned()
    };
    version(one) == version(other)
}

/// A read, a write, and a write with the ETag of that read.
struct Stale;

impl Variation for Stale {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        vec![0; usize::from(site.is_fresh_write() && site.api.operation(site.operation).0.if_match().is_some())]
    }

    fn length(&self) -> usize {
        3
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (operation, role) = stage.api.operation(case.operation);
        let (first, mut second) = (stage.sound(case.operation, rng)?, stage.sound(case.operation, rng)?);
        second.headers.insert(operation.if_match()?.name.clone(), "*".into());
        let mut steps = Vec::from_iter(stage.reading(rng));
        if role.effect != Effect::Delete {
            steps.push(Step { check: false, ..stage.step(case, first, rng)? });
        }
        steps.push(stage.step(case, second, rng)?.with_argument(VERSION, STALE));
        Some(Steps::InTurn(steps.into_iter().map(|step| vec![step]).collect()))
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_coding_makes_no_other_version() {
        for (other, is_same) in [
            (r#"W/"7""#, true),
            (r#""7-gzip""#, true),
            (r#""7--br""#, true),
            (r#""8-gzip""#, false),
            (r#""7zip""#, false),
        ] {
            assert_eq!(super::is_one_version(r#""7""#, other), is_same, "{other}");
        }
    }

    #[test]
    fn a_write_under_an_old_etag_is_caught() {
        is_caught(
            "stale_version",
            "unguarded",
            r#"PATCH note1 {"text": "other 1"}; PATCH note1 stale {"text": "other 2"}"#,
        );
    }
}

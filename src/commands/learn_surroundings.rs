//! What a learnt config takes over from the config and the flags that it was learnt with.

use std::path::Path;
use std::sync::LazyLock;

use base::error::{Error, Result};
use base::text::pattern;
use regex::Regex;

use crate::config::{Config, FlagActor, Reset, Template};
use crate::learn::Surroundings;
use crate::learn::files::{ADDRESS_VARIABLE, CONFIG, relative, resolved};
use crate::secrets::{is_secret_field, mask_address, mask_header};

pub struct Origin {
    /// With paths from the learnt config's folder.
    pub from_the_folder: Surroundings,
    /// For drafts, which are never kept and so may hold a secret address.
    pub from_anywhere: Surroundings,
    /// Those that the learnt config reads, and that are not set now.
    pub variables: Vec<String>,
    pub pins: toml::Table,
}

fn holds_a_secret(key: &str, value: &toml::Value) -> bool {
    match value {
        toml::Value::Table(table) => table.iter().any(|(key, value)| holds_a_secret(key, value)),
        toml::Value::Array(items) => items.iter().any(|item| holds_a_secret(key, item)),
        toml::Value::String(text) if only_names_values(text) => false,
        toml::Value::String(text) => {
            ["bearer", "basic"].contains(&key)
                || is_secret_field(key)
                || mask_header(&key.to_lowercase(), text) != *text
        }
        _ => false,
    }
}

/// Whether a text is made of templates that quote no word, each after a label at most: `Bearer {{ env.TOKEN }}`.
fn only_names_values(text: &str) -> bool {
    static TEMPLATES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^(\W*([A-Za-z_-]{1,16}[ =:])?\s*\{\{([^"'{}]|"\W*"|'\W*')*\}\})+\W*$"#));
    TEMPLATES.is_match(text)
}

/// The config that learning again replaces. Empty if there is none.
fn earlier_config(path: &Path) -> Result<toml::Table> {
    let text = if path.is_file() { base::text::read(path)? } else { String::new() };
    text.parse().map_err(|cause: toml::de::Error| {
        Error::input(format!("cannot read the waivers and renames in {}: {}", path.display(), cause.message()))
            .fix("correct the file, or remove it")
    })
}

impl Origin {
    pub fn of(config: &Config, base_url: Option<&str>, out: &Path) -> Result<Self> {
        let own = Some(&config.file.path).filter(|path| path.exists());
        let table = |text: &str| text.parse::<toml::Table>().unwrap_or_default();
        let section =
            |table: &toml::Table, key: &str| table.get(key).and_then(|it| it.as_table().cloned()).unwrap_or_default();
        // A config that extends another has little of its own, and may be the very one that is to be replaced.
        let (base, written) = (config.file.base.as_deref(), table(&config.file.text));
        let (extended, whole) =
            base.map_or_else(|| (own, written.clone()), |base| (Some(&base.path), table(&base.text)));
        if extended.map(|path| resolved(path)).transpose()? == Some(resolved(&out.join(CONFIG))?) {
            return Err(Error::input(format!("the model's config would replace {}", config.file.path.display()))
                .fix("choose another --out"));
        }
        let mut target = if base.is_some() { section(&written, "target") } else { toml::Table::new() };
        let settings = &config.target;
        target.extend(base_url.map(|url| ("base_url".to_owned(), url.into())));
        let has_no_reset = matches!(settings.reset, Reset::None);
        if has_no_reset {
            target.insert("reset".to_owned(), "namespace".into());
        }
        let default = settings
            .actor
            .as_ref()
            .and_then(Template::literal)
            .filter(|name| config.flag_actors.iter().any(|it| it.name == *name));
        target.extend(default.map(|name| ("actor".to_owned(), name.into())));
        let lists = [
            ("include", &config.narrowing.include, &settings.include),
            ("exclude", &config.narrowing.exclude, &settings.exclude),
            ("allow_writes", &config.narrowing.allow_writes, &settings.allow_writes),
        ];
        target.extend(
            lists
                .into_iter()
                .filter(|(_, flags, _)| !flags.is_empty())
                .map(|(key, _, all)| (key.to_owned(), all.clone().into())),
        );
        let mut variables = Vec::from_iter(config.flag_actors.iter().flat_map(|actor| actor.unset.clone()));
        let of_flags = |actor: &FlagActor| {
            let headers =
                toml::Table::from_iter(actor.headers.iter().map(|(name, it)| (name.clone(), it.as_str().into())));
            (actor.name.clone(), toml::Table::from_iter([("headers".to_owned(), headers.into())]).into())
        };
        // Its own actors and waivers are not in the config that the learnt one will extend.
        let added = if base.is_some() { written.clone() } else { toml::Table::new() };
        let mut actors = section(&added, "actors");
        let is_in_place = own.map(|path| resolved(path)).transpose()? == Some(resolved(&out.join(CONFIG))?);
        if let Some(base) =
            base.filter(|_| !is_in_place && actors.iter().any(|(name, actor)| holds_a_secret(name, actor)))
        {
            return Err(Error::input(format!(
                "{} gives an actor a secret, which is not written out",
                config.file.path.display()
            ))
            .fix(format!("take it from a variable, or move the actor to {}", base.path.display())));
        }
        actors.extend(config.flag_actors.iter().map(of_flags));
        let waivers_in =
            |table: &toml::Table| table.get("waive").and_then(|it| it.as_array().cloned()).unwrap_or_default();
        let (waivers, detect) = (waivers_in(&added), section(&written, "detect"));
        let mut anywhere = Surroundings { extends: None, target, actors, waivers, detect, has_no_reset };
        let mut near = anywhere.clone();
        // Baselines and waivers hold the ids that these give.
        let earlier = earlier_config(&out.join(CONFIG))?;
        near.waivers.extend(waivers_in(&earlier).into_iter().filter(|it| !anywhere.waivers.contains(it)));
        let mut renamed = section(&near.detect, "renamed");
        renamed.extend(section(&section(&earlier, "detect"), "renamed"));
        near.detect.extend((!renamed.is_empty()).then(|| ("renamed".to_owned(), renamed.into())));
        // The survey has reported those, and shrinking them again would only take time.
        anywhere.detect.insert("schema_mismatch".to_owned(), false.into());
        if let Some(path) = extended {
            (anywhere.extends, near.extends) =
                (Some(resolved(path)?.to_string_lossy().into_owned()), Some(relative(path, out)?));
        }
        let is_own_document = config.is_document_replaced || anywhere.target.contains_key("openapi");
        if is_own_document && let Some(source) = settings.openapi.as_ref().and_then(Template::literal) {
            let portable = match Path::new(source).exists() {
                true => relative(Path::new(source), out)?,
                false if mask_address(source) == source => source.to_owned(),
                false => {
                    variables.push(ADDRESS_VARIABLE.to_owned());
                    format!("{{{{ env.{ADDRESS_VARIABLE} }}}}")
                }
            };
            anywhere.target.insert("openapi".to_owned(), source.into());
            near.target.insert("openapi".to_owned(), portable.into());
        }

        if let Some(origin) = settings.har_origin.as_ref().filter(|_| config.is_har_origin_replaced) {
            anywhere.target.insert("har_origin".to_owned(), origin.as_str().into());
            near.target.insert("har_origin".to_owned(), origin.as_str().into());
        }
        let pins = section(&section(&whole, "target"), "pin");
        Ok(Self { from_the_folder: near, from_anywhere: anywhere, variables, pins })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_does_not_excuse_the_secret_beside_it() {
        for (key, text, is_secret) in [
            ("bearer", "{{ env.TOKEN }}", false),
            ("Authorization", "Bearer {{ env.TOKEN }}", false),
            ("Cookie", "session={{ env.A }}; csrf={{ env.B }}", false),
            ("basic", "alice:{{ env.PASSWORD }}", false),
            ("basic", "{{ env.USER ~ ':' ~ env.PASSWORD }}", false),
            ("X-Tenant", "tenant-{{ worker }}", false),
            ("bearer", "plain", true),
            ("basic", "{{ env.USER }}:hunter2", true),
            ("Cookie", "session=5f2c9e; tenant={{ env.B }}", true),
            ("Authorization", "Bearer 5f2c9e-{{ worker }}", true),
            ("bearer", "{{ env.TOKEN | default('hunter2') }}", true),
        ] {
            assert_eq!(holds_a_secret(key, &text.into()), is_secret, "{key}: {text}");
        }
    }
}

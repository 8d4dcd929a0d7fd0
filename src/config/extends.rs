//! `extends`: a config takes its target, its actors and its waivers from another.

use base::error::Result;

use super::raw;
use super::source_text::ConfigFile;
use super::value_types::Text;

/// The keys of `[target]` that may be given anew.
const OWN_KEYS: [&str; 8] =
    ["base_url", "actor", "reset", "openapi", "har_origin", "include", "exclude", "allow_writes"];

pub fn extend(file: &mut ConfigFile, own: &mut raw::Config) -> Result<()> {
    let Some(named) = own.extends.take() else { return Ok(()) };
    let path = file.beside(named.get_ref());
    let text = base::text::read(&path).map_err(|error| file.error(named.span(), error))?;
    let keys = file.text.parse::<toml::Table>().ok().and_then(|table| table.get("target")?.as_table().cloned());
    if let Some(key) = keys.iter().flat_map(toml::Table::keys).find(|key| !OWN_KEYS.contains(&key.as_str())) {
        let error = file.error(named.span(), format!("`target.{key}` belongs in the config that is extended"));
        return Err(error.fix(format!("only these can be overridden: {}", OWN_KEYS.join(", "))));
    }
    let padded = file.attach(ConfigFile::new(&path, text)?);
    let base: raw::Config = toml::from_str(&padded).map_err(|cause| raw::explain(file, &cause))?;
    if let Some(further) = &base.extends {
        return Err(file
            .error(further.span(), "a config that is extended cannot extend another")
            .fix("name that one directly"));
    }
    let raw::Target { base_url, actor, reset, openapi, har_origin, include, exclude, allow_writes, .. } =
        std::mem::replace(&mut own.target, base.target);
    // The other paths of the target are from the other folder.
    let absolute = |source: Text| match std::path::absolute(file.beside(source.get_ref())) {
        Ok(path) if path.is_file() => Text::new(source.span(), path.to_string_lossy().into_owned()),
        _ => source,
    };
    let openapi = openapi.map(absolute);
    let target = &mut own.target;
    target.start = target.start.take().filter(|_| base_url.is_none());
    for (slot, value) in [(&mut target.base_url, base_url), (&mut target.actor, actor), (&mut target.openapi, openapi)]
    {
        *slot = value.or(slot.take());
    }
    target.har_origin = har_origin.or(target.har_origin.take());
    target.reset = reset.or(target.reset.take());
    target.exclude.extend(exclude);
    for (slot, list) in [(&mut target.include, include), (&mut target.allow_writes, allow_writes)] {
        if !list.is_empty() {
            *slot = list;
        }
    }
    own.actors = base.actors.into_iter().chain(std::mem::take(&mut own.actors)).collect();
    own.resources = base.resources.into_iter().chain(std::mem::take(&mut own.resources)).collect();
    own.nodes = own.nodes.take().or(base.nodes);
    own.cluster = own.cluster.take().or(base.cluster);
    own.waive.extend(base.waive);
    Ok(())
}

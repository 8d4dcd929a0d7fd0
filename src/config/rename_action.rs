//! Writes an action's new name into a config, and leaves the rest of the text as it is.

use std::path::PathBuf;

use base::error::{Error, Result};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::load::Config;

/// The files that change, each with its new text.
pub fn rename_action(config: &Config, old: &str, new: &str) -> Result<Vec<(PathBuf, String)>> {
    let (renames, mut edits) = (&config.detect.renamed, Vec::new());
    for (file, is_own) in [(&config.file, true)].into_iter().chain(config.file.base.as_deref().map(|it| (it, false))) {
        let unfit = |cause: String| Error::input(format!("cannot edit {}: {cause}", file.path.display()));
        let mut document = file.text.parse::<DocumentMut>().map_err(|cause| unfit(cause.to_string()))?;
        rename_in_waivers(&mut document, old, new);
        // Another folder of traces may have been renamed before this one.
        if is_own && !renames.has(new) {
            let table = child(document.as_table_mut(), "detect").and_then(|detect| child(detect, "renamed"));
            let table = table.ok_or_else(|| unfit("`detect.renamed` is no table".to_owned()))?;
            table.remove(old);
            table.insert(new, toml_edit::value(renames.first_name(old)));
        }
        let text = document.to_string();
        if text != file.text {
            let has_crlf = base::text::read(&file.path)?.contains("\r\n");
            edits.push((file.path.clone(), if has_crlf { text.replace('\n', "\r\n") } else { text }));
        }
    }
    Ok(edits)
}

fn child<'a>(parent: &'a mut dyn TableLike, key: &str) -> Option<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent.get_mut(key)?.as_table_like_mut()
}

fn rename_in_waivers(document: &mut DocumentMut, old: &str, new: &str) {
    let actions: Vec<&mut Value> = match document.get_mut("waive") {
        Some(Item::ArrayOfTables(all)) => {
            all.iter_mut().filter_map(|it| it.get_mut("action")?.as_value_mut()).collect()
        }
        Some(Item::Value(Value::Array(all))) => {
            all.iter_mut().filter_map(|it| it.as_inline_table_mut()?.get_mut("action")).collect()
        }
        _ => Vec::new(),
    };
    for action in actions.into_iter().filter(|action| action.as_str() == Some(old)) {
        let comments = action.decor().clone();
        *action = new.into();
        *action.decor_mut() = comments;
    }
}

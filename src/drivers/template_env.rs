//! The environment as templates see it, and which of its values are secrets.

use minijinja::Value;

use crate::config::Config;
use crate::secrets;

/// What templates see as `env`.
pub fn environment(extra: &[(String, String)]) -> Value {
    let own = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()));
    Value::from_pairs(own.chain(extra.iter().cloned()))
}

/// The variables that the config names are secrets, as are those whose names say so. The target's address is none.
pub fn hide_environment(config: &Config, address: &str) {
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let is_secret =
            config.environment_names.contains(&*name) || !name.ends_with("PWD") && secrets::is_secret_field(&name);
        if is_secret && !address.contains(&*value) {
            secrets::keep_for_good(&value);
        }
    }
}

//! PostgreSQL addresses as people have them: libpq's two forms, and the URLs of Prisma, SQLAlchemy, JDBC and others.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use base::error::{Error, Result};
use base::text::pattern;
use percent_encoding::percent_decode_str;
use regex::Regex;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use super::tls::Tls;
use crate::secrets;
use crate::tls::Check;

/// What the driver reads itself.
const DRIVER_KEYS: &str = "host hostaddr port dbname user password options sslnegotiation channel_binding \
    target_session_attrs load_balance_hosts keepalives keepalives_idle keepalives_interval tcp_user_timeout";
/// A slip in one of these would reach another database, or reach it in the clear.
const WEIGHTY_KEYS: [&str; 4] = ["dbname", "hostaddr", "sslmode", "sslrootcert"];
/// These choose a server or a certificate in ways that we cannot follow.
const REFUSED_KEYS: [&str; 5] = ["service", "sslidentity", "sslpassword", "sslcrl", "sslcrldir"];
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

static URL: LazyLock<Regex> = LazyLock::new(|| {
    let scheme = r"(?:jdbc:)?(?:postgres|postgresql|postgis|pgsql|ecto)(?:\+\w+)?";
    pattern(&format!(r"^(?i:{scheme})://(?:([^:/]*?)(?::([^/]*))?@)?([^/?]*)(?:/([^?]*))?(?:\?(.*))?$"))
});
static PAIR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s\\]|\\.)*))"));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\(.)"));

type Settings = BTreeMap<String, String>;

pub struct Address {
    pub config: Config,
    pub tls: Tls,
    /// `host:port/database`, with no secret.
    pub label: String,
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("`target.reset.postgres` is not a PostgreSQL address: {cause}"))
}

/// Files are relative to `folder`. `env` gives libpq's variables.
pub fn parse(text: &str, folder: &Path, env: impl Fn(&str) -> Option<String>) -> Result<Address> {
    let mut settings = from_url(text.trim()).or_else(|| from_pairs(text.trim())).ok_or_else(|| {
        refusal("it is neither a URL nor a list of key=value")
            .fix("write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded")
    })?;
    settings.retain(|_, value| !value.is_empty());
    settings.keys().try_for_each(|key| check_key(key))?;
    for (key, variable) in [("password", "PGPASSWORD"), ("sslmode", "PGSSLMODE"), ("sslrootcert", "PGSSLROOTCERT")] {
        env(variable).into_iter().for_each(|value| _ = settings.entry(key.to_owned()).or_insert(value));
    }
    settings.get("password").inspect(|password| secrets::keep_for_good(password));
    let (mode, tls) = tls(&settings, folder)?;
    let mut config = driver_config(&settings)?;
    config.ssl_mode(mode);
    let part = |keys: &[&str], default| keys.iter().find_map(|key| settings.get(*key)).map_or(default, String::as_str);
    let host = part(&["host", "hostaddr"], "localhost");
    let label = format!("{host}:{}/{}", part(&["port"], "5432"), part(&["dbname", "user"], ""));
    Ok(Address { config, tls, label })
}

fn from_url(text: &str) -> Option<Settings> {
    let (parts, decoded) =
        (URL.captures(text)?, |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned());
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    let servers = part(3).split(',').map(|server| match server.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port),
        _ => (server, ""),
    });
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.map(|(host, port)| (host.trim_matches(['[', ']']), port)).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let own = [("user", part(1)), ("password", part(2)), ("host", &hosts), ("port", &ports), ("dbname", part(4))];
    let query = part(5).split('&').filter_map(|pair| pair.split_once('='));
    Some(own.into_iter().chain(query).map(|(key, value)| (key.to_ascii_lowercase(), decoded(value))).collect())
}

fn from_pairs(mut text: &str) -> Option<Settings> {
    let mut settings = Settings::new();
    while !text.is_empty() {
        let pair = PAIR.captures(text)?;
        let value = ESCAPE.replace_all(pair.get(2).or(pair.get(3))?.as_str(), "$1");
        settings.insert(pair[1].to_ascii_lowercase(), value.into_owned());
        text = &text[pair[0].len()..];
    }
    ["host", "hostaddr", "dbname", "service"].iter().any(|key| settings.contains_key(*key)).then_some(settings)
}

/// Any other key is for some other client, as Prisma's `schema` is, and is passed over.
fn check_key(key: &str) -> Result<()> {
    match WEIGHTY_KEYS.iter().find(|weighty| strsim::damerau_levenshtein(weighty, key) == 1) {
        Some(meant) => Err(refusal(format!("`{key}` is unknown")).fix(format!("did you mean `{meant}`?"))),
        None if REFUSED_KEYS.contains(&key) => Err(refusal(format!("`{key}` is not supported"))
            .fix("give host, port and dbname, and unencrypted PEM files as sslrootcert, sslcert and sslkey")),
        None => Ok(()),
    }
}

fn driver_config(settings: &Settings) -> Result<Config> {
    let mut pairs = String::new();
    for (key, value) in DRIVER_KEYS.split_whitespace().filter_map(|key| Some((key, settings.get(key)?))) {
        let pair = format!("{key}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
        // The driver's own complaint may quote a piece of the password.
        pair.parse::<Config>().map_err(|_| {
            refusal(format!("its {key} is not valid")).fix("fix it, and percent-encode any / or # in the password")
        })?;
        pairs += &pair;
    }
    let mut config: Config = pairs.parse().map_err(|_| refusal("its parts do not fit together"))?;
    if config.get_hosts().is_empty() {
        // The driver wants a name for TLS even where it has an address.
        let addresses = Vec::from_iter(config.get_hostaddrs().iter().map(ToString::to_string));
        let hosts = if addresses.is_empty() { SOCKET_FOLDERS.map(str::to_owned).into() } else { addresses };
        hosts.into_iter().for_each(|host| _ = config.host(host));
    }
    Ok(config)
}

/// The modes are those of the PostgreSQL manual's "SSL Support".
fn tls(settings: &Settings, folder: &Path) -> Result<(SslMode, Tls)> {
    let (get, file) = (|key| settings.get(key).map(String::as_str), |key| Some(folder.join(settings.get(key)?)));
    let identity = file("sslcert").zip(file("sslkey"));
    // For Prisma, `sslcert` alone is the server's certificate.
    let roots = file("sslrootcert").or(file("sslcert").filter(|_| identity.is_none()));
    let trusts_system = get("sslrootcert") == Some("system");
    let named = get("sslmode").or(get("ssl")).unwrap_or(if trusts_system { "verify-full" } else { "prefer" });
    let (mode, check) = match named {
        "disable" | "false" | "0" => (SslMode::Disable, Check::Nothing),
        _ if get("sslaccept") == Some("strict") => (SslMode::Require, Check::IssuerAndName),
        "allow" | "prefer" => (SslMode::Prefer, Check::Nothing),
        "require" if roots.is_some() => (SslMode::Require, Check::Issuer),
        "require" | "no-verify" => (SslMode::Require, Check::Nothing),
        "verify-ca" => (SslMode::Require, Check::Issuer),
        "verify-full" | "true" | "1" => (SslMode::Require, Check::IssuerAndName),
        _ => {
            let error = refusal("its sslmode is not valid");
            return Err(error.fix("use disable, allow, prefer, require, verify-ca or verify-full"));
        }
    };
    let own_roots = || dirs::home_dir().map(|home| home.join(".postgresql/root.crt")).filter(|path| path.exists());
    let roots: Option<PathBuf> = if trusts_system { None } else { roots.or_else(own_roots) };
    // The system's roots vouch for anyone's server, so only the name can tell ours.
    let check = match check {
        Check::Issuer if roots.is_none() => Check::IssuerAndName,
        Check::Nothing if get("channel_binding") == Some("require") => Check::Key,
        check => check,
    };
    Ok((mode, Tls { check, roots, identity }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Address> {
        parse(text, Path::new("/app"), |name| (name == "PGPASSWORD").then(|| "from env".to_owned()))
    }

    #[test]
    fn the_addresses_of_other_clients_reach_the_same_database() {
        for (text, label, password) in [
            ("postgresql://u:p%2F@db:6432/shop?schema=public&pgbouncer=true&connection_limit=5", "db:6432/shop", "p/"),
            ("postgresql+psycopg2://u:p@s?s@db/shop", "db:5432/shop", "p@s?s"),
            ("jdbc:postgresql://db/shop?user=u&password=a'b&currentSchema=x", "db:5432/shop", "a'b"),
            ("postgres://u@[::1]:5/shop?client_encoding=utf8&gssencmode=disable", "::1:5/shop", "from env"),
            ("postgres://u@localhost/shop?host=/run/pg", "/run/pg:5432/shop", "from env"),
            ("postgres://u@a:1,b:2/shop?target_session_attrs=read-write", "a,b:1,2/shop", "from env"),
            (r" host=db user = u password='a \'b' dbname=shop connect_timeout=3 ", "db:5432/shop", "a 'b"),
        ] {
            let Address { config, label: found, .. } = read(text).unwrap();
            assert_eq!((&*found, config.get_password()), (label, Some(password.as_bytes())), "{text}");
            assert_eq!((config.get_user(), config.get_dbname()), (Some("u"), Some("shop")), "{text}");
        }
    }

    #[test]
    fn each_mode_checks_what_libpq_checks() {
        for (query, mode, check) in [
            ("", SslMode::Prefer, Check::Nothing),
            ("sslmode=disable", SslMode::Disable, Check::Nothing),
            ("sslmode=require", SslMode::Require, Check::Nothing),
            ("sslmode=require&sslrootcert=ca.pem", SslMode::Require, Check::Issuer),
            ("sslmode=verify-full&sslrootcert=ca.pem", SslMode::Require, Check::IssuerAndName),
            ("sslrootcert=system", SslMode::Require, Check::IssuerAndName),
            ("sslaccept=strict&sslcert=ca.pem", SslMode::Require, Check::IssuerAndName),
        ] {
            let address = read(&format!("postgres://db/shop?{query}")).unwrap();
            assert_eq!((address.config.get_ssl_mode(), address.tls.check), (mode, check), "{query}");
        }
    }

    #[test]
    fn a_refusal_names_the_part_and_not_its_value() {
        for (text, cause) in [
            ("mysql://u:word@db/shop", "neither a URL"),
            ("postgres://u:word/s@db/shop", "its port is not valid"),
            ("postgres://db/shop?sslmod=require", "`sslmod` is unknown"),
            ("postgres://db/shop?sslmode=word", "its sslmode is not valid"),
            ("service=word", "`service` is not supported"),
        ] {
            let message = read(text).err().unwrap().to_string();
            assert!(message.contains(cause) && !message.contains("word"), "{message}");
        }
    }
}

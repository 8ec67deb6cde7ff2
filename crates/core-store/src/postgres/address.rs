//! Splits either form of a libpq connection string into its parameters. The driver does the reading,
//! but refuses a whole string for one parameter that it lacks, such as `sslrootcert`, so it is given
//! a piece at a time. No error quotes a value: in a malformed string, any may be the password.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use crate::{Error, Result};

const MAX_BYTES: usize = 8192;

/// Each supported parameter, with the variable that supplies it when it is left out.
pub(super) const SUPPORTED: [(&str, Option<&str>); 23] = [
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("client_encoding", None),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("gssencmode", None),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("service", None),
    ("sslcert", Some("PGSSLCERT")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("user", Some("PGUSER")),
];
/// The rest of libpq's parameters start with one of these.
const LIBPQ_PREFIXES: [&str; 10] = [
    "ssl",
    "gss",
    "krb",
    "require",
    "replication",
    "tcp_",
    "load_",
    "fallback_",
    "oauth_",
    "scram_",
];

static KEYWORD: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?s)^([A-Za-z0-9_]+)[ \t\r\n]*=[ \t\r\n]*('(?:\\.|[^'\\])*'|(?:\\.|[^ \t\r\n])*)")
        .ok()
});

/// The values that are not empty, under the names that libpq gives them.
pub(super) type Parameters = BTreeMap<&'static str, String>;

pub(super) fn is_address(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    let ends_in_a_name = |before: &str| {
        let word = before.trim_end().rsplit([' ', '\t', '\n', ';', '\u{feff}']).next();
        word.and_then(supported).is_some()
    };
    after_scheme(trim(text)).is_some()
        || (!lower.contains("://") || lower.find('=') < lower.find("://"))
            && lower.match_indices('=').any(|(at, _)| ends_in_a_name(&lower[..at]))
}

pub(super) fn parameters(text: &str) -> Result<Parameters> {
    if text.len() > MAX_BYTES {
        return Err(Error::TooLarge { what: "PostgreSQL address", limit: MAX_BYTES });
    }
    let text = trim(text);
    let pairs = match after_scheme(text) {
        Some(rest) => url_pairs(rest)?,
        None => keyword_pairs(text)?,
    };
    let mut parameters = Parameters::new();
    let mut follows_password = false;
    for (written, value) in pairs {
        let written = written.to_ascii_lowercase();
        let name = supported(&written).ok_or_else(|| unsupported(&written, follows_password))?;
        follows_password = name == "password";
        if value.contains('\0') {
            return Err(invalid(format!("its {name} must not hold NUL")));
        }
        if !value.is_empty() {
            parameters.insert(name, value);
        }
    }
    Ok(parameters)
}

pub(super) fn invalid(reason: impl ToString) -> Error {
    Error::invalid("PostgreSQL address", reason)
}

fn trim(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

fn after_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_once("://")?;
    ["postgres", "postgresql"].contains(&&*scheme.to_ascii_lowercase()).then_some(rest)
}

fn supported(name: &str) -> Option<&'static str> {
    SUPPORTED.iter().map(|(known, _)| *known).find(|known| *known == name)
}

fn unsupported(name: &str, follows_password: bool) -> Error {
    let is_libpq = LIBPQ_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_word && (is_libpq || !follows_password) {
        return invalid(format!("the parameter `{name}` is not supported; remove it"));
    }
    invalid("it has an unknown parameter; if that is part of the password, quote or escape it")
}

fn url_pairs(rest: &str) -> Result<Vec<(&str, String)>> {
    let escape = || invalid("write / as %2F, ? as %3F, @ as %40 and % as %25 in a value");
    let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    if credentials.contains(['/', '?']) {
        return Err(escape());
    }
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let url = format!("postgres://{}@{place}", credentials.replace('@', "%40"));
    let config: Config = url
        .parse()
        .map_err(|_| invalid("it must look like postgres://USER:PASSWORD@HOST:PORT/DATABASE"))?;
    let hosts = config.get_hosts().iter().map(|host| match host {
        Host::Tcp(name) => name.clone(),
        Host::Unix(folder) => folder.to_string_lossy().into_owned(),
    });
    let password = str::from_utf8(config.get_password().unwrap_or_default());
    let mut pairs = vec![
        ("password", password.map_err(|_| escape())?.to_owned()),
        ("user", config.get_user().unwrap_or_default().to_owned()),
        ("dbname", config.get_dbname().unwrap_or_default().to_owned()),
        ("host", Vec::from_iter(hosts).join(",")),
    ];
    // The driver fills in 5432, which would hide `PGPORT`.
    let servers = place.split('/').next().unwrap_or_default();
    if servers.split(',').any(|server| server.contains(':') && !server.ends_with([']', ':'])) {
        pairs.push((
            "port",
            Vec::from_iter(config.get_ports().iter().map(u16::to_string)).join(","),
        ));
    }
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').ok_or_else(escape)?;
        pairs.push((name, unescape(&format!("postgres://?options={value}")).ok_or_else(escape)?));
    }
    Ok(pairs)
}

fn keyword_pairs(mut rest: &str) -> Result<Vec<(&str, String)>> {
    let malformed = || {
        invalid("it must look like postgres://USER@HOST/DATABASE or host=HOST dbname='MY DATABASE'")
    };
    let mut pairs = Vec::new();
    while !rest.is_empty() {
        let found = KEYWORD.as_ref().and_then(|keyword| keyword.captures(rest));
        let (whole, [name, value]) = found.ok_or_else(malformed)?.extract();
        let value = if value.is_empty() { "''" } else { value };
        pairs.push((name, unescape(&format!("options={value}")).ok_or_else(malformed)?));
        rest = rest[whole.len()..].trim_start();
    }
    Ok(pairs)
}

/// The value of `options`, which takes any text, in a connection string.
fn unescape(string: &str) -> Option<String> {
    string.parse::<Config>().ok()?.get_options().map(str::to_owned)
}

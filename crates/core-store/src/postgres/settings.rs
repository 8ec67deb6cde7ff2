//! Reads a connection URL. No error quotes it: in a malformed one, any part may be the password.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

use super::tls::{Mode, Roots};
use crate::{Error, Result};

const MAX_URL_BYTES: usize = 8192;
const DEFAULT_PORT: u16 = 5432;
const CONNECT_SECONDS: u16 = 10;
const PARAMETERS: [&str; 9] = [
    "application_name",
    "connect_timeout",
    "dbname",
    "host",
    "password",
    "port",
    "sslmode",
    "sslrootcert",
    "user",
];
const VARIABLES: [(&str, &str); 5] = [
    ("password", "PGPASSWORD"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("user", "PGUSER"),
    ("user", "USER"),
];

pub(super) struct Settings {
    pub(super) config: Config,
    pub(super) mode: Mode,
    pub(super) roots: Roots,
    pub(super) connect_limit: Duration,
    /// The server and database, without credentials.
    pub(super) location: String,
}

impl Settings {
    pub(super) fn parse(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut parts = split(url)?;
        for (part, name) in VARIABLES {
            if let Some(value) = variable(name).filter(|value| !value.is_empty()) {
                parts.entry(part).or_insert(value);
            }
        }
        let part = |name: &str| parts.get(name).map(String::as_str);
        let number = |name: &str, default: u16| match part(name).map(str::parse) {
            None => Ok(default),
            Some(Ok(number @ 1..)) => Ok(number),
            Some(_) => Err(invalid(format!("its {name} must be a number from 1 to 65535"))),
        };
        let host = part("host").filter(|host| !host.contains(','));
        let host = host.ok_or_else(|| invalid("it must name one host"))?;
        let port = number("port", DEFAULT_PORT)?;
        let user = part("user").ok_or_else(|| invalid("it names no user, nor does PGUSER"))?;
        let database = part("dbname").unwrap_or(user);
        let roots = match part("sslrootcert") {
            Some("system") => Roots::System,
            Some(path) => Roots::File(path.into()),
            None => variable("HOME")
                .map(|home| Path::new(&home).join(".postgresql/root.crt"))
                .filter(|path| path.exists())
                .map_or(Roots::None, Roots::File),
        };
        let mode = Mode::choose(part("sslmode"), &roots)?;

        let mut config = Config::new();
        config.host(host).port(port).user(user).dbname(database);
        config.application_name(part("application_name").unwrap_or("casebook"));
        if let Some(password) = part("password") {
            config.password(password);
        }
        let shown = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        Ok(Self {
            config,
            // As in libpq, a Unix socket is never encrypted.
            mode: if host.starts_with('/') { Mode::Disable } else { mode },
            roots,
            connect_limit: Duration::from_secs(number("connect_timeout", CONNECT_SECONDS)?.into()),
            location: format!("postgres://{shown}:{port}/{database}"),
        })
    }
}

/// The parts that are not empty, decoded, under the names that libpq gives them.
fn split(url: &str) -> Result<HashMap<&'static str, String>> {
    if url.len() > MAX_URL_BYTES {
        return Err(Error::TooLarge { what: "PostgreSQL URL", limit: MAX_URL_BYTES });
    }
    let (scheme, rest) =
        url.trim_start_matches('\u{feff}').trim().split_once("://").unwrap_or_default();
    if !["postgres", "postgresql"].contains(&&*scheme.to_ascii_lowercase()) {
        return Err(invalid("it must look like postgres://USER:PASSWORD@HOST:PORT/DATABASE"));
    }
    let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    if credentials.contains(['/', '?']) {
        return Err(invalid("write / as %2F, ? as %3F and @ as %40 in a password or other value"));
    }
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (server, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.strip_prefix(':').unwrap_or(port)),
        None => server.split_once(':').unwrap_or((server, "")),
    };
    let mut parts = vec![
        ("user", user),
        ("password", password),
        ("host", host),
        ("port", port),
        ("dbname", database),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let known = pair.split_once('=').and_then(|(name, value)| {
            Some((PARAMETERS.into_iter().find(|known| known.eq_ignore_ascii_case(name))?, value))
        });
        let unknown = || invalid(format!("its parameters must be among {}", PARAMETERS.join(", ")));
        parts.push(known.ok_or_else(unknown)?);
    }
    let given = parts.into_iter().filter(|(_, value)| !value.is_empty());
    given
        .map(|(name, value)| match percent_decode_str(value).decode_utf8() {
            Ok(value) if !value.contains('\0') => Ok((name, value.into_owned())),
            _ => Err(invalid(format!("its {name} must be UTF-8 without NUL; write % as %25"))),
        })
        .collect()
}

fn invalid(reason: impl ToString) -> Error {
    Error::invalid("PostgreSQL URL", reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_wins_over_the_environment() -> Result<()> {
        let variable = |name: &str| match name {
            "PGPASSWORD" => Some("outer".to_owned()),
            "PGSSLMODE" => Some("verify-ca".to_owned()),
            "PGSSLROOTCERT" => Some("ca.pem".to_owned()),
            _ => None,
        };
        let bare = Settings::parse("postgres://ann@db", variable)?;
        assert_eq!(bare.config.get_password(), Some(&b"outer"[..]));
        assert_eq!((bare.mode, bare.roots), (Mode::VerifyCa, Roots::File("ca.pem".into())));
        assert_eq!(bare.location, "postgres://db:5432/ann");

        let url = "\u{feff}PostgreSQL://ann:a%2Fb@c:d@[::1]:7/work?sslmode=Disable\r\n";
        let full = Settings::parse(url, variable)?;
        assert_eq!(full.config.get_password(), Some(&b"a/b@c:d"[..]));
        assert_eq!((full.mode, &*full.location), (Mode::Disable, "postgres://[::1]:7/work"));
        Ok(())
    }

    #[test]
    fn a_malformed_url_is_refused_without_its_password() {
        for url in [
            "ann:hunter2@db/work",
            "host=db password=hunter2",
            "postgres://ann:hunter2",
            "postgres://ann:hunter2@",
            "postgres://ann:12/hunter2@db/work",
            "postgres://ann:12?hunter2@db/work",
            "postgres://ann:hunter2%ff@db",
            "postgres://ann:hunter2%00@db",
            "postgres://ann@db?password=a&hunter2=b",
            "postgres://ann@db?password=a@hunter2",
            "postgres://ann@db?sslmode=require?password=hunter2",
            "postgres://ann:hunter2@db?sslmode=require&sslrootcert=system",
        ] {
            let error = Settings::parse(url, |_| None).err();
            assert!(matches!(error, Some(Error::Invalid { .. })), "{url}");
            assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
        }
    }
}

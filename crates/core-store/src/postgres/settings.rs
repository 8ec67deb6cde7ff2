//! What to connect to: a connection string, and what libpq takes from the environment.

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::Config;

use super::address::{self, Parameters, SUPPORTED, invalid};
use super::password_file::PasswordFile;
use super::tls::{Identity, Mode, Roots};
use crate::Result;

const DEFAULT_PORT: u16 = 5432;
const CONNECT_SECONDS: u16 = 10;
const MAX_HOSTS: usize = 16;
/// libpq's name and the driver's, for each parameter that the driver acts on alone.
const PASSED_ON: [(&str, &str); 10] = [
    ("application_name", "application_name"),
    ("channel_binding", "channel_binding"),
    ("dbname", "dbname"),
    ("keepalives", "keepalives"),
    ("keepalives_count", "keepalives_retries"),
    ("keepalives_idle", "keepalives_idle"),
    ("keepalives_interval", "keepalives_interval"),
    ("options", "options"),
    ("target_session_attrs", "target_session_attrs"),
    ("user", "user"),
];

pub(super) struct Settings {
    /// One for each host, in the order in which they are tried.
    pub(super) servers: Vec<Server>,
    pub(super) mode: Mode,
    pub(super) roots: Roots,
    pub(super) identity: Option<Identity>,
    /// For each host.
    pub(super) connect_limit: Duration,
    /// The servers and database, without credentials.
    pub(super) location: String,
}

pub(super) struct Server {
    pub(super) config: Config,
    pub(super) mode: Mode,
    name: String,
}

impl Settings {
    pub(super) fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let parameters = with_defaults(address::parameters(text)?, variable)?;
        let get = |name: &str| parameters.get(name).map(String::as_str);
        let in_home = |file: &str| {
            variable("HOME").map(|home| Path::new(&home).join(file)).filter(|path| path.exists())
        };
        let file = |name: &str, default: &str| get(name).map(PathBuf::from).or(in_home(default));

        let roots = match get("sslrootcert") {
            Some("system") => Roots::System,
            _ => file("sslrootcert", ".postgresql/root.crt").map_or(Roots::None, Roots::File),
        };
        let mode = Mode::choose(get("sslmode"), &roots)?;
        let certificate = file("sslcert", ".postgresql/postgresql.crt");
        let identity = match (certificate, file("sslkey", ".postgresql/postgresql.key")) {
            (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
            _ if get("sslcert").or(get("sslkey")).is_some() => {
                return Err(invalid("a client certificate needs both sslcert and sslkey"));
            }
            _ => None,
        };
        let passwords = match file("passfile", ".pgpass") {
            Some(path) if get("password").is_none() => PasswordFile::read(&path),
            _ => PasswordFile::default(),
        };
        let servers = servers(&parameters, mode, &passwords)?;
        let names = Vec::from_iter(servers.iter().map(|server| &*server.name)).join(",");
        let location = format!("postgres://{names}/{}", get("dbname").unwrap_or_default());
        let seconds = number("connect_timeout", get("connect_timeout"), CONNECT_SECONDS)?;
        let connect_limit = Duration::from_secs(seconds.into());
        Ok(Self { servers, mode, roots, identity, connect_limit, location })
    }
}

fn with_defaults(
    mut parameters: Parameters,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Parameters> {
    for (name, source) in SUPPORTED.into_iter().chain([("user", Some("USER"))]) {
        if let Some(value) = source.and_then(&variable) {
            parameters.entry(name).or_insert(value);
        }
    }
    let get = |name: &str| parameters.get(name).map(|value| value.to_ascii_lowercase());
    let has_host = get("host").or(get("hostaddr")).is_some();
    if get("service").is_some() || (!has_host && variable("PGSERVICE").is_some()) {
        return Err(invalid(
            "`service` and PGSERVICE are not supported; give the host and database",
        ));
    }
    if !has_host {
        return Err(invalid("it names no host, nor does PGHOST; a socket's folder will do"));
    }
    if !matches!(get("gssencmode").as_deref(), None | Some("disable" | "prefer")) {
        return Err(invalid("`gssencmode` can only be disable or prefer; use sslmode to encrypt"));
    }
    if !matches!(get("client_encoding").as_deref(), None | Some("utf8" | "utf-8")) {
        return Err(invalid("`client_encoding` can only be UTF8"));
    }
    let user = parameters.get("user").cloned();
    let user = user.ok_or_else(|| invalid("it names no user, nor does PGUSER"))?;
    parameters.entry("dbname").or_insert(user);
    parameters.entry("application_name").or_insert("casebook".to_owned());
    Ok(parameters)
}

fn servers(parameters: &Parameters, mode: Mode, passwords: &PasswordFile) -> Result<Vec<Server>> {
    let get = |name: &str| parameters.get(name).map(String::as_str);
    let list = |name: &str| get(name).map_or(Vec::new(), |list| list.split(',').collect());
    let (addresses, ports) = (list("hostaddr"), list("port"));
    let hosts = if get("host").is_some() { list("host") } else { addresses.clone() };
    if hosts.len() > MAX_HOSTS || hosts.iter().any(|host| host.is_empty() || host.contains('=')) {
        return Err(invalid(format!(
            "give 1 to {MAX_HOSTS} hosts with commas between them, and spaces between parameters"
        )));
    }
    if ![0, 1, hosts.len()].contains(&ports.len()) || ![0, hosts.len()].contains(&addresses.len()) {
        return Err(invalid(
            "give one port, or a port for each host; and a hostaddr for each host",
        ));
    }
    let shared = driver_config(parameters)?;
    let (user, database) = (get("user").unwrap_or_default(), get("dbname").unwrap_or_default());
    let server = |(index, host): (usize, &str)| {
        let port = number("port", ports.get(index).or(ports.first()).copied(), DEFAULT_PORT)?;
        let mut config = shared.clone();
        config.host(host).port(port);
        if let Some(address) = addresses.get(index) {
            config.hostaddr(address.parse().map_err(|_| invalid("its hostaddr is no IP address"))?);
        }
        if let Some(password) = get("password").or(passwords.find(host, port, database, user)) {
            config.password(password);
        }
        let name =
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        // As in libpq, a Unix socket is never encrypted.
        Ok(Server { config, mode: if host.starts_with('/') { Mode::Disable } else { mode }, name })
    };
    hosts.into_iter().enumerate().map(server).collect()
}

fn driver_config(parameters: &Parameters) -> Result<Config> {
    let given = PASSED_ON.iter().filter_map(|(name, theirs)| {
        let value = parameters.get(name)?.replace('\\', r"\\").replace('\'', r"\'");
        Some(format!("{theirs}='{value}' "))
    });
    given.collect::<String>().parse().map_err(|error: tokio_postgres::Error| {
        // The cause names the parameter, and not its value.
        invalid(format!(
            "{}; channel_binding takes disable, prefer or require, and target_session_attrs takes \
             any, read-write or read-only",
            error.source().map_or(error.to_string(), ToString::to_string)
        ))
    })
}

fn number(name: &str, text: Option<&str>, default: u16) -> Result<u16> {
    match text.filter(|text| !text.is_empty()).map(str::parse) {
        None => Ok(default),
        Some(Ok(number @ 1..)) => Ok(number),
        Some(_) => Err(invalid(format!("its {name} must be a number from 1 to 65535"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn the_url_wins_over_the_environment() -> Result<()> {
        let variable = |name: &str| match name {
            "PGPASSWORD" => Some("outer".to_owned()),
            "PGSSLMODE" => Some("verify-ca".to_owned()),
            "PGSSLROOTCERT" => Some("ca.pem".to_owned()),
            _ => None,
        };
        let bare = Settings::parse("postgres://ann@db", variable)?;
        assert_eq!(bare.servers[0].config.get_password(), Some(&b"outer"[..]));
        assert_eq!((bare.mode, bare.roots), (Mode::VerifyCa, Roots::File("ca.pem".into())));
        assert_eq!(bare.location, "postgres://db:5432/ann");

        let url = "\u{feff}PostgreSQL://ann:a%2Fb@c:d@[::1]:7/work?sslmode=Disable\r\n";
        let full = Settings::parse(url, variable)?;
        assert_eq!(full.servers[0].config.get_password(), Some(&b"a/b@c:d"[..]));
        assert_eq!((full.mode, &*full.location), (Mode::Disable, "postgres://[::1]:7/work"));
        Ok(())
    }

    #[test]
    fn both_forms_say_the_same() -> Result<()> {
        for text in [
            r"host=a,b port=1,2 user=ann password='it\'s host=x' DBNAME = work options='-c x=1'",
            "postgresql://ann:it's%20host=x@a:1,b:2/work?options=-c%20x%3D1",
        ] {
            assert!(address::is_address(text), "{text}");
            let settings = Settings::parse(text, |_| None)?;
            assert_eq!(settings.location, "postgres://a:1,b:2/work");
            let second = &settings.servers[1].config;
            assert_eq!(second.get_password(), Some(&b"it's host=x"[..]));
            assert_eq!(second.get_options(), Some("-c x=1"));
        }
        for other in ["a=b.db", "runs/host=db.db", "mysql://db?a=1;password=x", "memory:"] {
            assert!(!address::is_address(other), "{other}");
        }
        Ok(())
    }

    #[test]
    fn the_environment_supplies_the_server() -> Result<()> {
        let variable = |name: &str| match name {
            "PGHOST" => Some("outer".to_owned()),
            "PGPORT" => Some("6432".to_owned()),
            "PGDATABASE" | "PGUSER" => Some("shop".to_owned()),
            _ => None,
        };
        for (text, location) in [
            ("postgres://", "outer:6432/shop"),
            ("postgres://[::1]", "[::1]:6432/shop"),
            ("postgres://db:5432/work", "db:5432/work"),
            ("postgres:///work?host=/run/pg&port=7", "/run/pg:7/work"),
            ("dbname=work", "outer:6432/work"),
        ] {
            assert_eq!(Settings::parse(text, variable)?.location, format!("postgres://{location}"));
        }
        Ok(())
    }

    #[test]
    fn what_is_not_supported_is_refused_by_name() {
        for pair in [
            "sslcrl=a",
            "pgbouncer=true",
            "service=a",
            "gssencmode=require",
            "target_session_attrs=standby",
        ] {
            let error = Settings::parse(&format!("host=db user=ann {pair}"), |_| None).err();
            let name = format!("`{}`", pair.split('=').next().unwrap_or_default());
            assert!(error.is_some_and(|error| error.to_string().contains(&name)), "{pair}");
        }
    }

    #[test]
    fn a_malformed_url_is_refused_without_its_password() {
        for url in [
            "ann:hunter2@db/work",
            "host=db user=ann password=a hunter2",
            "host=db user=ann password=a hunter2=b",
            "host=db user=ann password='hunter2",
            "user=ann Host=db;Password=hunter2",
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

//! A throw-away PostgreSQL server on loopback, for tests. Whatever goes wrong is a panic, so that a
//! missing server fails a test rather than skips it.

#![allow(clippy::expect_used, clippy::panic)]

mod pooler;
mod programs;

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

pub use self::pooler::Pooler;
use self::programs::{Programs, output};

/// The password of the user `casebook`, which is in every URL.
pub const PASSWORD: &str = "throw-away-pw";

const START_ATTEMPTS: u32 = 5;
/// Its input closes when the test process ends, however that happens.
const WATCHDOG: &str = r#"read -r _; "$1" stop -D "$2/data" -m immediate; cd /; rm -rf "$2""#;
const SETTINGS: &str = "
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
max_connections = 200
shared_buffers = 32MB
";

/// A running server. It is stopped and its files are removed when it is dropped or the process
/// ends, so it may be kept in a `static`.
#[derive(Debug)]
pub struct Server {
    programs: Programs,
    port: u16,
    databases: AtomicU32,
    watchdog: Child,
}

impl Server {
    /// Starts a server without TLS, on a free port.
    pub fn start() -> Self {
        Self::create().listen()
    }

    /// Starts a server that also offers TLS, with a certificate for `localhost` only. Its authority
    /// is `ca.crt` in the server's [folder](Self::file); `other.crt` is an unrelated, self-signed
    /// certificate for `localhost`, with the key `other.key`. `casebook.crt` and `casebook.key` are
    /// a client's.
    pub fn start_with_tls() -> Self {
        let server = Self::create();
        let name = "-addext subjectAltName=DNS:localhost";
        let signed = format!("{name} -addext basicConstraints=CA:FALSE -CA ca.crt -CAkey ca.key");
        for (file, extra) in
            [("ca", ""), ("other", name), ("server", &signed), ("casebook", &signed)]
        {
            let arguments = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                 -subj /CN={file} -keyout {file}.key -out {file}.crt {extra}"
            );
            let mut openssl = server.programs.as_owner("openssl");
            output(openssl.args(arguments.split_whitespace())).expect("a certificate");
        }
        server
            .configure("ssl = on\nssl_cert_file = '../server.crt'\nssl_key_file = '../server.key'");
        server.listen()
    }

    /// The URL of the database `postgres`, without parameters.
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    /// Creates an empty database, and returns its URL.
    pub fn new_database(&self) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&self.url(), &format!("CREATE DATABASE {name}"));
        self.url_of(&name)
    }

    /// The port, which a restart keeps.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// A path in the server's folder, where `data` is the data directory.
    pub fn file(&self, name: &str) -> PathBuf {
        self.programs.folder.join(name)
    }

    /// Runs `sql` in the database at `url`, and returns the rows as `psql` prints them unaligned.
    pub fn sql(&self, url: &str, sql: &str) -> String {
        output(self.programs.command("psql").args(["-XAtqw", "-c", sql, url])).expect("psql")
    }

    /// Whether a query at `url` is answered.
    pub fn answers(&self, url: &str) -> bool {
        output(self.programs.command("psql").args(["-XAtqw", "-c", "SELECT 1", url])).is_ok()
    }

    /// Adds lines to `postgresql.conf`, which take effect at the next restart.
    pub fn configure(&self, lines: &str) {
        let path = self.file("data/postgresql.conf");
        let old = fs::read_to_string(&path).expect("the server's settings");
        fs::write(path, format!("{old}{lines}\n")).expect("the server's settings");
    }

    /// Stops the server as a crash would: connections are cut, and the next start replays the log.
    pub fn stop(&self) {
        if self.control(&["status"]).is_ok() {
            self.control(&["stop", "-m", "immediate"]).expect("the server to stop");
        }
    }

    /// [Stops](Self::stop) the server if it is running, and returns once it takes connections again.
    pub fn restart(&self) {
        self.stop();
        self.launch().unwrap_or_else(|log| panic!("PostgreSQL did not restart: {log}"));
    }

    fn create() -> Self {
        let programs = Programs::find();
        let mut watchdog = programs.as_owner("sh");
        watchdog.args(["-c", WATCHDOG, "sh"]).arg(programs.path("pg_ctl")).arg(&programs.folder);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // A signal to the tests' process group must not reach it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut watchdog, 0);
        let watchdog = watchdog.spawn().expect("a shell");
        let server = Self { programs, port: 0, databases: AtomicU32::new(0), watchdog };

        let mut password = server.programs.as_owner("sh");
        output(password.args(["-c", &format!("echo {PASSWORD} > password")])).expect("a shell");
        let arguments =
            "-D data -U casebook --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N";
        output(server.programs.command("initdb").args(arguments.split(' '))).expect("initdb");
        server.configure(SETTINGS);
        server
    }

    fn listen(mut self) -> Self {
        let mut log = String::new();
        // Another process can take the port before the server does.
        for _ in 0..START_ATTEMPTS {
            self.port = free_port();
            match self.launch() {
                Ok(()) => return self,
                Err(failure) => log = failure,
            }
        }
        panic!("PostgreSQL did not start: {log}")
    }

    fn launch(&self) -> Result<(), String> {
        let started = self.control(&["start", "-l", "log", "-o", &format!("-p {}", self.port)]);
        started
            .map(drop)
            .map_err(|said| said + &fs::read_to_string(self.file("log")).unwrap_or_default())
    }

    fn control(&self, arguments: &[&str]) -> Result<String, String> {
        output(self.programs.command("pg_ctl").args(["-w", "-D", "data"]).args(arguments))
    }

    fn url_of(&self, database: &str) -> String {
        format!("postgres://casebook:{PASSWORD}@127.0.0.1:{}/{database}", self.port)
    }
}

fn free_port() -> u16 {
    let free = TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr());
    free.expect("a free port").port()
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the watchdog's input first.
        let _ = self.watchdog.wait();
    }
}

//! PgBouncer in transaction mode, as hosted databases put before a server.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::{PASSWORD, START_ATTEMPTS, Server, free_port};

/// The input closes when the test process ends, however that happens. Debian keeps the program in
/// `/usr/sbin`.
const RUN: &str = r#"PATH="$PATH:/usr/sbin"; pgbouncer "$1" & exec 2>&-; read -r _; kill -9 $!"#;

/// A running PgBouncer. It is stopped when it is dropped or the process ends.
#[derive(Debug)]
pub struct Pooler {
    server_port: u16,
    port: u16,
    shell: Child,
}

impl Pooler {
    /// Starts one that has at most `connections` to each database of `server`, for all its clients.
    pub fn start(server: &Server, connections: usize) -> Self {
        let users = format!("\"casebook\" \"{PASSWORD}\"\n");
        let mut log = String::new();
        for _ in 0..START_ATTEMPTS {
            let (server_port, port) = (server.port(), free_port());
            let settings = format!(
                "[databases]\n* = host=127.0.0.1 port={server_port}\n[pgbouncer]\n\
                 listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
                 auth_type = scram-sha-256\nauth_file = users-{port}\npool_mode = transaction\n\
                 default_pool_size = {connections}\nmax_client_conn = 500\n\
                 server_login_retry = 1\n"
            );
            let file = server.file(&format!("pooler-{port}.ini"));
            fs::write(server.file(&format!("users-{port}")), &users).expect("the pooler's users");
            fs::write(&file, settings).expect("the pooler's settings");
            let mut shell = server.programs.as_owner("sh");
            shell.args(["-c", RUN, "sh"]).arg(file);
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
            let mut pooler = Self { server_port, port, shell: shell.spawn().expect("a shell") };
            let said = BufReader::new(pooler.shell.stderr.take().expect("a pipe"));
            let mut lines = said.lines().map_while(Result::ok);
            if lines.by_ref().inspect(|line| log += line).any(|line| line.contains("process up")) {
                std::thread::spawn(move || lines.count());
                return pooler;
            }
        }
        panic!("PgBouncer did not start; run `cargo xtask setup`: {log}")
    }

    /// The same URL, through the pooler.
    pub fn through(&self, url: &str) -> String {
        url.replace(&format!(":{}/", self.server_port), &format!(":{}/", self.port))
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        // Waiting closes the shell's input first.
        let _ = self.shell.wait();
    }
}

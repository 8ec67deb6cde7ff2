//! Whose the machine's TCP sockets are, and an option that only Linux has.

use std::net::SocketAddr;
use std::os::fd::AsFd;

/// One line of Linux's table of sockets.
struct Socket {
    port: u16,
    peer_port: u16,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    is_listening: bool,
    user: u32,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    inode: u64,
}

/// Our own table: a port in another network namespace is not the same port here.
fn sockets(table: &str) -> Vec<Socket> {
    let text = std::fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default();
    text.lines().filter_map(parse).collect()
}

fn parse(line: &str) -> Option<Socket> {
    const LISTENING: &str = "0A";
    let fields: Vec<_> = line.split_whitespace().collect();
    let port = |field: usize| u16::from_str_radix(fields.get(field)?.rsplit(':').next()?, 16).ok();
    Some(Socket {
        port: port(1)?,
        peer_port: port(2)?,
        is_listening: *fields.get(3)? == LISTENING,
        user: fields.get(7)?.parse().ok()?,
        inode: fields.get(9)?.parse().ok()?,
    })
}

/// Has the system acknowledge what `socket` has received without its usual delay, where it can.
pub fn acknowledge_at_once(socket: impl AsFd) {
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_quickack(socket, true);
    #[cfg(not(target_os = "linux"))]
    let _ = socket;
}

/// Whether the loopback connection from `peer_port` to `own_port` is known to come from a user who
/// is neither this one nor root.
pub fn is_from_another_user(own_port: u16, peer_port: u16) -> bool {
    let all = ["tcp", "tcp6"].into_iter().flat_map(sockets);
    is_foreign(all, own_port, peer_port, rustix::process::geteuid().as_raw())
}

fn is_foreign(mut all: impl Iterator<Item = Socket>, own: u16, peer: u16, user: u32) -> bool {
    all.any(|one| (one.port, one.peer_port) == (peer, own) && ![user, 0].contains(&one.user))
}

/// The loopback addresses at which this very process listens.
#[cfg(target_os = "linux")]
pub fn listening_addresses(pid: u32) -> Vec<SocketAddr> {
    use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
    let files = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let open: std::collections::HashSet<_> =
        files.filter_map(|file| file.path().read_link().ok()).collect();
    let is_its = |one: &Socket| {
        one.is_listening && open.contains(std::path::Path::new(&format!("socket:[{}]", one.inode)))
    };
    let tables: [(_, IpAddr); 2] =
        [("tcp", Ipv4Addr::LOCALHOST.into()), ("tcp6", Ipv6Addr::LOCALHOST.into())];
    let addresses = tables.into_iter().flat_map(|(table, loopback)| {
        sockets(table).into_iter().filter(is_its).map(move |one| (loopback, one.port).into())
    });
    addresses.collect()
}

/// macOS has `lsof` in place of `/proc`, in a folder that a host may leave off `PATH`.
#[cfg(not(target_os = "linux"))]
pub fn listening_addresses(pid: u32) -> Vec<SocketAddr> {
    let listed = std::process::Command::new("/usr/sbin/lsof")
        .args(["-nP", "-a", "-iTCP", "-sTCP:LISTEN", "-Fn", "-p", &pid.to_string()])
        .output();
    let listed = listed.map(|listed| listed.stdout).unwrap_or_default();
    let address = |line: &str| line.strip_prefix('n')?.parse::<SocketAddr>().ok();
    let listed = String::from_utf8_lossy(&listed);
    listed.lines().filter_map(address).filter(|address| address.ip().is_loopback()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_connection_of_a_third_user_is_foreign() {
        let from = |user: u32| {
            let line = format!("1: 0100007F:9C40 0100007F:1F90 01 0:0 00:0 0 {user} 0 77 1");
            is_foreign(parse(&line).into_iter(), 8080, 40000, 1000)
        };
        assert_eq!([from(1000), from(0), from(1001)], [false, false, true]);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_real_connection_is_found_with_its_user() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let own = listener.local_addr().unwrap();
        assert!(listening_addresses(std::process::id()).contains(&own));
        let stream = std::net::TcpStream::connect(own).unwrap();
        let ports = (stream.local_addr().unwrap().port(), own.port());
        let found = sockets("tcp").into_iter().find(|one| (one.port, one.peer_port) == ports);
        assert_eq!(found.unwrap().user, rustix::process::geteuid().as_raw());
        assert!(!is_from_another_user(ports.1, ports.0));
    }
}

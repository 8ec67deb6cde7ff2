//! Each `sslmode`, against servers that offer, demand or lack TLS.

use test_postgres::Server;

use super::{SERVER, connect};

/// Connects, and expects the server to see `tls` or `plain`, or else an error with that text.
async fn check(server: &Server, host: &str, mode: &str, root: &str, expected: &str) {
    let name = format!("{host}-{mode}-{root}-{}", expected.replace(' ', "-"));
    let root = if root.is_empty() { "".into() } else { server.file(root) };
    let url = server.url().replace("127.0.0.1", host);
    let url =
        format!("{url}?sslmode={mode}&sslrootcert={}&application_name={name}", root.display());
    let seen = format!(
        "SELECT CASE WHEN ssl THEN 'tls' ELSE 'plain' END \
         FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = '{name}'"
    );
    match connect(&url).await {
        Ok(_store) => assert_eq!(server.sql(&server.url(), &seen), expected, "{name}"),
        Err(error) => assert!(
            !["tls", "plain"].contains(&expected) && error.to_string().contains(expected),
            "{name}: {error}"
        ),
    }
}

#[tokio::test]
async fn each_mode_means_what_it_does_in_libpq() {
    let server = Server::start_with_tls();
    for (host, mode, root, expected) in [
        ("127.0.0.1", "disable", "", "plain"),
        ("127.0.0.1", "allow", "", "plain"),
        ("127.0.0.1", "prefer", "", "tls"),
        ("127.0.0.1", "prefer", "other.crt", "plain"),
        ("127.0.0.1", "require", "", "tls"),
        ("127.0.0.1", "require", "other.crt", "UnknownIssuer"),
        ("127.0.0.1", "verify-ca", "ca.crt", "tls"),
        ("127.0.0.1", "verify-ca", "other.crt", "UnknownIssuer"),
        ("127.0.0.1", "verify-ca", "absent.crt", "cannot be read"),
        ("127.0.0.1", "verify-ca", "password", "no certificate"),
        ("127.0.0.1", "verify-full", "ca.crt", "not valid for name"),
        ("localhost", "verify-full", "ca.crt", "tls"),
        ("localhost", "verify-full", "other.crt", "UnknownIssuer"),
    ] {
        check(&server, host, mode, root, expected).await;
    }

    // Now it demands TLS, and is its own authority.
    let rules = "hostssl all all 127.0.0.1/32 scram-sha-256\n";
    std::fs::write(server.file("data/pg_hba.conf"), rules).unwrap();
    server.configure("ssl_cert_file = '../other.crt'\nssl_key_file = '../other.key'");
    server.restart();
    for (host, mode, root, expected) in [
        ("127.0.0.1", "disable", "", "pg_hba.conf"),
        ("127.0.0.1", "allow", "", "tls"),
        ("localhost", "verify-full", "other.crt", "tls"),
        ("127.0.0.1", "verify-full", "other.crt", "not valid for name"),
        ("localhost", "verify-full", "ca.crt", "invalid peer certificate"),
    ] {
        check(&server, host, mode, root, expected).await;
    }
}

#[tokio::test]
async fn only_the_weak_modes_accept_a_server_without_tls() {
    check(&SERVER, "127.0.0.1", "prefer", "", "plain").await;
    check(&SERVER, "127.0.0.1", "require", "", "does not support TLS").await;
}

#[tokio::test]
async fn channel_binding_and_a_client_certificate_are_used() {
    let server = Server::start_with_tls();
    let bound = format!("{}?channel_binding=require", server.url());
    connect(&bound).await.unwrap();
    let plain = connect(&format!("{bound}&sslmode=disable")).await.unwrap_err();
    assert!(plain.to_string().contains("channel binding"), "{plain}");

    std::fs::write(server.file("data/pg_hba.conf"), "hostssl all all 127.0.0.1/32 cert\n").unwrap();
    server.configure("ssl_ca_file = '../ca.crt'");
    server.restart();
    let address = format!("host=127.0.0.1 port={} user=casebook dbname=postgres", server.port());
    let refused = connect(&address).await.unwrap_err();
    assert!(refused.to_string().contains("client certificate"), "{refused}");
    let files = server.file("casebook");
    connect(&format!("{address} sslcert={0}.crt sslkey={0}.key", files.display())).await.unwrap();
}

//! Fake tokens are assembled at run time, so that secret scanners do not report this file.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::stream::LONGEST_LINE;
use super::*;

const PEM: &str = "<redacted:pem-private-key>";

fn token(prefix: &str, len: usize) -> String {
    prefix.chars().chain("A1B2C3D4E5".chars().cycle().take(len)).collect()
}

fn jwt() -> String {
    [token("eyJ", 17), token("eyJ", 30), token("", 43)].join(".")
}

fn key_lines() -> Vec<String> {
    let marker = |word| format!("-----{word} RSA {} KEY-----", "PRIVATE");
    vec![marker("BEGIN"), token("MII", 61), token("", 64), "Zm9v==".to_owned(), marker("END")]
}

/// Checks one text, in which `«…»` marks what `rule` should replace.
#[track_caller]
fn check(rule: &str, marked: &str) {
    let pieces = marked.split(['«', '»']).enumerate();
    let placeholder = format!("<redacted:{rule}>");
    let expected: String =
        pieces.map(|(i, it)| if i % 2 == 0 { it } else { &placeholder }).collect();
    assert_eq!(Masker::new().text(&marked.replace(['«', '»'], "")), expected);
    assert_eq!(Masker::new().text(&expected), expected);
}

fn streamed(masker: &Masker, bytes: &[u8], chunk: usize) -> String {
    let mut stream = masker.stream();
    bytes.chunks(chunk).map(|chunk| stream.push(chunk)).collect::<String>() + &stream.flush()
}

#[test]
fn known_shapes_are_masked() {
    for (rule, secret) in [
        ("github-pat", token("ghp_", 36)),
        ("github-fine-grained-pat", token("github_pat_", 82)),
        ("gitlab-pat", token("glpat-", 20)),
        ("npm-token", token("npm_", 36)),
        ("pypi-token", token("pypi-Ag", 80)),
        ("huggingface-token", token("hf_", 34)),
        ("openai-style-key", token("sk-proj-", 48)),
        ("stripe-key", token("sk_live_", 24)),
        ("slack-token", token("xoxb-", 40)),
        ("sendgrid-key", token("SG.", 22) + &token(".", 43)),
        ("google-api-key", token("AIza", 35)),
        ("aws-access-key-id", token("AKIA", 16)),
        ("jwt", jwt()),
    ] {
        for around in ["«@»", "é «@».", r"'a\n«@»'", "api_key='«@»'", "Bearer «@»", "\x1b[32m«@»"]
        {
            check(rule, &around.replace('@', &secret));
        }
    }
}

#[test]
fn credentials_in_headers_and_addresses_are_masked() {
    check("bearer-token", "Authorization: Bearer «a8f3k2j9x7q1»");
    check("url-basic-auth", "postgres://app:«p@ss»@db:5432/x");
    check("url-basic-auth", "'redis://:«hunter2»@cache'");
    check("connection-string-password", "Server=db;User Id=sa;Password=«hunter»;Encrypt=true");
    check("connection-string-password", "Pwd=«hunter»;Server=db");
    check("connection-string-password", "host=db password=«hunter» dbname=x");
}

#[test]
fn values_after_telling_names_are_masked() {
    for marked in [
        "{'password': '«hunter2»', 'user': 'bob'}",
        r#"Config(api_key="«abc123»")"#,
        r#"Password: "«x»""#,
        r#"password = "«hun\"ter2»" # note"#,
        "('password', '«hunter2»')",
        "DB_PASSWORD=«hunter2» ./run",
        "export PGPASSWORD=«secret»",
        "run --password=«hunter» -v",
        "['run', '--password', '«hunter2»']",
        r#""{\"clientSecret\":\"«abc»\"}""#,
        r#"const PASSWORD: &str = "«x»";"#,
        r#"Login { password: Some("«x»") }"#,
        r#"{:password=>"«x»"}"#,
        r#"os.environ["API_KEY"] = "«x»""#,
        "{'passwords': ['«a', 'b»']}",
        "GET /a?access_token=«abc»&page=2",
        "X-Api-Key: «a8f3k2j9x7q1»",
        "Authorization: Basic «Ym9iOmh1bnRlcg==»",
        "token = '«a8f3k2j9x7q1»'",
        "password='«cut sho»\nnext",
    ] {
        check("sensitive-name", marked);
    }
}

#[test]
fn code_and_ordinary_text_stay() {
    for text in [
        r#"password = input("Password: ")"#,
        r#"both = input("Enter password: ") + input("Again: ")"#,
        r#"dsn = "password=" + password + ";""#,
        r#"url = f"postgres://{user}:{password}@{host}/db?password={password}""#,
        r#"password = os.environ["DB_PASSWORD"]"#,
        r#"PASSWORD=os.getenv("X")"#,
        r#"if token == "+": tokens = ['1', '+']"#,
        r#"kind = hidden ? "password" : "text""#,
        "token = tokens[i]",
        "connect(password=password)",
        "connect(user=user, password=pw2, port=1)",
        "    password=self.password",
        "def login(password: str, api_key=None):",
        "fields = ['password', 'email']",
        "{'password': '', 'max_tokens': 5, 'key': 'name', 'author': 'Ann'}",
        "DB_PASSWORD=$PASSWORD PWD=/home/ann TOKENIZERS_PARALLELISM=false",
        "commit 9d905d5431f2a7c8e6b04d1a3f5c7e9b2d4f6a81 123e4567-e89b-12d3-a456-426614174000",
        "task-0123456789abcdefghijklmn sk-learn-is-a-library-for-this",
        "http://localhost:8080/a@b ssh://git@host:22 Bearer authentication",
        "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----",
    ] {
        assert!(
            matches!(Masker::new().text(text), Cow::Borrowed(_)),
            "{}",
            Masker::new().text(text)
        );
    }
}

#[test]
fn ordinary_secrets_are_masked_and_their_look_alikes_stay() {
    let rows = include_str!("ordinary.txt").lines().filter(|row| !row.starts_with('#'));
    let wrong = rows.filter_map(|row| {
        let masked = Masker::new().text(&row.replace(['«', '»'], "")).into_owned();
        let mut pieces = masked.split(PLACEHOLDER_START);
        let mut kept = Vec::from_iter(pieces.next());
        kept.extend(pieces.filter_map(|piece| Some(piece.split_once('>')?.1)));
        let is_right = row.split(['«', '»']).step_by(2).eq(kept);
        (!is_right || Masker::new().text(&masked) != masked).then_some(masked)
    });
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
}

#[test]
fn a_password_in_a_list_of_arguments_is_masked_and_learnt() {
    let args = ["/usr/bin/mysql", "-phunter22", "shop"].map(String::from);
    assert_eq!(Masker::new().args(&args)[1], "-p<redacted:command-password>");
    assert_eq!(Masker::new().with_args(&args).text("hunter22"), "<redacted:command-password>");
}

#[test]
fn private_keys_are_masked_in_every_layout() {
    let lines = key_lines();
    let marked: Vec<_> = lines.iter().map(|line| format!("«{line}»")).collect();
    for text in [
        format!("before\n{}\nafter\n", marked.join("\n")),
        format!("  {}\r\n", marked.join("\r\n  ")),
        format!("'«{}»\\n' after", lines.join("\\n")),
        format!("'«{}»...'", &lines.join("\\n")[..60]),
        format!("['«{}»']", lines.join("', '")),
        format!("{}\nthe program goes on\ndone\n", marked[..2].join("\n")),
        format!("{}\n«1»\n«2»\n3\n", marked[0]),
    ] {
        check("pem-private-key", &text);
    }
}

#[test]
fn variables_are_judged_by_name_and_value() {
    let masker = Masker::new();
    for (name, value) in [
        ("token", "'a8f3k2j9x7q1'"),
        ("secret", "'s3cr3t'"),
        ("password", "'x'"),
        ("password", "123456"),
        ("passwords", "['a']"),
        ("passwords[i]", "'a'"),
        ("password.strip()", "'a'"),
        ("api_key", "b'x'"),
        ("APIKey", r#"0x5555 "x""#),
        ("authToken", r#"Some("x")"#),
        ("'x-api-key'", "'x'"),
        ("cfg.db.password", "'x'"),
        (r#"os.environ["API_KEY"]"#, "'x'"),
        ("pwd", "'x'"),
        ("authorization", "'Token abc'"),
    ] {
        assert_eq!(masker.named(name, value), MASKED_BY_NAME, "{name}");
    }
    for (name, value) in [
        ("password", "None"),
        ("password", "''"),
        ("password", r#"Some("")"#),
        ("passwords", "[]"),
        ("secret", "false"),
        ("secrets", "<module 'secrets'>"),
        ("max_tokens", "5"),
        ("tokens", "['1','+']"),
        ("token", "'+'"),
        ("tokens", "['var12345', '+']"),
        ("PRIMARY_KEY", "'order_id_2024'"),
        ("authorization", "{'role': 'admin'}"),
        ("next_token", "'identifier_name_42'"),
        ("token", "Token(kind='NUM')"),
        ("token_count", "12345"),
        ("password_length", "12345"),
        ("len(password)", "12345"),
        ("key", "'name'"),
        ("author", "'a8f3k2j9x7q1'"),
        ("pwd", "'/home/ann'"),
    ] {
        assert_eq!(masker.named(name, value), value, "{name}");
    }
    assert_eq!(masker.named("cfg", "{'secret': 'x'}"), format!("{{'secret': '{MASKED_BY_NAME}'}}"));
}

#[test]
fn secrets_in_the_environment_are_masked_everywhere() {
    let harmless = [
        ("PWD", "/home/ann/project42"),
        ("OLDPWD", "/home/ann/project41"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-a8f3k2/agent.17"),
        ("VAULT_TOKEN_FILE", "/run/token12"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/account-1234.json"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("GIT_AUTHOR_NAME", "ann1234567"),
    ];
    let masker = Masker::new().with_env(harmless).with_env([
        ("DB_PASSWORD", r"hunter2\x"),
        ("PGPASSWORD", "postgres"),
        ("DATABASE_URL", "postgres://app:tr0ub4dor@db/x"),
    ]);
    for (name, value) in harmless {
        assert_eq!(masker.env(name, value), value);
    }
    assert_eq!(
        masker.text(r"postgres hunter2\x 'hunter2\\x' tr0ub4dor"),
        format!("postgres {MASKED_BY_NAME} '{MASKED_BY_NAME}' <redacted:url-basic-auth>")
    );
    assert_eq!(masker.env("PGPASSWORD", "postgres"), MASKED_BY_NAME);
    assert_eq!(format!("{masker:?}"), "Masker { enabled: true, literals: 3 }");
}

#[test]
fn command_lines_and_json_are_masked() {
    let args = ["--password", "a", "--api-key=b c", "--max-tokens", "5", "--secret", "--quiet"];
    let joined = format!("--api-key={MASKED_BY_NAME}");
    let masked =
        ["--password", MASKED_BY_NAME, &joined, "--max-tokens", "5", "--secret", "--quiet"];
    assert_eq!(Masker::new().args(&args.map(String::from)), masked);

    let document = |secret: &str, pin: Value| {
        json!({"env": {"API_KEY": secret}, "args": ["--password", secret], "passwords": [secret],
               "password": pin, "max_tokens": 5000, "secret": null})
    };
    let mut value = document("x", json!(123_456));
    Masker::new().json(&mut value);
    assert_eq!(value, document(MASKED_BY_NAME, json!(MASKED_BY_NAME)));
}

#[test]
fn a_disabled_masker_changes_nothing() {
    let masker = Masker::disabled().with_env([("PASSWORD", "hunter2")]);
    let text = "PASSWORD=hunter2";
    assert!(!masker.is_enabled());
    assert_eq!(masker.text(text), text);
    assert_eq!(masker.named("password", text), text);
    assert_eq!(masker.env("PASSWORD", text), text);
    assert_eq!(masker.args(&[text.to_owned()]), [text]);
    assert_eq!(masker.stream().push(text.as_bytes()), text);
}

#[test]
fn only_whole_placeholders_count_as_masked() {
    assert!(is_masked("a <redacted:jwt> b"));
    assert!(!is_masked("<redacted: <redacted:>"));
}

#[test]
fn a_stream_goes_on_after_a_flush() {
    let mut stream = Masker::new().stream();
    assert_eq!(stream.push(b"one\nName: "), "one\n");
    assert_eq!(stream.flush(), "Name: ");
    let lines = key_lines();
    assert_eq!(stream.push(lines[0].as_bytes()) + &stream.flush(), PEM);
    assert_eq!(stream.push(format!("\n{}\n", lines[1]).as_bytes()), format!("\n{PEM}\n"));
}

#[test]
fn an_endless_line_is_released_without_splitting_secrets() {
    let masker = Masker::new();
    let line = format!("é {} password = 'two words' ", token("ghp_", 36)).repeat(5_000);
    for chunk in [997, 4096, 65_537] {
        assert!(streamed(&masker, line.as_bytes(), chunk) == masker.text(&line), "chunk {chunk}");
    }
    let keys = format!("\"{}\", ", key_lines().join("\\n")).repeat(1_500);
    assert!(!streamed(&masker, keys.as_bytes(), 997).contains("A1B2"));

    let released = masker.stream().push(&vec![b'x'; 10 * LONGEST_LINE]);
    assert!(released.len() >= 9 * LONGEST_LINE);
    let endless = token("ghp_", 4 * LONGEST_LINE) + " after";
    assert_eq!(streamed(&masker, endless.as_bytes(), 4096), "<redacted:github-pat> after");
}

/// Bytes made of the pieces that the rules react to.
fn awkward_bytes() -> impl Strategy<Value = Vec<u8>> {
    let pieces = "password|DB_PASSWORD|--token|pwd|=|:|,|;|(|)|[|'|\"|\\| |\n|\n|\r|é|😀|a8f3k2j9|\
        hunter2|x://|@|Bearer |<redacted:|<redacted:jwt>|>|&|sk-|password='|Basic |\
        mysql |curl |-p|-u |<|</|@tcp(|identified by |login |\t|#";
    let words = pieces.split('|').map(String::from).chain(key_lines());
    let words: Vec<_> = words.chain([token("ghp_", 36), token("AKIA", 16), jwt()]).collect();
    let piece = prop_oneof![
        20 => prop::sample::select(words).prop_map(String::into_bytes),
        1 => prop::collection::vec(any::<u8>(), 1..4),
    ];
    prop::collection::vec(piece, 0..30).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn chunking_makes_no_difference(bytes in awkward_bytes(), chunk in 1..40_usize) {
        let masker = Masker::new().with_env([("SECRET", "hunter2")]);
        let text = String::from_utf8_lossy(&bytes);
        prop_assert_eq!(streamed(&masker, &bytes, chunk), masker.text(&text));
    }

    #[test]
    fn masking_is_idempotent_and_keeps_lines(bytes in awkward_bytes()) {
        let masker = Masker::new().with_env([("SECRET", "hunter2")]);
        let text = String::from_utf8_lossy(&bytes);
        let once = masker.text(&text);
        prop_assert_eq!(&masker.text(&once), &once);
        prop_assert_eq!(once.matches('\n').count(), text.matches('\n').count());
        for name in ["password", "token", &text] {
            masker.named(name, &text);
        }
    }
}

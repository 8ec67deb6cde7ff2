//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const MAX_BYTES: u64 = 1 << 20;

/// The fields of each line. `None` is a `*`, which matches anything.
#[derive(Default)]
pub(super) struct PasswordFile(Vec<Vec<Option<String>>>);

impl PasswordFile {
    /// As in libpq, a file that is unusable is passed over, since the server may want no password.
    pub(super) fn read(path: &Path) -> Self {
        let is_usable = path.metadata().is_ok_and(|file| {
            file.is_file() && file.len() <= MAX_BYTES && file.permissions().mode() & 0o077 == 0
        });
        match is_usable.then(|| std::fs::read(path)) {
            Some(Ok(bytes)) => Self::parse(&crate::decode_text(&bytes)),
            _ => {
                tracing::warn!(
                    "the password file is not used: it must have mode 0600 and at most 1 MiB"
                );
                Self::default()
            }
        }
    }

    pub(super) fn parse(text: &str) -> Self {
        Self(text.lines().filter(|line| !line.starts_with('#')).map(fields).collect())
    }

    pub(super) fn find(&self, host: &str, port: u16, database: &str, user: &str) -> Option<&str> {
        let port = port.to_string();
        let fits =
            |field: &Option<String>, value: &str| field.as_ref().is_none_or(|it| it == value);
        self.0.iter().find_map(|line| {
            let [hosts, ports, databases, users, password, ..] = &line[..] else { return None };
            let is_host = fits(hosts, host) || (host.starts_with('/') && fits(hosts, "localhost"));
            (is_host && fits(ports, &port) && fits(databases, database) && fits(users, user))
                .then(|| password.as_deref().unwrap_or("*"))
        })
    }
}

fn fields(line: &str) -> Vec<Option<String>> {
    let (mut fields, mut field, mut is_escaped) = (Vec::new(), String::new(), false);
    let mut letters = line.chars();
    loop {
        let letter = letters.next();
        match letter {
            Some('\\') => {
                field.push(letters.next().unwrap_or('\\'));
                is_escaped = true;
            }
            Some(':') | None => {
                let field = std::mem::take(&mut field);
                fields.push((std::mem::take(&mut is_escaped) || field != "*").then_some(field));
                if letter.is_none() {
                    return fields;
                }
            }
            Some(letter) => field.push(letter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_fits_gives_the_password() {
        let file = PasswordFile::parse(
            "# db:*:*:*:no\r\n\r\nshort:1\r\n\\*:*:*:*:no\ndb:7:*:ann:a\\:b\\\\c\r\n\
             \\:\\:1:*:*:*:six\nlocalhost:*:*:*:near\n*:*:work:*:any",
        );
        assert_eq!(file.find("db", 7, "work", "ann"), Some(r"a:b\c"));
        assert_eq!(file.find("db", 8, "work", "ann"), Some("any"));
        assert_eq!(file.find("::1", 8, "play", "ann"), Some("six"));
        assert_eq!(file.find("/run/pg", 8, "play", "ann"), Some("near"));
        assert_eq!(file.find("db", 8, "play", "ann"), None);
    }
}

//! The bearer token, without which the server answers no call.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::config;
use crate::failure::{Failure, Outcome};

const VARIABLE: &str = "CASEBOOK_TOKEN";

/// Its digest, so that a comparison takes the same time whatever was sent.
pub(super) struct Token([u8; 32]);

impl Token {
    /// The token, and where it is from.
    pub(super) fn load(state: &Path) -> Outcome<(Self, String)> {
        let (text, source) = match config::var(VARIABLE) {
            Some(text) => (text, VARIABLE.to_owned()),
            None => {
                let path = state.join("token");
                let failed = |error| {
                    Failure::new(format!(
                        "cannot use {}: {error}; or set {VARIABLE}",
                        path.display()
                    ))
                };
                (read_or_create(state, &path).map_err(failed)?, path.display().to_string())
            }
        };
        match text.trim() {
            "" => Err(Failure::new(format!("{source} is empty; delete it, and a token is made"))),
            text => Ok((Self(Sha256::digest(text).into()), source)),
        }
    }

    pub(super) fn admits(&self, header: &[u8]) -> bool {
        let given = header
            .split_at_checked(7)
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "));
        given.is_some_and(|(_, token)| Sha256::digest(token.trim_ascii())[..].ct_eq(&self.0).into())
    }
}

fn read_or_create(state: &Path, path: &Path) -> std::io::Result<String> {
    if !path.exists() {
        core_store::create_private_dir(state)?;
        // Private from the start, and whole before a rival can see it.
        let mut draft = tempfile::NamedTempFile::new_in(state)?;
        writeln!(draft, "{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())?;
        draft.as_file().sync_all()?;
        match draft.persist_noclobber(path) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
                return Err(failure.error);
            }
            _ => {}
        }
    }
    if path.metadata()?.permissions().mode() & 0o077 != 0 {
        return Err(std::io::Error::other("others can read it, so delete it"));
    }
    Ok(core_store::decode_text(&std::fs::read(path)?))
}

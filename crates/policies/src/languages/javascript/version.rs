//! A Node's version. Asking takes up to a tenth of a launch, so the answer is kept.

use std::path::Path;

use crate::host::version_of;
use crate::policy::shebang;
use crate::{Host, Result, Target, assets};

pub(super) async fn of(host: &dyn Host, target: &Target, node: &Path) -> Result<String> {
    let cache = cache_key(node).map(|key| host.tools().join("node").join(key));
    let known = cache.as_deref().and_then(|cache| std::fs::read_to_string(cache).ok());
    if let Some(version) = known.filter(|version| version.contains('.')) {
        return Ok(version);
    }
    let version = version_of(host, target, node, &["--version"]).await?;
    if let Some(cache) = cache {
        // Without the cache the next launch is only slower.
        let _ = assets::save(&cache, version.as_bytes());
    }
    Ok(version)
}

/// `None` for what may start another Node each time. A version manager's shim has no headers.
fn cache_key(node: &Path) -> Option<String> {
    let real = node.canonicalize().ok().filter(|real| real.ends_with("bin/node"))?;
    let is_installed = real.ancestors().nth(2)?.join("include/node").is_dir();
    (is_installed && shebang(&real).is_none())
        .then(|| assets::fingerprint([real.display().to_string(), assets::stamp(&real)]))
}

#[test]
fn only_an_installed_binary_has_a_key_and_another_binary_has_another() {
    let folder = tempfile::tempdir().unwrap();
    let node = folder.path().join("bin/node");
    let key_of = |content: &str| {
        assets::save(&node, content.as_bytes()).unwrap();
        cache_key(&node)
    };
    assert_eq!(key_of("a shim"), None);
    std::fs::create_dir_all(folder.path().join("include/node")).unwrap();
    assert_eq!(key_of("#!/bin/sh\nexec other"), None);
    assert_ne!(key_of("Node 20").unwrap(), key_of("Node 24.1").unwrap());
}

//! The web page: one file with the story as data, and the script that draws it.

use debug_ops::Settings;
use manager::Story;
use sha2::{Digest, Sha256};

use super::{MARK, data};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("elements.js"),
    include_str!("evidence.js"),
    include_str!("fixes.js"),
    include_str!("reasoning.js"),
    include_str!("chains.js"),
    include_str!("timeline.js"),
    include_str!("page.js"),
);

pub(crate) fn page(story: &Story, settings: &Settings) -> String {
    // Without a `<`, nothing in the data can end its element or open a comment.
    let data = data::of(story, settings).to_string().replace('<', "\\u003c");
    // A browser hashes the text after it has changed the line ends.
    let [style, script] = [STYLE, SCRIPT].map(|text| text.replace("\r\n", "\n"));
    let policy = format!(
        "default-src 'none'; style-src '{}'; script-src '{}'; base-uri 'none'; form-action 'none'; \
         require-trusted-types-for 'script'",
        hash(&style),
        hash(&script),
    );
    format!(
        r#"<!doctype html>
{MARK}
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>casebook report</title>
<style>{style}</style>
</head>
<body>
<noscript>This report needs JavaScript. <code>casebook report --format md</code> writes one that does not.</noscript>
<script type="application/json" id="story">{data}</script>
<script>{script}</script>
</body>
</html>
"#
    )
}

/// The source expression by which a policy allows exactly `text`.
fn hash(text: &str) -> String {
    const BASE64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut source = String::from("sha256-");
    for group in Sha256::digest(text).chunks(3) {
        let bits: usize =
            group.iter().zip([16, 8, 0]).map(|(byte, at)| usize::from(*byte) << at).sum();
        let digits = [18, 12, 6, 0].map(|at| char::from(BASE64[(bits >> at) % 64]));
        source.extend(digits.iter().take(group.len() + 1));
    }
    source + "="
}

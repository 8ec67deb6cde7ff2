//! Lays out a release binary by `keeper.ld`, if the linker can.

use std::env::var;
use std::error::Error;
use std::path::Path;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=keeper.ld");
    let argument = format!("-T{}/keeper.ld", var("CARGO_MANIFEST_DIR")?);
    if var("PROFILE")? == "release" && var("CARGO_CFG_TARGET_OS")? == "linux" && links(&argument)? {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// Tries an empty program, since mold and gold refuse such scripts.
fn links(argument: &str) -> Result<bool, Box<dyn Error>> {
    let folder = var("OUT_DIR")?;
    let source = Path::new(&folder).join("empty.rs");
    std::fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(var("RUSTC")?);
    rustc.arg(source).args(["--out-dir", &folder, "--target", &var("TARGET")?]);
    rustc.args(var("CARGO_ENCODED_RUSTFLAGS")?.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.arg(format!("-Clink-arg={argument}")).output()?.status.success())
}

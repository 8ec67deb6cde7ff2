//! A user's code over `policies`, tested with its mocks.

use std::time::Duration;

use policies::{CommandLine, Host};

pub async fn lua_version(host: &dyn Host) -> Option<String> {
    let ran = host.run(&CommandLine::new("lua").args(["-v"]), Duration::from_secs(5)).await.ok()?;
    ran.stdout.split(' ').nth(1).filter(|_| ran.success).map(str::to_owned)
}

#[tokio::test]
async fn the_version_is_the_second_word() {
    let mut host = policies::MockHost::new();
    let call = host.expect_run().withf(|line, _| line.to_string() == "lua -v");
    call.once().returning(|_, _| Ok(policies::Finished::new(true, "Lua 5.4.4  Copyright", "")));
    assert_eq!(lua_version(&host).await.as_deref(), Some("5.4.4"));
}

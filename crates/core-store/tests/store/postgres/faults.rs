//! Servers that restart or stall, and connections that break.

use std::sync::{Arc, Mutex};

use core_store::{Error, EventQuery, RecordWrite, Result, Session, Store, StoreExt, Transaction};
use test_postgres::Server;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::{SERVER, connect};
use crate::draft;

async fn append(store: &impl Store, session: &Session, data: &str) -> Result<Session> {
    let mut transaction = Transaction::new(session);
    transaction.append("said", data)?;
    store.commit(transaction).await
}

#[tokio::test]
async fn the_first_call_after_a_restart_succeeds() -> Result<()> {
    let server = Server::start();
    // The store must overrule this, or the crashes below would lose acknowledged commits.
    server.configure("synchronous_commit = off\nwal_writer_delay = 10s");
    server.restart();
    let (store, session) = (connect(&server.url()).await?, draft("a")?);
    append(&store, &session, "one").await?;
    server.restart();
    assert_eq!(append(&store, &session, "two").await?.event_count, 2);

    server.stop();
    let refused = append(&store, &session, "lost").await;
    assert!(matches!(refused, Err(Error::Unavailable { .. })), "{refused:?}");
    server.restart();
    assert_eq!(store.require_session(session.id).await?.event_count, 2);
    Ok(())
}

/// Passes on the first request that holds the text in `cut_at`, and hangs up once it is answered.
async fn relay(mut client: TcpStream, cut_at: Arc<Mutex<Option<&str>>>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", SERVER.port())).await?;
    let (mut request, mut answer, mut is_cut) = ([0; 8192], [0; 8192], false);
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                let request = &request[..length?];
                if request.is_empty() {
                    return Ok(());
                }
                let text = String::from_utf8_lossy(request);
                is_cut |= cut_at.lock().unwrap().take_if(|mark| text.contains(*mark)).is_some();
                server.write_all(request).await?;
            }
            length = server.read(&mut answer) => match length? {
                length if length == 0 || is_cut => return Ok(()),
                length => client.write_all(&answer[..length]).await?,
            }
        }
    }
}

#[tokio::test]
async fn a_commit_that_is_cut_off_is_applied_exactly_once() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relayed = format!(":{}/", listener.local_addr().unwrap().port());
    let url = SERVER.new_database().replace(&format!(":{}/", SERVER.port()), &relayed);
    let cut_at = Arc::new(Mutex::new(None));
    let shared = Arc::clone(&cut_at);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, Arc::clone(&shared)));
        }
    });
    let (store, session) = (connect(&url).await?, draft("a")?);

    *cut_at.lock().unwrap() = Some("cut early");
    append(&store, &session, "cut early").await?;
    assert_eq!(cut_at.lock().unwrap().replace("COMMIT\0"), None);
    let unknown = append(&store, &session, "cut late").await.unwrap_err();
    assert!(unknown.to_string().contains("may have been made"), "{unknown}");
    let events = store.events(&EventQuery::new(session.id)).await?;
    assert_eq!(Vec::from_iter(events.into_iter().map(|e| e.data)), ["cut early", "cut late"]);
    Ok(())
}

#[tokio::test]
async fn a_silent_server_is_given_up_on() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://ann@{}/db?connect_timeout=1", listener.local_addr().unwrap());
    let error = connect(&url).await.unwrap_err();
    assert!(error.to_string().contains("no connection in 1 s"), "{error}");
}

#[tokio::test]
async fn a_stalled_commit_holds_up_no_other_session_and_rolls_back_if_dropped() -> Result<()> {
    const STALL: &str = "
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
        CREATE TRIGGER stall BEFORE INSERT ON casebook.events FOR EACH ROW EXECUTE FUNCTION stall();
        SELECT pg_advisory_lock(1)";
    const WAITERS: &str =
        "SELECT FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))";
    let url = SERVER.new_database();
    let (store, slow, quick) = (connect(&url).await?, draft("slow")?, draft("quick")?);
    let count = |session: &Session, version| {
        let mut transaction = Transaction::new(session);
        transaction.write(RecordWrite::put("count", &session.name, version, &0)?.in_project())?;
        Ok::<_, Error>(transaction)
    };
    store.commit(count(&slow, 0)?).await?;
    let (admin, driver) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(driver);
    admin.batch_execute(STALL).await.unwrap();

    let mut stalled = count(&slow, 1)?;
    stalled.append("said", &())?;
    let rival = async {
        while admin.query(WAITERS, &[]).await.unwrap().is_empty() {}
        store.commit(count(&quick, 0)?).await?;
        store.commit(count(&quick, 1)?).await
    };
    tokio::select! {
        outcome = store.commit(stalled) => panic!("it did not stall: {outcome:?}"),
        outcome = rival => outcome?,
    };
    drop(admin);
    assert_eq!(store.commit(count(&slow, 1)?).await?.event_count, 0);
    Ok(())
}

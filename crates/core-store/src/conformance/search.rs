//! Full-text search.

use super::{Fixture, PROJECT};
use crate::{RecordWrite, Result, SearchQuery, Session, StoreExt, Transaction};

impl Fixture {
    async fn say(&self, session: &Session, key: &str, version: u64, text: &str) -> Result<()> {
        let write = RecordWrite::put("note", key, version, &0)?.searchable(text);
        self.write(session, write).await.map(drop)
    }

    pub(super) async fn found(&self, text: &str) -> Result<Vec<String>> {
        let page = self.store.search(&SearchQuery::new(PROJECT, text)).await?;
        assert_eq!(page.total, page.hits.len() as u64);
        Ok(page.hits.into_iter().map(|hit| hit.key).collect())
    }

    /// Enough texts to make a back end that indexes in batches catch up.
    async fn pad(&self, name: &str) -> Result<()> {
        let mut transaction = Transaction::new(&self.draft(PROJECT, name)?);
        for key in 0..100 {
            transaction
                .write(RecordWrite::put("pad", &key.to_string(), 0, &0)?.searchable("pad"))?;
        }
        self.store.commit(transaction).await.map(drop)
    }
}

pub async fn hits_are_ranked_and_paged_within_a_project(f: &Fixture) -> Result<()> {
    let (one, two) = (f.create("one").await?, f.create("two").await?);
    let foreign = f.store.create_session(f.draft("/src/other", "one")?).await?;
    let long = format!("{}the Coupon\nrate is wrong{}", "and ".repeat(200), " so".repeat(200));
    f.say(&one, "both", 0, &long).await?;
    f.say(&two, "rare", 0, "coupons").await?;
    f.say(&two, "older", 0, "rate rate rate").await?;
    f.say(&one, "newer", 0, "rate").await?;
    f.say(&foreign, "foreign", 0, "coupon rate").await?;
    for round in ["first", "second"] {
        assert_eq!(f.found("rate COUPON").await?, ["both", "rare", "newer", "older"]);
        let query = SearchQuery::new(PROJECT, "rate coupon").limit(1);
        let best = f.store.search(&query).await?.hits.remove(0);
        assert!(best.has_all_words && best.snippet.len() < 180);
        assert!(best.snippet.contains("the Coupon rate is wrong"), "{}", best.snippet);
        let page = f.store.search(&query.offset(1)).await?;
        let hit = &page.hits[0];
        assert_eq!((page.total, page.hits.len(), hit.has_all_words), (4, 1, false));
        assert_eq!((hit.session, &*hit.session_name, &*hit.kind), (two.id, "two", "note"));
        f.pad(round).await?;
    }
    Ok(())
}

pub async fn a_search_text_follows_its_record(f: &Fixture) -> Result<()> {
    let session = f.create("one").await?;
    f.say(&session, "a", 0, "apple").await?;
    f.say(&session, "b", 0, "banana").await?;
    let owned = RecordWrite::put("run", "c", 0, &0)?.in_project().owned_by_session();
    f.write(&session, owned.searchable("cherry")).await?;
    f.write(&session, RecordWrite::put("run", "d", 0, &0)?.in_project().searchable("cherry"))
        .await?;
    f.pad("padding").await?;

    f.put(&session, "a", 1, 1.into()).await?;
    assert_eq!(f.found("apple").await?, ["a"]);
    f.say(&session, "a", 2, "apricot").await?;
    f.write(&session, RecordWrite::delete("note", "b", 1)).await?;
    f.put(&session, "b", 0, 1.into()).await?;
    assert!(f.found("apple banana").await?.is_empty());
    f.pad("more").await?;
    assert_eq!(f.found("apricot cherry").await?, ["c", "a"]);
    f.store.remove_session(session.id, None).await?;
    f.store.compact().await?;
    assert!(f.found("apricot cherry").await?.is_empty());
    assert_eq!(f.store.search(&SearchQuery::new(PROJECT, "pad")).await?.total, 200);
    f.store.health().await.map(drop)
}

pub async fn any_query_is_safe_and_any_script_is_found(f: &Fixture) -> Result<()> {
    let session = f.create("one").await?;
    f.say(&session, "code", 0, "apply_discount()\0at src/app.py:12, NEAR Ärger").await?;
    f.say(&session, "cjk", 0, "数据库连接失败了。キャッシュが古い").await?;
    let huge = "x\" OR ".repeat(200_000);
    for round in ["first", "second"] {
        for text in ["apply_discount", "discount", "app.py", "\"app", "NEAR(", "\0äRGER*"] {
            assert_eq!(f.found(text).await?, ["code"], "{text}");
        }
        for text in ["连接", "库", "连接失败", "キャッシュ"] {
            assert_eq!(f.found(text).await?, ["cjk"], "{text}");
        }
        for text in ["", "\"", "*^-:(){}§", "\0", "AND OR NOT", "words: '; --", "İ", "接连", &huge]
        {
            assert!(f.found(text).await?.is_empty());
        }
        f.pad(round).await?;
    }
    Ok(())
}

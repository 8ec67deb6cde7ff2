//! Holds the token estimate against real tokenizers.

use core_store::estimate_tokens;
use tiktoken_rs::{cl100k_base_singleton, o200k_base_singleton};

const ENGLISH: [&str; 2] = [
    "The total on the invoice is wrong whenever a customer has more than one discount. We first \
     thought that rounding was to blame, but a probe showed that each line is correct until the \
     tax is added. The next step is to trace the function that merges the two lists.",
    "Do not change the public interface, and keep the old behaviour for callers that pass no \
     currency. The failure appears only on the second request, after the cache has been filled.",
];

const OTHERS: [&str; 16] = [
    "fn total(lines: &[Line]) -> u64 {\n    lines.iter().map(|l| l.qty * l.cents).sum::<u64>()\n}\n",
    "def f(xs):\r\n\tfor i, x in enumerate(xs):\r\n\t\tif x%2: yield {'k': xs[i-1:]}\r\n",
    "src/billing/tax_rules.py:118 node_modules/@acme/ui/dist/index.d.ts C:\\Users\\jo\\App.csproj",
    "e1 e22 t3 t104 fix-bug#2 (stale) · r7 → exit 137, SIGSEGV at 0x7ffe3a9c",
    r#"{"id":17,"ok":false,"tags":["a","b"],"at":"2031-04-09T07:15:02Z","next":null,"x":-1.5e-7}"#,
    "{\n  \"rows\": [\n    1,\n    22,\n    {\n      \"name\": \"\\u00e9\\n\"\n    }\n  ]\n}",
    "发票的总额在有多个折扣时计算错误，请先检查税率，再重新运行测试。",
    "當購物車裡有兩種優惠券時，結帳金額會變成負數，請勿修改資料庫。",
    "請求書の合計が間違っています。デバッガーで税率を確認してください。",
    "할인이 두 개 이상이면 청구서 합계가 틀립니다. 세율부터 확인하세요.",
    "Сумма счёта неверна, если у покупателя больше одной скидки. ОШИБКА в округлении.",
    "Помилка виникає лише тоді, коли рахунок містить її знижку.",
    "Die Rechnungssumme stimmt nicht, sobald mehrere Steuersätze zusammenkommen.",
    "Το σύνολο είναι λάθος. المجموع غير صحيح. कुल राशि गलत है। ยอดรวมไม่ถูกต้อง",
    "🐛🔥 ✅ 👩‍👩‍👧‍👦 🇳🇿 👍🏽 🫠🧪",
    "a  b   c\n\n\n \t \n                                        1 2 3 ",
];

/// Seeded text in the shape of `pattern`, with a character of `alphabet` for each `x`.
fn random(seed: u64, alphabet: &str, pattern: &str) -> String {
    let (alphabet, mut state) = (alphabet.chars().collect::<Vec<_>>(), seed);
    let mut draw = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        alphabet[(state >> 33) as usize % alphabet.len()]
    };
    pattern.chars().map(|mark| if mark == 'x' { draw() } else { mark }).collect()
}

fn samples() -> Vec<String> {
    let (hex, long) = ("0123456789abcdef", "x".repeat(200));
    let base64: String = ('a'..='z').chain('A'..='Z').chain('/'..='9').chain(['+']).collect();
    let ascii: String = (' '..='~').chain(['\n']).collect();
    let uuids = "xxxxxxxx-xxxx-4xxx-axxx-xxxxxxxxxxxx ".repeat(4);
    let shapes: [(&str, &str); 6] = [
        (hex, &long),
        (hex, &uuids),
        (&base64, &long),
        (&ascii, &long),
        ("0123456789", &long),
        ("0123456789 .,", &long),
    ];
    let drawn = (0..20).flat_map(|seed| shapes.map(|(from, shape)| random(seed, from, shape)));
    ENGLISH.into_iter().chain(OTHERS).map(str::to_owned).chain(drawn).collect()
}

fn real_counts(text: &str) -> [usize; 2] {
    [cl100k_base_singleton(), o200k_base_singleton()].map(|model| model.encode_ordinary(text).len())
}

#[test]
fn the_estimate_is_not_below_the_real_count() {
    for text in samples() {
        let (estimate, real) = (estimate_tokens(&text), real_counts(&text));
        assert!(real.iter().all(|real| estimate >= *real), "{estimate} < {real:?}: {text}");
    }
}

#[test]
fn english_is_overestimated_by_at_most_half() {
    for text in ENGLISH {
        let (estimate, real) = (estimate_tokens(text), real_counts(text));
        assert!(real.iter().all(|real| estimate * 2 <= real * 3), "{estimate}, {real:?}: {text}");
    }
}

#[test]
fn appending_never_lowers_the_estimate() {
    for text in samples() {
        let prefixes = text.char_indices().map(|(end, _)| &text[..end]).chain([text.as_str()]);
        assert!(prefixes.map(estimate_tokens).is_sorted(), "{text}");
    }
}

#[test]
fn lines_cost_no_more_together_than_apart() {
    for lines in samples().windows(3) {
        let apart: usize = lines.iter().map(|line| estimate_tokens(&format!("{line}\n"))).sum();
        assert!(estimate_tokens(&(lines.join("\n") + "\n")) <= apart, "{lines:?}");
    }
}

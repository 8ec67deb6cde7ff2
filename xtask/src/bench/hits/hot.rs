fn add(balance: i64, amount: i64) -> i64 {
    balance + amount
}

fn main() {
    let count: i64 = std::env::args().nth(1).unwrap().parse().unwrap();
    (0..count).fold(0, add);
}

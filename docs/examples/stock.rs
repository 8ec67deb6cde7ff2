//! Books the day's orders against the stock of one article.

fn book(stock: i32, reserved: i32, order: i32) -> i32 {
    if order <= stock { reserved + order } else { reserved }
}

fn main() {
    let stock = 10;
    let mut reserved = 0;
    for order in [4, 3, 12, 5, 1] {
        reserved = book(stock, reserved, order);
        println!("{} left", stock - reserved);
    }
}

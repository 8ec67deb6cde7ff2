struct Entry {
    name: String,
    amount: i32,
}

#[rustfmt::skip]
fn double(n: i32) -> i32 { n * 2 } // @inside

fn total(entries: &[Entry]) -> i32 {
    let mut balance = 0;
    for entry in entries {
        let mut amount = entry.amount;
        amount = double(amount) / 2; // @double
        balance += amount; // @add
    }
    balance
}

fn explode() {
    let limit = 41;
    panic!("over {limit}"); // @crash
}

fn spin() {
    println!("ready");
    let mut ticks = 0_u64;
    loop {
        ticks += 1; // @tick
        if ticks % 20 == 0 {
            println!("tick");
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("echo") => {
            println!("got {}", std::io::stdin().lines().next().unwrap().unwrap());
            println!("colour {}", std::env::var("COLOUR").unwrap());
            return;
        }
        Some("crash") => explode(),
        Some("spin") => spin(),
        _ => {}
    }
    let entries =
        vec![Entry { name: "tea".into(), amount: 3 }, Entry { name: "cake".into(), amount: 4 }];
    let result = total(&entries); // @call
    println!("total {result}");
    std::process::exit(3);
}

import java.util.List;
import java.util.Scanner;

public class Ledger {
    record Entry(String name, int amount) { }

    static int twice(int n) {
        return n * 2; // @inside
    }

    static int total(List<Entry> entries) {
        int balance = 0;
        for (Entry entry : entries) {
            int amount = entry.amount;
            amount = twice(amount) / 2; // @double
            balance += amount; // @add
        }
        return balance;
    }

    static void explode() {
        int limit = 41;
        throw new IllegalStateException("over " + limit); // @crash
    }

    static void spin() throws InterruptedException {
        System.out.println("ready");
        long ticks = 0;
        while (true) {
            ticks += 1; // @tick
            if (ticks % 20 == 0) {
                System.out.println("tick");
            }
            Thread.sleep(5);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        switch (args.length == 0 ? "" : args[0]) {
            case "echo" -> {
                System.out.println("got " + new Scanner(System.in).nextLine());
                System.out.println("colour " + System.getenv("COLOUR"));
                return;
            }
            case "crash" -> explode();
            case "spin" -> spin();
            default -> { }
        }
        List<Entry> entries = List.of(new Entry("tea", 3), new Entry("cake", 4));
        int result = total(entries); // @call
        System.out.println("total " + result);
        System.exit(3);
    }
}

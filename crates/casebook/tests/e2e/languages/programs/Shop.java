import java.math.BigDecimal;
import java.util.*;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

public class Shop {
    enum Size { SMALL, LARGE }

    record Item(String name, BigDecimal price) { }

    static class Loud {
        int count = 2;

        @Override
        public String toString() {
            throw new AssertionError("it ran");
        }
    }

    static int closed;

    static void values() {
        Map<String, List<Size>> sizes = new HashMap<>(Map.of("a", List.of(Size.values())));
        Item item = new Item("tea\n", new BigDecimal("1.50"));
        Loud loud = new Loud();
        List<Object> boxes = new LinkedList<>(Arrays.asList(1L, null, 'c'));
        int[] numbers = {4, 5};
        try {
            Integer.parseInt("x");
        } catch (NumberFormatException cause) {
            throw new IllegalStateException("no sale", cause);
        }
    }

    static int drain(int left) {
        while (left > 0) {
            left--;
        }
        try {
            if (left < 0) {
                throw new IllegalArgumentException("" + left);
            }
            return left;
        } finally {
            closed++;
        }
    }

    static void count() {
        for (int left : new int[] {3, 2, -1}) {
            try {
                drain(left);
            } catch (IllegalArgumentException expected) {
                System.out.println("refused");
            }
        }
    }

    static void deadlock() throws InterruptedException {
        Object till = new Object();
        ReentrantLock stock = new ReentrantLock();
        Phaser both = new Phaser(2);
        Thread one = new Thread(() -> {
            synchronized (till) {
                both.arriveAndAwaitAdvance();
                stock.lock();
            }
        });
        Thread other = new Thread(() -> {
            stock.lock();
            both.arriveAndAwaitAdvance();
            synchronized (till) {
                stock.unlock();
            }
        });
        one.start();
        other.start();
        while (!stock.hasQueuedThreads() || other.getState() != Thread.State.BLOCKED) {
            Thread.sleep(1);
        }
        other.join();
    }

    public static void main(String[] args) throws InterruptedException {
        switch (args[0]) {
            case "values" -> values();
            case "count" -> count();
            default -> deadlock();
        }
    }
}

public class Hot {
    static long add(long balance, long amount) {
        return balance + amount;
    }

    public static void main(String[] args) {
        long total = 0;
        for (int number = 0; number < Integer.parseInt(args[0]); number++) {
            total = add(total, number);
        }
    }
}

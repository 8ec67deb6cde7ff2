package casebook;

/** A request or an expression that cannot be carried out, with the reason for the user. */
final class Refusal extends RuntimeException {
    private static final long serialVersionUID = 1L;

    Refusal(String reason) {
        super(reason, null, false, false);
    }

    /** What to tell the user of any failure. */
    static String reason(Exception error) {
        return error instanceof Refusal ? error.getMessage() : error.toString();
    }
}

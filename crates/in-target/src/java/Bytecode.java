package casebook;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntPredicate;

/** Finds instructions in a method. Opcodes are those of chapter 6 of the JVM's specification. */
record Bytecode(byte[] code) {
    private static final int ASTORE = 58;
    private static final int ASTORE_0 = 75;
    private static final int ASTORE_3 = 78;
    private static final int IINC = 132;
    private static final int IFEQ = 153;
    private static final int GOTO = 167;
    private static final int TABLESWITCH = 170;
    private static final int LOOKUPSWITCH = 171;
    private static final int IRETURN = 172;
    private static final int RETURN = 177;
    private static final int MONITORENTER = 194;
    private static final int WIDE = 196;
    private static final int IFNULL = 198;
    private static final int IFNONNULL = 199;

    List<Integer> returns() {
        return find(at -> opcode(at) >= IRETURN && opcode(at) <= RETURN);
    }

    List<Integer> jumpsToStart() {
        return find(at -> isJump(opcode(at)) && at > 0 && ByteBuffer.wrap(code).getShort(at + 1) == -at);
    }

    /** The next instruction, if the one here stores a reference. */
    int pastStore(int at) {
        return opcode(at) == ASTORE || (opcode(at) >= ASTORE_0 && opcode(at) <= ASTORE_3) ? at + length(at) : at;
    }

    boolean followsMonitorEnter(long at) {
        return !find(index -> index == at - 1 && opcode(index) == MONITORENTER).isEmpty();
    }

    boolean isGoto(int at) {
        return opcode(at) == GOTO;
    }

    private static boolean isJump(int opcode) {
        return (opcode >= IFEQ && opcode <= GOTO) || opcode == IFNULL || opcode == IFNONNULL;
    }

    private List<Integer> find(IntPredicate test) {
        List<Integer> found = new ArrayList<>();
        for (int at = 0; at < code.length; at += length(at)) {
            if (test.test(at)) {
                found.add(at);
            }
        }
        return found;
    }

    private int opcode(int at) {
        return code[at] & 0xff;
    }

    private int length(int at) {
        ByteBuffer bytes = ByteBuffer.wrap(code);
        int table = (at + 4) & ~3;
        return switch (opcode(at)) {
            case 16, 18, 21, 22, 23, 24, 25, 54, 55, 56, 57, 58, 169, 188 -> 2;
            case 17, 19, 20, IINC, 168, 178, 179, 180, 181, 182, 183, 184, 187, 189, 192, 193 -> 3;
            case 197 -> 4;
            case 185, 186, 200, 201 -> 5;
            case WIDE -> opcode(at + 1) == IINC ? 6 : 4;
            case TABLESWITCH -> table - at + 12 + 4 * (bytes.getInt(table + 8) - bytes.getInt(table + 4) + 1);
            case LOOKUPSWITCH -> table - at + 8 + 8 * bytes.getInt(table + 4);
            default -> isJump(opcode(at)) ? 3 : 1;
        };
    }
}

package casebook;

import com.sun.jdi.AbsentInformationException;
import com.sun.jdi.Location;
import com.sun.jdi.Method;
import com.sun.jdi.ReferenceType;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A line of a file, or the start of each method of a name, in that file if one is given. */
record Place(Path file, int line, String function) {
    /** How much of two stretches of code is compared to tell that one is a copy. */
    private static final int COPY_BYTES = 3;

    /** `Outer.Inner.method`, without the package. */
    static String nameOf(Method method) {
        return Values.simpleName(method.declaringType().name()) + "." + method.name();
    }

    /** Where in a class the program is when it comes to this place. */
    List<Location> locationsIn(ReferenceType type, Program program) {
        Path source = program.sources.of(type);
        if (file != null && !file.equals(source)) {
            if (source == null && file.endsWith(Values.simpleName(type.name()) + ".java") && hasNoSource(type)) {
                program.wire.once("gap", type.name() + " was compiled without line numbers; compile it with `javac -g`");
            }
            return List.of();
        }
        return function == null ? lineIn(type) : startsIn(type, source != null);
    }

    private static boolean hasNoSource(ReferenceType type) {
        try {
            return type.sourceName() == null;
        } catch (AbsentInformationException error) {
            return true;
        }
    }

    /** A bare name means only the user's methods. */
    private List<Location> startsIn(ReferenceType type, boolean isUsers) {
        String wanted = "." + function.replace("::", ".").replace('#', '.').replace('$', '.');
        String owner = "." + type.name().replace('$', '.');
        int dot = wanted.lastIndexOf('.');
        if (dot == 0 ? !isUsers : !owner.endsWith(wanted.substring(0, dot))) {
            return List.of();
        }
        return type.methods().stream()
            .filter(method -> method.name().equals(wanted.substring(dot + 1)))
            .filter(method -> !method.isBridge() && !method.isAbstract() && !method.isNative())
            .map(Method::location).toList();
    }

    /**
     * A line has code in several places if its statement goes on after another line, or is a loop's header.
     * Only the first is its start, but the compiler also copies a `finally` block for each way out.
     */
    private List<Location> lineIn(ReferenceType type) {
        List<Location> starts = new ArrayList<>();
        try {
            for (Location location : type.locationsOfLine(line)) {
                Location first = starts.stream().filter(one -> one.method().equals(location.method()))
                    .findFirst().orElse(null);
                if (!location.method().isBridge() && (first == null || isCopy(first, location))) {
                    starts.add(location);
                }
            }
        } catch (AbsentInformationException error) {
            return List.of();
        }
        // A lambda that is written on a statement's line is part of that statement.
        if (starts.stream().anyMatch(one -> !isLambda(one))) {
            starts.removeIf(Place::isLambda);
        }
        return starts;
    }

    private static boolean isLambda(Location location) {
        return location.method().name().startsWith("lambda$");
    }

    private static boolean isCopy(Location first, Location other) throws AbsentInformationException {
        byte[] code = first.method().bytecodes();
        int one = (int) first.codeIndex();
        int two = (int) other.codeIndex();
        // The copy for an exception first puts that aside.
        int after = new Bytecode(code).pastStore(two);
        if (after < code.length && other.method().locationOfCodeIndex(after).lineNumber() == other.lineNumber()) {
            two = after;
        }
        int length = Math.min(COPY_BYTES, code.length - Math.max(one, two));
        for (Location next : first.method().allLineLocations()) {
            if (next.codeIndex() > one) {
                length = Math.min(length, (int) next.codeIndex() - one);
            }
        }
        return Arrays.equals(code, one, one + length, code, two, two + length);
    }
}

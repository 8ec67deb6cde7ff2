package casebook;

import com.sun.jdi.Location;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The lines of one traced call, each with the variables that it changed. */
final class Recording {
    private final Wire wire;
    private final long call;
    /** The lines that are sent only on {@link #release}, or null if each is sent at once. */
    private final List<Map<String, Object>> held;
    private final Map<Integer, Integer> visits = new HashMap<>();
    private List<Map<String, Object>> values;
    private Map<String, Object> running;
    private Set<Map<String, Object>> changes;
    private Location last;
    private long steps;

    Recording(Wire wire, long call, boolean isHeld, Location start, List<Map<String, Object>> arguments) {
        this.wire = wire;
        this.call = call;
        held = isHeld ? new ArrayList<>() : null;
        values = arguments;
        start(start);
    }

    boolean isHeld() {
        return held != null;
    }

    /** The call has come to a location, where its variables have these values. */
    void advance(Location location, boolean startsLine, List<Map<String, Object>> now) {
        if (changes.addAll(now.stream().filter(value -> !values.contains(value)).toList()) && !isHeld()) {
            wire.report("line", running);
        }
        values = now;
        if (startsLine && (location.lineNumber() != last.lineNumber() || location.codeIndex() <= last.codeIndex())) {
            start(location);
        }
    }

    void release() {
        if (isHeld()) {
            held.forEach(line -> wire.report("line", line));
        }
    }

    /** A line is sent before it runs, since it may be the one that hangs. */
    private void start(Location location) {
        int line = Math.max(location.lineNumber(), 0);
        last = location;
        changes = new LinkedHashSet<>();
        running = Json.object("call", call, "step", ++steps, "line", line, "visit", visits.merge(line, 1, Integer::sum),
            "changes", changes);
        if (isHeld()) {
            held.add(running);
        } else {
            wire.report("line", running);
        }
    }
}

package casebook;

import com.sun.jdi.Location;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.event.BreakpointEvent;
import com.sun.jdi.request.EventRequest;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;

/** The debugger's breakpoints. Each is bound in every class that has its place, as that is loaded. */
final class Breakpoints {
    private final Program program;
    private final BiConsumer<ThreadReference, Integer> listener;
    /** Those on functions are under null. */
    private final Map<Path, List<Breakpoint>> byFile = new HashMap<>();
    private int lastId;

    private record Breakpoint(int id, Place place, String condition, Entries entries,
        Map<Location, EventRequest> requests) { }

    /** The listener hears of each hit whose condition holds, with the breakpoint's id. */
    Breakpoints(Program program, BiConsumer<ThreadReference, Integer> listener) {
        this.program = program;
        this.listener = listener;
        program.forEachClass(this::bindAll);
    }

    /** Replaces those of a file, or with null those on functions. */
    Map<String, Object> set(Path file, List<Json> wanted) {
        if (file != null) {
            program.sources.add(file);
        }
        List<Breakpoint> old = byFile.getOrDefault(file, new ArrayList<>());
        List<Breakpoint> all = new ArrayList<>();
        for (Json one : wanted) {
            Place place = new Place(file, (int) one.get("line").number(0), one.get("name").text());
            String condition = one.get("condition").text();
            // One that stays keeps its requests, since another thread may be waiting at one.
            Breakpoint breakpoint = old.stream()
                .filter(own -> own.place().equals(place) && Objects.equals(own.condition(), condition))
                .findFirst().orElse(null);
            if (!old.remove(breakpoint)) {
                breakpoint = new Breakpoint(++lastId, place, condition, new Entries(program), new HashMap<>());
                for (ReferenceType type : program.classes()) {
                    bind(breakpoint, type);
                }
            }
            all.add(breakpoint);
        }
        for (Breakpoint breakpoint : old) {
            breakpoint.requests().values().forEach(program.jvm.requests::deleteEventRequest);
            breakpoint.entries().close();
        }
        byFile.put(file, all);
        return Json.object("breakpoints", all.stream().map(this::describe).toList());
    }

    /** Binds them anew in a class that has been redefined, which drops its breakpoints. Returns how many. */
    int replant(ReferenceType type) {
        for (List<Breakpoint> all : byFile.values()) {
            all.forEach(one -> one.requests().keySet().removeIf(location -> location.declaringType().equals(type)));
        }
        return bindAll(type);
    }

    private int bindAll(ReferenceType type) {
        int count = 0;
        for (List<Breakpoint> all : byFile.values()) {
            for (Breakpoint breakpoint : all) {
                if (bind(breakpoint, type)) {
                    program.wire.event("breakpoint", "reason", "changed", "breakpoint", describe(breakpoint));
                    count++;
                }
            }
        }
        return count;
    }

    private boolean bind(Breakpoint breakpoint, ReferenceType type) {
        List<Location> locations = breakpoint.place().locationsIn(type, program);
        for (Location location : locations) {
            breakpoint.requests().put(location, program.jvm.on(program.jvm.requests.createBreakpointRequest(location),
                event -> hit(breakpoint, (BreakpointEvent) event)));
            if (breakpoint.place().function() != null) {
                breakpoint.entries().watch(location.method());
            }
        }
        return !locations.isEmpty();
    }

    private Map<String, Object> describe(Breakpoint breakpoint) {
        Location first = breakpoint.requests().keySet().stream().findFirst().orElse(null);
        if (first == null) {
            return Json.object("id", breakpoint.id(), "verified", false,
                "message", "no class that has been loaded has code for it");
        }
        return Json.object("id", breakpoint.id(), "verified", true, "line", first.lineNumber(),
            "source", Json.object("path", program.sources.of(first.declaringType())));
    }

    private void hit(Breakpoint breakpoint, BreakpointEvent event) {
        try {
            if (breakpoint.entries().isRepeat(event) || (breakpoint.condition() != null
                && !new Frame(program, event.thread(), 0).holds(breakpoint.condition()))) {
                return;
            }
        } catch (Refusal refusal) {
            program.wire.event("output", "category", "condition", "output", refusal.getMessage());
        }
        listener.accept(event.thread(), breakpoint.id());
    }
}

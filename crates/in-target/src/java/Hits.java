package casebook;

import com.sun.jdi.Location;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.event.BreakpointEvent;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Watches places: the values at every hit, and whether an expectation held. */
final class Hits {
    private final Program program;
    private final List<Place> places = new ArrayList<>();
    private final Set<Place> bound = new HashSet<>();
    private final List<String> expressions;
    private final String condition;
    private final String expect;
    private final long maxHits;
    private final long[] counts;
    private final Entries entries;
    private long total;
    private long failures;

    /** `watch` is the protocol's `HitWatch`. */
    Hits(Program program, Json watch) {
        this.program = program;
        for (Json place : watch.get("places").items()) {
            List<Json> line = place.get("line").items();
            if (line.isEmpty()) {
                places.add(new Place(null, 0, place.get("function").text()));
            } else if (line.get(0).text().endsWith(".java")) {
                program.sources.add(Path.of(line.get(0).text()));
                places.add(new Place(Path.of(line.get(0).text()), (int) line.get(1).number(0), null));
            } else {
                places.add(null);
            }
        }
        expressions = watch.get("expressions").items().stream().map(Json::text).toList();
        condition = watch.get("condition").text();
        expect = watch.get("expect").text();
        // In a command, a question about a function may be meant for another language.
        if (places.stream().anyMatch(place -> place != null && place.file() != null)) {
            expressions.forEach(expression -> check("expression", expression));
            check("`if`", condition);
            check("`expect`", expect);
        }
        maxHits = watch.get("max_hits").number(Long.MAX_VALUE);
        counts = new long[places.size()];
        entries = new Entries(program);
        program.forEachClass(this::bind);
    }

    /** Refuses an expression that does not parse. */
    private static void check(String what, String expression) {
        try {
            if (expression != null) {
                Expression.parse(expression);
            }
        } catch (Refusal refusal) {
            throw new Refusal(what + " `" + expression + "` does not parse (" + refusal.getMessage()
                + "); write a Java expression");
        }
    }

    void count() {
        for (Place place : places) {
            if (place != null && place.file() != null && !bound.contains(place) && program.hasLoaded(place.file())) {
                program.wire.once("unseen", "no class that was loaded has code on line " + place.line() + " of "
                    + place.file().getFileName());
            }
        }
        program.wire.report("counts",
            Json.object("total", total, "places", Arrays.stream(counts).boxed().toList(), "failures", failures));
    }

    private void bind(ReferenceType type) {
        Map<Location, List<Integer>> sites = new HashMap<>();
        for (int index = 0; index < places.size(); index++) {
            Place place = places.get(index);
            for (Location location : place == null ? List.<Location>of() : place.locationsIn(type, program)) {
                sites.computeIfAbsent(location, key -> new ArrayList<>()).add(index);
                bound.add(place);
                if (place.function() != null) {
                    entries.watch(location.method());
                }
            }
        }
        sites.forEach((location, indexes) -> program.jvm.on(program.jvm.requests.createBreakpointRequest(location),
            event -> hit((BreakpointEvent) event, indexes)));
    }

    private void hit(BreakpointEvent event, List<Integer> site) {
        boolean isRepeat = entries.isRepeat(event);
        List<Integer> indexes = site.stream().filter(index -> !isRepeat || places.get(index).function() == null).toList();
        Frame frame = new Frame(program, event.thread(), 0);
        String error = null;
        try {
            if (total == maxHits || indexes.isEmpty() || (condition != null && !frame.holds(condition))) {
                return;
            }
        } catch (Refusal refusal) {
            error = "`if` raised " + refusal.getMessage();
        }
        Object values = expressions.isEmpty() ? frame.recordLocals() : frame.record(expressions);
        Boolean holds = null;
        try {
            holds = expect == null || error != null ? null : frame.holds(expect);
        } catch (Refusal refusal) {
            error = "`expect` raised " + refusal.getMessage();
        }
        boolean isFirstFailure = Boolean.FALSE.equals(holds) && ++failures == 1;
        indexes.forEach(index -> counts[index]++);
        program.wire.report("hit", Json.object("number", ++total, "frame", Threads.frame(program, event.location()),
            "values", values, "holds", holds, "error", error, "test", program.tests.current(event.thread()),
            "scene", isFirstFailure ? Threads.scene(program, event.thread()) : null));
        if (total == maxHits) {
            count();
        }
    }
}

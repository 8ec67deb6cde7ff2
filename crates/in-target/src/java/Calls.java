package casebook;

import com.sun.jdi.AbsentInformationException;
import com.sun.jdi.Location;
import com.sun.jdi.Method;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.event.BreakpointEvent;
import com.sun.jdi.event.ExceptionEvent;
import com.sun.jdi.event.MethodExitEvent;
import com.sun.jdi.request.EventRequest;
import com.sun.jdi.request.MethodExitRequest;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Follows the calls of one method, and the lines of some, without stopping the program. */
final class Calls {
    /** After this many lines recorded in case their call throws, no further call is recorded for that. */
    private static final int SPECULATIVE_LINES = 1500;

    private final Program program;
    private final Jvm jvm;
    private final Json watch;
    private final List<String> expressions;
    private final Entries entries;
    private final Map<ThreadReference, Deque<Call>> open = new HashMap<>();
    private final Map<ThreadReference, String> lastThrown = new HashMap<>();
    private final List<EventRequest> lines = new ArrayList<>();
    private final EventRequest throwing;
    private String condition;
    private boolean seeksError;
    private int speculativeLines;
    private int recordings;
    private long total;

    /** `height` counts the frames of its thread. Only a call whose lines are wanted has a recording. */
    private record Call(long number, int height, Recording recording) { }

    private Calls(Program program, Json watch) {
        this.program = program;
        this.watch = watch;
        jvm = program.jvm;
        entries = new Entries(program);
        expressions = watch.get("expressions").items().stream().map(Json::text).toList();
        condition = watch.get("lines_of").get("first_where").text();
        seeksError = watch.get("lines_of").text() != null;
        throwing = jvm.on(jvm.requests.createExceptionRequest(null, true, true), event -> thrown((ExceptionEvent) event));
        throwing.disable();
        Path file = watch.get("file").exists() ? Path.of(watch.get("file").text()) : null;
        if (file != null) {
            program.sources.add(file);
        }
        Place place = new Place(file, 0, watch.get("function").text());
        program.forEachClass(type -> place.locationsIn(type, program).forEach(start -> follow(start.method())));
    }

    /** For the protocol's `CallWatch`, or null if there is none that can be followed. */
    static Calls of(Program program, Json watch) {
        if (watch.get("is_tree").isTrue()) {
            program.wire.once("gap", "a tree of calls is not recorded in Java; name a `function`");
            return null;
        }
        return watch.exists() ? new Calls(program, watch) : null;
    }

    void count() {
        program.wire.report("counts", Json.object("total", total));
    }

    private void follow(Method method) {
        entries.watch(method);
        Set<Long> returns = new HashSet<>();
        new Bytecode(method.bytecodes()).returns().forEach(index -> returns.add((long) index));
        Set<Long> starts = new HashSet<>();
        try {
            method.allLineLocations().forEach(location -> starts.add(location.codeIndex()));
        } catch (AbsentInformationException error) {
            program.wire.once("note", Place.nameOf(method) + " has no line numbers; compile it with `javac -g`");
        }
        Set<Long> all = new HashSet<>(Set.of(0L));
        all.addAll(returns);
        all.addAll(starts);
        for (long index : all) {
            EventRequest request = jvm.on(jvm.requests.createBreakpointRequest(method.locationOfCodeIndex(index)),
                event -> arrive((BreakpointEvent) event, starts.contains(index), returns.contains(index)));
            if (index > 0 && !returns.contains(index)) {
                request.setEnabled(recordings > 0);
                lines.add(request);
            }
        }
    }

    private void arrive(BreakpointEvent event, boolean startsLine, boolean returns) throws Exception {
        ThreadReference thread = event.thread();
        int height = thread.frameCount();
        boolean enters = event.location().codeIndex() == 0 && !entries.isRepeat(event);
        Deque<Call> calls = unwind(thread, enters ? height - 1 : height);
        Frame frame = new Frame(program, thread, 0);
        if (enters) {
            enter(frame, event.location(), height, calls);
        }
        Call call = calls.peek();
        if (call == null || call.height() != height) {
            return;
        }
        Recording recording = call.recording();
        if (recording != null && !enters && (startsLine || returns)) {
            speculativeLines += recording.isHeld() ? 1 : 0;
            if (recording.isHeld() && (!seeksError || speculativeLines > 2 * SPECULATIVE_LINES)) {
                calls.push(new Call(close(calls).number(), height, null));
            } else {
                recording.advance(event.location(), startsLine, values(frame));
            }
        }
        if (returns) {
            awaitResult(thread, calls);
        }
    }

    /** Events for the ends of methods slow a thread down, so one is asked for only at a return. */
    private void awaitResult(ThreadReference thread, Deque<Call> calls) {
        MethodExitRequest exit = jvm.requests.createMethodExitRequest();
        exit.addThreadFilter(thread);
        jvm.on(exit, event -> {
            jvm.requests.deleteEventRequest(exit);
            program.wire.report("leave", Json.object("call", close(calls).number(),
                "returned", Values.preview(((MethodExitEvent) event).returnValue())));
        });
    }

    private void enter(Frame frame, Location start, int height, Deque<Call> calls) throws IOException {
        long number = ++total;
        boolean isAskedFor = isAskedFor(frame);
        boolean isRecorded = isAskedFor || (seeksError && speculativeLines < SPECULATIVE_LINES);
        List<Map<String, Object>> arguments = isRecorded ? values(frame) : frame.recordLocals();
        program.wire.report("enter", Json.object("call", number, "depth", calls.size(),
            "function", Place.nameOf(start.method()), "file", program.sources.of(start.declaringType()),
            "arguments", arguments, "is_asked_for", isAskedFor, "test", program.tests.current(frame.thread())));
        Recording recording = null;
        if (isRecorded) {
            recording = new Recording(program.wire, number, !isAskedFor && number > 1, start, arguments);
            speculativeLines += recording.isHeld() ? 1 : 0;
            if (recordings++ == 0) {
                lines.forEach(EventRequest::enable);
            }
        }
        calls.push(new Call(number, height, recording));
        if (!throwing.isEnabled()) {
            throwing.enable();
        }
    }

    private boolean isAskedFor(Frame frame) throws IOException {
        long number = total;
        if (watch.get("counter").exists()) {
            try (FileOutputStream counter = new FileOutputStream(watch.get("counter").text(), true)) {
                counter.write('.');
                number = counter.getChannel().position();
            }
        }
        try {
            if (condition != null && frame.holds(condition)) {
                condition = null;
                return true;
            }
        } catch (Refusal refusal) {
            condition = null;
            program.wire.report("refused", "`if` raised " + refusal.getMessage() + " at call " + total
                + "; it is evaluated when a call starts");
        }
        return number == watch.get("lines_of").get("number").number(0);
    }

    private List<Map<String, Object>> values(Frame frame) {
        List<Map<String, Object>> values = frame.recordLocals();
        values.addAll(frame.record(expressions));
        return values;
    }

    private void thrown(ExceptionEvent event) {
        ThreadReference thread = event.thread();
        if (open.containsKey(thread) && !open.get(thread).isEmpty()) {
            List<Location> stack = Threads.stack(thread, Integer.MAX_VALUE);
            unwind(thread, stack.size());
            lastThrown.put(thread, Values.complaint(event.exception()));
            unwind(thread, stack.size() - Faults.unwound(event, stack));
        }
    }

    /** Ends the calls above a height. They did not return, so the thread's last exception has ended them. */
    private Deque<Call> unwind(ThreadReference thread, int height) {
        Deque<Call> calls = open.computeIfAbsent(thread, key -> new ArrayDeque<>());
        while (!calls.isEmpty() && calls.peek().height() > height) {
            Call call = close(calls);
            if (seeksError && call.recording() != null) {
                call.recording().release();
            }
            seeksError = false;
            program.wire.report("leave", Json.object("call", call.number(),
                "raised", lastThrown.getOrDefault(thread, "an exception")));
        }
        return calls;
    }

    private Call close(Deque<Call> calls) {
        Call call = calls.pop();
        boolean expectsMore = seeksError && speculativeLines < SPECULATIVE_LINES;
        if (call.recording() != null && --recordings == 0 && !expectsMore) {
            lines.forEach(EventRequest::disable);
        }
        return call;
    }
}

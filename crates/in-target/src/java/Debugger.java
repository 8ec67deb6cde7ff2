package casebook;

import com.sun.jdi.Location;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.VMDisconnectedException;
import com.sun.jdi.VoidValue;
import com.sun.jdi.event.EventSet;
import com.sun.jdi.event.LocatableEvent;
import com.sun.jdi.event.MethodExitEvent;
import com.sun.jdi.request.EventRequest;
import com.sun.jdi.request.MethodExitRequest;
import com.sun.jdi.request.StepRequest;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** A DAP session. An event suspends only its thread; the others are suspended if it turns out to be a stop. */
final class Debugger {
    /** How long a step may hold back the events of other threads, which it may be waiting for. */
    private static final long PATIENCE_NANOS = 250_000_000;

    private final Program program;
    private final Jvm jvm;
    private final Wire wire;
    private final Inspector inspector;
    private final Breakpoints breakpoints;
    /** The thread that keeps a launched JVM from starting. Null for one that was attached to. */
    private final ThreadReference held;
    private final Deque<EventSet> waiting = new ArrayDeque<>();
    private final List<EventRequest> stepRequests = new ArrayList<>();
    private final List<Integer> hitIds = new ArrayList<>();
    /** Why the events that are being handled are a stop. */
    private Map<String, Object> stop;
    private ThreadReference stepping;
    private long stepBegan;
    private Calls calls;
    private boolean isStarted;
    private boolean isStopped;
    private boolean awaitsEntry;
    private boolean hasLeft;

    Debugger(Program program, ThreadReference held) {
        this.program = program;
        this.held = held;
        jvm = program.jvm;
        wire = program.wire;
        inspector = new Inspector(program);
        breakpoints = new Breakpoints(program, (thread, id) -> hitIds.add(id));
    }

    void serve() throws InterruptedException {
        jvm.feed(wire::request);
        try {
            while (!hasLeft) {
                Object news = waiting.isEmpty() ? jvm.inbox.take() : jvm.inbox.poll(20, TimeUnit.MILLISECONDS);
                if (news == Jvm.END) {
                    break;
                } else if (news instanceof Json request) {
                    respond(request);
                } else if (news instanceof EventSet events) {
                    waiting.add(events);
                }
                handleWaiting();
            }
        } catch (VMDisconnectedException ended) {
            // What was seen is still to be reported.
        }
        if (!hasLeft) {
            program.tests.finish();
            if (calls != null) {
                calls.count();
            }
            wire.event("terminated");
        }
    }

    private void handleWaiting() {
        while (isStarted && !isStopped) {
            boolean isSolo = stepping != null && System.nanoTime() - stepBegan < PATIENCE_NANOS;
            EventSet events = waiting.stream().filter(one -> !isSolo || stepping.equals(threadOf(one))).findFirst()
                .orElse(null);
            if (events == null) {
                return;
            }
            waiting.removeIf(one -> one == events);
            stop = null;
            hitIds.clear();
            program.handle(events);
            if (!hitIds.isEmpty()) {
                stop = Json.object("reason", "breakpoint", "hitBreakpointIds", hitIds);
            }
            if (stop != null) {
                jvm.vm.suspend();
                announce(threadOf(events), stop);
            } else {
                program.finishCalls();
            }
            // At a stop this leaves the thread suspended once, like the others, as calling a method needs.
            events.resume();
        }
    }

    private static ThreadReference threadOf(EventSet events) {
        return Jvm.threadOf(events.eventIterator().next());
    }

    private void announce(ThreadReference thread, Map<String, Object> why) {
        isStopped = true;
        stepping = null;
        jvm.requests.deleteEventRequests(stepRequests);
        stepRequests.clear();
        wire.report("in_test", program.tests.current(thread));
        wire.event("stopped", "threadId", thread.uniqueID(), "allThreadsStopped", true, "reason", why.get("reason"),
            "hitBreakpointIds", why.get("hitBreakpointIds"), "text", why.get("text"), "description", why.get("description"));
    }

    private void respond(Json request) {
        String command = request.get("command").text();
        Json arguments = request.get("arguments");
        try {
            wire.answer(request, dispatch(command, arguments), null);
        } catch (VMDisconnectedException | UncheckedIOException error) {
            throw error;
        } catch (Exception error) {
            wire.answer(request, null, Refusal.reason(error));
            return;
        }
        // What follows may end the JVM or stop it, and so comes after the answer.
        switch (command) {
            case "launch", "attach" -> wire.event("initialized");
            case "configurationDone" -> start();
            case "continue", "next", "stepIn", "stepOut" -> runOn();
            case "pause" -> pause(arguments);
            case "disconnect" -> leave(arguments.get("terminateDebuggee").isTrue());
            default -> { }
        }
    }

    private Object dispatch(String command, Json arguments) throws Exception {
        return switch (command) {
            case "initialize" -> Json.object("supportsConfigurationDoneRequest", true,
                "supportsFunctionBreakpoints", true, "supportsConditionalBreakpoints", true);
            case "launch", "attach" -> configure(arguments);
            case "setBreakpoints" ->
                breakpoints.set(Path.of(arguments.get("source").get("path").text()), arguments.get("breakpoints").items());
            case "setFunctionBreakpoints" -> breakpoints.set(null, arguments.get("breakpoints").items());
            case "threads" -> Json.object("threads", jvm.vm.allThreads().stream().map(thread -> Json.object(
                "id", thread.uniqueID(), "name", isStopped ? Threads.describe(thread) : thread.name())).toList());
            case "stackTrace" -> inspector.stack(thread(arguments), arguments);
            case "scopes" -> inspector.scopes(arguments);
            case "variables" -> inspector.variables(arguments);
            case "evaluate" -> inspector.evaluate(arguments);
            case "next" -> step(thread(arguments), StepRequest.STEP_OVER);
            case "stepIn" -> step(thread(arguments), StepRequest.STEP_INTO);
            case "stepOut" -> step(thread(arguments), StepRequest.STEP_OUT);
            case "redefineClasses" -> new Redefinition(program, breakpoints).run(arguments);
            case "configurationDone", "continue", "pause", "disconnect" -> null;
            default -> throw new Refusal(command + " is not supported for Java");
        };
    }

    private Object configure(Json arguments) {
        calls = Calls.of(program, arguments.get("watch").get("calls"));
        String exceptions = arguments.get("exceptions").text();
        if (!"none".equals(exceptions)) {
            new Faults(program, "all".equals(exceptions), (thread, type, message, failedTest) -> {
                wire.report("raised", Json.object("failed_test", failedTest));
                stop = Json.object("reason", "exception", "text", type, "description", message);
            });
        }
        awaitsEntry = held != null && arguments.get("stopOnEntry").isTrue();
        if (awaitsEntry) {
            program.forEachClass(this::stopAtMain);
        }
        return null;
    }

    private void stopAtMain(ReferenceType type) {
        for (Location start : new Place(null, 0, "main").locationsIn(type, program)) {
            jvm.on(jvm.requests.createBreakpointRequest(start), event -> {
                jvm.requests.deleteEventRequest(event.request());
                if (awaitsEntry) {
                    stop = Json.object("reason", "entry");
                }
                awaitsEntry = false;
            });
        }
    }

    private void start() {
        isStarted = true;
        if (held != null) {
            held.resume();
        }
    }

    private ThreadReference thread(Json arguments) {
        long id = arguments.get("threadId").number(0);
        return jvm.vm.allThreads().stream().filter(thread -> thread.uniqueID() == id).findFirst()
            .orElseThrow(() -> new Refusal("there is no such thread"));
    }

    private Object step(ThreadReference thread, int depth) throws Exception {
        int height = thread.frameCount();
        if (height > 0 && depth == StepRequest.STEP_OUT) {
            MethodExitRequest exit = jvm.requests.createMethodExitRequest();
            exit.addThreadFilter(thread);
            exit.addClassFilter(thread.frame(0).location().declaringType());
            stepRequests.add(jvm.on(exit, event -> {
                if (thread.frameCount() == height && !(((MethodExitEvent) event).returnValue() instanceof VoidValue)) {
                    inspector.returned(thread, ((MethodExitEvent) event).returnValue());
                }
            }));
        }
        StepRequest request = jvm.requests.createStepRequest(thread, StepRequest.STEP_LINE, depth);
        Program.RUNTIME.forEach(request::addClassExclusionFilter);
        stepRequests.add(jvm.on(request, event -> {
            // The class that the JVM makes for a lambda has no lines, and only passes the call on.
            if (((LocatableEvent) event).location().lineNumber() > 0) {
                stop = Json.object("reason", "step");
            }
        }));
        stepping = thread;
        stepBegan = System.nanoTime();
        return null;
    }

    private void runOn() {
        if (isStopped) {
            isStopped = false;
            inspector.forget();
            program.finishCalls();
            jvm.vm.resume();
        }
    }

    /** A running thread of the user's says more than the one that was asked for. */
    private void pause(Json arguments) {
        if (isStopped) {
            return;
        }
        jvm.vm.suspend();
        List<ThreadReference> threads = jvm.vm.allThreads();
        ThreadReference asked = threads.stream().filter(one -> one.uniqueID() == arguments.get("threadId").number(0))
            .findFirst().orElse(threads.get(0));
        announce(threads.stream().filter(thread -> thread.status() == ThreadReference.THREAD_STATUS_RUNNING
            && Threads.stack(thread, 1).stream().anyMatch(program.sources::isUsers)).findFirst().orElse(asked),
            Json.object("reason", "pause"));
    }

    private void leave(boolean terminates) {
        hasLeft = true;
        if (terminates) {
            jvm.vm.exit(1);
        } else {
            jvm.vm.dispose();
        }
    }
}

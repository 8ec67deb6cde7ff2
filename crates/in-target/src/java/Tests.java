package casebook;

import static casebook.Values.field;

import com.sun.jdi.Location;
import com.sun.jdi.Method;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.Value;
import com.sun.jdi.event.BreakpointEvent;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reports each test of JUnit 4 and 5, from breakpoints where JUnit tells its own listeners. That needs
 * nothing on the class path, and works under any build tool.
 */
final class Tests {
    private static final String JUNIT_4 = "org.junit.runner.notification.RunNotifier";
    private static final String JUNIT_5 = "org.junit.platform.launcher.core.ExecutionListenerAdapter";
    private static final Set<String> NOTICES = Set.of("fireTestStarted", "fireTestFailure", "fireTestAssumptionFailed",
        "fireTestIgnored", "fireTestFinished", "executionStarted", "executionSkipped", "executionFinished");
    private static final Pattern DESCRIPTION = Pattern.compile("(.*)\\((.*)\\)", Pattern.DOTALL);

    private final Program program;
    private final Map<ThreadReference, Running> running = new HashMap<>();
    private Consumer<Boolean> listener = isRunning -> { };
    private boolean hasPlatform;
    private boolean hasStarted;

    /** A test that has begun. */
    private static final class Running {
        private final String id;
        private final long began = System.nanoTime();
        private String outcome = "passed";
        private String failure;

        Running(String id) {
            this.id = id;
        }
    }

    Tests(Program program) {
        this.program = program;
    }

    /** Whether an exception fails a test when it leaves the user's code for these frames. */
    static boolean isFailure(ObjectReference exception, List<Location> outer) {
        List<String> owners = outer.stream().map(location -> location.declaringType().name()).toList();
        boolean mayBeExpected = owners.stream().anyMatch(name -> name.endsWith(".statements.ExpectException")
            || (name.startsWith("org.junit.rules.ExpectedException") && !Values.isA(exception, "java.lang.AssertionError")));
        return owners.stream().anyMatch(name -> name.startsWith("org.junit.") || name.startsWith("junit."))
            && !mayBeExpected && !Values.isA(exception, "org.opentest4j.TestAbortedException")
            && !Values.isA(exception, "org.junit.internal.AssumptionViolatedException");
    }

    void whileRunning(Consumer<Boolean> newListener) {
        listener = newListener;
    }

    /** The test of a thread. One that a test has started works for it, if no other is running. */
    String current(ThreadReference thread) {
        Running test = running.size() == 1 ? running.values().iterator().next() : running.get(thread);
        return test == null ? null : test.id;
    }

    void prepared(ReferenceType type) {
        if (!type.name().equals(JUNIT_4) && !type.name().equals(JUNIT_5)) {
            return;
        }
        for (Method method : type.methods()) {
            if (NOTICES.contains(method.name())) {
                program.jvm.on(program.jvm.requests.createBreakpointRequest(method.location()),
                    event -> notice(method.name(), ((BreakpointEvent) event).thread()));
            }
        }
    }

    /** A test that was running when the JVM ended has not passed. */
    void finish() {
        for (Running test : running.values()) {
            test.outcome = "failed";
            test.failure = "the JVM ended during this test";
            report(test);
        }
    }

    private void notice(String name, ThreadReference thread) throws Exception {
        List<Value> arguments = thread.frame(0).getArgumentValues();
        Invoker invoker = new Invoker(program.jvm, thread);
        hasPlatform |= name.startsWith("execution");
        if (name.startsWith("execution")) {
            platformNotice(name, invoker, arguments);
        } else if (!hasPlatform) {
            // The platform runs JUnit 4's tests too, and tells of them itself.
            classicNotice(name, invoker, arguments.get(0));
        }
    }

    private void platformNotice(String name, Invoker invoker, List<Value> arguments) {
        Value descriptor = arguments.get(0);
        boolean isTest = Operators.truth(Operators.of(invoker.call(descriptor, "isTest")));
        if (name.equals("executionStarted")) {
            if (isTest) {
                start(invoker.thread(), platformId(invoker, descriptor));
            }
        } else if (name.equals("executionSkipped")) {
            skip(invoker, descriptor);
        } else {
            String status = Operators.text(field(field(arguments.get(1), "status"), "name"));
            if (isTest || !status.equals("SUCCESSFUL")) {
                Running test = isTest ? end(invoker.thread()) : null;
                test = test == null ? new Running(platformId(invoker, descriptor)) : test;
                if (status.equals("FAILED")) {
                    fail(test, invoker, field(arguments.get(1), "throwable"));
                } else if (status.equals("ABORTED")) {
                    test.outcome = "skipped";
                }
                report(test);
            }
        }
    }

    /** A class that is skipped counts as each of its tests. */
    private void skip(Invoker invoker, Value descriptor) {
        Items children = Items.of(invoker.call(invoker.call(descriptor, "getChildren"), "toArray"), 0, Integer.MAX_VALUE);
        if (children.size() == 0) {
            Running test = new Running(platformId(invoker, descriptor));
            test.outcome = "skipped";
            report(test);
        }
        children.values().forEach(child -> skip(invoker, child));
    }

    private void classicNotice(String name, Invoker invoker, Value argument) {
        boolean isFailure = name.equals("fireTestFailure");
        Value description = isFailure || name.equals("fireTestAssumptionFailed") ? field(argument, "fDescription")
            : argument;
        String display = Operators.text(field(description, "fDisplayName"));
        Matcher parts = DESCRIPTION.matcher(display);
        String id = parts.matches() ? parts.group(2) + "#" + parts.group(1) : display;
        if (name.equals("fireTestStarted")) {
            start(invoker.thread(), id);
        } else if (name.equals("fireTestFinished")) {
            report(end(invoker.thread()));
        } else {
            Running own = running.get(invoker.thread());
            Running test = own != null && own.id.equals(id) ? own : new Running(id);
            if (isFailure) {
                fail(test, invoker, field(argument, "fThrownException"));
            } else if (test.failure == null) {
                test.outcome = "skipped";
            }
            if (test != own) {
                report(test);
            }
        }
    }

    /** `Class#method`, and `[N]` for each level of repetition. */
    private static String platformId(Invoker invoker, Value descriptor) {
        Value source = field(invoker.call(descriptor, "getSource"), "value");
        String owner = Operators.text(field(source, "className"));
        String method = Operators.text(field(source, "methodName"));
        String unique = Operators.text(invoker.call(invoker.call(descriptor, "getUniqueId"), "toString"));
        if (owner == null) {
            return unique;
        }
        StringBuilder id = new StringBuilder(method == null ? owner : owner + "#" + method);
        Pattern.compile(":#(\\d+)]|%5B(.*?)%5D\\(").matcher(unique).results()
            .forEach(one -> id.append('[').append(one.group(1) == null ? one.group(2) : one.group(1)).append(']'));
        return id.toString();
    }

    private void start(ThreadReference thread, String id) {
        running.put(thread, new Running(id));
        listener.accept(true);
    }

    private Running end(ThreadReference thread) {
        Running test = running.remove(thread);
        listener.accept(!running.isEmpty());
        return test;
    }

    private static void fail(Running test, Invoker invoker, Value thrown) {
        test.outcome = "failed";
        if (test.failure == null && thrown instanceof ObjectReference exception) {
            String message = Faults.describe(invoker, exception);
            test.failure = Values.typeName(exception) + (message.isEmpty() ? "" : ": " + message);
        }
    }

    private void report(Running test) {
        if (test == null) {
            return;
        }
        if (!hasStarted) {
            hasStarted = true;
            program.wire.report("test", Json.object("started", "junit"));
        }
        program.wire.report("test", Json.object("finished", Json.object("id", test.id, "outcome", test.outcome,
            "ms", (System.nanoTime() - test.began) / 1_000_000, "failure", test.failure)));
    }
}

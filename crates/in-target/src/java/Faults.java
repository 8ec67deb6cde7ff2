package casebook;

import com.sun.jdi.ArrayReference;
import com.sun.jdi.Location;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.Value;
import com.sun.jdi.event.ExceptionEvent;
import com.sun.jdi.request.ExceptionRequest;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Picks the exceptions that matter, where they are thrown: those that end a thread or fail a test. */
final class Faults {
    private static final int MAX_CAUSES = 8;

    private final Program program;
    private final boolean wantsAll;
    private final Listener listener;
    private final ExceptionRequest caught;
    /** The last of each thread, since a `finally` block throws it again. */
    private final Map<ThreadReference, ObjectReference> reported = new HashMap<>();

    /** Hears of an exception, and of the test that it fails, if any. */
    interface Listener {
        void raised(ThreadReference thread, String type, String message, String failedTest);
    }

    Faults(Program program, boolean wantsAll, Listener listener) {
        this.program = program;
        this.wantsAll = wantsAll;
        this.listener = listener;
        Jvm jvm = program.jvm;
        jvm.on(jvm.requests.createExceptionRequest(null, false, true), event -> thrown((ExceptionEvent) event));
        caught = jvm.requests.createExceptionRequest(null, true, false);
        // Class loaders throw for every class that their parent lacks.
        caught.addClassExclusionFilter("jdk.internal.loader.*");
        caught.addClassExclusionFilter("java.net.URLClassLoader");
        jvm.on(caught, event -> thrown((ExceptionEvent) event)).setEnabled(wantsAll);
        program.tests.whileRunning(isRunning -> caught.setEnabled(wantsAll || isRunning));
    }

    /**
     * How many frames an exception is sure to unwind. Native code, such as reflection's, may catch or
     * wrap it unannounced.
     */
    static int unwound(ExceptionEvent event, List<Location> stack) {
        Location handler = event.catchLocation();
        for (int index = 0; index < stack.size(); index++) {
            if ((handler != null && stack.get(index).method().equals(handler.method()))
                || (index > 0 && stack.get(index).method().isNative())) {
                return index;
            }
        }
        return stack.size();
    }

    /** The message of an exception, then its causes. */
    static String describe(Invoker invoker, ObjectReference exception) {
        StringBuilder text = new StringBuilder(message(invoker, exception));
        Set<Value> seen = new HashSet<>(Set.of(exception));
        ObjectReference outer = exception;
        while (seen.size() <= MAX_CAUSES && causeOf(outer) instanceof ObjectReference cause && seen.add(cause)) {
            String message = message(invoker, cause);
            text.append("\ncaused by ").append(Values.typeName(cause)).append(message.isEmpty() ? "" : ": ");
            text.append(message).append(" (at ").append(origin(invoker, cause)).append(')');
            outer = cause;
        }
        return text.toString().strip();
    }

    private static Value causeOf(ObjectReference exception) {
        return Values.field(exception,
            Values.isA(exception, "java.lang.reflect.InvocationTargetException") ? "target" : "cause");
    }

    /** Some messages are made on demand, such as that of a NullPointerException. */
    private static String message(Invoker invoker, ObjectReference exception) {
        Value message = Values.field(exception, "detailMessage");
        try {
            // A full stack has no room for a call.
            if (!Values.isA(exception, "java.lang.VirtualMachineError")) {
                message = invoker.call(exception, "getMessage");
            }
        } catch (Refusal refusal) {
            return Values.complaint(exception);
        }
        return message == null ? "" : Operators.text(message);
    }

    /** `File.java:LINE` of the first frame outside the runtime and JUnit when an exception was made. */
    private static String origin(Invoker invoker, ObjectReference exception) {
        try {
            for (Value element : ((ArrayReference) invoker.call(exception, "getStackTrace")).getValues()) {
                String owner = Operators.text(Values.field(element, "declaringClass"));
                if (!Program.isRuntime(owner) && !owner.startsWith("org.junit.")) {
                    return Operators.text(Values.field(element, "fileName")) + ":" + Values.number(element, "lineNumber");
                }
            }
            return "a line of the runtime";
        } catch (Refusal refusal) {
            return "an unknown line";
        }
    }

    private void thrown(ExceptionEvent event) throws Exception {
        ThreadReference thread = event.thread();
        ObjectReference exception = event.exception();
        if (exception.equals(reported.get(thread))) {
            return;
        }
        List<Location> stack = Threads.stack(thread, Integer.MAX_VALUE);
        int unwound = unwound(event, stack);
        List<Location> users = stack.stream().filter(program.sources::isUsers).toList();
        boolean escapes = stack.subList(unwound, stack.size()).stream().noneMatch(program.sources::isUsers);
        boolean endsThread = event.catchLocation() == null && unwound == stack.size();
        boolean failsTest = !users.isEmpty() && escapes && Tests.isFailure(exception, stack.subList(unwound, stack.size()));
        boolean reachesUser = stack.subList(0, Math.min(unwound + 1, stack.size())).stream()
            .anyMatch(program.sources::isUsers);
        // A build tool's threads are no news, but a program may have no source here.
        if (!((endsThread && (!users.isEmpty() || thread.name().equals("main"))) || failsTest
            || (wantsAll && reachesUser))) {
            return;
        }
        reported.put(thread, exception);
        Invoker invoker = new Invoker(program.jvm, thread);
        String message = describe(invoker, exception);
        if (!users.isEmpty() && !Values.isA(exception, "java.lang.VirtualMachineError")) {
            String origin = origin(invoker, exception);
            Location top = users.get(0);
            if (origin.contains(":") && !origin.equals(top.sourceName() + ":" + top.lineNumber())) {
                message += "\nfirst thrown at " + origin;
            }
        }
        listener.raised(thread, Values.typeName(exception), message, failsTest ? program.tests.current(thread) : null);
    }
}

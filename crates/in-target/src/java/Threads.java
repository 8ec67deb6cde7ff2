package casebook;

import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.Location;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ThreadReference;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Describes suspended threads: their stacks, and the locks that they wait for. */
final class Threads {
    static final int MAX_FRAMES = 1200;

    /** A lock that a thread cannot have. */
    private record Wait(String lock, ThreadReference owner) { }

    private Threads() {
    }

    /** Innermost first, and empty for a thread that is not suspended. */
    static List<Location> stack(ThreadReference thread, int limit) {
        try {
            List<Location> stack = new ArrayList<>();
            thread.frames(0, Math.min(limit, thread.frameCount())).forEach(frame -> stack.add(frame.location()));
            // The interpreter has already moved into the block that a thread is waiting to enter.
            if (!stack.isEmpty() && thread.status() == ThreadReference.THREAD_STATUS_MONITOR) {
                Location top = stack.get(0);
                if (new Bytecode(top.method().bytecodes()).followsMonitorEnter(top.codeIndex())) {
                    stack.set(0, top.method().locationOfCodeIndex(top.codeIndex() - 1));
                }
            }
            return stack;
        } catch (IncompatibleThreadStateException error) {
            return List.of();
        }
    }

    /** The name of a thread, with the lock that it waits for. */
    static String describe(ThreadReference thread) {
        Wait wait = waitOf(thread);
        if (wait == null) {
            return thread.name();
        }
        Set<ThreadReference> seen = new HashSet<>();
        Wait next = wait;
        while (next != null && seen.add(next.owner())) {
            next = waitOf(next.owner());
        }
        return thread.name() + (seen.contains(thread) ? " (deadlocked: waits for " : " (waits for ") + wait.lock()
            + ", held by " + wait.owner().name() + ")";
    }

    static Map<String, Object> frame(Program program, Location location) {
        return Json.object("function", Place.nameOf(location.method()),
            "file", program.sources.of(location.declaringType()), "line", Math.max(location.lineNumber(), 0));
    }

    /** The protocol's scene. */
    static Map<String, Object> scene(Program program, ThreadReference thread) {
        List<Map<String, Object>> frames = new ArrayList<>();
        List<Map<String, Object>> locals = null;
        for (Location location : stack(thread, MAX_FRAMES)) {
            if (locals == null && program.sources.isUsers(location)) {
                locals = new Frame(program, thread, frames.size()).recordLocals();
            }
            frames.add(frame(program, location));
        }
        return Json.object("thread", thread.uniqueID(), "thread_name", describe(thread), "frames", frames,
            "locals", locals);
    }

    private static Wait waitOf(ThreadReference thread) {
        try {
            if (thread.status() == ThreadReference.THREAD_STATUS_MONITOR) {
                ObjectReference monitor = thread.currentContendedMonitor();
                ThreadReference owner = monitor == null ? null : monitor.owningThread();
                return owner == null ? null : new Wait("the monitor of " + label(monitor), owner);
            }
            if (thread.status() == ThreadReference.THREAD_STATUS_WAIT
                && Values.field(thread, "parkBlocker") instanceof ObjectReference lock
                && Values.field(lock, "exclusiveOwnerThread") instanceof ThreadReference owner) {
                return new Wait(Values.typeName(lock).split("\\.")[0] + "@" + lock.uniqueID(), owner);
            }
            return null;
        } catch (IncompatibleThreadStateException error) {
            return null;
        }
    }

    private static String label(ObjectReference monitor) {
        String preview = Values.preview(monitor);
        return preview.length() <= 60 ? preview : Values.typeName(monitor) + "@" + monitor.uniqueID();
    }
}

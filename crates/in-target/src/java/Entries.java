package casebook;

import com.sun.jdi.Method;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.event.BreakpointEvent;
import com.sun.jdi.event.LocatableEvent;
import com.sun.jdi.request.EventRequest;
import com.sun.jdi.request.StepRequest;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** Tells a call from a turn of the loop that its method starts with, since both come to its first instruction. */
final class Entries {
    private final Program program;
    private final Set<Method> watched = new HashSet<>();
    private final Set<EventRequest> requests = new HashSet<>();
    /** The threads that are about to jump back to a start. */
    private final Set<ThreadReference> jumping = new HashSet<>();
    private final Map<ThreadReference, EventRequest> steps = new HashMap<>();

    Entries(Program program) {
        this.program = program;
    }

    void watch(Method method) {
        if (!watched.add(method)) {
            return;
        }
        Bytecode code = new Bytecode(method.bytecodes());
        for (int index : code.jumpsToStart()) {
            requests.add(program.jvm.on(program.jvm.requests.createBreakpointRequest(method.locationOfCodeIndex(index)),
                event -> jumps(((LocatableEvent) event).thread(), code.isGoto(index))));
        }
    }

    void close() {
        requests.forEach(program.jvm.requests::deleteEventRequest);
    }

    /** To be asked once for each event at the start of a watched method. */
    boolean isRepeat(BreakpointEvent event) {
        return event.location().codeIndex() == 0 && jumping.remove(event.thread());
    }

    /** Only the next instruction shows whether a branch is taken. */
    private void jumps(ThreadReference thread, boolean isCertain) {
        jumping.add(thread);
        if (!isCertain && program.jvm.requests.stepRequests().stream().noneMatch(one -> one.thread().equals(thread))) {
            StepRequest step = program.jvm.requests.createStepRequest(thread, StepRequest.STEP_MIN, StepRequest.STEP_INTO);
            steps.put(thread, program.jvm.on(step, event -> {
                program.jvm.requests.deleteEventRequest(steps.remove(thread));
                if (((LocatableEvent) event).location().codeIndex() != 0) {
                    jumping.remove(thread);
                }
            }));
        } else if (!isCertain) {
            jumping.remove(thread);
        }
    }
}

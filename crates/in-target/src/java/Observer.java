package casebook;

import com.sun.jdi.ThreadReference;
import com.sun.jdi.VMDisconnectedException;
import com.sun.jdi.event.EventSet;
import java.util.List;
import java.util.Map;

/** Answers a watch by itself. A thread waits only while it is read, and never for casebook. */
final class Observer {
    private static final int MAX_THREADS = 200;
    private static final int MAX_FAILURES = 20;

    private final Program program;
    private final Json watch;
    private Hits hits;
    private Calls calls;
    private int failures;

    Observer(Program program, Json watch) {
        this.program = program;
        this.watch = watch;
    }

    void serve(Wire doorbell, ThreadReference held) throws InterruptedException {
        Jvm jvm = program.jvm;
        try {
            hits = watch.get("hits").exists() ? new Hits(program, watch.get("hits")) : null;
            calls = Calls.of(program, watch.get("calls"));
        } catch (Refusal refusal) {
            program.wire.report("refused", refusal.getMessage());
            return;
        }
        new Faults(program, false, this::raised);
        jvm.feed(doorbell::readByte);
        // The first message starts the wait.
        program.wire.report("loaded", List.of());
        try {
            held.resume();
            for (Object news = jvm.inbox.take(); news != Jvm.END; news = jvm.inbox.take()) {
                if (news instanceof EventSet events) {
                    program.handle(events);
                    program.finishCalls();
                    events.resume();
                } else {
                    look();
                }
            }
        } catch (VMDisconnectedException ended) {
            // What was seen is still to be counted.
        }
        program.tests.finish();
        count();
    }

    private void raised(ThreadReference thread, String type, String message, String failedTest) {
        if (++failures <= MAX_FAILURES) {
            Map<String, Object> scene = Threads.scene(program, thread);
            scene.putAll(Json.object("exception", List.of(type, message), "failed_test", failedTest));
            program.wire.report("raised", scene);
        }
    }

    private void count() {
        if (hits != null) {
            hits.count();
        }
        if (calls != null) {
            calls.count();
        }
    }

    private void look() {
        count();
        program.jvm.vm.suspend();
        program.wire.report("threads", program.jvm.vm.allThreads().stream().limit(MAX_THREADS)
            .map(thread -> Threads.scene(program, thread)).toList());
        program.jvm.vm.resume();
    }
}

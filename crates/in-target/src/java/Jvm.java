package casebook;

import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.VMDisconnectedException;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.event.ClassPrepareEvent;
import com.sun.jdi.event.Event;
import com.sun.jdi.event.EventSet;
import com.sun.jdi.event.LocatableEvent;
import com.sun.jdi.event.VMStartEvent;
import com.sun.jdi.request.EventRequest;
import com.sun.jdi.request.EventRequestManager;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** The JVM under watch. One thread owns the adapter's state, and all news reaches it through the inbox. */
final class Jvm {
    /** In the inbox: the JVM or casebook has gone. */
    static final Object END = new Object();

    final VirtualMachine vm;
    final EventRequestManager requests;
    /** Sets of events, and what casebook sends. */
    final BlockingQueue<Object> inbox = new LinkedBlockingQueue<>();
    /** The classes that were loaded during calls of ours. */
    final Queue<ReferenceType> loadedByCalls = new ConcurrentLinkedQueue<>();
    /** The threads that are running a method for the adapter. */
    final Set<ThreadReference> invoking = ConcurrentHashMap.newKeySet();
    private final List<ObjectReference> pinned = new ArrayList<>();

    /** Reacts to an event, while its thread is suspended. */
    interface Handler {
        void on(Event event) throws Exception;
    }

    Jvm(VirtualMachine vm) {
        this.vm = vm;
        requests = vm.eventRequestManager();
        feed(this::nextEvents);
    }

    static ThreadReference threadOf(Event event) {
        if (event instanceof ClassPrepareEvent prepared) {
            return prepared.thread();
        }
        return event instanceof LocatableEvent located ? located.thread() : null;
    }

    /** Fills the inbox from a source, until that fails. */
    void feed(Callable<Object> source) {
        Thread thread = new Thread(() -> {
            try {
                while (true) {
                    inbox.add(source.call());
                }
            } catch (Exception error) {
                inbox.add(END);
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    /** Lets a new JVM run to its first event, since no method can be called before one. */
    ThreadReference holdAtStart() throws InterruptedException {
        EventRequest first = requests.createClassPrepareRequest();
        first.addCountFilter(1);
        while (inbox.take() instanceof EventSet events) {
            Event event = events.eventIterator().next();
            if (event instanceof ClassPrepareEvent prepared) {
                requests.deleteEventRequest(first);
                return prepared.thread();
            }
            if (event instanceof VMStartEvent) {
                on(first, null);
            }
            events.resume();
        }
        throw new VMDisconnectedException();
    }

    <T extends EventRequest> T on(T request, Handler handler) {
        request.putProperty(Handler.class, handler);
        request.setSuspendPolicy(EventRequest.SUSPEND_EVENT_THREAD);
        request.enable();
        return request;
    }

    /** Keeps an object that only the adapter knows of from being collected, until {@link #unpin}. */
    <T extends ObjectReference> T pin(T object) {
        object.disableCollection();
        pinned.add(object);
        return object;
    }

    void unpin() {
        for (ObjectReference object : pinned) {
            object.enableCollection();
        }
        pinned.clear();
    }

    /** A call of ours must not stop at an event, since the owner of the state is waiting for it. */
    private Object nextEvents() throws InterruptedException {
        while (true) {
            EventSet events = vm.eventQueue().remove();
            ThreadReference thread = threadOf(events.eventIterator().next());
            if (thread == null || !invoking.contains(thread)) {
                return events;
            }
            if (events.eventIterator().next() instanceof ClassPrepareEvent prepared) {
                loadedByCalls.add(prepared.referenceType());
            }
            events.resume();
        }
    }
}

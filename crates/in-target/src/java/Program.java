package casebook;

import com.sun.jdi.ReferenceType;
import com.sun.jdi.VMDisconnectedException;
import com.sun.jdi.event.ClassPrepareEvent;
import com.sun.jdi.event.Event;
import com.sun.jdi.event.EventSet;
import com.sun.jdi.request.ClassPrepareRequest;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/** What debugging and observing share: the JVM, its classes and sources, and the way to casebook. */
final class Program {
    /** Classes that are never the user's, as patterns for JDI. */
    static final List<String> RUNTIME = List.of("java.*", "javax.*", "jdk.*", "sun.*", "com.sun.*");

    final Jvm jvm;
    final Wire wire;
    final Sources sources;
    final Tests tests;
    private final Set<ReferenceType> classes = new HashSet<>();
    private final List<Consumer<ReferenceType>> listeners = new ArrayList<>();
    private final Set<Path> loaded = new HashSet<>();

    Program(Jvm jvm, Wire wire, Path project) {
        this.jvm = jvm;
        this.wire = wire;
        sources = new Sources(project, jvm.vm);
        tests = new Tests(this);
        ClassPrepareRequest request = jvm.requests.createClassPrepareRequest();
        RUNTIME.forEach(request::addClassExclusionFilter);
        jvm.on(request, event -> prepared(((ClassPrepareEvent) event).referenceType()));
        for (ReferenceType type : jvm.vm.allClasses()) {
            if (!isRuntime(type.name()) && !type.name().endsWith("]") && type.isPrepared()) {
                prepared(type);
            }
        }
    }

    static boolean isRuntime(String className) {
        return RUNTIME.stream().anyMatch(pattern -> className.regionMatches(0, pattern, 0, pattern.length() - 1));
    }

    /** The classes outside the runtime that have been loaded. */
    Set<ReferenceType> classes() {
        return classes;
    }

    boolean hasLoaded(Path file) {
        return loaded.contains(file);
    }

    /** Tells of each such class, loaded or still to come. */
    void forEachClass(Consumer<ReferenceType> listener) {
        listeners.add(listener);
        classes.forEach(listener);
    }

    /** To be done before a thread runs on that may have called a method for the adapter. */
    void finishCalls() {
        while (!jvm.loadedByCalls.isEmpty()) {
            prepared(jvm.loadedByCalls.remove());
        }
        jvm.unpin();
    }

    private void prepared(ReferenceType type) {
        if (isRuntime(type.name()) || !classes.add(type)) {
            return;
        }
        Path file = sources.of(type);
        if (file != null && loaded.add(file)) {
            wire.report("loaded", List.of(file));
        }
        tests.prepared(type);
        listeners.forEach(listener -> listener.accept(type));
    }

    /** Runs the handler of each event. The thread is left suspended. */
    void handle(EventSet events) {
        for (Event event : events) {
            try {
                if (event.request() != null && event.request().isEnabled()
                    && event.request().getProperty(Jvm.Handler.class) instanceof Jvm.Handler handler) {
                    handler.on(event);
                }
            } catch (VMDisconnectedException | UncheckedIOException error) {
                throw error;
            } catch (Exception error) {
                wire.once("gap", "the adapter for Java missed an event: " + Refusal.reason(error));
            }
        }
    }
}

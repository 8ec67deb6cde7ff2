package casebook;

import com.sun.jdi.ClassLoaderReference;
import com.sun.jdi.ClassObjectReference;
import com.sun.jdi.ClassType;
import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.InterfaceType;
import com.sun.jdi.InvocationException;
import com.sun.jdi.Method;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.VMDisconnectedException;
import com.sun.jdi.Value;
import com.sun.jdi.VirtualMachine;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Calls the program's methods in one thread, while the others stay as they are. */
record Invoker(Jvm jvm, ThreadReference thread) {
    private static final int LIMIT_SECONDS = 5;
    private static final int ALONE = ObjectReference.INVOKE_SINGLE_THREADED;
    private static final ExecutorService CALLERS = Executors.newCachedThreadPool();

    /** A class of the runtime. */
    ReferenceType type(String name) {
        List<ReferenceType> loaded = jvm.vm.classesByName(name);
        return !loaded.isEmpty() && loaded.get(0).isInitialized() ? loaded.get(0) : load(name, null);
    }

    ReferenceType load(String name, ClassLoaderReference loader) {
        Value type = call(jvm.vm.classesByName("java.lang.Class").get(0), "forName", name, true, loader);
        return ((ClassObjectReference) type).reflectedType();
    }

    /** Calls a method of an object, or a static one of a class. Arguments are as {@link Operators} has them. */
    Value call(Object receiver, String name, Object... arguments) {
        ReferenceType type = receiver instanceof ObjectReference object ? object.referenceType()
            : (ReferenceType) receiver;
        List<Object> given = Arrays.asList(arguments);
        Method method = Overloads.choose(type, name, given);
        List<Value> values = new ArrayList<>();
        for (int index = 0; index < given.size(); index++) {
            // Only the last parameter can stand for several arguments.
            List<String> parameters = method.argumentTypeNames();
            String parameter = parameters.get(Math.min(index, parameters.size() - 1));
            values.add(convert(given.get(index), method.isVarArgs() ? parameter.replace("[]", "") : parameter));
        }
        return run(name, () -> {
            if (method.isConstructor()) {
                return ((ClassType) type).newInstance(thread, method, values, ALONE);
            }
            if (!method.isStatic()) {
                if (receiver instanceof ObjectReference object) {
                    return object.invokeMethod(thread, method, values, ALONE);
                }
                throw new Refusal("`" + name + "` is not static");
            }
            return method.declaringType() instanceof InterfaceType owner
                ? owner.invokeMethod(thread, method, values, ALONE)
                : ((ClassType) method.declaringType()).invokeMethod(thread, method, values, ALONE);
        });
    }

    /** A value of the program, to be passed or stored as the type of this name. */
    Value convert(Object value, String typeName) {
        if (Operators.isPrimitive(typeName)) {
            return mirror(Operators.cast(Operators.unboxed(value), typeName));
        }
        if (value == null || value instanceof Value || value instanceof String) {
            return mirror(value);
        }
        return call(type(value.getClass().getName()), "valueOf", value);
    }

    Value mirror(Object value) {
        VirtualMachine vm = jvm.vm;
        if (value == null || value instanceof Value) {
            return (Value) value;
        }
        return switch (Operators.typeOf(value)) {
            case "boolean" -> vm.mirrorOf((Boolean) value);
            case "char" -> vm.mirrorOf((Character) value);
            case "byte" -> vm.mirrorOf((Byte) value);
            case "short" -> vm.mirrorOf((Short) value);
            case "int" -> vm.mirrorOf((Integer) value);
            case "long" -> vm.mirrorOf((Long) value);
            case "float" -> vm.mirrorOf((Float) value);
            case "double" -> vm.mirrorOf((Double) value);
            default -> jvm.pin(vm.mirrorOf((String) value));
        };
    }

    private Value run(String name, Callable<Value> call) {
        if (!jvm.invoking.add(thread)) {
            throw new Refusal("an earlier call is still running in this thread");
        }
        try {
            Value result = CALLERS.submit(() -> {
                try {
                    return call.call();
                } finally {
                    jvm.invoking.remove(thread);
                }
            }).get(LIMIT_SECONDS, TimeUnit.SECONDS);
            return result instanceof ObjectReference object ? jvm.pin(object) : result;
        } catch (TimeoutException | InterruptedException error) {
            throw new Refusal("`" + name + "` did not return within " + LIMIT_SECONDS + " s, and is still running; "
                + "it may be waiting for a thread that is paused");
        } catch (ExecutionException error) {
            if (error.getCause() instanceof VMDisconnectedException gone) {
                throw gone;
            }
            if (error.getCause() instanceof InvocationException thrown) {
                throw new Refusal(Values.complaint(thrown.exception()));
            }
            if (error.getCause() instanceof IncompatibleThreadStateException) {
                throw new Refusal("Java calls methods only in a thread that has stopped at a breakpoint, a step or an "
                    + "exception; read fields instead");
            }
            throw new Refusal("cannot call `" + name + "`: " + error.getCause().getMessage());
        }
    }
}

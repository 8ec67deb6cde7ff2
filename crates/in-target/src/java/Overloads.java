package casebook;

import com.sun.jdi.ArrayType;
import com.sun.jdi.ClassNotLoadedException;
import com.sun.jdi.ClassType;
import com.sun.jdi.InterfaceType;
import com.sun.jdi.Method;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.Type;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;

/** Chooses among the methods of one name as the compiler does, but by the types that the arguments have now. */
final class Overloads {
    private static final List<String> WIDENING = List.of("byte", "short", "int", "long", "float", "double");
    private static final String OBJECT = "java.lang.Object";

    private Overloads() {
    }

    static Method choose(ReferenceType type, String name, List<Object> arguments) {
        List<Method> named = new ArrayList<>(type.methodsByName(name));
        named.removeIf(method -> method.isConstructor() && !method.declaringType().equals(type));
        // First without boxing, then with it, and last with a variable number of arguments.
        for (int phase = 0; phase < 3; phase++) {
            List<Method> fitting = new ArrayList<>();
            for (Method method : named) {
                if (fits(method, arguments, phase > 0, phase == 2)) {
                    fitting.add(method);
                }
            }
            if (fitting.stream().anyMatch(method -> !method.isBridge())) {
                fitting.removeIf(Method::isBridge);
            }
            if (!fitting.isEmpty()) {
                return fitting.stream().filter(one -> fitting.stream().allMatch(other -> isAsSpecific(one, other)))
                    .findFirst().orElseThrow(() -> new Refusal("the call of `" + name + "` is ambiguous"));
            }
        }
        throw new Refusal(Values.simpleName(type.name()) + " has no method `" + name + "`"
            + (named.isEmpty() ? "" : " for these arguments"));
    }

    /** Whether a type, or one that it extends or implements, has a name that passes the test. */
    static boolean inherits(Type type, Predicate<String> test) {
        if (test.test(type.name()) || test.test(OBJECT)) {
            return true;
        }
        if (type instanceof ClassType own) {
            return (own.superclass() != null && inherits(own.superclass(), test))
                || own.interfaces().stream().anyMatch(one -> inherits(one, test));
        }
        if (type instanceof ArrayType array) {
            try {
                return array.componentType() instanceof ReferenceType item
                    && inherits(item, name -> test.test(name + "[]"));
            } catch (ClassNotLoadedException error) {
                return false;
            }
        }
        return type instanceof InterfaceType own && own.superinterfaces().stream().anyMatch(one -> inherits(one, test));
    }

    private static boolean fits(Method method, List<Object> arguments, boolean boxes, boolean spreads) {
        List<String> parameters = method.argumentTypeNames();
        int last = parameters.size() - 1;
        if (spreads ? !method.isVarArgs() || arguments.size() < last : arguments.size() != parameters.size()) {
            return false;
        }
        for (int index = 0; index < arguments.size(); index++) {
            String parameter = spreads && index >= last ? parameters.get(last).replaceFirst("\\[]$", "")
                : parameters.get(index);
            if (!takes(parameter, arguments.get(index), boxes)) {
                return false;
            }
        }
        return true;
    }

    static boolean takes(String parameter, Object argument, boolean boxes) {
        if (Operators.isPrimitive(parameter)) {
            return argument != null && widens(Operators.typeOf(boxes ? Operators.unboxed(argument) : argument), parameter);
        }
        if (argument instanceof ObjectReference object) {
            return inherits(object.referenceType(), parameter::equals);
        }
        if (argument == null) {
            return true;
        }
        String other = argument instanceof Number ? "java.lang.Number"
            : argument instanceof String ? "java.lang.CharSequence" : "";
        return (boxes || argument instanceof String) && Set.of(OBJECT, "java.lang.Comparable", "java.io.Serializable",
            other, argument.getClass().getName()).contains(parameter);
    }

    private static boolean widens(String from, String to) {
        int rank = WIDENING.indexOf(from.equals("char") ? "int" : from);
        return from.equals(to) || (rank >= 0 && WIDENING.indexOf(to) >= rank);
    }

    private static boolean isAsSpecific(Method one, Method other) {
        List<String> own = one.argumentTypeNames();
        List<String> others = other.argumentTypeNames();
        for (int index = 0; index < Math.min(own.size(), others.size()); index++) {
            String wider = others.get(index);
            if (!widens(own.get(index), wider) && !wider.equals(OBJECT) && one.virtualMachine()
                .classesByName(own.get(index)).stream().noneMatch(type -> inherits(type, wider::equals))) {
                return false;
            }
        }
        return true;
    }
}

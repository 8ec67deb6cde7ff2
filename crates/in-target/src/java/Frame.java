package casebook;

import com.sun.jdi.AbsentInformationException;
import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.LocalVariable;
import com.sun.jdi.Location;
import com.sun.jdi.Method;
import com.sun.jdi.StackFrame;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.Value;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A frame by its position, since JDI's own frames do not outlast a call of a method. */
record Frame(Program program, ThreadReference thread, int index) {
    StackFrame live() {
        try {
            return thread.frame(index);
        } catch (IncompatibleThreadStateException | IndexOutOfBoundsException error) {
            throw new Refusal("that thread is running");
        }
    }

    /** The variables in scope, in the order of their declaration, or null if the class has no names for them. */
    List<LocalVariable> variables() {
        try {
            List<LocalVariable> visible = new ArrayList<>(live().visibleVariables());
            visible.sort(Comparator.naturalOrder());
            return visible;
        } catch (AbsentInformationException error) {
            return null;
        }
    }

    LocalVariable variable(String name) {
        try {
            return live().visibleVariableByName(name);
        } catch (AbsentInformationException error) {
            return null;
        }
    }

    Map<String, Value> locals() {
        Map<String, Value> locals = new LinkedHashMap<>();
        StackFrame frame = live();
        Location location = frame.location();
        if (location.method().isNative()) {
            return locals;
        }
        List<LocalVariable> variables = variables();
        if (variables != null) {
            Map<LocalVariable, Value> values = frame.getValues(variables);
            variables.forEach(variable -> locals.put(variable.name(), values.get(variable)));
        } else {
            frame.getArgumentValues().forEach(value -> locals.put("arg" + locals.size(), value));
            // A static method without variables has no table even with -g.
            if (program.sources.isUsers(location) && location.declaringType().methods().stream()
                .noneMatch(Frame::hasNames)) {
                program.wire.once("note", location.declaringType().name() + " was compiled without the names of its "
                    + "variables, so only arguments are shown; compile it with `javac -g`");
            }
        }
        if (!location.method().isStatic()) {
            locals.put("this", frame.thisObject());
        }
        return locals;
    }

    /** The locals as the protocol's values. */
    List<Map<String, Object>> recordLocals() {
        List<Map<String, Object>> values = new ArrayList<>();
        locals().forEach((name, value) -> values.add(record(name, Operators.of(value))));
        return values;
    }

    /** The same for expressions. */
    List<Map<String, Object>> record(List<String> expressions) {
        List<Map<String, Object>> values = new ArrayList<>();
        for (String expression : expressions) {
            try {
                values.add(record(expression, new Evaluator(this).evaluate(expression)));
            } catch (Refusal refusal) {
                values.add(Json.object("name", expression, "value", refusal.getMessage(), "failed", true));
            }
        }
        return values;
    }

    boolean holds(String condition) {
        return Operators.truth(new Evaluator(this).evaluate(condition));
    }

    private static Map<String, Object> record(String name, Object value) {
        return Json.object("name", name, "value", Values.preview(value), "type_name", Values.typeName(value));
    }

    private static boolean hasNames(Method method) {
        try {
            return !method.isAbstract() && !method.isNative() && method.variables() != null;
        } catch (AbsentInformationException error) {
            return false;
        }
    }
}

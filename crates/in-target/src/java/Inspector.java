package casebook;

import com.sun.jdi.Location;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.Value;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Answers questions about a stopped program. Its numbers last until the program runs again. */
final class Inspector {
    private static final int PAGE_ITEMS = 1000;

    private final Program program;
    private final Map<Long, Object> handles = new HashMap<>();
    /** What the call that a step has left returned, by the frame that it returned to. */
    private final Map<Frame, Value> returned = new HashMap<>();
    private long lastHandle;

    Inspector(Program program) {
        this.program = program;
    }

    void forget() {
        handles.clear();
        returned.clear();
    }

    void returned(ThreadReference thread, Value value) {
        returned.put(new Frame(program, thread, 0), value);
    }

    Map<String, Object> stack(ThreadReference thread, Json arguments) {
        List<Object> frames = new ArrayList<>();
        int start = (int) arguments.get("startFrame").number(0);
        int levels = (int) arguments.get("levels").number(0);
        List<Location> stack = Threads.stack(thread, start + (levels == 0 ? Threads.MAX_FRAMES : levels));
        for (int index = start; index < stack.size(); index++) {
            Location location = stack.get(index);
            Path file = program.sources.of(location.declaringType());
            frames.add(Json.object("id", register(new Frame(program, thread, index)),
                "name", Place.nameOf(location.method()), "line", Math.max(location.lineNumber(), 0), "column", 1,
                "source", file == null ? null : Json.object("path", file)));
        }
        return Json.object("stackFrames", frames);
    }

    Map<String, Object> scopes(Json arguments) {
        long reference = register(find(arguments.get("frameId")));
        return Json.object("scopes", List.of(Json.object("name", "Locals", "variablesReference", reference)));
    }

    Map<String, Object> variables(Json arguments) {
        Object subject = find(arguments.get("variablesReference"));
        List<Object> variables = new ArrayList<>();
        if (subject instanceof Frame frame) {
            frame.locals().forEach((name, value) -> variables.add(variable(name, value)));
            if (returned.containsKey(frame)) {
                variables.add(variable("(return)", returned.get(frame)));
            }
            return Json.object("variables", variables);
        }
        int start = (int) arguments.get("start").number(0);
        Items items = Items.of((Value) subject, start, (int) arguments.get("count").number(PAGE_ITEMS));
        if (items == null) {
            Values.fields((ObjectReference) subject).forEach((name, value) -> variables.add(variable(name, value)));
        }
        for (int index = 0; items != null && index < items.values().size(); index++) {
            String name = items.keys() == null ? String.valueOf(start + index) : Values.preview(items.keys().get(index));
            variables.add(variable(name, items.values().get(index)));
        }
        return Json.object("variables", variables);
    }

    /** Without a frame, an expression is only parsed. */
    Map<String, Object> evaluate(Json arguments) {
        String expression = arguments.get("expression").text();
        if (!arguments.get("frameId").exists()) {
            Expression.parse(expression);
            return Json.object("result", "");
        }
        Object value = new Evaluator((Frame) find(arguments.get("frameId"))).evaluate(expression);
        String context = String.valueOf(arguments.get("context").text());
        String text = context.equals("log") ? Operators.text(value) : null;
        if (text == null) {
            text = context.equals("clipboard") ? Values.full(value) : Values.preview(value);
        }
        return describe(value, Json.object("result", text));
    }

    private Map<String, Object> variable(String name, Value value) {
        return describe(Operators.of(value), Json.object("name", name, "value", Values.preview(value)));
    }

    private Map<String, Object> describe(Object value, Map<String, Object> entry) {
        Items items = Values.isPlain(value) ? null : Items.of((Value) value, 0, 0);
        entry.putAll(Json.object("type", Values.typeName(value), "indexedVariables", items == null ? null : items.size(),
            "variablesReference", Values.isPlain(value) ? 0 : register(value)));
        return entry;
    }

    private long register(Object subject) {
        handles.put(++lastHandle, subject);
        return lastHandle;
    }

    private Object find(Json handle) {
        Object subject = handles.get(handle.number(0));
        if (subject == null) {
            throw new Refusal("the program has run on since");
        }
        return subject;
    }
}

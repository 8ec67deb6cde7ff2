package casebook;

import com.sun.jdi.ArrayReference;
import com.sun.jdi.ClassObjectReference;
import com.sun.jdi.ClassType;
import com.sun.jdi.Field;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.PrimitiveValue;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.Value;
import com.sun.jdi.VoidValue;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Shows values as Java writes them, from their fields alone. None of the program's code runs. */
final class Values {
    private static final int PREVIEW_LETTERS = 400;
    private static final int PREVIEW_ITEMS = 30;
    private static final int PREVIEW_DEPTH = 3;
    private static final int MAX_LETTERS = 1 << 20;

    private final StringBuilder out = new StringBuilder();
    private final Set<ObjectReference> open = new HashSet<>();
    private final int limit;

    private Values(int limit) {
        this.limit = limit;
    }

    static String preview(Object value) {
        return new Values(PREVIEW_LETTERS).write(value).out.toString();
    }

    /** As {@link #preview}, but with up to a million characters of a string. */
    static String full(Object value) {
        return Operators.text(value) == null ? preview(value) : new Values(MAX_LETTERS).write(value).out.toString();
    }

    static String simpleName(String className) {
        return className.substring(className.lastIndexOf('.') + 1).replaceFirst("\\$\\$Lambda.*", " lambda")
            .replace('$', '.');
    }

    static String typeName(Object value) {
        return value == null ? null : simpleName(Operators.typeOf(value));
    }

    /** A field, or null if the object has none of that name. */
    static Value field(Value owner, String name) {
        Field field = owner instanceof ObjectReference object ? object.referenceType().fieldByName(name) : null;
        return field == null ? null : ((ObjectReference) owner).getValue(field);
    }

    static int number(Value owner, String name) {
        return field(owner, name) instanceof PrimitiveValue number ? number.intValue() : 0;
    }

    static boolean isA(ObjectReference object, String className) {
        return Overloads.inherits(object.referenceType(), className::equals);
    }

    /** `Type: message` of an exception. */
    static String complaint(ObjectReference exception) {
        String message = Operators.text(field(exception, "detailMessage"));
        return typeName(exception) + (message == null ? "" : ": " + message);
    }

    /** The object's own data, those of its superclasses included. */
    static Map<String, Value> fields(ObjectReference object) {
        List<Field> fields = new ArrayList<>();
        for (ClassType type = (ClassType) object.referenceType(); type != null; type = type.superclass()) {
            fields.addAll(0, type.fields().stream().filter(one -> !one.isStatic() && !one.name().startsWith("this$"))
                .toList());
        }
        Map<Field, Value> values = object.getValues(fields);
        Map<String, Value> named = new LinkedHashMap<>();
        fields.forEach(field -> named.put(field.name().replace("val$", ""), values.get(field)));
        return named;
    }

    /** Whether all of a value is in its preview. */
    static boolean isPlain(Object value) {
        return !(Operators.unboxed(value) instanceof ObjectReference object) || Operators.text(value) != null
            || object.referenceType().name().startsWith("java.math.Big");
    }

    private Values write(Object given) {
        Object value = Operators.unboxed(given instanceof Value own ? Operators.of(own) : given);
        String text = Operators.text(value);
        if (text != null) {
            quote(text, '"');
        } else if (value instanceof Character letter) {
            quote(letter.toString(), '\'');
        } else if (!(value instanceof ObjectReference object)) {
            out.append(value instanceof VoidValue ? "void" : value);
        } else if (!writeKnown(object)) {
            if (open.size() >= PREVIEW_DEPTH || !open.add(object)) {
                out.append(typeName(object)).append("{…}");
            } else {
                writeParts(object);
                open.remove(object);
            }
        }
        return this;
    }

    private boolean writeKnown(ObjectReference object) {
        String known = switch (object.referenceType().name()) {
            case "java.lang.Object" -> "Object@" + object.uniqueID();
            case "java.math.BigInteger" -> integer(object).toString();
            case "java.math.BigDecimal" -> decimal(object).toString();
            case "java.lang.StringBuilder", "java.lang.StringBuffer" -> preview(built(object));
            case "java.time.LocalDate" -> number(object, "month") == 0 ? null
                : LocalDate.of(number(object, "year"), number(object, "month"), number(object, "day")).toString();
            case "java.util.Optional" -> field(object, "value") == null ? "Optional.empty" : null;
            default -> null;
        };
        if (object instanceof ClassObjectReference type) {
            known = simpleName(type.reflectedType().name()) + ".class";
        } else if (object instanceof ThreadReference thread) {
            known = "Thread[" + thread.name() + "]";
        } else if (isA(object, "java.lang.Enum")) {
            known = Operators.text(object.getValue(object.virtualMachine().classesByName("java.lang.Enum").get(0)
                .fieldByName("name")));
        } else if (isA(object, "java.lang.Throwable")) {
            known = complaint(object);
        }
        out.append(known == null ? "" : known);
        return known != null;
    }

    private void writeParts(ObjectReference object) {
        Items items = Items.of(object, 0, PREVIEW_ITEMS);
        if (items != null) {
            out.append(items.keys() == null ? '[' : '{');
            int shown = 0;
            for (; shown < items.values().size() && out.length() < limit; shown++) {
                out.append(shown == 0 ? "" : ", ");
                if (items.keys() != null) {
                    write(items.keys().get(shown)).out.append('=');
                }
                write(items.values().get(shown));
            }
            if (shown < items.size()) {
                out.append(shown == 0 ? "… " : ", … ").append(items.size() - shown).append(" more");
            }
            out.append(items.keys() == null ? ']' : '}');
        } else if (object.referenceType().name().equals("java.util.Optional")) {
            out.append("Optional[");
            write(field(object, "value")).out.append(']');
        } else {
            boolean isRecord = isA(object, "java.lang.Record");
            out.append(typeName(object)).append(isRecord ? '[' : '{');
            String comma = "";
            for (Map.Entry<String, Value> field : fields(object).entrySet()) {
                if (out.length() >= limit) {
                    out.append(comma).append('…');
                    break;
                }
                out.append(comma).append(field.getKey()).append('=');
                write(field.getValue());
                comma = ", ";
            }
            out.append(isRecord ? ']' : '}');
        }
    }

    private void quote(String text, char quote) {
        out.append(quote);
        for (char letter : text.substring(0, Math.min(text.length(), limit)).toCharArray()) {
            int escape = ("\n\r\t\\" + quote).indexOf(letter);
            if (escape >= 0) {
                out.append('\\').append(("nrt\\" + quote).charAt(escape));
            } else {
                out.append(letter < ' ' ? String.format("\\u%04x", (int) letter) : letter);
            }
        }
        out.append(quote).append(text.length() > limit ? "… " + (text.length() - limit) + " more" : "");
    }

    private static BigInteger integer(Value object) {
        List<Value> words = field(object, "mag") instanceof ArrayReference array ? array.getValues() : List.of();
        ByteBuffer bytes = ByteBuffer.allocate(words.size() * Integer.BYTES);
        words.forEach(word -> bytes.putInt(((PrimitiveValue) word).intValue()));
        return new BigInteger(1, bytes.array()).multiply(BigInteger.valueOf(number(object, "signum")));
    }

    private static BigDecimal decimal(ObjectReference object) {
        long compact = ((PrimitiveValue) field(object, "intCompact")).longValue();
        BigInteger digits = compact == Long.MIN_VALUE ? integer(field(object, "intVal")) : BigInteger.valueOf(compact);
        return new BigDecimal(digits, number(object, "scale"));
    }

    private static String built(ObjectReference builder) {
        int coder = number(builder, "coder");
        byte[] bytes = new byte[Math.min(number(builder, "count"), MAX_LETTERS) << coder];
        List<Value> values = bytes.length == 0 ? List.of()
            : ((ArrayReference) field(builder, "value")).getValues(0, bytes.length);
        for (int index = 0; index < bytes.length; index++) {
            bytes[index] = ((PrimitiveValue) values.get(index)).byteValue();
        }
        return new String(bytes, coder == 0 ? StandardCharsets.ISO_8859_1 : StandardCharsets.UTF_16LE);
    }
}

package casebook;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A value that casebook has sent. The JDK has no JSON library, and the adapter may need nothing else. */
record Json(Object value) {
    static Json parse(String text) {
        return new Json(new Parser(text).next());
    }

    /** An object, from keys and values in turn. A null value is left out. */
    static Map<String, Object> object(Object... pairs) {
        Map<String, Object> object = new LinkedHashMap<>();
        for (int index = 0; index < pairs.length; index += 2) {
            if (pairs[index + 1] != null) {
                object.put((String) pairs[index], pairs[index + 1]);
            }
        }
        return object;
    }

    static StringBuilder write(Object value, StringBuilder out) {
        String comma = "";
        if (value instanceof Map<?, ?> object) {
            out.append('{');
            for (Map.Entry<?, ?> entry : object.entrySet()) {
                write(entry.getValue(), write(entry.getKey(), out.append(comma)).append(':'));
                comma = ",";
            }
            return out.append('}');
        }
        if (value instanceof Collection<?> items) {
            out.append('[');
            for (Object item : items) {
                write(item, out.append(comma));
                comma = ",";
            }
            return out.append(']');
        }
        if (value == null || value instanceof Number || value instanceof Boolean) {
            return out.append(value);
        }
        out.append('"');
        for (char letter : value.toString().toCharArray()) {
            if (letter < ' ' || letter == '"' || letter == '\\') {
                out.append("\\u00").append(Character.forDigit(letter >> 4, 16));
                out.append(Character.forDigit(letter & 15, 16));
            } else {
                out.append(letter);
            }
        }
        return out.append('"');
    }

    Json get(String key) {
        return new Json(value instanceof Map<?, ?> object ? object.get(key) : null);
    }

    boolean exists() {
        return value != null;
    }

    boolean isTrue() {
        return Boolean.TRUE.equals(value);
    }

    String text() {
        return value instanceof String text ? text : null;
    }

    long number(long otherwise) {
        return value instanceof Number number ? number.longValue() : otherwise;
    }

    List<Json> items() {
        return value instanceof List<?> items ? items.stream().map(Json::new).toList() : List.of();
    }

    /** Reads well-formed JSON, which is all that casebook writes. */
    private static final class Parser {
        private final String text;
        private int at;

        Parser(String text) {
            this.text = text;
        }

        Object next() {
            if (takes('{')) {
                Map<Object, Object> object = new LinkedHashMap<>();
                while (!takes('}')) {
                    object.put(next(), next());
                }
                return object;
            }
            if (takes('[')) {
                List<Object> items = new ArrayList<>();
                while (!takes(']')) {
                    items.add(next());
                }
                return items;
            }
            if (takes('"')) {
                return string();
            }
            int start = at;
            while (at < text.length() && ",]} \n".indexOf(text.charAt(at)) < 0) {
                at++;
            }
            String word = text.substring(start, at);
            return switch (word) {
                case "null" -> null;
                case "true", "false" -> Boolean.valueOf(word);
                default -> Double.valueOf(word);
            };
        }

        private boolean takes(char letter) {
            while (",: \t\r\n".indexOf(text.charAt(at)) >= 0) {
                at++;
            }
            boolean isNext = text.charAt(at) == letter;
            at += isNext ? 1 : 0;
            return isNext;
        }

        private String string() {
            StringBuilder out = new StringBuilder();
            for (char letter = text.charAt(at++); letter != '"'; letter = text.charAt(at++)) {
                if (letter != '\\') {
                    out.append(letter);
                } else if (text.charAt(at) == 'u') {
                    out.append((char) Integer.parseInt(text, at + 1, at + 5, 16));
                    at += 5;
                } else {
                    out.append("\b\f\n\r\t\"\\/".charAt("bfnrt\"\\/".indexOf(text.charAt(at++))));
                }
            }
            return out.toString();
        }
    }
}

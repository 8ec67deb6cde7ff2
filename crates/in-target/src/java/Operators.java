package casebook;

import com.sun.jdi.BooleanValue;
import com.sun.jdi.CharValue;
import com.sun.jdi.DoubleValue;
import com.sun.jdi.FloatValue;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.PrimitiveValue;
import com.sun.jdi.StringReference;
import com.sun.jdi.Value;
import com.sun.source.tree.Tree.Kind;
import java.util.Map;

/**
 * Java's operators. A primitive of the program is a box here, and a string that an expression has made is a
 * string. Anything else is a reference into the program, or null.
 */
final class Operators {
    private static final Map<String, String> PRIMITIVES = Map.of("java.lang.Boolean", "boolean",
        "java.lang.Character", "char", "java.lang.Byte", "byte", "java.lang.Short", "short", "java.lang.Integer", "int",
        "java.lang.Long", "long", "java.lang.Float", "float", "java.lang.Double", "double");

    private Operators() {
    }

    static Object of(Value value) {
        if (value instanceof BooleanValue truth) {
            return truth.value();
        }
        if (value instanceof CharValue letter) {
            return letter.value();
        }
        if (value instanceof DoubleValue number) {
            return number.value();
        }
        if (value instanceof FloatValue number) {
            return number.value();
        }
        return value instanceof PrimitiveValue number ? cast(number.longValue(), number.type().name()) : value;
    }

    static boolean isPrimitive(String typeName) {
        return PRIMITIVES.containsValue(typeName);
    }

    static String typeOf(Object value) {
        if (value instanceof Value own) {
            return own.type().name();
        }
        return value == null ? "null" : PRIMITIVES.getOrDefault(value.getClass().getName(), "java.lang.String");
    }

    static Object unboxed(Object value) {
        return value instanceof ObjectReference box && PRIMITIVES.containsKey(box.referenceType().name())
            ? of(Values.field(box, "value")) : value;
    }

    /** The contents of a string, or null for anything else. */
    static String text(Object value) {
        return value instanceof StringReference text ? text.value() : value instanceof String text ? text : null;
    }

    static boolean truth(Object value) {
        if (unboxed(value) instanceof Boolean truth) {
            return truth;
        }
        throw new Refusal("a boolean is needed, not " + Values.simpleName(typeOf(value)));
    }

    static Object cast(Object value, String primitive) {
        return switch (primitive) {
            case "boolean" -> (Object) truth(value);
            case "char" -> (Object) (char) number(value).intValue();
            case "byte" -> (Object) number(value).byteValue();
            case "short" -> (Object) number(value).shortValue();
            case "int" -> (Object) number(value).intValue();
            case "long" -> (Object) number(value).longValue();
            case "float" -> (Object) number(value).floatValue();
            default -> (Object) number(value).doubleValue();
        };
    }

    static Object unary(Kind kind, Object operand) {
        return switch (kind) {
            case LOGICAL_COMPLEMENT -> !truth(operand);
            case UNARY_PLUS -> binary(Kind.MULTIPLY, 1, operand);
            case UNARY_MINUS -> binary(Kind.MULTIPLY, -1, operand);
            case BITWISE_COMPLEMENT -> binary(Kind.XOR, -1, operand);
            default -> throw new Refusal("`++` and `--` are not supported; assign with `=`");
        };
    }

    static Object binary(Kind kind, Object left, Object right) {
        boolean compares = kind == Kind.EQUAL_TO || kind == Kind.NOT_EQUAL_TO;
        if (compares && (left == null || right == null || !(isPrimitive(typeOf(left)) || isPrimitive(typeOf(right))))) {
            if (left != null && right != null && (left instanceof String || right instanceof String)) {
                throw new Refusal("`==` compares strings by identity; use `equals`");
            }
            return (left == null ? right == null : left.equals(right)) == (kind == Kind.EQUAL_TO);
        }
        if (unboxed(left) instanceof Boolean one) {
            return switch (kind) {
                case EQUAL_TO -> one == truth(right);
                case NOT_EQUAL_TO, XOR -> one ^ truth(right);
                case AND -> one & truth(right);
                case OR -> one | truth(right);
                default -> throw new Refusal("a number is needed, not boolean");
            };
        }
        Number one = number(left);
        Number two = number(right);
        boolean shifts = kind == Kind.LEFT_SHIFT || kind == Kind.RIGHT_SHIFT || kind == Kind.UNSIGNED_RIGHT_SHIFT;
        String type = promoted(one, shifts && !(two instanceof Double || two instanceof Float) ? one : two);
        Object result = type.equals("double") || type.equals("float")
            ? real(kind, number(cast(one, type)).doubleValue(), number(cast(two, type)).doubleValue())
            : whole(kind, one.longValue(), two.longValue(), type.equals("int"));
        return result instanceof Boolean ? result : cast(result, type);
    }

    static Number number(Object value) {
        Object plain = unboxed(value);
        if (plain instanceof Character letter) {
            return (int) letter;
        }
        if (plain instanceof Number number) {
            return number;
        }
        throw new Refusal("a number is needed, not " + Values.simpleName(typeOf(value)));
    }

    private static String promoted(Number one, Number two) {
        for (String type : new String[] {"double", "float", "long"}) {
            if (typeOf(one).equals(type) || typeOf(two).equals(type)) {
                return type;
            }
        }
        return "int";
    }

    private static Object real(Kind kind, double one, double two) {
        return switch (kind) {
            case PLUS -> one + two;
            case MINUS -> one - two;
            case MULTIPLY -> one * two;
            case DIVIDE -> one / two;
            case REMAINDER -> one % two;
            case LESS_THAN -> one < two;
            case LESS_THAN_EQUAL -> one <= two;
            case GREATER_THAN -> one > two;
            case GREATER_THAN_EQUAL -> one >= two;
            case EQUAL_TO -> one == two;
            case NOT_EQUAL_TO -> one != two;
            default -> throw new Refusal("this operator takes whole numbers");
        };
    }

    private static Object whole(Kind kind, long one, long two, boolean isInt) {
        if (two == 0 && (kind == Kind.DIVIDE || kind == Kind.REMAINDER)) {
            throw new Refusal("ArithmeticException: / by zero");
        }
        return switch (kind) {
            case PLUS -> one + two;
            case MINUS -> one - two;
            case MULTIPLY -> one * two;
            case DIVIDE -> one / two;
            case REMAINDER -> one % two;
            case AND -> one & two;
            case OR -> one | two;
            case XOR -> one ^ two;
            case LEFT_SHIFT -> isInt ? (int) one << two : one << two;
            case RIGHT_SHIFT -> isInt ? (int) one >> two : one >> two;
            case UNSIGNED_RIGHT_SHIFT -> isInt ? (int) one >>> two : one >>> two;
            default -> real(kind, Long.compare(one, two), 0);
        };
    }
}

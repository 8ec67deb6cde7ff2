package casebook;

import com.sun.jdi.ArrayReference;
import com.sun.jdi.ClassNotLoadedException;
import com.sun.jdi.ClassType;
import com.sun.jdi.Field;
import com.sun.jdi.InvalidTypeException;
import com.sun.jdi.LocalVariable;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.Value;
import com.sun.source.tree.ArrayAccessTree;
import com.sun.source.tree.AssignmentTree;
import com.sun.source.tree.BinaryTree;
import com.sun.source.tree.ConditionalExpressionTree;
import com.sun.source.tree.ExpressionTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.InstanceOfTree;
import com.sun.source.tree.LiteralTree;
import com.sun.source.tree.MemberSelectTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.NewClassTree;
import com.sun.source.tree.ParenthesizedTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.TypeCastTree;
import com.sun.source.tree.UnaryTree;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Works out an expression in a frame. Values are as {@link Operators} has them. */
final class Evaluator {
    private final Frame frame;
    private final Invoker invoker;

    /** A name that is no variable, and may be a class or the start of a package. */
    private record Name(String text) { }

    Evaluator(Frame frame) {
        this.frame = frame;
        invoker = new Invoker(frame.program().jvm, frame.thread());
    }

    Object evaluate(String expression) {
        try {
            return value(Expression.parse(expression));
        } catch (StackOverflowError error) {
            throw new Refusal("the expression is nested too deeply");
        }
    }

    private Object value(Tree tree) {
        Object value = valueOrName(tree);
        if (value instanceof Name name) {
            throw unknown(name);
        }
        return value;
    }

    private Refusal unknown(Name name) {
        return new Refusal("cannot find `" + name.text().split("\\.")[0] + "` here"
            + (frame.variables() == null ? "; compile with `javac -g` to have local variables" : ""));
    }

    private Object valueOrName(Tree tree) {
        if (tree instanceof LiteralTree literal) {
            return literal.getValue();
        } else if (tree instanceof ParenthesizedTree inner) {
            return value(inner.getExpression());
        } else if (tree instanceof IdentifierTree name) {
            return variable(name.getName().toString());
        } else if (tree instanceof MemberSelectTree select) {
            return member(valueOrName(select.getExpression()), select.getIdentifier().toString());
        } else if (tree instanceof ArrayAccessTree access) {
            ArrayReference array = array(access);
            return Operators.of(array.getValue(index(array, access)));
        } else if (tree instanceof UnaryTree unary) {
            return Operators.unary(tree.getKind(), value(unary.getExpression()));
        } else if (tree instanceof BinaryTree binary) {
            return binary(binary);
        } else if (tree instanceof ConditionalExpressionTree choice) {
            boolean holds = Operators.truth(value(choice.getCondition()));
            return value(holds ? choice.getTrueExpression() : choice.getFalseExpression());
        } else if (tree instanceof MethodInvocationTree call) {
            return call(call);
        } else if (tree instanceof NewClassTree creation && creation.getClassBody() == null) {
            return invoker.call(type(new Name(erased(creation.getIdentifier()))), "<init>",
                values(creation.getArguments()));
        } else if (tree instanceof InstanceOfTree test && test.getPattern() == null) {
            return isInstance(value(test.getExpression()), erased(test.getType()));
        } else if (tree instanceof TypeCastTree cast) {
            return cast(value(cast.getExpression()), erased(cast.getType()));
        } else if (tree instanceof AssignmentTree assignment) {
            return assign(assignment.getVariable(), value(assignment.getExpression()));
        }
        String kind = tree.getKind().name().toLowerCase(Locale.ROOT).replace('_', ' ');
        throw new Refusal("not supported in an expression for Java: " + kind);
    }

    private Object variable(String name) {
        LocalVariable local = frame.variable(name);
        if (local != null) {
            return Operators.of(frame.live().getValue(local));
        }
        if (name.equals("this") && frame.live().thisObject() != null) {
            return frame.live().thisObject();
        }
        if (frame.variables() == null && frame.locals().containsKey(name)) {
            return Operators.of(frame.locals().get(name));
        }
        for (Object scope : scopes()) {
            // An inner class keeps the variables that it has captured in fields.
            for (String field : List.of("val$" + name, name)) {
                if (typeOf(scope).fieldByName(field) != null) {
                    return member(scope, field);
                }
            }
        }
        return new Name(name);
    }

    /** The objects and classes whose members need no qualifier, innermost first. */
    private List<Object> scopes() {
        List<Object> scopes = new ArrayList<>();
        for (ObjectReference self = frame.live().thisObject(); self != null;) {
            scopes.add(self);
            Field outer = self.referenceType().fields().stream().filter(one -> one.name().startsWith("this$"))
                .findFirst().orElse(null);
            self = outer == null ? null : (ObjectReference) self.getValue(outer);
        }
        ReferenceType own = frame.live().location().declaringType();
        scopes.add(own);
        for (String name = own.name(); name.lastIndexOf('$') > 0;) {
            name = name.substring(0, name.lastIndexOf('$'));
            invoker.jvm().vm.classesByName(name).stream().filter(ReferenceType::isPrepared).forEach(scopes::add);
        }
        return scopes;
    }

    private Object member(Object owner, String name) {
        if (owner instanceof Name outer) {
            ReferenceType type = findType(outer.text());
            if (type != null && name.equals("class")) {
                return type.classObject();
            }
            return type == null || type.fieldByName(name) == null ? new Name(outer.text() + "." + name)
                : member(type, name);
        }
        if (owner instanceof ArrayReference array && name.equals("length")) {
            return array.length();
        }
        Field field = field(owner, name);
        return Operators.of(field.isStatic() ? field.declaringType().getValue(field)
            : ((ObjectReference) owner).getValue(field));
    }

    private Field field(Object owner, String name) {
        Field field = typeOf(owner).fieldByName(name);
        if (field == null || (!field.isStatic() && owner instanceof ReferenceType)) {
            throw new Refusal(Values.simpleName(typeOf(owner).name()) + " has no "
                + (field == null ? "" : "static ") + "field `" + name + "`");
        }
        return field;
    }

    private static ReferenceType typeOf(Object owner) {
        if (owner instanceof ObjectReference object) {
            return object.referenceType();
        }
        if (owner instanceof ReferenceType type) {
            return type;
        }
        throw new Refusal(owner == null ? "NullPointerException: a member of null is asked for"
            : Operators.typeOf(owner) + " has no such member");
    }

    private ReferenceType type(Name name) {
        ReferenceType type = findType(name.text());
        if (type == null) {
            throw unknown(name);
        }
        return type;
    }

    /** A class by the name that the frame's source would use. One that is not loaded is loaded. */
    private ReferenceType findType(String name) {
        ReferenceType own = frame.live().location().declaringType();
        String nested = name.replace('.', '$');
        List<String> names = new ArrayList<>();
        for (String outer = own.name() + "$"; outer.contains("$");) {
            outer = outer.substring(0, outer.lastIndexOf('$'));
            names.add(outer + "$" + nested);
        }
        List<String> imports = frame.program().sources.importsOf(own);
        String first = name.split("\\.")[0];
        imports.stream().filter(one -> one.endsWith("." + first))
            .forEach(one -> names.add(binaryName(one + name.substring(first.length()))));
        names.add(own.name().substring(0, own.name().lastIndexOf('.') + 1) + nested);
        imports.stream().filter(one -> one.endsWith("*")).forEach(one -> names.add(one.replace("*", nested)));
        names.addAll(List.of("java.lang." + nested, binaryName(name)));
        for (String candidate : names) {
            for (ReferenceType type : invoker.jvm().vm.classesByName(candidate)) {
                if (type.isInitialized() || type.equals(own)) {
                    return type;
                }
            }
        }
        if (!Character.isUpperCase(name.charAt(name.lastIndexOf('.') + 1))) {
            return null;
        }
        for (String candidate : names) {
            try {
                return invoker.load(candidate, own.classLoader());
            } catch (Refusal refusal) {
                if (!refusal.getMessage().startsWith("ClassNotFoundException")) {
                    throw refusal;
                }
            }
        }
        return null;
    }

    /** `java.util.Map$Entry` for `java.util.Map.Entry`. */
    private static String binaryName(String name) {
        return name.replaceAll("(\\b\\p{Lu}\\w*)\\.", "$1\\$");
    }

    private static String erased(Tree type) {
        return type.toString().replaceAll("<.*>", "");
    }

    private Object binary(BinaryTree tree) {
        Object left = value(tree.getLeftOperand());
        if (tree.getKind() == Tree.Kind.CONDITIONAL_AND || tree.getKind() == Tree.Kind.CONDITIONAL_OR) {
            boolean decisive = tree.getKind() == Tree.Kind.CONDITIONAL_OR;
            return Operators.truth(left) == decisive ? decisive : Operators.truth(value(tree.getRightOperand()));
        }
        Object right = value(tree.getRightOperand());
        if (tree.getKind() == Tree.Kind.PLUS && (Operators.text(left) != null || Operators.text(right) != null)) {
            return asText(left) + asText(right);
        }
        return Operators.binary(tree.getKind(), left, right);
    }

    private String asText(Object value) {
        Object plain = Operators.text(value) != null ? Operators.text(value) : Operators.unboxed(value);
        return String.valueOf(plain instanceof ObjectReference ? Operators.text(invoker.call(plain, "toString")) : plain);
    }

    private Object call(MethodInvocationTree call) {
        if (!(call.getMethodSelect() instanceof MemberSelectTree select)) {
            String name = call.getMethodSelect().toString();
            Object owner = scopes().stream().filter(scope -> !typeOf(scope).methodsByName(name).isEmpty()).findFirst()
                .orElseThrow(() -> new Refusal("cannot find a method `" + name + "` here; name its class"));
            return Operators.of(invoker.call(owner, name, values(call.getArguments())));
        }
        String name = select.getIdentifier().toString();
        Object owner = valueOrName(select.getExpression());
        Object[] arguments = values(call.getArguments());
        // The commonest call in a condition needs no trip into the program.
        if (name.equals("equals") && arguments.length == 1 && Operators.text(owner) != null) {
            return Operators.text(owner).equals(Operators.text(arguments[0]));
        }
        if (owner instanceof Name className) {
            owner = type(className);
        } else if (owner instanceof String) {
            owner = invoker.mirror(owner);
        }
        typeOf(owner);
        return Operators.of(invoker.call(owner, name, arguments));
    }

    private Object[] values(List<? extends ExpressionTree> trees) {
        return trees.stream().map(this::value).toArray();
    }

    private boolean isInstance(Object value, String typeName) {
        Object object = value == null ? null : invoker.convert(value, "java.lang.Object");
        String wanted = typeName.endsWith("]") ? null : type(new Name(typeName)).name();
        return object instanceof ObjectReference own && Overloads.inherits(own.referenceType(),
            name -> wanted == null ? ("." + name.replace('$', '.')).endsWith("." + typeName) : name.equals(wanted));
    }

    private Object cast(Object value, String typeName) {
        if (Operators.isPrimitive(typeName)) {
            return Operators.cast(value, typeName);
        }
        if (value != null && !isInstance(value, typeName)) {
            throw new Refusal("ClassCastException: " + Operators.typeOf(value) + " is no " + typeName);
        }
        return invoker.convert(value, "java.lang.Object");
    }

    private ArrayReference array(ArrayAccessTree access) {
        Object value = value(access.getExpression());
        if (value instanceof ArrayReference array) {
            return array;
        }
        throw new Refusal("`" + access.getExpression() + "` is " + Values.simpleName(Operators.typeOf(value))
            + ", not an array; call `get` on a list or a map");
    }

    private int index(ArrayReference array, ArrayAccessTree access) {
        Object index = value(access.getIndex());
        if (!Overloads.takes("int", index, true)) {
            throw new Refusal("an index must be an int");
        }
        int position = Operators.number(index).intValue();
        if (position < 0 || position >= array.length()) {
            throw new Refusal("ArrayIndexOutOfBoundsException: index " + position + " for length " + array.length());
        }
        return position;
    }

    private Object assign(ExpressionTree target, Object value) {
        try {
            if (target instanceof ArrayAccessTree access) {
                ArrayReference array = array(access);
                array.setValue(index(array, access), stored(value, array.type().name().replaceFirst("\\[]$", "")));
            } else if (target instanceof MemberSelectTree select) {
                Object owner = valueOrName(select.getExpression());
                store(owner instanceof Name name ? type(name) : owner, select.getIdentifier().toString(), value);
            } else if (frame.variable(target.toString()) != null) {
                LocalVariable local = frame.variable(target.toString());
                Value converted = stored(value, local.typeName());
                frame.live().setValue(local, converted);
            } else {
                String name = target.toString();
                store(scopes().stream().filter(scope -> typeOf(scope).fieldByName(name) != null).findFirst()
                    .orElseThrow(() -> unknown(new Name(name))), name, value);
            }
            return value;
        } catch (InvalidTypeException | ClassNotLoadedException | IllegalArgumentException error) {
            throw new Refusal("cannot assign to `" + target + "`: " + error.getMessage());
        }
    }

    private void store(Object owner, String name, Object value) throws InvalidTypeException, ClassNotLoadedException {
        Field field = field(owner, name);
        if (field.isFinal()) {
            throw new Refusal("`" + name + "` is final");
        } else if (field.isStatic()) {
            ((ClassType) field.declaringType()).setValue(field, stored(value, field.typeName()));
        } else {
            ((ObjectReference) owner).setValue(field, stored(value, field.typeName()));
        }
    }

    private Value stored(Object value, String typeName) throws InvalidTypeException {
        if (!Overloads.takes(typeName, value, true)) {
            throw new InvalidTypeException(Operators.typeOf(value) + " needs a cast to " + typeName);
        }
        return invoker.convert(value, typeName);
    }
}

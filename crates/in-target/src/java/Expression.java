package casebook;

import com.sun.source.tree.ClassTree;
import com.sun.source.tree.ExpressionTree;
import com.sun.source.tree.ParenthesizedTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import com.sun.source.util.JavacTask;
import java.io.IOException;
import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** Parses expressions, with the JDK's own compiler. */
final class Expression {
    private static final int MAX_LETTERS = 10_000;
    private static final int MAX_REMEMBERED = 1000;
    private static final Map<String, ExpressionTree> PARSED = new HashMap<>();

    private Expression() {
    }

    static ExpressionTree parse(String text) {
        if (PARSED.size() > MAX_REMEMBERED) {
            PARSED.clear();
        }
        return PARSED.computeIfAbsent(text, Expression::read);
    }

    private static ExpressionTree read(String text) {
        if (text.length() > MAX_LETTERS) {
            throw new Refusal("an expression may have " + MAX_LETTERS + " characters");
        }
        JavaFileObject file = new SimpleJavaFileObject(URI.create("string:///E.java"), JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoresErrors) {
                return "class E { Object e = (" + text + "\n); }";
            }
        };
        DiagnosticCollector<JavaFileObject> problems = new DiagnosticCollector<>();
        JavacTask task = (JavacTask) ToolProvider.getSystemJavaCompiler()
            .getTask(null, null, problems, List.of("-proc:none"), null, List.of(file));
        try {
            List<? extends Tree> types = task.parse().iterator().next().getTypeDecls();
            for (Diagnostic<?> problem : problems.getDiagnostics()) {
                if (problem.getKind() == Diagnostic.Kind.ERROR) {
                    throw new Refusal("syntax error: " + problem.getMessage(Locale.ROOT).lines().findFirst().orElse(""));
                }
            }
            List<? extends Tree> members = ((ClassTree) types.get(0)).getMembers();
            if (types.size() == 1 && members.size() == 1
                && ((VariableTree) members.get(0)).getInitializer() instanceof ParenthesizedTree whole) {
                return whole.getExpression();
            }
            throw new Refusal("syntax error: its brackets do not match");
        } catch (IOException | IllegalStateException error) {
            throw new Refusal("syntax error: it is nested too deeply");
        }
    }
}

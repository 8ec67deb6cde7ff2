package casebook;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.jdi.AbsentInformationException;
import com.sun.jdi.Location;
import com.sun.jdi.PathSearchingVirtualMachine;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.VirtualMachine;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Finds the source of a class, which knows only its package and the name of its file. */
final class Sources {
    private static final int MAX_ENTRIES = 200_000;
    private static final int HEAD_BYTES = 64 << 10;
    private static final Pattern COMMENT = Pattern.compile("//[^\\n]*|/\\*.*?\\*/", Pattern.DOTALL);
    private static final Pattern PACKAGE = Pattern.compile("\\bpackage\\s+([\\p{L}\\p{N}_$.]+)\\s*;");
    private static final Pattern IMPORT = Pattern.compile("\\bimport\\s+([\\p{L}\\p{N}_$.*]+)\\s*;");

    private final Map<String, Set<Path>> byName = new HashMap<>();
    private final Map<ReferenceType, Optional<Path>> known = new HashMap<>();
    private final Map<Path, String> heads = new HashMap<>();
    private final List<Path> classPath = new ArrayList<>();

    Sources(Path project, VirtualMachine vm) {
        if (vm instanceof PathSearchingVirtualMachine paths) {
            Path base = Path.of(paths.baseDirectory());
            paths.classPath().forEach(entry -> classPath.add(base.resolve(entry).normalize()));
            classPath.add(base);
        }
        try {
            Files.walkFileTree(project.toRealPath(), new Indexer());
        } catch (IOException error) {
            throw new Refusal("cannot read " + project + ": " + error.getMessage());
        }
    }

    /** Makes a file known that the user has named, wherever it is. */
    void add(Path file) {
        if (byName.computeIfAbsent(file.getFileName().toString(), name -> new TreeSet<>()).add(file)) {
            known.clear();
        }
    }

    /** The file, or null for a library's class. Of several, it is the nearest to the class path. */
    Path of(ReferenceType type) {
        return known.computeIfAbsent(type, this::find).orElse(null);
    }

    boolean isUsers(Location location) {
        return of(location.declaringType()) != null;
    }

    /** The names that the file of a class imports, such as `java.util.*`. */
    List<String> importsOf(ReferenceType type) {
        Path file = of(type);
        return file == null ? List.of() : IMPORT.matcher(head(file)).results().map(one -> one.group(1)).toList();
    }

    private Optional<Path> find(ReferenceType type) {
        if (Program.isRuntime(type.name())) {
            return Optional.empty();
        }
        String own = type.name().substring(0, Math.max(type.name().lastIndexOf('.'), 0));
        try {
            return byName.getOrDefault(type.sourceName(), Set.of()).stream()
                .filter(file -> packageOf(file).equals(own)).max(Comparator.comparingInt(this::nearness));
        } catch (AbsentInformationException error) {
            return Optional.empty();
        }
    }

    private int nearness(Path file) {
        int best = 0;
        for (Path entry : classPath) {
            Path shared = entry;
            while (shared != null && !file.startsWith(shared)) {
                shared = shared.getParent();
            }
            best = Math.max(best, shared == null ? 0 : shared.getNameCount());
        }
        // Of two that share as much, the less deep one is nearer.
        return best * 1000 - file.getNameCount();
    }

    private String packageOf(Path file) {
        Matcher declaration = PACKAGE.matcher(head(file));
        return declaration.find() ? declaration.group(1) : "";
    }

    /** What comes before the first class, without comments. */
    private String head(Path file) {
        return heads.computeIfAbsent(file, key -> {
            try (InputStream input = Files.newInputStream(file)) {
                return COMMENT.matcher(new String(input.readNBytes(HEAD_BYTES), UTF_8)).replaceAll(" ").split("\\{")[0];
            } catch (IOException error) {
                return "";
            }
        });
    }

    private final class Indexer extends SimpleFileVisitor<Path> {
        private int entries;

        @Override
        public FileVisitResult preVisitDirectory(Path folder, BasicFileAttributes attributes) {
            String name = String.valueOf(folder.getFileName());
            boolean isSkipped = entries++ > 0 && (name.startsWith(".") || name.equals("node_modules"));
            return isSkipped ? FileVisitResult.SKIP_SUBTREE : FileVisitResult.CONTINUE;
        }

        @Override
        public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) {
            if (attributes.isRegularFile() && file.toString().endsWith(".java")) {
                add(file);
            }
            return entries++ < MAX_ENTRIES ? FileVisitResult.CONTINUE : FileVisitResult.TERMINATE;
        }

        @Override
        public FileVisitResult visitFileFailed(Path file, IOException error) {
            return FileVisitResult.CONTINUE;
        }
    }
}

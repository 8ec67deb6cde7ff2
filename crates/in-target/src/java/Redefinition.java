package casebook;

import com.sun.jdi.ReferenceType;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Replaces the code of loaded classes with that of the class files in a folder. */
record Redefinition(Program program, Breakpoints breakpoints) {
    private static final int MAX_FILES = 100_000;
    private static final String EXTENSION = ".class";

    /** Takes the files in `classesDir` that are newer than `sinceTimestamp`, in milliseconds. */
    Map<String, Object> run(Json arguments) throws IOException {
        Path folder = Path.of(arguments.get("classesDir").text());
        if (!Files.isDirectory(folder)) {
            throw new Refusal(folder + " is not a folder; give the one that holds the compiled classes");
        }
        List<Path> files;
        try (Stream<Path> all = Files.walk(folder)) {
            files = all.filter(file -> file.toString().endsWith(EXTENSION)).limit(MAX_FILES).sorted().toList();
        }
        List<String> redefined = new ArrayList<>();
        List<Object> failed = new ArrayList<>();
        int notLoaded = 0;
        int replanted = 0;
        long newest = 0;
        for (Path file : files) {
            long modified = Files.getLastModifiedTime(file).toMillis();
            newest = Math.max(newest, modified);
            if (modified <= arguments.get("sinceTimestamp").number(0)) {
                continue;
            }
            String inner = folder.relativize(file).toString();
            String name = inner.substring(0, inner.length() - EXTENSION.length()).replace('/', '.');
            List<ReferenceType> types = program.jvm.vm.classesByName(name);
            notLoaded += types.isEmpty() ? 1 : 0;
            for (ReferenceType type : types) {
                try {
                    program.jvm.vm.redefineClasses(Map.of(type, Files.readAllBytes(file)));
                    redefined.add(name);
                    replanted += breakpoints.replant(type);
                } catch (UnsupportedOperationException | LinkageError error) {
                    failed.add(Json.object("fqcn", name, "error", error.toString()));
                }
            }
        }
        return Json.object("redefined", redefined, "redefinedCount", redefined.size(), "skippedNotLoaded", notLoaded,
            "failedCount", failed.size(), "failed", failed, "scannedFiles", files.size(), "newestTimestamp", newest,
            "replantedBreakpoints", replanted);
    }
}

//! The scripts, by the runtime that runs them.

/// A file's name and its text.
pub type Script = (&'static str, &'static str);

macro_rules! scripts {
    ($folder:literal: $($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!($folder, "/", $name)))),*]
    };
}

/// For the program's own Python.
pub const PYTHON: &[Script] = scripts!("python":
    "casebook_absence.py",
    "casebook_assigning.py",
    "casebook_calls.py",
    "casebook_channel.py",
    "casebook_children.py",
    "casebook_copies.py",
    "casebook_coverage.py",
    "casebook_debug.py",
    "casebook_direct.py",
    "casebook_elided.py",
    "casebook_events.py",
    "casebook_flow.py",
    "casebook_following.py",
    "casebook_forcing.py",
    "casebook_forms.py",
    "casebook_hits.py",
    "casebook_hook.py",
    "casebook_leftovers.py",
    "casebook_lines.py",
    "casebook_origins.py",
    "casebook_passing.py",
    "casebook_paths.py",
    "casebook_places.py",
    "casebook_provenance.py",
    "casebook_pytest.py",
    "casebook_reading.py",
    "casebook_relocating.py",
    "casebook_reporting.py",
    "casebook_run_pytest.py",
    "casebook_run_unittest.py",
    "casebook_scenes.py",
    "casebook_seeking.py",
    "casebook_selection.py",
    "casebook_shapes.py",
    "casebook_shield.py",
    "casebook_statements.py",
    "casebook_stops.py",
    "casebook_stories.py",
    "casebook_threads.py",
    "casebook_tree.py",
    "casebook_unittest.py",
    "casebook_values.py",
    "casebook_variables.py",
    "casebook_watch.py",
    "casebook_writes.py",
    "sitecustomize.py",
);

/// The modules of [`PYTHON`] that show values, in the order in which they are sent to a process
/// that is attached to. The last has `install`.
pub const PYTHON_VALUES: &[Script] =
    scripts!("python": "casebook_forms.py", "casebook_values.py", "casebook_variables.py");

/// For the Python inside lldb. The first is the one to import.
pub const LLDB: &[Script] = scripts!("lldb":
    "casebook_lldb.py",
    "casebook_view.py",
    "casebook_query.py",
    "casebook_rust.py",
    "casebook_result.py",
    "casebook_c.py",
    "casebook_spawns.py",
    "casebook_code.py",
    "casebook_functions.py",
    "casebook_scope.py",
    "casebook_starts.py",
    "casebook_thrown.py",
    "casebook_affinity.py",
    "casebook_async.py",
    "casebook_awaits.py",
    "casebook_dynamic.py",
    "casebook_errors.py",
    "casebook_recorder.py",
    "casebook_integers.py",
);

/// For a Ruby that casebook has started, beside [`RUBY`]. `hook.rb` loads the others.
pub const RUBY_HOOK: &[Script] = scripts!("ruby":
    "hook.rb",
    "channel.rb",
    "hits.rb",
    "launch.rb",
    "leaving.rb",
    "minitest.rb",
    "minitest_main.rb",
    "rspec.rb",
    "rspec_main.rb",
    "start.rb",
    "testing.rb",
    "watcher.rb",
);

/// For the program's own Ruby, in the order in which they are sent to one that is attached to.
pub const RUBY: &[Script] = scripts!("ruby":
    "real.rb",
    "wire.rb",
    "frames.rb",
    "values.rb",
    "errors.rb",
    "models.rb",
    "statements.rb",
    "names.rb",
    "breakpoints.rb",
    "step.rb",
    "recording.rb",
    "tracing.rb",
    "faults.rb",
    "rest.rb",
    "story.rb",
    "functions.rb",
    "covering.rb",
    "inspector.rb",
    "reporting.rb",
    "session.rb",
    "attach.rb",
);

/// The adapter for Java, which runs beside the program. `adapter.sh` compiles and starts it.
pub const JAVA: &[Script] = scripts!("java":
    "adapter.sh",
    "Breakpoints.java",
    "Bytecode.java",
    "Calls.java",
    "Debugger.java",
    "Entries.java",
    "Evaluator.java",
    "Expression.java",
    "Faults.java",
    "Frame.java",
    "Hits.java",
    "Inherited.java",
    "Inspector.java",
    "Invoker.java",
    "Items.java",
    "Json.java",
    "Jvm.java",
    "Main.java",
    "Observer.java",
    "Operators.java",
    "Overloads.java",
    "Place.java",
    "Program.java",
    "Recording.java",
    "Redefinition.java",
    "Refusal.java",
    "Sources.java",
    "Tests.java",
    "Threads.java",
    "Values.java",
    "Wire.java",
);

/// Has Gradle start its tests with the debugging agent.
pub const GRADLE: Script = ("tests.gradle", include_str!("java/tests.gradle"));

/// For the program's own Node. `hook.cjs` loads the others as they are needed.
pub const NODE: &[Script] = scripts!("node":
    "activations.cjs",
    "asides.cjs",
    "builtins.cjs",
    "calls.cjs",
    "channel.cjs",
    "children.cjs",
    "coverage.cjs",
    "doorbell.cjs",
    "follower.cjs",
    "hits.cjs",
    "hook.cjs",
    "jest.cjs",
    "lines.cjs",
    "makers.cjs",
    "mocha.cjs",
    "node_test.cjs",
    "passes.cjs",
    "patience.cjs",
    "recording.cjs",
    "reporting.cjs",
    "run_node_test.cjs",
    "session.cjs",
    "start.cjs",
    "steps.cjs",
    "stories.cjs",
    "throws.cjs",
    "tree.cjs",
    "tunnel.cjs",
    "values.cjs",
    "vitest.cjs",
    "vitest_worker.cjs",
    "writes.cjs",
);

/// The module of [`NODE`] that shows values, for a process that is attached to.
pub const NODE_VALUES: &str = include_str!("node/values.cjs");

/// What an expectation in Node evaluates to if it is a function.
#[doc(hidden)]
pub const NODE_FUNCTION_MARK: &str = "casebook:function";

/// Is compiled into a Go program, and logs which statements it runs.
#[doc(hidden)]
pub const GO_COVERAGE: Script = ("coverage.go", include_str!("go/coverage.go"));

/// Stands in for a test binary, and writes down how its runner would have started it.
pub const RECORDER: Script = ("recorder.sh", include_str!("shell/recorder.sh"));

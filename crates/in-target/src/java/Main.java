package casebook;

import com.sun.jdi.Bootstrap;
import com.sun.jdi.LongValue;
import com.sun.jdi.StringReference;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.Value;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.connect.AttachingConnector;
import com.sun.jdi.connect.Connector;
import com.sun.jdi.connect.IllegalConnectorArgumentsException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * The adapter for one JVM. `PROJECT PORT` serves a JVM that has dialled in, and reports to casebook's
 * port. `PROJECT HOST PORT` attaches to a JVM that listens there.
 */
public final class Main {
    private static final String ADDRESS_VARIABLE = "CASEBOOK_HOOK";
    private static final String ATTACH_LIMIT_MS = "10000";

    private Main() {
    }

    public static void main(String[] arguments) {
        int status = 0;
        try {
            if (arguments.length == 2) {
                serveCaller(Path.of(arguments[0]), Integer.parseInt(arguments[1]));
            } else {
                attach(Path.of(arguments[0]), arguments[1], arguments[2]);
            }
        } catch (Exception error) {
            System.err.println(Refusal.reason(error));
            status = 1;
        }
        // When the connection closes, the JVM drops every request and runs on.
        Runtime.getRuntime().halt(status);
    }

    /** The adapter is not told the run's token. It passes on the one that the JVM has. */
    private static void serveCaller(Path project, int port) throws Exception {
        Jvm jvm = new Jvm(Bootstrap.virtualMachineManager().createVirtualMachine(new Inherited()));
        ThreadReference thread = jvm.holdAtStart();
        Invoker invoker = new Invoker(jvm, thread);
        Value address = invoker.call(invoker.type("java.lang.System"), "getenv", ADDRESS_VARIABLE);
        String token = text(address).substring(text(address).indexOf(':') + 1);
        Value process = invoker.call(invoker.type("java.lang.ProcessHandleImpl"), "getCurrentPid0");
        long pid = ((LongValue) process).value();
        String line = text(invoker.call(invoker.type("java.lang.System"), "getProperty", "sun.java.command"));
        List<String> command = new ArrayList<>(List.of("java"));
        command.addAll(List.of(line.split(" ")).stream().limit(20).toList());

        Wire wire = new Wire(port, Json.object("token", token, "language", "java", "pid", pid,
            "executable", "java", "command", command));
        Json watch = wire.welcome().get("watch");
        Program program = new Program(jvm, wire, project);
        if (watch.exists()) {
            Wire doorbell = new Wire(port, Json.object("token", token, "pid", pid, "is_doorbell", true));
            new Observer(program, watch).serve(doorbell, thread);
        } else {
            new Debugger(program, thread).serve();
        }
    }

    private static void attach(Path project, String host, String port) throws Exception {
        Jvm jvm = new Jvm(connect(host, port));
        String[] address = System.getenv(ADDRESS_VARIABLE).split(":", 2);
        Wire wire = new Wire(Integer.parseInt(address[0]), Json.object("token", address[1], "language", "java"));
        wire.welcome();
        new Debugger(new Program(jvm, wire, project), null).serve();
    }

    private static VirtualMachine connect(String host, String port) throws IllegalConnectorArgumentsException {
        AttachingConnector connector = Bootstrap.virtualMachineManager().attachingConnectors().stream()
            .filter(one -> one.name().equals("com.sun.jdi.SocketAttach")).findFirst().orElseThrow();
        Map<String, Connector.Argument> settings = connector.defaultArguments();
        settings.get("hostname").setValue(host);
        settings.get("port").setValue(port);
        settings.get("timeout").setValue(ATTACH_LIMIT_MS);
        try {
            return connector.attach(settings);
        } catch (IOException error) {
            throw new Refusal("cannot attach to " + host + ":" + port + " (" + error.getMessage() + "); start the JVM "
                + "with -agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:" + port);
        }
    }

    private static String text(Value value) {
        return value instanceof StringReference text ? text.value() : "";
    }
}

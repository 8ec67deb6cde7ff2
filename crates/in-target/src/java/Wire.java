package casebook;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.util.Collections;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** A connection to casebook: one message a line, or DAP once it has asked for a debugger. */
final class Wire {
    private final Socket socket = new Socket(Proxy.NO_PROXY);
    private final InputStream input;
    private final Set<String> said = new HashSet<>();
    private boolean speaksDap;
    private int sequence;

    Wire(int port, Map<String, Object> hello) throws IOException {
        socket.connect(new InetSocketAddress("127.0.0.1", port));
        socket.setTcpNoDelay(true);
        input = new BufferedInputStream(socket.getInputStream());
        send(hello);
    }

    Json welcome() throws IOException {
        Json welcome = Json.parse(line());
        speaksDap = !welcome.get("watch").exists();
        return welcome;
    }

    Json request() throws IOException {
        int length = 0;
        for (String header = line(); !header.isEmpty(); header = line()) {
            if (header.startsWith("Content-Length:")) {
                length = Integer.parseInt(header.substring(header.indexOf(':') + 1).trim());
            }
        }
        return Json.parse(new String(input.readNBytes(length), UTF_8));
    }

    int readByte() throws IOException {
        int next = input.read();
        if (next < 0) {
            throw new EOFException();
        }
        return next;
    }

    void answer(Json request, Object body, String failure) {
        send(Json.object("seq", ++sequence, "type", "response", "request_seq", request.get("seq").number(0),
            "command", request.get("command").text(), "success", failure == null, "message", failure, "body", body));
    }

    void event(String name, Object... body) {
        send(Json.object("seq", ++sequence, "type", "event", "event", name, "body", Json.object(body)));
    }

    /** Sends one of the protocol's messages. */
    void report(String kind, Object content) {
        Object message = Collections.singletonMap(kind, content);
        send(speaksDap ? Json.object("seq", ++sequence, "type", "event", "event", "casebook", "body", message) : message);
    }

    /** Sends a note or a gap, unless it has been sent. */
    void once(String kind, String text) {
        if (said.add(text)) {
            report(kind, text);
        }
    }

    private String line() throws IOException {
        ByteArrayOutputStream line = new ByteArrayOutputStream();
        for (int next = readByte(); next != '\n'; next = readByte()) {
            line.write(next);
        }
        return line.toString(UTF_8).trim();
    }

    private void send(Object message) {
        String text = Json.write(message, new StringBuilder()).toString();
        String frame = speaksDap ? "Content-Length: " + text.getBytes(UTF_8).length + "\r\n\r\n" + text : text + "\n";
        try {
            socket.getOutputStream().write(frame.getBytes(UTF_8));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}

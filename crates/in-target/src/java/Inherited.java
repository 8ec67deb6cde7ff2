package casebook;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.sun.jdi.connect.spi.Connection;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** The connection of a JVM that has dialled in, which casebook hands over as standard input. */
final class Inherited extends Connection {
    private static final byte[] HANDSHAKE = "JDWP-Handshake".getBytes(US_ASCII);
    private static final int HEADER_BYTES = 11;
    private static final int MAX_PACKET_BYTES = 256 << 20;

    private final DataInputStream input =
        new DataInputStream(new BufferedInputStream(new FileInputStream(FileDescriptor.in)));
    private final OutputStream output = new FileOutputStream(FileDescriptor.in);
    private volatile boolean isOpen = true;

    Inherited() throws IOException {
        output.write(HANDSHAKE);
        if (!Arrays.equals(input.readNBytes(HANDSHAKE.length), HANDSHAKE)) {
            throw new IOException("what has connected is no JVM");
        }
    }

    @Override
    public byte[] readPacket() throws IOException {
        int length = input.readInt();
        if (length < HEADER_BYTES || length > MAX_PACKET_BYTES) {
            throw new IOException("a packet has " + length + " bytes");
        }
        byte[] packet = ByteBuffer.allocate(length).putInt(length).array();
        input.readFully(packet, Integer.BYTES, length - Integer.BYTES);
        return packet;
    }

    @Override
    public synchronized void writePacket(byte[] packet) throws IOException {
        output.write(packet);
    }

    @Override
    public void close() {
        isOpen = false;
    }

    @Override
    public boolean isOpen() {
        return isOpen;
    }
}

package org.ftmlocalization.app.core;

import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.ProtocolException;
import java.net.Socket;
import java.security.cert.CertificateException;
import org.json.JSONException;
import org.json.JSONObject;

/** Sends the backlog to the driver, each line once, over as many connections as it takes. */
final class Uplink implements Runnable {
    /** Lines on their way. Few enough that none waits long after its time was written on it. */
    private static final int WINDOW_LINES = 32;
    /** A driver that has just started may take 10 s to ask for lines. */
    private static final int ANSWER_TIMEOUT_MS = 15_000;
    private static final long RETRY_MS = 1000, POLL_MS = 20;
    private static final int MAX_ANSWER_BYTES = 4096;

    private final Route route;
    private final Backlog backlog;
    private final LineWriter writer;
    private final Radio clock;
    private volatile Socket socket = new Socket();
    private volatile boolean stopped;
    private volatile boolean connected;
    private volatile String state = "Connecting.";

    Uplink(Route route, Backlog backlog, LineWriter writer, Radio clock) {
        this.route = route;
        this.backlog = backlog;
        this.writer = writer;
        this.clock = clock;
    }

    String state() {
        return state;
    }

    boolean isConnected() {
        return connected;
    }

    void stop() {
        stopped = true;
        try {
            socket.close();
        } catch (IOException e) {
            // It is closed all the same.
        }
    }

    @Override
    public void run() {
        try {
            while (!stopped) {
                tryEachHost();
                Thread.sleep(RETRY_MS);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void tryEachHost() throws InterruptedException {
        String refusal = null;
        for (String host : route.hosts) {
            try (Socket plain = new Socket()) {
                socket = plain;
                if (!stopped) {
                    converse(route.connect(plain, host), host);
                }
            } catch (ProtocolException e) {
                refusal = host + " refuses: " + e.getMessage() + ".";
            } catch (IOException e) {
                if (connected) {
                    state = "The connection broke. Connecting again.";
                    return;
                }
                if (e.getCause() instanceof CertificateException) {
                    refusal = host + " is not the paired driver: its certificate differs.";
                }
            } finally {
                connected = false;
            }
        }
        String port = "tcp:" + route.port;
        String remedy = route.isPaired()
                ? "Start it with host 0.0.0.0, and join its network."
                : "Start it on loopback, and run adb reverse " + port + " " + port + ".";
        state = refusal != null ? refusal : "No driver answers. " + remedy;
    }

    private void converse(Socket connection, String host) throws IOException, InterruptedException {
        connection.setSoTimeout(ANSWER_TIMEOUT_MS);
        InputStream in = new BufferedInputStream(connection.getInputStream());
        OutputStream out = connection.getOutputStream();
        out.write(writer.greeting(backlog.first(), route.secret).bytes(clock.nowMs()));
        long confirmed = readAnswer(in), sent = confirmed;
        connected = true;
        state = "Connected to " + host + (route.isPaired() ? ", encrypted." : " over USB.");
        while (!stopped) {
            backlog.confirmBefore(confirmed);
            Line line = backlog.get(sent);
            if (line != null && sent < confirmed + WINDOW_LINES) {
                out.write(line.bytes(clock.nowMs()));
                sent++;
            } else if (confirmed < sent) {
                confirmed = readAnswer(in);
            } else if (sent < backlog.first()) {
                throw new IOException("lines have expired, so a new greeting must skip them");
            } else {
                Thread.sleep(POLL_MS);
            }
        }
    }

    /** The number of the line that the driver wants next. */
    private static long readAnswer(InputStream in) throws IOException {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        int next;
        while ((next = in.read()) != '\n' && text.size() < MAX_ANSWER_BYTES) {
            if (next < 0) {
                throw new EOFException();
            }
            text.write(next);
        }
        try {
            JSONObject answer = new JSONObject(text.toString("UTF-8"));
            if (answer.has("error")) {
                throw new ProtocolException(answer.getString("error"));
            }
            return answer.getLong("next");
        } catch (JSONException e) {
            throw new ProtocolException("it is not a phone bridge");
        }
    }
}

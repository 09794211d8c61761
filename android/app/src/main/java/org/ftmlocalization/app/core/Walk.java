package org.ftmlocalization.app.core;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.util.Collections;
import java.util.List;

/**
 * Everything from Start to Stop: it ranges, writes each line to a file, and streams it if there is
 * a route. The file of a streamed walk is kept only if the driver lacks some of it.
 */
public final class Walk {
    /** Walking pace needs no more rounds than this gives, and each costs battery and air time. */
    public static final long ROUND_MS = 250;
    private static final long SCAN_MS = 2000, SYNC_MS = 2000, FAREWELL_MS = 3000, POLL_MS = 20;
    /** With nothing to report, a line this often shows the driver that the phone lives. */
    private static final long HEARTBEAT_MS = 1000;

    public final LineWriter lines;
    public final Responders responders = new Responders();
    public final File file;
    private final Radio radio;
    private final long roundMs;
    private final Backlog backlog = new Backlog();
    private final Uplink uplink;
    private final Thread thread;
    private volatile boolean stopped;
    private volatile String radioFault = "", fileFault = "";
    private volatile int ranges;
    private long scanDueMs, heartbeatDueMs, syncDueMs;

    /** With no route the walk is only recorded. */
    public Walk(String device, Radio radio, Route route, File file, long roundMs) {
        this.radio = radio;
        this.file = file;
        this.roundMs = roundMs;
        lines = new LineWriter(device);
        uplink = route == null ? null : new Uplink(route, backlog, lines, radio);
        thread = new Thread("ranging") {
            @Override
            public void run() {
                work();
            }
        };
    }

    public void start() {
        thread.start();
        if (uplink != null) {
            new Thread(uplink, "uplink").start();
        }
    }

    /** Asks the walk to end. It has when {@link #isOver} says so. */
    public void stop() {
        stopped = true;
    }

    public boolean isOver() {
        return stopped && !thread.isAlive();
    }

    /** What keeps the walk from ranging or recording, or nothing. */
    public String fault() {
        return (radioFault + " " + fileFault).trim();
    }

    public int ranges() {
        return ranges;
    }

    public long undelivered() {
        return backlog.undelivered();
    }

    /** Where the lines go, in words. */
    public String state() {
        if (uplink == null) {
            return (isOver() ? "Recorded " : "Recording ") + file.getName() + ".";
        }
        long undelivered = undelivered();
        if (isOver()) {
            return undelivered == 0
                    ? "The driver has the whole walk."
                    : undelivered + " rounds did not reach the driver. See Saved walks.";
        }
        boolean lags = !uplink.isConnected() && undelivered > 0;
        return uplink.state() + (lags ? "\n" + undelivered + " rounds are kept for it." : "");
    }

    private void work() {
        try (FileOutputStream out = new FileOutputStream(file, true)) {
            while (!stopped) {
                long startedMs = radio.nowMs();
                rangeOnce();
                write(lines.release(radio.nowMs()), out);
                Thread.sleep(Math.max(startedMs + roundMs - radio.nowMs(), 0));
            }
            write(lines.release(Long.MAX_VALUE), out);
            out.getFD().sync();
            for (long ms = 0; ms < FAREWELL_MS && backlog.waiting() > 0; ms += POLL_MS) {
                Thread.sleep(POLL_MS);
            }
        } catch (IOException | InterruptedException e) {
            fileFault = "The walk cannot be saved: " + e.getMessage() + ".";
        } finally {
            stopped = true;
            if (uplink != null) {
                uplink.stop();
                if (undelivered() == 0) {
                    file.delete();
                }
            }
        }
    }

    private void rangeOnce() throws InterruptedException {
        List<Range> news = Collections.emptyList();
        long askedMs = radio.nowMs();
        try {
            if (askedMs >= scanDueMs) {
                responders.update(radio.accessPoints());
                scanDueMs = askedMs + SCAN_MS;
            }
            List<AccessPoint> peers = responders.nextRound(radio.maxPeers());
            if (!peers.isEmpty()) {
                news = responders.note(peers, radio.range(peers));
            }
            radioFault = "";
        } catch (Radio.Unavailable e) {
            radioFault = e.getMessage();
        }
        long answeredMs = radio.nowMs();
        for (Range range : news) {
            // The stamp comes unchecked from the vendor's driver.
            if (range.timestampMs < askedMs || range.timestampMs > answeredMs) {
                range.timestampMs = answeredMs;
            }
            ranges += range.isUsable() ? 1 : 0;
        }
        if (!news.isEmpty() || answeredMs >= heartbeatDueMs) {
            lines.addRound(answeredMs, news);
            heartbeatDueMs = answeredMs + HEARTBEAT_MS;
        }
    }

    private void write(List<Line> complete, FileOutputStream out) {
        try {
            if (uplink != null && undelivered() == 0) {
                out.getChannel().truncate(0); // or a phone that streams for weeks would fill up
            }
            for (Line line : complete) {
                out.write(line.bytes(radio.nowMs()));
            }
            if (radio.nowMs() >= syncDueMs) {
                out.getFD().sync();
                syncDueMs = radio.nowMs() + SYNC_MS;
            }
        } catch (IOException e) {
            fileFault = "The walk cannot be saved: " + e.getMessage() + ".";
        }
        if (uplink != null) {
            for (Line line : complete) {
                backlog.add(line);
            }
        }
    }
}

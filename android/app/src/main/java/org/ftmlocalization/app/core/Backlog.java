package org.ftmlocalization.app.core;

import java.util.TreeMap;

/** The lines that the driver has not confirmed, numbered from the start of the walk. */
final class Backlog {
    /** The driver takes no line that is an hour old. */
    static final long MAX_AGE_MS = 55 * 60 * 1000;

    private final TreeMap<Long, Line> lines = new TreeMap<>();
    private long end;
    private long expired;

    synchronized void add(Line line) {
        lines.put(end++, line);
        while (line.stampMs - lines.firstEntry().getValue().stampMs > MAX_AGE_MS) {
            lines.pollFirstEntry();
            expired++;
        }
    }

    /** The number of the oldest line that is held, or else of the next to come. */
    synchronized long first() {
        return lines.isEmpty() ? end : lines.firstKey();
    }

    /** Null if that line is not held. */
    synchronized Line get(long number) {
        return lines.get(number);
    }

    synchronized void confirmBefore(long number) {
        lines.headMap(number).clear();
    }

    synchronized int waiting() {
        return lines.size();
    }

    synchronized long undelivered() {
        return expired + lines.size();
    }
}

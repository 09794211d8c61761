package org.ftmlocalization.app.core;

import java.nio.charset.StandardCharsets;
import org.json.JSONObject;

/** A line of the phone protocol, whole but for the time at which it is written. */
final class Line {
    final long stampMs;
    private final String afterBrace;

    Line(long stampMs, JSONObject fields) {
        this.stampMs = stampMs;
        afterBrace = fields.toString().substring(1);
    }

    byte[] bytes(long sentMs) {
        return ("{\"sent_ms\":" + sentMs + "," + afterBrace + "\n")
                .getBytes(StandardCharsets.UTF_8);
    }
}

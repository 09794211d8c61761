package org.ftmlocalization.app.core;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.UUID;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/**
 * Puts rounds, steps and pressure together into lines.
 *
 * <p>The driver places a range between the footfalls around it. So once there are steps, a round
 * waits for the next footfall, or until it is clear that the walker stands.
 */
public final class LineWriter {
    private static final long MAX_HOLD_MS = Pedometer.MAX_STEP_MS + Pedometer.MAX_DELAY_MS;

    private static final class Round {
        final long stampMs;
        final List<Range> ranges;
        final double pressureHpa;

        Round(long stampMs, List<Range> ranges, double pressureHpa) {
            this.stampMs = stampMs;
            this.ranges = ranges;
            this.pressureHpa = pressureHpa;
        }
    }

    private static final class Step {
        final long stampMs;
        final double headingRad;

        Step(long stampMs, double headingRad) {
            this.stampMs = stampMs;
            this.headingRad = headingRad;
        }
    }

    private final String device;
    private final String walk = UUID.randomUUID().toString().substring(0, 8);
    private final Pedometer pedometer = new Pedometer();
    private final Deque<Round> rounds = new ArrayDeque<>();
    private final List<Step> unwritten = new ArrayList<>();
    private long lastStepMs;
    private int steps;
    private double pressureHpa = Double.NaN;

    LineWriter(String device) {
        this.device = device;
    }

    /** See {@link Pedometer#addAttitude}. */
    public synchronized void addAttitude(long stampMs, double[] quaternion) {
        pedometer.addAttitude(stampMs, quaternion);
    }

    public synchronized void addFootfall(long stampMs) {
        double headingRad = pedometer.step(stampMs);
        if (!Double.isNaN(headingRad)) {
            unwritten.add(new Step(stampMs, headingRad));
            lastStepMs = stampMs;
            steps++;
        }
    }

    public synchronized void setPressure(double hpa) {
        pressureHpa = hpa;
    }

    public synchronized int steps() {
        return steps;
    }

    synchronized void addRound(long stampMs, List<Range> ranges) {
        rounds.addLast(new Round(stampMs, ranges, pressureHpa));
    }

    /** The lines that are complete by that time. */
    synchronized List<Line> release(long nowMs) {
        List<Line> lines = new ArrayList<>();
        while (!rounds.isEmpty()) {
            long stampMs = rounds.getFirst().stampMs;
            if (steps > 0 && lastStepMs < stampMs && nowMs < stampMs + MAX_HOLD_MS) {
                break;
            }
            lines.add(line(rounds.removeFirst()));
        }
        return lines;
    }

    Line greeting(long nextLine, String secret) {
        try {
            return new Line(0, head().put("next", nextLine).putOpt("secret", secret));
        } catch (JSONException e) {
            throw new AssertionError("only a number that is not finite is refused", e);
        }
    }

    private Line line(Round round) {
        try {
            JSONArray results = new JSONArray();
            for (Range range : round.ranges) {
                results.put(range.toJson());
            }
            JSONObject json = head().put("timestamp_ms", round.stampMs).put("results", results);
            JSONArray footfalls = new JSONArray();
            for (Step step : unwritten) {
                footfalls.put(new JSONObject()
                        .put("timestamp_ms", step.stampMs)
                        .put("heading_rad", Math.round(1000 * step.headingRad) / 1000.0));
            }
            json.putOpt("steps", unwritten.isEmpty() ? null : footfalls);
            unwritten.clear();
            if (round.pressureHpa > 0) {
                json.put("pressure_hpa", Math.round(1000 * round.pressureHpa) / 1000.0);
            }
            return new Line(round.stampMs, json);
        } catch (JSONException e) {
            throw new AssertionError("only a number that is not finite is refused", e);
        }
    }

    private JSONObject head() throws JSONException {
        return new JSONObject().put("v", 1).put("device", device).put("walk", walk);
    }
}

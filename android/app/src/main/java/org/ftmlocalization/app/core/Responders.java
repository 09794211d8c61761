package org.ftmlocalization.app.core;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Whose turn it is. The nearest APs that answer are in every round, and the others share the rest
 * of it. One that fails waits longer each time, since a failure takes longer than a range.
 */
public final class Responders {
    /** Twice the three that a position needs. */
    static final int NEAREST = 6;
    private static final int FAR_PERIOD_ROUNDS = 3;
    private static final int MAX_WAIT_ROUNDS = 16;
    /** For an AP that neither advertises FTM nor has ever answered: a few minutes. */
    private static final int MAX_PROBE_WAIT_ROUNDS = 1024;
    private static final int PROBES_PER_ROUND = 4;

    /** What is known of one AP. */
    private static final class Responder {
        AccessPoint accessPoint;
        Range last;
        long vendorStampMs;
        int failures;
        int waitRounds = 1;
        long dueRound;

        boolean isKnown() {
            return accessPoint.advertisesFtm || last != null;
        }

        boolean answers() {
            return last != null && failures < 2;
        }
    }

    /** One line of the screen's table. */
    public static final class Row {
        public final AccessPoint accessPoint;
        /** NaN if the AP does not answer. */
        public final double rangeM;

        Row(Responder responder) {
            accessPoint = responder.accessPoint;
            rangeM = responder.answers() ? responder.last.distanceMm / 1000.0 : Double.NaN;
        }
    }

    private static final Comparator<Responder> NEAREST_FIRST = new Comparator<Responder>() {
        @Override
        public int compare(Responder a, Responder b) {
            if (a.answers() && b.answers()) {
                return Integer.compare(a.last.distanceMm, b.last.distanceMm);
            }
            int order = Boolean.compare(b.answers(), a.answers());
            order = order != 0 ? order : Boolean.compare(b.isKnown(), a.isKnown());
            return order != 0 ? order : b.accessPoint.rssiDbm - a.accessPoint.rssiDbm;
        }
    };
    private static final Comparator<Responder> LONGEST_DUE_FIRST = new Comparator<Responder>() {
        @Override
        public int compare(Responder a, Responder b) {
            return Long.compare(a.dueRound, b.dueRound);
        }
    };
    /** The same on every walk, so that an AP keeps its name in the map. */
    private static final Comparator<AccessPoint> PREFERRED_FIRST = new Comparator<AccessPoint>() {
        @Override
        public int compare(AccessPoint a, AccessPoint b) {
            int order = Boolean.compare(b.advertisesFtm, a.advertisesFtm);
            return order != 0 ? order : a.bssid.compareTo(b.bssid);
        }
    };

    private Map<String, Responder> byBssid = new HashMap<>();
    private long round;

    /** Takes a scan, and keeps one BSSID of each radio. */
    synchronized void update(List<AccessPoint> scanned) {
        List<AccessPoint> candidates = new ArrayList<>(scanned);
        Collections.sort(candidates, PREFERRED_FIRST);
        Map<String, Responder> kept = new HashMap<>();
        for (AccessPoint candidate : candidates) {
            boolean isTwin = false;
            for (Responder other : kept.values()) {
                isTwin |= candidate.sharesRadioWith(other.accessPoint);
            }
            if (!isTwin) {
                Responder responder = byBssid.get(candidate.bssid);
                if (responder == null) {
                    responder = new Responder();
                    responder.dueRound = round;
                }
                responder.accessPoint = candidate;
                kept.put(candidate.bssid, responder);
            }
        }
        byBssid = kept;
    }

    synchronized List<AccessPoint> nextRound(int maxPeers) {
        round++;
        List<AccessPoint> chosen = new ArrayList<>();
        List<Responder> others = new ArrayList<>();
        for (Responder responder : nearestFirst()) {
            if (responder.answers() && chosen.size() < Math.min(NEAREST, maxPeers - 1)) {
                chosen.add(responder.accessPoint);
            } else if (responder.dueRound <= round) {
                others.add(responder);
            }
        }
        Collections.sort(others, LONGEST_DUE_FIRST);
        int probes = 0;
        for (Responder responder : others) {
            if (chosen.size() < maxPeers && (responder.isKnown() || ++probes <= PROBES_PER_ROUND)) {
                chosen.add(responder.accessPoint);
            }
        }
        return chosen;
    }

    /** Notes a round's results, and gives those that are news: no repeat, and no failed probe. */
    synchronized List<Range> note(List<AccessPoint> asked, List<Range> results) {
        Map<String, Range> resultOf = new HashMap<>();
        for (Range result : results) {
            resultOf.put(result.bssid, result);
        }
        List<Range> news = new ArrayList<>();
        for (AccessPoint accessPoint : asked) {
            Responder responder = byBssid.get(accessPoint.bssid);
            Range result = resultOf.get(accessPoint.bssid);
            result = result != null ? result : new Range(accessPoint.bssid, Range.FAILED);
            // Asked too soon, 802.11az gives its last result again.
            boolean isRepeat = result.isUsable()
                    && responder.last != null
                    && result.timestampMs == responder.vendorStampMs
                    && result.distanceMm == responder.last.distanceMm;
            reschedule(responder, result);
            if (responder.isKnown() && !isRepeat) {
                news.add(result);
            }
        }
        return news;
    }

    private void reschedule(Responder responder, Range result) {
        if (result.isUsable()) {
            responder.last = result;
            responder.vendorStampMs = result.timestampMs;
            responder.failures = 0;
            responder.waitRounds = FAR_PERIOD_ROUNDS;
        } else {
            responder.failures++;
            responder.waitRounds = responder.isKnown()
                    ? Math.min(2 * responder.waitRounds, MAX_WAIT_ROUNDS)
                    : Math.min(8 * responder.waitRounds, MAX_PROBE_WAIT_ROUNDS);
        }
        responder.dueRound = round + responder.waitRounds;
    }

    /** The APs that advertise FTM or have answered, the nearest first. */
    public synchronized List<Row> rows() {
        List<Row> rows = new ArrayList<>();
        for (Responder responder : nearestFirst()) {
            if (responder.isKnown()) {
                rows.add(new Row(responder));
            }
        }
        return rows;
    }

    private List<Responder> nearestFirst() {
        List<Responder> responders = new ArrayList<>(byBssid.values());
        Collections.sort(responders, NEAREST_FIRST);
        return responders;
    }
}

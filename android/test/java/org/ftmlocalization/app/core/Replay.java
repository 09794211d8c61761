package org.ftmlocalization.app.core;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Scanner;
import java.util.TreeMap;

/**
 * Runs a walk until standard input ends, on a radio that gives each AP's recorded ranges in turn,
 * and a walker who goes in a circle. It prints each range with its true time, and each new state.
 *
 * <p>Arguments: a file of lines "BSSID MILLIMETRES", the walk's file, and a pairing link or none.
 */
public final class Replay implements Radio {
    private static final long UPTIME_MS = 86_400_000, ROUND_MS = 40, STEP_MS = 200;

    private final Map<String, Queue<Integer>> recorded = new TreeMap<>();
    private final long bootMs = System.currentTimeMillis() - UPTIME_MS;

    public static void main(String[] arguments) throws Exception {
        Replay radio = new Replay();
        for (String line : Files.readAllLines(Path.of(arguments[0]))) {
            String[] fields = line.split(" ");
            radio.recorded.computeIfAbsent(fields[0], bssid -> new ArrayDeque<>())
                    .add(Integer.parseInt(fields[1]));
        }
        Route route = arguments.length > 2 ? Route.paired(arguments[2]) : null;
        Walk walk = new Walk("pixel", radio, route, new File(arguments[1]), ROUND_MS);
        walk.lines.setPressure(1001.25);
        walk.start();
        new Thread(() -> {
            new Scanner(System.in).hasNext();
            walk.stop();
        }).start();
        String state = "";
        for (int step = 0; !walk.isOver(); step++) {
            long nowMs = radio.nowMs();
            walk.lines.addAttitude(nowMs, PedometerTest.about(3, 0.1 * step));
            walk.lines.addFootfall(nowMs);
            if (!state.equals(state = walk.state().split("\n")[0])) {
                System.out.println("state " + state);
            }
            Thread.sleep(STEP_MS);
        }
        System.out.println("state " + walk.state());
    }

    @Override
    public long nowMs() {
        return System.currentTimeMillis() - bootMs;
    }

    @Override
    public int maxPeers() {
        return 10;
    }

    @Override
    public List<AccessPoint> accessPoints() {
        return recorded.keySet().stream()
                .map(bssid -> new AccessPoint(bssid, "office", 5180, -60, true))
                .toList();
    }

    @Override
    public List<Range> range(List<AccessPoint> peers) {
        List<Range> results = new ArrayList<>();
        for (AccessPoint peer : peers) {
            Integer distanceMm = recorded.get(peer.bssid).poll();
            Range range = new Range(peer.bssid, distanceMm == null ? Range.FAILED : Range.SUCCESS);
            results.add(range);
            if (distanceMm != null) {
                range.distanceMm = distanceMm;
                range.timestampMs = nowMs();
                long trueMs = bootMs + range.timestampMs;
                System.out.println("range " + peer.bssid + " " + distanceMm + " " + trueMs);
            }
        }
        return results;
    }
}

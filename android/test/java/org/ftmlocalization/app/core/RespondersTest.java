package org.ftmlocalization.app.core;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntPredicate;
import org.junit.Test;

public class RespondersTest {
    private static final int ROUNDS = 300;

    private final Responders responders = new Responders();
    private final int[] turns = new int[256];
    private final int[] reports = new int[256];

    /** AP number n is n metres away, and the far ones are the loudest. */
    private void scan(int count, IntPredicate advertises) {
        List<AccessPoint> found = new ArrayList<>();
        for (int n = 0; n < count; n++) {
            String bssid = String.format("02:00:00:00:%02x:00", n);
            found.add(new AccessPoint(bssid, "office", 5180, n - 100, advertises.test(n)));
        }
        responders.update(found);
    }

    private void play(IntPredicate answers) {
        for (int round = 0; round < ROUNDS; round++) {
            List<AccessPoint> peers = responders.nextRound(10);
            assertTrue(peers.size() <= 10);
            List<Range> results = new ArrayList<>();
            for (AccessPoint peer : peers) {
                int n = number(peer.bssid);
                turns[n]++;
                Range range = new Range(peer.bssid, answers.test(n) ? Range.SUCCESS : Range.FAILED);
                range.distanceMm = 1000 * n;
                range.timestampMs = round;
                results.add(range);
            }
            responders.note(peers, results).forEach(range -> reports[number(range.bssid)]++);
        }
    }

    private static int number(String bssid) {
        return Integer.parseInt(bssid.split(":")[4], 16);
    }

    @Test
    public void theNearestAreInEveryRoundAndNoneIsStarved() {
        scan(30, n -> true);
        play(n -> true);
        for (int n = 0; n < 30; n++) {
            boolean isFair = n < Responders.NEAREST
                    ? turns[n] > 0.95 * ROUNDS
                    : 0.1 * ROUNDS < turns[n] && turns[n] < 0.3 * ROUNDS;
            assertTrue(n + " had " + turns[n], isFair);
        }
    }

    @Test
    public void oneThatAnswersUnadvertisedIsFoundAndTheRestAreLeftInPeaceAndUnreported() {
        scan(80, n -> false);
        play(n -> n == 3);
        assertTrue(turns[3] > 0.9 * ROUNDS);
        assertTrue(turns[4] <= 3);
        assertEquals(0, reports[4]);
        assertEquals(1, responders.rows().size());
    }

    @Test
    public void oneThatFellSilentIsTakenUpAgain() {
        scan(3, n -> true);
        play(n -> n != 0);
        assertTrue(turns[0] < 0.1 * ROUNDS);
        assertEquals(turns[0], reports[0]);
        play(n -> true);
        assertTrue(turns[0] > 0.9 * ROUNDS);
    }

    @Test
    public void networksOfOneRadioCountOnceAndNeighboursOnOneChannelTwice() {
        responders.update(List.of(
                new AccessPoint("76:00:00:00:01:01", "guest", 5180, -51, true),
                new AccessPoint("74:00:00:00:01:00", "office", 5180, -50, true),
                new AccessPoint("74:00:00:00:01:02", "office", 5180, -52, true)));
        assertEquals(
                List.of("74:00:00:00:01:00", "74:00:00:00:01:02"),
                responders.nextRound(10).stream().map(ap -> ap.bssid).toList());
    }

    @Test
    public void aCachedResultIsNoNews() {
        scan(1, n -> true);
        for (int expected : new int[] {1, 0}) {
            List<AccessPoint> peers = responders.nextRound(10);
            List<Range> same = List.of(new Range(peers.get(0).bssid, Range.SUCCESS));
            assertEquals(expected, responders.note(peers, same).size());
        }
    }
}

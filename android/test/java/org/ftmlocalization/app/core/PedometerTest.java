package org.ftmlocalization.app.core;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Random;
import org.junit.Test;

public class PedometerTest {
    private static final long STEP_MS = 500;
    private static final double[] FLAT = {1, 0, 0, 0};

    private final Pedometer pedometer = new Pedometer();
    private long nowMs = 10_000;

    /** Axis 1 is forward, 2 left and 3 up. */
    static double[] about(int axis, double angleRad) {
        double[] q = {Math.cos(angleRad / 2), 0, 0, 0};
        q[axis] = Math.sin(angleRad / 2);
        return q;
    }

    private static double[] times(double[] a, double[] b) {
        return new double[] {
            a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
            a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
            a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
            a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
        };
    }

    /** One step of a walker whose leg swings the phone to and fro in every two. */
    private double step(double headingRad, double[] grip, double swingRad) {
        for (long end = nowMs + STEP_MS; nowMs < end; ) {
            nowMs += 20;
            double[] leg = about(2, swingRad * Math.sin(Math.PI * nowMs / STEP_MS));
            pedometer.addAttitude(nowMs, times(about(3, headingRad), times(leg, grip)));
        }
        return pedometer.step(nowMs);
    }

    @Test
    public void theHeadingFollowsTheWalkerHoweverThePhoneLiesInThePocket() {
        Random random = new Random(0);
        double[] grip = times(about(1, Math.PI / 2), about(3, 2.0));
        double truthRad = 0;
        for (int n = 0; n < 2000; n++) {
            double errorRad = step(truthRad, grip, 0.45) - truthRad;
            assertEquals(0, Math.IEEEremainder(errorRad, 2 * Math.PI), 1e-6);
            truthRad += 0.6 * random.nextGaussian();
        }
    }

    @Test
    public void puttingThePhoneAwayIsNoTurn() {
        step(0, FLAT, 0);
        assertEquals(1.0, step(1.0, FLAT, 0), 1e-9);
        double[] pocket = times(about(3, 2.5), about(1, Math.PI / 2));
        assertEquals(1.0, step(1.0, pocket, 0.3), 1e-9);
        assertEquals(1.5, step(1.5, pocket, 0.3), 1e-9);
    }

    @Test
    public void aFootfallThatIsReportedLateHasTheHeadingOfItsOwnTime() {
        step(0, FLAT, 0);
        for (long ms = 20; ms <= STEP_MS + Pedometer.MAX_DELAY_MS; ms += 20) {
            pedometer.addAttitude(nowMs + ms, about(3, ms <= STEP_MS ? 0.2 : 2.0));
        }
        assertEquals(0.2, pedometer.step(nowMs + STEP_MS), 1e-9);
    }

    @Test
    public void withNoAttitudeAFootfallHasNoHeading() {
        assertTrue(Double.isNaN(pedometer.step(nowMs)));
    }

    @Test
    public void aWalkersRoundWaitsForTheNextFootfallButNotForEver() {
        LineWriter lines = new LineWriter("phone");
        lines.addRound(900, List.of());
        assertEquals(1, lines.release(900).size());
        lines.addAttitude(1000, FLAT);
        lines.addFootfall(1000);
        lines.addRound(1200, List.of());
        lines.addRound(1700, List.of());
        assertEquals(0, lines.release(1800).size());
        lines.addAttitude(1500, FLAT);
        lines.addFootfall(1500);
        List<Line> released = lines.release(1900);
        assertEquals(1, released.size());
        String text = new String(released.get(0).bytes(1900), StandardCharsets.UTF_8);
        assertTrue(text, text.contains("\"timestamp_ms\":1500"));
        assertEquals(1, lines.release(4700).size());
    }
}

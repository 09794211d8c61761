package org.ftmlocalization.app.core;

import java.util.ArrayDeque;
import java.util.Deque;

/**
 * Gives each footfall a heading, however the phone is carried.
 *
 * <p>A compass azimuth means nothing for a phone that stands upright in a pocket. So the attitude
 * is averaged over each step, and the heading turns by the part of the rotation from one step to
 * the next that is about the vertical (a swing-twist decomposition).
 */
public final class Pedometer {
    /** No step takes longer. */
    static final long MAX_STEP_MS = 1000;
    /** Android may report a footfall this late. */
    static final long MAX_DELAY_MS = 2000;
    /** A leg swings the phone by less from step to step. More is a hand that puts it away. */
    private static final double REGRIP_RAD = Math.toRadians(45);
    private static final long KEPT_MS = 3 * (MAX_STEP_MS + MAX_DELAY_MS);

    private static final class Attitude {
        final long stampMs;
        final double[] quaternion;

        Attitude(long stampMs, double[] quaternion) {
            this.stampMs = stampMs;
            this.quaternion = quaternion;
        }
    }

    private final Deque<Attitude> attitudes = new ArrayDeque<>();
    private double[] lastMean;
    private long lastStepMs;
    private double headingRad;

    /** Takes the rotation from the phone's frame to one whose z is up, as w, x, y, z. */
    void addAttitude(long stampMs, double[] quaternion) {
        attitudes.addLast(new Attitude(stampMs, quaternion));
        while (stampMs - attitudes.getFirst().stampMs > KEPT_MS) {
            attitudes.removeFirst();
        }
    }

    /** The heading of the step that ends now, counter-clockwise, or NaN if it is not known. */
    double step(long stampMs) {
        double[] mean = meanAttitude(Math.max(lastStepMs, stampMs - MAX_STEP_MS), stampMs);
        if (mean == null) {
            return Double.NaN;
        }
        if (lastMean != null) {
            double[] a = mean, b = lastMean;
            // The w and z of a times the inverse of b. Its x and y are the swing.
            double w = dot(a, b);
            double z = a[3] * b[0] - a[0] * b[3] + a[2] * b[1] - a[1] * b[2];
            boolean regripped = Math.hypot(w, z) < Math.cos(REGRIP_RAD / 2);
            if (!regripped) {
                headingRad = Math.IEEEremainder(headingRad + 2 * Math.atan2(z, w), 2 * Math.PI);
            }
        }
        lastMean = mean;
        lastStepMs = stampMs;
        return headingRad;
    }

    private double[] meanAttitude(long afterMs, long untilMs) {
        double[] sum = new double[4];
        for (Attitude attitude : attitudes) {
            if (afterMs < attitude.stampMs && attitude.stampMs <= untilMs) {
                // A quaternion and its negative are the same rotation.
                double sign = dot(sum, attitude.quaternion) < 0 ? -1 : 1;
                for (int i = 0; i < sum.length; i++) {
                    sum[i] += sign * attitude.quaternion[i];
                }
            }
        }
        double norm = Math.sqrt(dot(sum, sum));
        if (!(norm > 0)) {
            return null;
        }
        return new double[] {sum[0] / norm, sum[1] / norm, sum[2] / norm, sum[3] / norm};
    }

    private static double dot(double[] a, double[] b) {
        return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
    }
}

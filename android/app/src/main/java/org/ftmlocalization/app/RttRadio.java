package org.ftmlocalization.app;

import android.content.Context;
import android.net.wifi.ScanResult;
import android.net.wifi.WifiManager;
import android.net.wifi.rtt.RangingRequest;
import android.net.wifi.rtt.RangingResult;
import android.net.wifi.rtt.RangingResultCallback;
import android.net.wifi.rtt.ResponderConfig;
import android.net.wifi.rtt.WifiRttManager;
import android.os.Build;
import android.os.SystemClock;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.ftmlocalization.app.core.AccessPoint;
import org.ftmlocalization.app.core.Radio;
import org.ftmlocalization.app.core.Range;

/** The radio of a real phone. */
final class RttRadio implements Radio {
    /** Android allows four scans in two minutes. */
    private static final long SCAN_PERIOD_MS = 31_000;
    /** A scan can miss an AP that is there, and ranging needs no fresh one. */
    private static final long FORGET_MS = 5 * 60_000;
    /** Android gives up on a request after 5 s. */
    private static final long ANSWER_TIMEOUT_MS = 6000;
    /** By {@code ScanResult.CHANNEL_WIDTH_*}. The fifth is 80 + 80. */
    private static final int[] BANDWIDTHS_MHZ = {20, 40, 80, 160, 160, 320};

    private final Context context;
    private final Map<String, ScanResult> scanned = new HashMap<>();
    private final Map<String, Long> seenMs = new HashMap<>();
    private long scanDueMs;

    RttRadio(Context context) {
        this.context = context;
    }

    @Override
    public long nowMs() {
        return SystemClock.elapsedRealtime();
    }

    @Override
    public int maxPeers() {
        return RangingRequest.getMaxPeers();
    }

    @Override
    @SuppressWarnings("deprecation") // startScan has no successor, nor SSID before Android 13
    public List<AccessPoint> accessPoints() throws Unavailable {
        checkReady();
        WifiManager wifi = context.getSystemService(WifiManager.class);
        try {
            if (nowMs() >= scanDueMs) {
                wifi.startScan();
                scanDueMs = nowMs() + SCAN_PERIOD_MS;
            }
            for (ScanResult result : wifi.getScanResults()) {
                scanned.put(result.BSSID, result);
                seenMs.put(result.BSSID, nowMs());
            }
        } catch (SecurityException e) {
            throw new Unavailable("Android refuses to scan: " + e.getMessage());
        }
        List<AccessPoint> found = new ArrayList<>();
        for (Iterator<ScanResult> all = scanned.values().iterator(); all.hasNext(); ) {
            ScanResult result = all.next();
            boolean advertises = advertisesFtm(result);
            if (nowMs() - seenMs.get(result.BSSID) > FORGET_MS) {
                seenMs.remove(result.BSSID);
                all.remove();
            } else if (advertises || Build.VERSION.SDK_INT >= 33) {
                String name = result.SSID == null ? "" : result.SSID;
                found.add(new AccessPoint(
                        result.BSSID, name, result.frequency, result.level, advertises));
            }
        }
        return found;
    }

    @Override
    public List<Range> range(List<AccessPoint> peers) throws Unavailable, InterruptedException {
        checkReady();
        Answer answer = new Answer();
        try {
            RangingRequest.Builder request = new RangingRequest.Builder();
            for (AccessPoint peer : peers) {
                add(scanned.get(peer.bssid), request);
            }
            context.getSystemService(WifiRttManager.class)
                    .startRanging(request.build(), answer, answer);
        } catch (SecurityException e) {
            throw new Unavailable("Android refuses to range: " + e.getMessage());
        } catch (IllegalArgumentException e) {
            return new ArrayList<>(); // an AP that Android cannot describe fails like any other
        }
        List<Range> ranges = new ArrayList<>();
        if (answer.came.await(ANSWER_TIMEOUT_MS, TimeUnit.MILLISECONDS)) {
            for (RangingResult result : answer.results) {
                ranges.add(toRange(result));
            }
        }
        return ranges;
    }

    private void checkReady() throws Unavailable {
        List<String> obstacles = Readiness.obstacles(context);
        if (!obstacles.isEmpty()) {
            throw new Unavailable(obstacles.get(0));
        }
    }

    private static boolean advertisesFtm(ScanResult result) {
        return result.is80211mcResponder()
                || (Build.VERSION.SDK_INT >= 35 && result.is80211azNtbResponder());
    }

    /** Many APs answer FTM without advertising it. Left alone, Android ranges those one-sided. */
    private static void add(ScanResult result, RangingRequest.Builder request) {
        if (Build.VERSION.SDK_INT >= 33 && !advertisesFtm(result)) {
            ResponderConfig found = ResponderConfig.fromScanResult(result);
            request.addResponder(new ResponderConfig.Builder()
                    .setMacAddress(found.getMacAddress())
                    .setFrequencyMhz(found.getFrequencyMhz())
                    .setCenterFreq0Mhz(found.getCenterFreq0Mhz())
                    .setCenterFreq1Mhz(found.getCenterFreq1Mhz())
                    .setChannelWidth(found.getChannelWidth())
                    .setPreamble(found.getPreamble())
                    .set80211mcSupported(true)
                    .build());
        } else {
            request.addAccessPoint(result);
        }
    }

    private Range toRange(RangingResult result) {
        Range range = new Range(String.valueOf(result.getMacAddress()), result.getStatus());
        if (range.status != RangingResult.STATUS_SUCCESS) {
            return range; // every other getter would throw
        }
        range.timestampMs = result.getRangingTimestampMillis();
        range.distanceMm = result.getDistanceMm();
        range.stdMm = result.getDistanceStdDevMm();
        range.rssiDbm = result.getRssi();
        range.attempted = result.getNumAttemptedMeasurements();
        range.successful = result.getNumSuccessfulMeasurements();
        if (Build.VERSION.SDK_INT >= 31) {
            range.twoSided = result.is80211mcMeasurement()
                    || (Build.VERSION.SDK_INT >= 35 && result.is80211azNtbMeasurement());
        }
        if (Build.VERSION.SDK_INT >= 34) {
            range.frequencyMhz = Math.max(result.getMeasurementChannelFrequencyMHz(), 0);
            int width = result.getMeasurementBandwidth();
            range.bandwidthMhz =
                    0 <= width && width < BANDWIDTHS_MHZ.length ? BANDWIDTHS_MHZ[width] : 0;
        }
        return range;
    }

    /** One request's results, taken on whichever thread brings them. */
    private static final class Answer extends RangingResultCallback implements Executor {
        final CountDownLatch came = new CountDownLatch(1);
        List<RangingResult> results = new ArrayList<>();

        @Override
        public void execute(Runnable callback) {
            callback.run();
        }

        @Override
        public void onRangingResults(List<RangingResult> given) {
            results = given;
            came.countDown();
        }

        @Override
        public void onRangingFailure(int code) {
            came.countDown();
        }
    }
}

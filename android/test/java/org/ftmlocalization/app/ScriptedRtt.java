package org.ftmlocalization.app;

import android.net.wifi.ScanResult;
import android.net.wifi.rtt.RangingRequest;
import android.net.wifi.rtt.RangingResult;
import android.net.wifi.rtt.RangingResultCallback;
import android.net.wifi.rtt.ResponderConfig;
import android.net.wifi.rtt.WifiRttManager;
import android.os.Build;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import org.robolectric.annotation.Implementation;
import org.robolectric.annotation.Implements;
import org.robolectric.shadows.ShadowScanResult;
import org.robolectric.util.ReflectionHelpers;
import org.robolectric.util.ReflectionHelpers.ClassParameter;

/**
 * Answers each peer of a request, as Robolectric's own shadow does not. The fifth octet of a BSSID
 * is its range in metres.
 */
@Implements(WifiRttManager.class)
public class ScriptedRtt {
    static final String SILENT = "02:00:00:00:ff:00";
    static volatile boolean available;

    @SuppressWarnings("deprecation") // ScanResult.Builder is newer than the oldest Android tested
    static ScanResult accessPoint(String bssid, String name, boolean advertises) {
        return ShadowScanResult.newInstance(name, bssid, "", -60, 5180, advertises);
    }

    @Implementation
    protected boolean isAvailable() {
        return available;
    }

    @Implementation
    protected void startRanging(
            RangingRequest request, Executor executor, RangingResultCallback callback) {
        List<RangingResult> results = new ArrayList<>();
        for (ResponderConfig peer : request.mRttPeers) {
            int status = peer.macAddress.toString().equals(SILENT) ? 1 : 0;
            int distanceMm = 1000 * peer.macAddress.toByteArray()[4];
            results.add(result(peer, status, distanceMm));
        }
        executor.execute(() -> callback.onRangingResults(results));
    }

    /** Its stamp is from the wrong clock, as some vendors' are. */
    private static RangingResult result(ResponderConfig peer, int status, int distanceMm) {
        long stampMs = System.nanoTime();
        if (Build.VERSION.SDK_INT >= 35) {
            return new RangingResult.Builder()
                    .setMacAddress(peer.macAddress)
                    .setStatus(status)
                    .setDistanceMm(distanceMm)
                    .setRangingTimestampMillis(stampMs)
                    .set80211mcMeasurement(peer.supports80211mc)
                    .build();
        }
        Class<?>[] types = {
            int.class, peer.macAddress.getClass(), int.class, int.class, int.class, int.class,
            int.class, byte[].class, byte[].class, long.class,
        };
        Object[] values = {status, peer.macAddress, distanceMm, 0, -60, 8, 7, null, null, stampMs};
        return ReflectionHelpers.callConstructor(
                RangingResult.class, ClassParameter.fromComponentLists(types, values));
    }
}

package org.ftmlocalization.app;

import android.Manifest;
import android.content.Context;
import android.content.pm.PackageManager;
import android.location.LocationManager;
import android.net.wifi.rtt.WifiRttManager;
import android.os.Build;
import java.util.ArrayList;
import java.util.List;

/** What the phone lacks, in the user's words. */
final class Readiness {
    private Readiness() {}

    /** Those that are not yet granted. */
    static String[] permissionsToAsk(Context context, boolean withSteps) {
        List<String> wanted = new ArrayList<>();
        if (Build.VERSION.SDK_INT >= 29 && withSteps) {
            wanted.add(Manifest.permission.ACTIVITY_RECOGNITION);
        }
        if (Build.VERSION.SDK_INT >= 33) {
            wanted.add(Manifest.permission.NEARBY_WIFI_DEVICES);
            wanted.add(Manifest.permission.POST_NOTIFICATIONS);
        }
        List<String> missing = new ArrayList<>();
        for (String permission : wanted) {
            if (!has(context, permission)) {
                missing.add(permission);
            }
        }
        if (!has(context, Manifest.permission.ACCESS_FINE_LOCATION)) {
            // Android 12 ignores a request for the precise one alone.
            missing.add(Manifest.permission.ACCESS_COARSE_LOCATION);
            missing.add(Manifest.permission.ACCESS_FINE_LOCATION);
        }
        return missing.toArray(new String[0]);
    }

    static boolean supportsRtt(Context context) {
        return context.getPackageManager().hasSystemFeature(PackageManager.FEATURE_WIFI_RTT);
    }

    /** The permissions without which there is no ranging. */
    static List<String> deniedPermissions(Context context) {
        List<String> denied = new ArrayList<>();
        if (!has(context, Manifest.permission.ACCESS_FINE_LOCATION)) {
            denied.add("The app needs the permission for precise location.");
        }
        if (Build.VERSION.SDK_INT >= 33 && !has(context, Manifest.permission.NEARBY_WIFI_DEVICES)) {
            denied.add("The app needs the permission for nearby devices.");
        }
        return denied;
    }

    /** Everything that keeps the phone from ranging now. */
    static List<String> obstacles(Context context) {
        List<String> obstacles = new ArrayList<>();
        if (!supportsRtt(context)) {
            obstacles.add("This phone does not support Wi-Fi RTT, so it cannot range.");
            return obstacles;
        }
        obstacles.addAll(deniedPermissions(context));
        if (!context.getSystemService(LocationManager.class).isLocationEnabled()) {
            obstacles.add("Location is off. Switch it on in the quick settings.");
        } else if (!context.getSystemService(WifiRttManager.class).isAvailable()) {
            obstacles.add(
                    "Ranging is unavailable: Wi-Fi is off, a hotspot is on, or the phone dozes.");
        }
        return obstacles;
    }

    /** Why there will be no steps, or nothing. */
    static String stepObstacle(Context context) {
        if (!Sensors.canCountSteps(context)) {
            return "No steps: this phone has no step detector or no gyroscope.";
        }
        if (Build.VERSION.SDK_INT >= 29
                && !has(context, Manifest.permission.ACTIVITY_RECOGNITION)) {
            return "Steps need the permission for physical activity.";
        }
        return "";
    }

    private static boolean has(Context context, String permission) {
        return context.checkSelfPermission(permission) == PackageManager.PERMISSION_GRANTED;
    }
}

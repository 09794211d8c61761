package org.ftmlocalization.app;

import android.content.Context;
import android.content.SharedPreferences;
import android.os.Build;
import java.util.UUID;
import org.ftmlocalization.app.core.Route;

/** What the user has chosen, kept in the app's private storage. */
final class Choices {
    enum Destination { FILE, USB, PAIRED }

    private final SharedPreferences stored;

    Choices(Context context) {
        stored = context.getSharedPreferences("choices", Context.MODE_PRIVATE);
        if (device().isEmpty()) {
            // Two phones of one model must not share a name.
            String suffix = UUID.randomUUID().toString().substring(0, 4);
            setDevice(Build.MODEL.replaceAll("\\W+", "_") + "_" + suffix);
        }
    }

    String device() {
        return stored.getString("device", "");
    }

    void setDevice(String name) {
        stored.edit().putString("device", name.trim()).apply();
    }

    boolean withSteps() {
        return stored.getBoolean("steps", true);
    }

    void setWithSteps(boolean withSteps) {
        stored.edit().putBoolean("steps", withSteps).apply();
    }

    Destination destination() {
        return Destination.valueOf(stored.getString("destination", Destination.FILE.name()));
    }

    void setDestination(Destination destination) {
        stored.edit().putString("destination", destination.name()).apply();
    }

    /** Null until the phone is paired. */
    Route pairedRoute() {
        return Route.paired(stored.getString("link", ""));
    }

    void pair(String link) {
        stored.edit().putString("link", link).apply();
        setDestination(Destination.PAIRED);
    }

    /** Null if walks only go to a file. */
    Route route() {
        if (destination() == Destination.FILE) {
            return null;
        }
        return destination() == Destination.USB ? Route.usb(Route.DEFAULT_PORT) : pairedRoute();
    }
}

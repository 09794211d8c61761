package org.ftmlocalization.app;

import android.app.Notification;
import android.app.NotificationChannel;
import android.app.NotificationManager;
import android.app.PendingIntent;
import android.app.Service;
import android.content.Intent;
import android.os.Handler;
import android.os.IBinder;
import android.os.Looper;
import android.os.PowerManager;
import org.ftmlocalization.app.core.Walk;

/** Keeps a walk going with the screen off. Only a foreground service may range freely. */
public final class RangingService extends Service implements Runnable {
    private static final String CHANNEL = "ranging";
    private static final long WATCH_MS = 200;

    /** The walk under way, or the last one. Only the main thread uses this. */
    static Walk walk;

    private final Handler handler = new Handler(Looper.getMainLooper());
    private Sensors sensors;
    private PowerManager.WakeLock wakeLock;

    static boolean isWalking() {
        return walk != null && !walk.isOver();
    }

    @Override
    public int onStartCommand(Intent intent, int flags, int startId) {
        startForeground(1, notification());
        if (!isWalking()) {
            release();
            begin(new Choices(this));
        }
        // Restarted in the background, it would be denied location.
        return START_NOT_STICKY;
    }

    private void begin(Choices choices) {
        walk = new Walk(
                choices.device(),
                new RttRadio(this),
                choices.route(),
                SavedWalks.newFile(this),
                Walk.ROUND_MS);
        // Sensors stop while the processor sleeps.
        wakeLock = getSystemService(PowerManager.class)
                .newWakeLock(PowerManager.PARTIAL_WAKE_LOCK, "ftm:walk");
        wakeLock.acquire();
        sensors = new Sensors(this, walk.lines);
        sensors.start(choices.withSteps() && Readiness.stepObstacle(this).isEmpty());
        walk.start();
        handler.post(this);
    }

    /** Ends the service once the walk has handed over its last lines. */
    @Override
    public void run() {
        if (isWalking()) {
            handler.postDelayed(this, WATCH_MS);
        } else {
            stopSelf();
        }
    }

    @Override
    public void onDestroy() {
        release();
    }

    private void release() {
        handler.removeCallbacks(this);
        if (sensors != null) {
            walk.stop();
            sensors.stop();
            wakeLock.release();
            sensors = null;
        }
    }

    private Notification notification() {
        getSystemService(NotificationManager.class).createNotificationChannel(
                new NotificationChannel(CHANNEL, "Ranging", NotificationManager.IMPORTANCE_LOW));
        Intent screen = new Intent(this, MainActivity.class);
        return new Notification.Builder(this, CHANNEL)
                .setSmallIcon(getApplicationInfo().icon)
                .setContentTitle("Ranging to Wi-Fi access points")
                .setContentText("Open the app to stop.")
                .setContentIntent(
                        PendingIntent.getActivity(this, 0, screen, PendingIntent.FLAG_IMMUTABLE))
                .setOngoing(true)
                .build();
    }

    @Override
    public IBinder onBind(Intent intent) {
        return null;
    }
}

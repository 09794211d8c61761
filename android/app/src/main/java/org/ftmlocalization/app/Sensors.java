package org.ftmlocalization.app;

import android.content.Context;
import android.hardware.Sensor;
import android.hardware.SensorEvent;
import android.hardware.SensorEventListener;
import android.hardware.SensorManager;
import android.os.SystemClock;
import org.ftmlocalization.app.core.LineWriter;

/** Hands footfalls, attitude and pressure to a walk. */
final class Sensors implements SensorEventListener {
    private static final int ATTITUDE_PERIOD_US = 20_000, PRESSURE_PERIOD_US = 200_000;
    /** An event that seems older is stamped by some other clock. */
    private static final long MAX_DELAY_MS = 10_000;

    private final SensorManager manager;
    private final LineWriter lines;

    Sensors(Context context, LineWriter lines) {
        manager = context.getSystemService(SensorManager.class);
        this.lines = lines;
    }

    static boolean canCountSteps(Context context) {
        SensorManager manager = context.getSystemService(SensorManager.class);
        return manager.getDefaultSensor(Sensor.TYPE_STEP_DETECTOR) != null
                && manager.getDefaultSensor(Sensor.TYPE_GAME_ROTATION_VECTOR) != null;
    }

    void start(boolean withSteps) {
        listen(Sensor.TYPE_PRESSURE, PRESSURE_PERIOD_US);
        if (withSteps) {
            // This attitude ignores the compass, which steel and wiring lead astray indoors.
            listen(Sensor.TYPE_GAME_ROTATION_VECTOR, ATTITUDE_PERIOD_US);
            listen(Sensor.TYPE_STEP_DETECTOR, SensorManager.SENSOR_DELAY_NORMAL);
        }
    }

    void stop() {
        manager.unregisterListener(this);
    }

    private void listen(int type, int periodUs) {
        Sensor sensor = manager.getDefaultSensor(type);
        if (sensor != null) {
            manager.registerListener(this, sensor, periodUs);
        }
    }

    @Override
    public void onSensorChanged(SensorEvent event) {
        long stampMs = event.timestamp / 1_000_000, nowMs = SystemClock.elapsedRealtime();
        if (stampMs > nowMs || stampMs < nowMs - MAX_DELAY_MS) {
            stampMs = nowMs;
        }
        if (event.sensor.getType() == Sensor.TYPE_PRESSURE) {
            lines.setPressure(event.values[0]);
        } else if (event.sensor.getType() == Sensor.TYPE_STEP_DETECTOR) {
            lines.addFootfall(stampMs);
        } else {
            float[] q = new float[4];
            SensorManager.getQuaternionFromVector(q, event.values);
            lines.addAttitude(stampMs, new double[] {q[0], q[1], q[2], q[3]});
        }
    }

    @Override
    public void onAccuracyChanged(Sensor sensor, int accuracy) {}
}

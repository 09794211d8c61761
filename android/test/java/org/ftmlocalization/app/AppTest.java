package org.ftmlocalization.app;

import static android.Manifest.permission.ACCESS_COARSE_LOCATION;
import static android.Manifest.permission.ACCESS_FINE_LOCATION;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.app.AlertDialog;
import android.app.Application;
import android.content.Intent;
import android.content.pm.PackageManager;
import android.graphics.Bitmap;
import android.graphics.Canvas;
import android.hardware.Sensor;
import android.hardware.SensorManager;
import android.location.LocationManager;
import android.net.Uri;
import android.net.wifi.WifiManager;
import android.os.Build;
import android.os.Looper;
import android.os.SystemClock;
import android.view.View;
import android.widget.TextView;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.time.Duration;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.ftmlocalization.app.core.RouteTest;
import org.junit.After;
import org.junit.Before;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.Robolectric;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.android.controller.ServiceController;
import org.robolectric.annotation.Config;
import org.robolectric.annotation.GraphicsMode;
import org.robolectric.shadows.SensorBuilder;
import org.robolectric.shadows.SensorEventBuilder;
import org.robolectric.shadows.ShadowAlertDialog;
import org.robolectric.shadows.ShadowLooper;
import org.robolectric.shadows.ShadowPowerManager;

/** The activity and the service, with the APK's manifest, on the oldest and newest Android. */
@RunWith(RobolectricTestRunner.class)
@Config(sdk = {28, 35}, qualifiers = "w360dp-h720dp-xhdpi", shadows = ScriptedRtt.class)
@GraphicsMode(GraphicsMode.Mode.NATIVE)
public class AppTest {
    private final Application app = RuntimeEnvironment.getApplication();
    private final SensorManager sensors = app.getSystemService(SensorManager.class);
    private MainActivity activity;
    private Screen screen;

    @Before
    public void bePhoneWithRtt() {
        RangingService.walk = null;
        ScriptedRtt.available = true;
        shadowOf(app.getPackageManager()).setSystemFeature(PackageManager.FEATURE_WIFI_RTT, true);
        shadowOf(app.getSystemService(LocationManager.class)).setLocationEnabled(true);
        shadowOf(app.getSystemService(WifiManager.class)).setScanResults(List.of());
        for (int type : new int[] {
            Sensor.TYPE_STEP_DETECTOR, Sensor.TYPE_GAME_ROTATION_VECTOR, Sensor.TYPE_PRESSURE
        }) {
            shadowOf(sensors).addSensor(SensorBuilder.newBuilder().setType(type).build());
        }
    }

    @After
    public void stop() throws Exception {
        if (RangingService.walk != null) {
            RangingService.walk.stop();
            until(RangingService.walk::isOver);
        }
    }

    private void open(String link) {
        Intent intent = new Intent(app, MainActivity.class);
        intent.setData(link == null ? null : Uri.parse(link));
        activity = Robolectric.buildActivity(MainActivity.class, intent).setup().get();
        screen = activity.screen;
    }

    /** Taps Start, and answers Android's question. */
    private String[] startGranting(boolean granted) {
        screen.startStop.performClick();
        String[] asked = shadowOf(activity).getLastRequestedPermission().requestedPermissions;
        if (granted) {
            shadowOf(app).grantPermissions(asked);
        }
        activity.onRequestPermissionsResult(0, asked, new int[asked.length]);
        return asked;
    }

    private ServiceController<RangingService> startWalk() {
        open(null);
        startGranting(true);
        Intent started = shadowOf(app).getNextStartedService();
        return Robolectric.buildService(RangingService.class, started).create().startCommand(0, 1);
    }

    /** The walk's thread keeps real time, and the screen Robolectric's. */
    private static void until(BooleanSupplier condition) throws InterruptedException {
        for (int polls = 0; !condition.getAsBoolean(); polls++) {
            assertTrue("still waiting", polls < 1500);
            shadowOf(Looper.getMainLooper()).idleFor(Duration.ofMillis(100));
            Thread.sleep(20);
        }
    }

    private static void untilShown(TextView view, String text) throws InterruptedException {
        until(() -> view.isShown() && view.getText().toString().contains(text));
    }

    private void sense(int type, float... values) {
        Sensor sensor = sensors.getDefaultSensor(type);
        shadowOf(sensors).sendSensorEventToListeners(
                SensorEventBuilder.newBuilder(sensor, values)
                        .setTimestamp(SystemClock.elapsedRealtimeNanos())
                        .build(),
                sensor);
    }

    private void photograph(String name) throws Exception {
        View view = activity.getWindow().getDecorView();
        Bitmap picture =
                Bitmap.createBitmap(view.getWidth(), view.getHeight(), Bitmap.Config.ARGB_8888);
        view.draw(new Canvas(picture));
        String path = "build/screen_" + name + "_" + Build.VERSION.SDK_INT + ".png";
        try (OutputStream file = new FileOutputStream(path)) {
            picture.compress(Bitmap.CompressFormat.PNG, 100, file);
        }
    }

    @Test
    public void deniedPermissionsAreNamedAndNothingStarts() throws Exception {
        open(null);
        List<String> asked = List.of(startGranting(false));
        assertTrue(asked.containsAll(List.of(ACCESS_COARSE_LOCATION, ACCESS_FINE_LOCATION)));
        String[] declared = app.getPackageManager()
                .getPackageInfo(app.getPackageName(), PackageManager.GET_PERMISSIONS)
                .requestedPermissions;
        assertTrue(List.of(declared).containsAll(asked));
        untilShown(screen.settings, "permissions");
        untilShown(screen.missing, "precise location");
        String missing = screen.missing.getText().toString();
        assertEquals(Build.VERSION.SDK_INT >= 33, missing.contains("nearby"));
        assertNull(shadowOf(app).getNextStartedService());
        photograph("denied");
    }

    @Test
    public void aPhoneWithoutRttIsToldSo() throws Exception {
        shadowOf(app.getPackageManager()).setSystemFeature(PackageManager.FEATURE_WIFI_RTT, false);
        open(null);
        untilShown(screen.missing, "does not support Wi-Fi RTT");
        assertFalse(screen.startStop.isEnabled());
    }

    @Test
    public void noResponderNoLocationAndDozeAreEachNamed() throws Exception {
        startWalk();
        untilShown(screen.table, "No AP in reach answers FTM");
        ScriptedRtt.available = false;
        untilShown(screen.missing, "dozes");
        shadowOf(app.getSystemService(LocationManager.class)).setLocationEnabled(false);
        untilShown(screen.missing, "Location is off");
    }

    @Test
    public void aWalkIsShownRecordedAndShared() throws Exception {
        shadowOf(app.getSystemService(WifiManager.class)).setScanResults(List.of(
                ScriptedRtt.accessPoint("02:00:00:00:07:00", "warehouse", true),
                ScriptedRtt.accessPoint("02:00:00:00:0c:00", "warehouse", true),
                ScriptedRtt.accessPoint("02:00:00:00:03:00", "unadvertised", false),
                ScriptedRtt.accessPoint(ScriptedRtt.SILENT, "canteen", true)));
        ServiceController<RangingService> service = startWalk();
        assertNotNull(shadowOf(service.get()).getLastForegroundNotification());
        assertTrue(ShadowPowerManager.getLatestWakeLock().isHeld());
        sense(Sensor.TYPE_PRESSURE, 1001.25f);
        sense(Sensor.TYPE_GAME_ROTATION_VECTOR, 0, 0, 0, 1);
        sense(Sensor.TYPE_STEP_DETECTOR, 1);
        untilShown(screen.table, "7.0 m  02:00:00:00:07:00  warehouse");
        String table = screen.table.getText().toString();
        assertTrue(table, table.contains("silent  " + ScriptedRtt.SILENT));
        assertEquals(table, Build.VERSION.SDK_INT >= 33, table.contains("3.0 m"));
        until(() -> RangingService.walk.ranges() > 6);
        photograph("walking");

        screen.startStop.performClick();
        until(shadowOf(service.get())::isStoppedBySelf);
        service.destroy();
        assertFalse(ShadowPowerManager.getLatestWakeLock().isHeld());
        assertEquals(List.of(), shadowOf(sensors).getListeners());
        File file = SavedWalks.list(app)[0];
        String text = Files.readString(file.toPath());
        for (String part : List.of("\"distance_mm\":7000", "heading_rad", "1001.25")) {
            assertTrue(text, text.contains(part));
        }

        Dialogs.listWalks(activity);
        shadowOf(ShadowAlertDialog.getLatestAlertDialog()).clickOnItem(0);
        answer(AlertDialog.BUTTON_POSITIVE);
        Uri shared = shadowOf(app).getNextStartedActivity().getClipData().getItemAt(0).getUri();
        Robolectric.setupContentProvider(SavedWalks.class);
        assertArrayEquals(
                Files.readAllBytes(file.toPath()),
                app.getContentResolver().openInputStream(shared).readAllBytes());
        Uri other = Uri.parse("content://" + shared.getAuthority() + "/..%2Fshared_prefs");
        assertThrows(
                FileNotFoundException.class, () -> app.getContentResolver().openInputStream(other));
    }

    @Test
    public void aLinkOpensTheAppAndPairsOnlyIfTheUserAgrees() throws Exception {
        Intent view = new Intent(Intent.ACTION_VIEW, Uri.parse(RouteTest.LINK))
                .addCategory(Intent.CATEGORY_BROWSABLE);
        assertEquals(1, app.getPackageManager().queryIntentActivities(view, 0).size());
        open(RouteTest.LINK);
        answer(AlertDialog.BUTTON_NEGATIVE);
        assertNull(new Choices(app).route());
        activity.onNewIntent(view);
        answer(AlertDialog.BUTTON_POSITIVE);
        assertEquals("robot.local", new Choices(app).route().hosts.get(0));
        untilShown(screen.destinations.get(Choices.Destination.PAIRED), "Send to robot.local");
    }

    private static void answer(int button) {
        ShadowAlertDialog.getLatestAlertDialog().getButton(button).performClick();
        ShadowLooper.idleMainLooper();
    }
}

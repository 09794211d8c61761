package org.ftmlocalization.app;

import android.app.Activity;
import android.content.Intent;
import android.net.Uri;
import android.os.Bundle;
import android.os.Handler;
import android.os.Looper;
import android.provider.Settings;
import android.view.View;
import java.util.ArrayList;
import java.util.List;
import org.ftmlocalization.app.Choices.Destination;
import org.ftmlocalization.app.core.Walk;

/** What the buttons do. {@link Screen} has how they look. */
public final class MainActivity extends Activity implements View.OnClickListener, Runnable {
    private static final long REFRESH_MS = 300;

    private final Handler handler = new Handler(Looper.getMainLooper());
    private Choices choices;
    private boolean wasDenied;
    Screen screen;

    @Override
    protected void onCreate(Bundle state) {
        super.onCreate(state);
        choices = new Choices(this);
        screen = new Screen(this, this);
        screen.device.setText(choices.device());
        setContentView(screen.root);
        int fromHistory = getIntent().getFlags() & Intent.FLAG_ACTIVITY_LAUNCHED_FROM_HISTORY;
        if (state == null && fromHistory == 0) {
            onNewIntent(getIntent());
        }
    }

    @Override
    protected void onNewIntent(Intent intent) {
        if (intent.getData() != null) {
            Dialogs.confirmPairing(this, choices, intent.getDataString());
        }
    }

    @Override
    protected void onResume() {
        super.onResume();
        run();
    }

    @Override
    protected void onPause() {
        super.onPause();
        handler.removeCallbacks(this);
        saveDevice();
    }

    /** Refreshes the screen for as long as it shows. */
    @Override
    public void run() {
        Walk walk = RangingService.walk;
        List<String> missing = new ArrayList<>(Readiness.obstacles(this));
        if (walk != null && !walk.fault().isEmpty() && !missing.contains(walk.fault())) {
            missing.add(walk.fault());
        }
        if (choices.withSteps() && !Readiness.stepObstacle(this).isEmpty()) {
            missing.add(Readiness.stepObstacle(this));
        }
        screen.showMissing(missing, wasDenied && !missing.isEmpty());
        screen.showChoices(choices, RangingService.isWalking());
        screen.startStop.setEnabled(Readiness.supportsRtt(this));
        if (walk != null) {
            screen.showWalk(walk);
        }
        handler.postDelayed(this, REFRESH_MS);
    }

    @Override
    public void onClick(View view) {
        if (view == screen.startStop) {
            startOrStop();
        } else if (view == screen.steps) {
            choices.setWithSteps(screen.steps.isChecked());
        } else if (view == screen.walks) {
            Dialogs.listWalks(this);
        } else if (view == screen.settings) {
            Uri app = Uri.fromParts("package", getPackageName(), null);
            startActivity(new Intent(Settings.ACTION_APPLICATION_DETAILS_SETTINGS, app));
        } else if (view == screen.pair
                || (view.getTag() == Destination.PAIRED && choices.pairedRoute() == null)) {
            Dialogs.askForLink(this, choices);
        } else {
            choices.setDestination((Destination) view.getTag());
        }
    }

    private void startOrStop() {
        String[] permissions = Readiness.permissionsToAsk(this, choices.withSteps());
        if (RangingService.isWalking()) {
            RangingService.walk.stop();
        } else if (permissions.length > 0) {
            requestPermissions(permissions, 0);
        } else {
            start();
        }
    }

    @Override
    public void onRequestPermissionsResult(int request, String[] permissions, int[] results) {
        // After two refusals Android no longer asks, and only its settings can grant one.
        wasDenied = Readiness.permissionsToAsk(this, choices.withSteps()).length > 0;
        if (Readiness.deniedPermissions(this).isEmpty()) {
            start();
        }
    }

    private void start() {
        saveDevice();
        startForegroundService(new Intent(this, RangingService.class));
    }

    private void saveDevice() {
        String name = screen.device.getText().toString();
        if (!name.trim().isEmpty()) {
            choices.setDevice(name);
        }
    }
}

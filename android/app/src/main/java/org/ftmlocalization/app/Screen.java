package org.ftmlocalization.app;

import android.content.Context;
import android.graphics.Color;
import android.graphics.Typeface;
import android.os.Build;
import android.text.InputFilter;
import android.view.View;
import android.widget.Button;
import android.widget.CheckBox;
import android.widget.EditText;
import android.widget.LinearLayout;
import android.widget.RadioButton;
import android.widget.ScrollView;
import android.widget.TextView;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.ftmlocalization.app.Choices.Destination;
import org.ftmlocalization.app.core.AccessPoint;
import org.ftmlocalization.app.core.Responders;
import org.ftmlocalization.app.core.Route;
import org.ftmlocalization.app.core.Walk;

/** The app's one screen. */
final class Screen {
    private static final int MARGIN_DP = 16, MAX_NAME_CHARS = 64, WARNING_COLOR = 0xffb3261e;

    final ScrollView root;
    final EditText device;
    final CheckBox steps;
    final Button startStop, pair, walks, settings;
    final TextView missing, state, table;
    final Map<Destination, RadioButton> destinations = new EnumMap<>(Destination.class);
    private final LinearLayout column;
    private final View.OnClickListener listener;
    private final int marginPx;

    Screen(Context context, View.OnClickListener listener) {
        this.listener = listener;
        marginPx = Math.round(MARGIN_DP * context.getResources().getDisplayMetrics().density);
        column = new LinearLayout(context);
        column.setOrientation(LinearLayout.VERTICAL);
        column.setPadding(marginPx, 0, marginPx, marginPx);
        column.setFocusableInTouchMode(true); // or the keyboard would open at once
        root = new ScrollView(context);
        root.setFitsSystemWindows(true);
        root.addView(column);

        paragraph("This phone's name");
        device = new EditText(context);
        device.setSingleLine();
        device.setFilters(new InputFilter[] {new InputFilter.LengthFilter(MAX_NAME_CHARS)});
        column.addView(device);
        for (Destination destination : Destination.values()) {
            destinations.put(destination, button(column, new RadioButton(context), ""));
            destinations.get(destination).setTag(destination);
        }
        destinations.get(Destination.FILE).setText("Record to a file");
        destinations.get(Destination.USB).setText("Send over USB");
        steps = button(column, new CheckBox(context), "I walk with the phone: send my steps");
        LinearLayout row = new LinearLayout(context);
        column.addView(row);
        startStop = button(row, new Button(context), "Start");
        pair = button(row, new Button(context), "Pair");
        walks = button(row, new Button(context), "Saved walks");
        missing = paragraph("");
        missing.setTextColor(WARNING_COLOR);
        settings = button(column, new Button(context), "Open the app's permissions");
        state = paragraph("");
        table = paragraph("");
        table.setTypeface(Typeface.MONOSPACE);
    }

    void showMissing(List<String> reasons, boolean offerSettings) {
        missing.setText(String.join("\n", reasons));
        missing.setVisibility(reasons.isEmpty() ? View.GONE : View.VISIBLE);
        settings.setVisibility(offerSettings ? View.VISIBLE : View.GONE);
    }

    void showChoices(Choices choices, boolean isWalking) {
        Route paired = choices.pairedRoute();
        String hosts = paired == null ? "a paired driver" : String.join(" or ", paired.hosts);
        destinations.get(Destination.PAIRED).setText("Send to " + hosts);
        for (RadioButton button : destinations.values()) {
            button.setChecked(button.getTag() == choices.destination());
            button.setEnabled(!isWalking);
        }
        steps.setChecked(choices.withSteps());
        for (View view : new View[] {device, steps, pair, walks}) {
            view.setEnabled(!isWalking);
        }
        startStop.setText(isWalking ? "Stop" : "Start");
    }

    void showWalk(Walk walk) {
        state.setText(
                walk.state() + "\nRanges: " + walk.ranges() + ". Steps: " + walk.lines.steps());
        StringBuilder text = new StringBuilder();
        for (Responders.Row row : walk.responders.rows()) {
            String range = Double.isNaN(row.rangeM)
                    ? "silent"
                    : String.format(Locale.ROOT, "%.1f m", row.rangeM);
            AccessPoint ap = row.accessPoint;
            text.append(String.format(Locale.ROOT, "%7s  %s  %.10s\n", range, ap.bssid, ap.name));
        }
        if (text.length() == 0) {
            text.append("No AP in reach answers FTM so far. Switch it on in the APs.");
            if (Build.VERSION.SDK_INT < 33) {
                text.append(" Before Android 13, an AP must also advertise it.");
            }
        }
        table.setText(walk.isOver() ? "" : text);
    }

    private TextView paragraph(String text) {
        TextView view = new TextView(column.getContext());
        view.setText(text);
        view.setTextColor(Color.BLACK);
        view.setPadding(0, marginPx, 0, 0);
        column.addView(view);
        return view;
    }

    private <T extends Button> T button(LinearLayout parent, T button, String text) {
        button.setText(text);
        button.setOnClickListener(listener);
        parent.addView(button);
        return button;
    }
}

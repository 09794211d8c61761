package org.ftmlocalization.app;

import android.app.AlertDialog;
import android.content.Context;
import android.content.DialogInterface;
import android.text.format.Formatter;
import android.widget.EditText;
import java.io.File;
import org.ftmlocalization.app.core.Route;

/** The questions that the screen asks. */
final class Dialogs {
    private Dialogs() {}

    static void askForLink(final Context context, final Choices choices) {
        final EditText link = new EditText(context);
        link.setHint("ftm://pair?...");
        new AlertDialog.Builder(context)
                .setTitle("Pair with a driver")
                .setMessage("Run ftm pair on the driver's computer, and point the camera app at "
                        + "its code. Or paste its link here.")
                .setView(link)
                .setNegativeButton("Cancel", null)
                .setPositiveButton("Next", new DialogInterface.OnClickListener() {
                    @Override
                    public void onClick(DialogInterface dialog, int button) {
                        confirmPairing(context, choices, link.getText().toString().trim());
                    }
                })
                .show();
    }

    /** Any web page can open a link, so the user must agree to where positions will go. */
    static void confirmPairing(Context context, final Choices choices, final String link) {
        Route route = Route.paired(link);
        AlertDialog.Builder dialog = new AlertDialog.Builder(context);
        if (route == null) {
            dialog.setMessage("This is not a whole link of ftm pair.")
                    .setPositiveButton("OK", null);
        } else {
            dialog.setTitle("Pair with this driver?")
                    .setMessage("From the next walk on, " + String.join(" or ", route.hosts)
                            + " will learn where this phone is.")
                    .setNegativeButton("Cancel", null)
                    .setPositiveButton("Pair", new DialogInterface.OnClickListener() {
                        @Override
                        public void onClick(DialogInterface dialog, int button) {
                            choices.pair(link);
                        }
                    });
        }
        dialog.show();
    }

    static void listWalks(final Context context) {
        final File[] files = SavedWalks.list(context);
        String[] labels = new String[files.length];
        for (int i = 0; i < files.length; i++) {
            String size = Formatter.formatShortFileSize(context, files[i].length());
            labels[i] = files[i].getName() + ", " + size;
        }
        new AlertDialog.Builder(context)
                .setTitle(files.length == 0 ? "No walk is saved" : "Saved walks")
                .setItems(labels, new DialogInterface.OnClickListener() {
                    @Override
                    public void onClick(DialogInterface dialog, int index) {
                        shareOrDelete(context, files[index]);
                    }
                })
                .setNegativeButton("Close", null)
                .show();
    }

    private static void shareOrDelete(final Context context, final File file) {
        DialogInterface.OnClickListener act = new DialogInterface.OnClickListener() {
            @Override
            public void onClick(DialogInterface dialog, int button) {
                if (button == DialogInterface.BUTTON_POSITIVE) {
                    context.startActivity(SavedWalks.share(context, file));
                } else {
                    file.delete();
                }
            }
        };
        new AlertDialog.Builder(context)
                .setMessage(file.getName())
                .setPositiveButton("Share", act)
                .setNeutralButton("Delete for good", act)
                .setNegativeButton("Cancel", null)
                .show();
    }
}

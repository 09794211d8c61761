package org.ftmlocalization.app;

import android.content.ClipData;
import android.content.ContentProvider;
import android.content.ContentValues;
import android.content.Context;
import android.content.Intent;
import android.database.Cursor;
import android.database.MatrixCursor;
import android.net.Uri;
import android.os.ParcelFileDescriptor;
import android.provider.OpenableColumns;
import java.io.File;
import java.io.FileNotFoundException;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Arrays;
import java.util.Collections;

/** The files of walks. Another app can read one only when the user shares it. */
public final class SavedWalks extends ContentProvider {
    private static final String TYPE = "application/octet-stream";
    private static final String[] COLUMNS = {OpenableColumns.DISPLAY_NAME, OpenableColumns.SIZE};

    static File newFile(Context context) {
        String now = LocalDateTime.now().format(DateTimeFormatter.ofPattern("yyyyMMdd_HHmmss"));
        return new File(folder(context), "walk_" + now + ".jsonl");
    }

    /** The newest first. */
    static File[] list(Context context) {
        File[] files = folder(context).listFiles();
        Arrays.sort(files, Collections.reverseOrder());
        return files;
    }

    static Intent share(Context context, File file) {
        Uri uri = Uri.parse("content://" + context.getPackageName() + ".walks/" + file.getName());
        Intent send = new Intent(Intent.ACTION_SEND)
                .setType(TYPE)
                .putExtra(Intent.EXTRA_STREAM, uri)
                .addFlags(Intent.FLAG_GRANT_READ_URI_PERMISSION);
        send.setClipData(ClipData.newRawUri(file.getName(), uri));
        return Intent.createChooser(send, file.getName());
    }

    private static File folder(Context context) {
        return context.getDir("walks", Context.MODE_PRIVATE);
    }

    private File find(Uri uri) throws FileNotFoundException {
        for (File file : list(getContext())) {
            if (file.getName().equals(uri.getLastPathSegment())) {
                return file;
            }
        }
        throw new FileNotFoundException(uri.toString());
    }

    @Override
    public ParcelFileDescriptor openFile(Uri uri, String mode) throws FileNotFoundException {
        return ParcelFileDescriptor.open(find(uri), ParcelFileDescriptor.MODE_READ_ONLY);
    }

    @Override
    public Cursor query(Uri uri, String[] asked, String where, String[] arguments, String order) {
        try {
            File file = find(uri);
            MatrixCursor cursor = new MatrixCursor(asked == null ? COLUMNS : asked);
            cursor.newRow().add(COLUMNS[0], file.getName()).add(COLUMNS[1], file.length());
            return cursor;
        } catch (FileNotFoundException e) {
            return null;
        }
    }

    @Override
    public String getType(Uri uri) {
        return TYPE;
    }

    @Override
    public boolean onCreate() {
        return true;
    }

    @Override
    public Uri insert(Uri uri, ContentValues values) {
        throw new UnsupportedOperationException("walks are read-only");
    }

    @Override
    public int update(Uri uri, ContentValues values, String where, String[] arguments) {
        throw new UnsupportedOperationException("walks are read-only");
    }

    @Override
    public int delete(Uri uri, String where, String[] arguments) {
        throw new UnsupportedOperationException("walks are read-only");
    }
}

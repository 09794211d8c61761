package org.ftmlocalization.app.core;

import org.json.JSONException;
import org.json.JSONObject;

/** One result, with the fields of docs/phone-protocol.md. A failure has only the first two. */
public final class Range {
    public static final int SUCCESS = 0, FAILED = 1;

    public final String bssid;
    public final int status;
    public long timestampMs;
    public int distanceMm;
    public int stdMm;
    public int rssiDbm;
    public int attempted;
    public int successful;
    public boolean twoSided = true;
    public int frequencyMhz;
    /** 0 where the phone does not say. */
    public int bandwidthMhz;

    public Range(String bssid, int status) {
        this.bssid = bssid;
        this.status = status;
    }

    boolean isUsable() {
        return status == SUCCESS && twoSided;
    }

    JSONObject toJson() throws JSONException {
        JSONObject json = new JSONObject().put("bssid", bssid).put("status", status);
        if (status != SUCCESS) {
            return json;
        }
        return json.put("timestamp_ms", timestampMs)
                .put("distance_mm", distanceMm)
                .put("std_mm", stdMm)
                .put("rssi", rssiDbm)
                .put("attempted", attempted)
                .put("successful", successful)
                .put("two_sided", twoSided)
                .put("frequency_mhz", frequencyMhz)
                .put("bandwidth_mhz", bandwidthMhz);
    }
}

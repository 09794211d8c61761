package org.ftmlocalization.app.core;

/** One BSSID in a scan. */
public final class AccessPoint {
    // An AP numbers its networks in the first octet of its address, or in the last hex digit.
    private static final long FIRST_OCTET = 0xffL << 40, LAST_DIGIT = 0xfL;
    private static final int SAME_RADIO_DB = 6;

    public final String bssid;
    public final String name;
    public final int frequencyMhz;
    public final int rssiDbm;
    public final boolean advertisesFtm;

    public AccessPoint(
            String bssid, String name, int frequencyMhz, int rssiDbm, boolean advertisesFtm) {
        this.bssid = bssid;
        this.name = name;
        this.frequencyMhz = frequencyMhz;
        this.rssiDbm = rssiDbm;
        this.advertisesFtm = advertisesFtm;
    }

    /** Whether the two look like networks of one radio. */
    boolean sharesRadioWith(AccessPoint other) {
        return ((address() ^ other.address()) & ~(FIRST_OCTET | LAST_DIGIT)) == 0
                && frequencyMhz == other.frequencyMhz
                && (name.isEmpty() || !name.equals(other.name))
                && Math.abs(rssiDbm - other.rssiDbm) <= SAME_RADIO_DB;
    }

    private long address() {
        return Long.parseLong(bssid.replace(":", ""), 16);
    }
}

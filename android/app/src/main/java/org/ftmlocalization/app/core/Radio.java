package org.ftmlocalization.app.core;

import java.util.List;

/** The phone's Wi-Fi. One thread calls it, and each call blocks until it has its answer. */
public interface Radio {
    /** The clock of every time in the app: milliseconds since boot. */
    long nowMs();

    /** The most APs that one request can hold. */
    int maxPeers();

    /** The APs in reach that are worth asking, as last scanned. */
    List<AccessPoint> accessPoints() throws Unavailable;

    List<Range> range(List<AccessPoint> peers) throws Unavailable, InterruptedException;

    /** The radio cannot work now. The message tells the user why. */
    final class Unavailable extends Exception {
        private static final long serialVersionUID = 1;

        public Unavailable(String reason) {
            super(reason);
        }
    }
}

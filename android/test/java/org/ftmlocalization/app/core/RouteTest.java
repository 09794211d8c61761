package org.ftmlocalization.app.core;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;

import java.util.List;
import org.junit.Test;

public class RouteTest {
    public static final String LINK =
            "ftm://pair?host=robot.local&host=127.0.0.1&port=5740&secret=a%2Bb&pin="
                    + "A".repeat(43);

    @Test
    public void aLinkIsRead() {
        Route route = Route.paired(LINK);
        assertEquals(List.of("robot.local", "127.0.0.1"), route.hosts);
        assertEquals("a+b", route.secret);
    }

    @Test
    public void noPartOfALinkIsTakenForTheWhole() {
        for (int length = 0; length < LINK.length(); length++) {
            assertNull(Route.paired(LINK.substring(0, length)));
        }
        assertNull(Route.paired(LINK.replace("5740", "65536")));
    }
}

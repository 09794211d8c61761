package org.ftmlocalization.app.core;

import java.io.IOException;
import java.io.UnsupportedEncodingException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URLDecoder;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.TrustManager;
import javax.net.ssl.X509TrustManager;

/** The way to a driver: over USB in the clear, or to a paired one over TLS. */
public final class Route {
    public static final int DEFAULT_PORT = 5740;
    private static final String PREFIX = "ftm://pair?";
    private static final int CONNECT_TIMEOUT_MS = 3000, HANDSHAKE_TIMEOUT_MS = 10_000;
    private static final int PIN_BYTES = 32, MAX_PORT = 65_535;

    public final List<String> hosts;
    public final int port;
    /** Null over USB, like the pin: any app on the phone could be listening there. */
    final String secret;
    private final byte[] pin;

    private Route(List<String> hosts, int port, String secret, byte[] pin) {
        this.hosts = hosts;
        this.port = port;
        this.secret = secret;
        this.pin = pin;
    }

    /** The port that {@code adb reverse} brings to the driver. */
    public static Route usb(int port) {
        return new Route(Collections.singletonList("127.0.0.1"), port, null, null);
    }

    /** Reads a link of {@code ftm pair}, or gives null if it is not a whole one. */
    public static Route paired(String link) {
        if (!link.startsWith(PREFIX)) {
            return null;
        }
        List<String> hosts = new ArrayList<>();
        Map<String, String> fields = new HashMap<>();
        try {
            for (String field : link.substring(PREFIX.length()).split("&")) {
                String[] parts = field.split("=", 2);
                String value = parts.length == 2 ? URLDecoder.decode(parts[1], "UTF-8") : "";
                if (parts[0].equals("host") && value.matches("[\\w.:%-]+")) {
                    hosts.add(value);
                }
                fields.put(parts[0], value);
            }
            int port = Integer.parseInt(fields.getOrDefault("port", ""));
            byte[] pin = Base64.getUrlDecoder().decode(fields.getOrDefault("pin", ""));
            String secret = fields.getOrDefault("secret", "");
            boolean isWhole = !hosts.isEmpty() && !secret.isEmpty() && pin.length == PIN_BYTES;
            return isWhole && 0 < port && port <= MAX_PORT
                    ? new Route(hosts, port, secret, pin)
                    : null;
        } catch (IllegalArgumentException | UnsupportedEncodingException e) {
            return null;
        }
    }

    boolean isPaired() {
        return pin != null;
    }

    /** Connects the socket, which another thread may close, and gives the one to talk on. */
    Socket connect(Socket socket, String host) throws IOException {
        socket.connect(new InetSocketAddress(host, port), CONNECT_TIMEOUT_MS);
        socket.setTcpNoDelay(true);
        socket.setSoTimeout(HANDSHAKE_TIMEOUT_MS);
        if (!isPaired()) {
            return socket;
        }
        try {
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(null, new TrustManager[] {new Pin()}, null);
            SSLSocket tls =
                    (SSLSocket) context.getSocketFactory().createSocket(socket, host, port, true);
            tls.startHandshake();
            return tls;
        } catch (GeneralSecurityException e) {
            throw new SSLException(e);
        }
    }

    /** Trusts the one certificate whose SHA-256 was in the link. */
    private final class Pin implements X509TrustManager {
        @Override
        public void checkServerTrusted(X509Certificate[] chain, String authType)
                throws CertificateException {
            try {
                byte[] digest = MessageDigest.getInstance("SHA-256").digest(chain[0].getEncoded());
                if (MessageDigest.isEqual(digest, pin)) {
                    return;
                }
            } catch (GeneralSecurityException e) {
                throw new CertificateException(e);
            }
            throw new CertificateException("not the paired certificate");
        }

        @Override
        public void checkClientTrusted(X509Certificate[] chain, String authType)
                throws CertificateException {
            throw new CertificateException("the app is no server");
        }

        @Override
        public X509Certificate[] getAcceptedIssuers() {
            return new X509Certificate[0];
        }
    }
}

"""Live sources of scans: phones, radios, growing logs and recordings in play."""

"""From scans and a map to poses."""

"""From scans to a map."""

"""Wi-Fi FTM localization that learns its own access-point map."""

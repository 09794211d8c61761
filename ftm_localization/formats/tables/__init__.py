"""Tables as people and spreadsheets write them, and those that hold poses."""

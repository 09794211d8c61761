"""Sites, walks and faults with known truth."""

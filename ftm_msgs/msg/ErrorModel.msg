# The error of a calibrated range: a mixture of Gaussians on a ladder of delays.

# The knots of sigma_m and shares.
float64[] distance_m
# Direct-path noise at each knot.
float64[] sigma_m
float64[] delay_m
# Row-major, with a row for each knot and a column for each delay.
float64[] shares
# The noise follows (reported / typical deviation) ^ deviation_power.
float64 deviation_power
float64 typical_deviation_m

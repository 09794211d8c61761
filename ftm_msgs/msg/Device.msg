# What the map knows of one phone or robot.

string id
# true range = c0 + c1 raw + c2 raw^2 + ... inside the interval of raw ranges, and linear outside.
float64[] calibration
float64[2] interval_m
# How far the whole curve may still be off.
float64 offset_sigma_m
# Of its direct-path noise, against the site's error model.
float64 noise_scale
# NaN where unknown.
float64 height_m
# False where its ranges contradict the other devices'.
bool trusted
# Of its odometry's noise, against the configured noise.
float64 translation_noise_scale 1.0
float64 rotation_noise_scale 1.0

# For each access point, the excess range and its spread on the cells of a grid that have data.

# Of the map that this layer belongs to.
string map_id
float64 cell_size_m
# The cell that cell_x and cell_y count from. Cell (i, j) starts at (i, j) * cell_size_m.
int64 origin_x
int64 origin_y

# One element for each access point: its BSSID as a number, and how many entries it has. A name that
# is no 48-bit address is 2^52 + (the SHA-256 of its UTF-8) mod 2^52.
uint64[] bssid
uint32[] count

# One element for each entry, in the order of the access points.
uint16[] cell_x
uint16[] cell_y
# Mean of calibrated range - access point offset - true distance.
int16[] excess_cm
# In steps of 5 cm.
uint8[] spread
# The share of ranges that the entry is expected to describe, in 255ths.
uint8[] support
# How unsure the learner's track was in the cell, in steps of 2 cm. Empty where that is unknown.
uint8[] track_sigma

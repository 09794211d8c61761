# One range to one access point. Unknown floats are NaN and unknown integers are 0.

uint8 SUCCESS=0
uint8 FAILED=1
# The access point does not answer FTM requests.
uint8 UNSUPPORTED=2

builtin_interfaces/Time stamp
# A 48-bit address in lower case with colons, or any other short name of a beacon.
string bssid
uint8 status

# As the radio gave it: uncalibrated, and possibly negative.
float64 range_m
# The spread within the burst.
float32 std_m
float32 rssi_dbm
uint16 attempted
uint16 successful
uint16 frequency_mhz
uint16 bandwidth_mhz
# False where the range includes the access point's turnaround time.
bool two_sided true

# The base at this stamp, in the odometry frame.
float64 odom_x
float64 odom_y
float64 odom_yaw

# The base at this stamp, in the map frame, according to another localizer.
float64 reference_x
float64 reference_y
float64 reference_yaw

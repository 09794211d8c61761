# The ranges of one round by one device, taken within one second. Unknown floats are NaN.

# The stamp is that of the last range, or of the odometry in a scan with no ranges.
std_msgs/Header header
# Unique on the site.
string device
# New for each live run or recording, and the same when a recording loops.
string run_id
# Counts the device's scans within the run.
uint64 sequence

# The antenna: forward and left of the base, and above the floor.
float64 antenna_x
float64 antenna_y
float64 antenna_height

# The base at the stamp, in the odometry frame. Poses are comparable only within one segment.
float64 odom_x
float64 odom_y
float64 odom_yaw
uint32 odom_segment

Range[] ranges

# Added after release 0.1.
# The floor that the device knows itself to be on, where has_floor is true.
bool has_floor
int32 floor
# The device's barometer. NaN or 0 where it has none.
float64 pressure_hpa

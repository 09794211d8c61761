# How far a device's pose can be trusted. Sent on each change, and once a second.

# No fix yet.
string INITIALIZING=initializing
string OK=ok
# The pose goes on, but on too few ranges or with a wide covariance.
string DEGRADED=degraded
# The ranges contradict the pose, or the device has left.
string LOST=lost

std_msgs/Header header
string device
string state
# The map that the pose belongs to. Both are empty while there is none.
string map_id
uint64 map_revision
# Why the state is not ok, in words for a person. Otherwise empty.
string cause
# The floor that the pose is on, where has_floor is true.
bool has_floor
int32 floor

# One access point of the map. Unknown floats are NaN.

string ANCHOR=anchor
string SUSPECT=suspect
string LOCATED=located
string AMBIGUOUS=ambiguous
string MOVED=moved
string PENDING=pending
# The status can also be "elsewhere": on a floor that has not been mapped.

string bssid
string name
string status

float64 x
float64 y
float64 z
# xx, xy, yy
float64[3] covariance
# What it adds to every range.
float64 offset_m

# x, y and z as surveyed.
float64[3] survey
# The other place of an ambiguous access point.
float64[2] alternative
# Where it stood before it was moved.
float64[2] previous

float64 last_heard_s
# Devices pass by it and no longer hear it.
bool vanished
# Carried around, like a hotspot, so never placed.
bool mobile

# Where has_floor is true, z is above this floor.
bool has_floor
int32 floor

# The map, without its multipath layer.

# The stamp is that of the newest evidence.
std_msgs/Header header
# Names the frame: coordinates under different ids are not comparable.
string map_id
# Counts within a map id.
uint64 revision

AccessPoint[] access_points
Device[] devices
ErrorModel error_model
# About the site as a whole: what is wrong and what to do.
string[] warnings

# The last scan that a node has processed. It paces the driver's player, so that no queue overflows.

# The node's fully qualified name.
string reader
# Of the scan. The device is empty in the receipt with which a node announces itself.
string device
uint64 sequence
builtin_interfaces/Time stamp

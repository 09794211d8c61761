# The last scan that a node has processed. It paces the driver's player, so that no queue overflows.

# The node's fully qualified name.
string reader
string device
uint64 sequence

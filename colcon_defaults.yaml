# colcon stops at the package in this folder, and would miss the messages nested in it.
build:
  base-paths: [., ftm_msgs]
list:
  base-paths: [., ftm_msgs]
test:
  base-paths: [., ftm_msgs]

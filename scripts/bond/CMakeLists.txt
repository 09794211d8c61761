# COLCON_IGNORE keeps this package out of workspaces, where it would override the real bond.
cmake_minimum_required(VERSION 3.16)
project(bond)

find_package(ament_cmake REQUIRED)
find_package(std_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} msg/Status.msg DEPENDENCIES std_msgs)
ament_package()

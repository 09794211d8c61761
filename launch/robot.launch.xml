<?xml version="1.0"?>
<!-- Learns and localizes on a live source. -->
<launch>
  <arg name="source" default="phone" description="Where ranges come from: phone, iw or esp32."/>
  <arg name="interface" default="wlan0" description="The Wi-Fi interface, for iw."/>
  <arg name="iw_path" default="iw" description="The iw executable, such as a copy that has CAP_NET_ADMIN."/>
  <arg name="serial_port" default="/dev/ttyUSB0" description="The ESP32's console."/>
  <arg name="device_height" default=".nan" description="The antenna's height above the floor, in metres."/>
  <arg name="device_floor" default=".nan" description="The floor that the robot starts on, if it knows its floors."/>
  <arg name="odom_topic" default="odom" description="The odometry, with use_odometry."/>
  <arg name="reference_topic" default="" description="Another localizer's poses, such as amcl_pose."/>

  <include file="$(dirname)/common.xml"/>

  <node pkg="ftm_localization" exec="ranging_driver" namespace="$(var namespace)" output="screen">
    <param name="source" value="$(var source)" type="str"/>
    <param name="interface" value="$(var interface)" type="str"/>
    <param name="iw_path" value="$(var iw_path)" type="str"/>
    <param name="serial_port" value="$(var serial_port)" type="str"/>
    <param name="device" value="$(var device)" type="str"/>
    <param name="device_height" value="$(var device_height)"/>
    <param name="device_floor" value="$(var device_floor)"/>
    <param name="use_odometry" value="$(var use_odometry)"/>
    <param name="odom_topic" value="$(var odom_topic)" type="str"/>
    <param name="reference_topic" value="$(var reference_topic)" type="str"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <param from="$(var params_file)"/>
  </node>
</launch>

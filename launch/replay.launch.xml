<?xml version="1.0"?>
<!-- Learns and localizes on a recording. At its end the map is saved, and the launch ends unless rviz is open. -->
<launch>
  <arg name="bag" description="A bag, a ranges CSV or a log."/>
  <arg name="rate" default="1.0" description="Times real time. 0 is as fast as the nodes go."/>
  <arg name="loop" default="false" description="Start again at the end."/>
  <arg name="odometry_file" default="" description="Odometry as CSV, where the recording has none."/>
  <arg name="poses_file" default="" description="Another localizer's poses as CSV."/>
  <arg name="device_height" default=".nan" description="The antenna's height above the floor, in metres."/>

  <include file="$(dirname)/common.xml">
    <arg name="use_sim_time" value="true"/>
  </include>

  <let name="readers" value="[ap_learner, $(var localizer_name)]" if="$(var learn)"/>
  <let name="readers" value="[$(var localizer_name)]" unless="$(var learn)"/>
  <let name="exit_at_end" value="false" if="$(var rviz)"/>
  <let name="exit_at_end" value="true" unless="$(var rviz)"/>
  <!-- Nothing says that a bag's lidar map is in the frame of the anchors. -->
  <let name="bag_poses_topic" value="$(eval &quot;'none' if r'''$(var anchors)''' else ''&quot;)"/>

  <node pkg="ftm_localization" exec="ranging_driver" namespace="$(var namespace)" output="screen">
    <param name="recording" value="$(var bag)" type="str"/>
    <param name="rate" value="$(var rate)"/>
    <param name="loop" value="$(var loop)"/>
    <param name="odometry_file" value="$(var odometry_file)" type="str"/>
    <param name="poses_file" value="$(var poses_file)" type="str"/>
    <param name="bag_poses_topic" value="$(var bag_poses_topic)" type="str"/>
    <param name="device" value="$(var device)" type="str"/>
    <param name="device_height" value="$(var device_height)"/>
    <param name="wait_for_nodes" value="$(var readers)"/>
    <param name="flush_at_end" value="$(var learn)"/>
    <param name="exit_at_end" value="$(var exit_at_end)"/>
    <param from="$(var params_file)"/>
  </node>
</launch>

<?xml version="1.0"?>
<!-- A robot and a phone map a simulated site. -->
<launch>
  <let name="site" value="$(command &quot;'$(exec-in-pkg ftm ftm_localization)' demo --site-only&quot;)"/>

  <arg name="anchors" default="$(var site)/anchors.csv" description="The surveyed APs, as CSV or YAML."/>
  <arg name="map" default="$(var site)/map.yaml" description="Where the map is saved."/>
  <arg name="rate" default="5.0" description="Times real time. 0 is as fast as the nodes go."/>
  <arg name="rviz" default="true" description="Start rviz."/>

  <include file="$(dirname)/replay.launch.xml">
    <arg name="bag" value="$(var site)/ranges.csv"/>
    <arg name="use_odometry" value="true"/>
    <arg name="device" value="robot"/>
  </include>
</launch>

<?xml version="1.0"?>
<!-- The learner, the localizer and rviz. Each launch file includes this, and adds a driver. -->
<launch>
  <arg name="anchors" default="" description="The surveyed APs, as CSV or YAML."/>
  <arg name="map" default="" description="The map file: saved and resumed when learning, else only read."/>
  <arg name="learn" default="true" description="Run the learner."/>
  <arg name="method" default="joint" description="How the map is learned: joint or paper."/>
  <arg name="rviz" default="false" description="Start rviz."/>
  <arg name="namespace" default="" description="The namespace of the nodes and their topics."/>
  <arg name="params_file" default="$(find-pkg-share ftm_localization)/config/params.yaml"
       description="More parameters. What it sets wins over these arguments."/>
  <arg name="use_odometry" default="false" description="Follow one robot with its odometry, and publish map to odom."/>
  <arg name="device" default="" description="The one device to follow, and the name for ranges that carry none."/>
  <arg name="scan_topics" default="[ftm/scan]" description="The topics that the learner takes scans from."/>
  <arg name="map_namespace" default="" description="The namespace of a learner that runs elsewhere, such as /."/>
  <arg name="tf_topic" default="/tf" description="Set it to tf where each robot has a tf tree of its own."/>
  <arg name="use_sim_time" default="false" description="Take the time from /clock."/>
  <arg name="localizer_name" default="ekf_localizer" description="The localizer's node name, such as amcl."/>
  <arg name="autostart" default="true" description="Set it to false where a lifecycle manager brings the localizer up."/>

  <!-- What can fail comes before any node starts, so that none is left behind. -->
  <let name="rviz_prefix" value="$(find-pkg-prefix rviz2)" if="$(var rviz)"/>
  <include file="$(dirname)/supervise.launch.py"/>

  <let name="fixed_map" value="" if="$(var learn)"/>
  <let name="fixed_map" value="$(var map)" unless="$(var learn)"/>
  <let name="map_prefix" value="$(eval &quot;'$(var map_namespace)' and '$(var map_namespace)'.rstrip('/') + '/'&quot;)"/>

  <!-- After Ctrl-C the learner solves once more, for up to its stop_timeout. -->
  <arg name="sigterm_timeout" default="40" description="The seconds that a node gets to stop by itself."/>

  <node pkg="ftm_localization" exec="ap_learner" namespace="$(var namespace)" output="screen" if="$(var learn)">
    <param name="anchors" value="$(var anchors)" type="str"/>
    <param name="map" value="$(var map)" type="str"/>
    <param name="method" value="$(var method)" type="str"/>
    <param name="scan_topics" value="$(var scan_topics)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <param from="$(var params_file)"/>
  </node>

  <node pkg="ftm_localization" exec="ekf_localizer" name="$(var localizer_name)" namespace="$(var namespace)" output="screen">
    <param name="map" value="$(var fixed_map)" type="str"/>
    <param name="autostart" value="$(var autostart)"/>
    <param name="use_odometry" value="$(var use_odometry)"/>
    <param name="device" value="$(var device)" type="str"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <param from="$(var params_file)"/>
    <remap from="ftm/ap_map" to="$(var map_prefix)ftm/ap_map"/>
    <remap from="ftm/multipath" to="$(var map_prefix)ftm/multipath"/>
    <remap from="/tf" to="$(var tf_topic)"/>
  </node>

  <node pkg="rviz2" exec="rviz2" namespace="$(var namespace)" if="$(var rviz)"
        args="-d $(find-pkg-share ftm_localization)/config/ftm.rviz">
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="/tf" to="$(var tf_topic)"/>
  </node>
</launch>

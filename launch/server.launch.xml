<?xml version="1.0"?>
<!-- A fleet's one learner. It also serves and tracks the staff's phones. -->
<launch>
  <arg name="host" default="127.0.0.1" description="The address that phones connect to. Any but loopback needs secret_file."/>
  <arg name="port" default="5740" description="The TCP port that phones connect to."/>
  <arg name="secret_file" default="" description="A file with the secret that phones must send."/>

  <include file="$(dirname)/common.xml"/>

  <node pkg="ftm_localization" exec="ranging_driver" namespace="$(var namespace)" output="screen">
    <param name="host" value="$(var host)" type="str"/>
    <param name="port" value="$(var port)"/>
    <param name="secret_file" value="$(var secret_file)" type="str"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <param from="$(var params_file)"/>
  </node>
</launch>

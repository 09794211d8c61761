# Parameters that the launch files have no argument for, at their defaults. Copy this file, edit it
# and pass it as params_file. What it sets wins over the arguments. docs/parameters.md lists all.

/**/ranging_driver:
  ros__parameters:
    antenna_x: 0.0  # metres forward of the base
    antenna_y: 0.0  # metres left of the base
    baud_rate: 115200

/**/ap_learner:
  ros__parameters:
    global_frame_id: map

/**/ekf_localizer:
  ros__parameters:
    global_frame_id: map
    odom_frame_id: odom
    tf_broadcast: true  # false beside AMCL
    publish_amcl_pose: false  # true in AMCL's place

"""Bags in the shapes that `ros2 bag record` leaves."""

import math
import sqlite3
from contextlib import closing

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from ftm_localization.formats.bags.bag_types import make, typestore
from ftm_localization.formats.messages import scan_to_message, stamp_message, stamp_seconds


def scan_records(scans, topic="/ftm/scan"):
    return [(topic, scan_to_message(scan, make)) for scan in scans]


def pose_records(topic, times_s, pose_at, odometry=True):
    return [(topic, _pose_message(time_s, *pose_at(time_s), odometry)) for time_s in times_s]


def _pose_message(time_s, x, y, yaw, odometry):
    def geometry(name, **fields):
        return make(f"geometry_msgs/msg/{name}", **fields)

    header = make("std_msgs/msg/Header", stamp=stamp_message(time_s, make), frame_id="odom")
    turn = geometry("Quaternion", x=0.0, y=0.0, z=math.sin(yaw / 2), w=math.cos(yaw / 2))
    pose = geometry("Pose", position=geometry("Point", x=x, y=y, z=0.0), orientation=turn)
    pose = geometry("PoseWithCovariance", pose=pose, covariance=np.full(36, 1.7e308))
    if not odometry:
        return geometry("PoseWithCovarianceStamped", header=header, pose=pose)
    still = geometry("Vector3", x=0.0, y=0.0, z=0.0)
    twist = geometry("Twist", linear=still, angular=still)
    twist = geometry("TwistWithCovariance", twist=twist, covariance=np.zeros(36))
    return make("nav_msgs/msg/Odometry", header=header, child_frame_id="", pose=pose, twist=twist)


def record(path, records, storage="MCAP", compression="NONE", little_endian=True):
    """Write (topic, message) pairs as Jazzy does."""
    store, links = typestore(), {}
    writer = Writer(path, version=9, storage_plugin=StoragePlugin[storage])
    writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        for topic, message in sorted(records, key=lambda pair: stamp_seconds(pair[1].header.stamp)):
            kind = message.__msgtype__
            if topic not in links:
                links[topic] = writer.add_connection(topic, kind, typestore=store)
            data = store.serialize_cdr(message, kind, little_endian=little_endian)
            writer.write(links[topic], round(1e9 * stamp_seconds(message.header.stamp)), data)
    return path


def record_on_humble(path, records):
    """Humble's schema 3 has neither definitions nor type hashes."""
    (file,) = record(path, records, "SQLITE3").glob("*.db3")
    with closing(sqlite3.connect(file)) as database:
        database.executescript(
            "DROP TABLE message_definitions; DELETE FROM metadata;"
            "ALTER TABLE topics DROP COLUMN type_description_hash;"
            "UPDATE schema SET schema_version = 3, ros_distro = 'humble';"
        )
    return path

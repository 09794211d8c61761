"""An independent tf2: ROS 1's own buffer, which runs under the system's Python."""

import json
import math
import subprocess
import sys

SYSTEM_PYTHON = "/usr/bin/python3"


def available():
    command = [SYSTEM_PYTHON, "-I", "-c", "import tf2_py, rospy"]
    return subprocess.run(command, capture_output=True, env={}).returncode == 0


class Tf2Script:
    """Transforms and lookups, which the buffer meets in the order given here."""

    def __init__(self):
        self._steps = []

    def insert(self, message):
        for transform in message.transforms:
            header, place = transform.header, transform.transform
            numbers = [getattr(place.translation, axis) for axis in "xyz"]
            numbers += [getattr(place.rotation, axis) for axis in "xyzw"]
            stamp = (header.stamp.sec, header.stamp.nanosec)
            self._steps.append((header.frame_id, transform.child_frame_id, stamp, numbers))

    def look_up(self, parent, child, stamp):
        self._steps.append((parent, child, (stamp.sec, stamp.nanosec), None))

    def run(self):
        """Each lookup's x, y and yaw, or its error, and what tf2 had to complain of."""
        command, steps = [SYSTEM_PYTHON, "-I", __file__], json.dumps(self._steps)
        done = subprocess.run(command, input=steps, capture_output=True, text=True, env={})
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), done.stderr


def _answers(steps):
    import rospy
    import tf2_py
    from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3

    buffer = tf2_py.BufferCore()
    for parent, child, stamp, numbers in steps:
        if numbers:
            place = Transform(Vector3(*numbers[:3]), Quaternion(*numbers[3:]))
            message = TransformStamped(child_frame_id=child, transform=place)
            message.header.frame_id, message.header.stamp = parent, rospy.Time(*stamp)
            buffer.set_transform(message, "test")
            continue
        try:
            found = buffer.lookup_transform_core(parent, child, rospy.Time(*stamp)).transform
            yaw = 2 * math.atan2(found.rotation.z, found.rotation.w)
            yield found.translation.x, found.translation.y, yaw
        except tf2_py.TransformException as error:
            yield str(error)


if __name__ == "__main__":
    json.dump(list(_answers(json.load(sys.stdin))), sys.stdout)

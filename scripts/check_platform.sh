#!/bin/sh
# Says in one line what stops the ROS wheels from installing under the Python given.
python=$1

refuse() {
  echo "$1" >&2
  exit 1
}

[ "$(uname -sm)" = "Linux x86_64" ] ||
  refuse "The ROS wheels are for Linux x86_64, not $(uname -sm): build in a ROS 2 workspace instead (docs/install.md)."
"$python" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 14))' 2>/dev/null ||
  refuse "$python is not Python 3.10 to 3.13: name one, as in make PYTHON=python3.12."
"$python" -c 'import ensurepip' 2>/dev/null ||
  refuse "$python cannot make a virtual environment: sudo apt install python3-venv"
command -v "${CC:-cc}" >/dev/null && command -v "${CXX:-c++}" >/dev/null ||
  refuse "No C and C++ compiler, which the ROS messages need: sudo apt install build-essential"
[ -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] ||
  refuse "No Python headers, which the ROS messages need: sudo apt install python3-dev"

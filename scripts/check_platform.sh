#!/bin/sh
# Says in one line what stops the ROS wheels from installing under the Python given.
python=$1
version=$(cat "$(dirname "$0")/../.python-version")

refuse() {
  echo "$1" >&2
  exit 1
}

[ "$(uname -sm)" = "Linux x86_64" ] ||
  refuse "The ROS wheels are for Linux x86_64, not $(uname -sm): build in a ROS 2 workspace instead (docs/install.md)."
case $("$python" --version 2>&1) in
"Python $version".*) ;;
*) refuse "$python is not Python $version, the newest that the ROS wheels are built for: name one, as in make PYTHON=/opt/bin/python$version." ;;
esac
"$python" -c 'import ensurepip' 2>/dev/null ||
  refuse "$python cannot make a virtual environment: sudo apt install python$version-venv"
command -v "${CC:-cc}" >/dev/null && command -v "${CXX:-c++}" >/dev/null ||
  refuse "No C and C++ compiler, which the ROS messages need: sudo apt install build-essential"
[ -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] ||
  refuse "No Python headers, which the ROS messages need: sudo apt install python$version-dev"

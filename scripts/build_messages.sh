#!/bin/sh
# Builds an interface package straight into a virtual environment, so that nothing needs sourcing.
# Usage: build_messages.sh PACKAGE_FOLDER VENV
set -eu
venv=$(cd "$2" && pwd)
build=$venv/build/$(basename "$1")
export PATH="$venv/bin:$PATH" AMENT_PREFIX_PATH="$venv" CMAKE_PREFIX_PATH="$venv"

# The wheels name Python's folders on the machine that built them.
sed -i -E 's#"/opt/python/[^"]*"#""#' "$venv"/share/*/cmake/*_generator_pyExport.cmake

mkdir -p "$build"
{
  cmake -S "$1" -B "$build" -G Ninja -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX="$venv" \
    -DCMAKE_C_FLAGS=-O1 -DPython3_EXECUTABLE="$venv/bin/python" &&
    cmake --build "$build" --target install
} >"$build.log" 2>&1 || {
  tail -n 30 "$build.log" >&2
  echo "Building $1 failed. The whole output is in $build.log." >&2
  exit 1
}

#!/bin/sh
# Runs the test of the kernels on each face of the emulator that this build has. With
# GPUIPC_TEST_DRIVER=gpu it runs on the card instead, whose vendor GPUIPC_TEST_VENDOR names.
set -eu

if [ "${GPUIPC_TEST_DRIVER:-}" = gpu ]; then
    exec ./kernels "${GPUIPC_TEST_VENDOR:-cuda}"
fi

emulator=$PWD/../emulator/lib
export LD_LIBRARY_PATH="$emulator${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
faces=0
for face in cuda:libcuda.so.1 hip:libamdhip64.so; do
    if [ -e "$emulator/${face#*:}" ]; then
        echo "${face%:*}"
        # On the emulator a skip is a failure too.
        ./kernels "${face%:*}" || exit 1
        faces=$((faces + 1))
    fi
done
[ "$faces" -gt 0 ]

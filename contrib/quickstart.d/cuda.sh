# shellcheck shell=bash
# CUDA for building: headers, and a library to link against. Neither needs a GPU or a driver.

: "${cache:?}"
cuda_wheel=nvidia-cuda-runtime-cu12
cuda_wheel_version=12.9.79
declare -A cuda_wheel_sha256=(
    [x86_64]=25bba2dfb01d48a9b59ca474a1ac43c6ebf7011f1b0b8cc44f54eb6ac48a96c3
    [aarch64]=83469a846206f2a733db0c42e223589ab62fd2fabac4432d2f8802de4bded0a4
)

# Sets cuda_home, which holds include/cuda.h, and cuda_stub_dir, which holds libcuda.so.
prepare_cuda() {
    find_cuda_headers
    cuda_stub_dir=$cache/cuda-stub-$(cuda_header_version "$cuda_home")
    once "$cuda_stub_dir" build_cuda_stub
}

find_cuda_headers() {
    case ${GPUIPC_CUDA:-} in
    "") find_cuda_toolkit || use_cuda_wheel ;;
    wheel) use_cuda_wheel ;;
    *)
        cuda_home=$(realpath -m "$GPUIPC_CUDA")
        has_cuda_headers "$cuda_home" ||
            die "GPUIPC_CUDA: there is no include/cuda.h of CUDA 12 or later in $cuda_home." \
                "Name a CUDA toolkit, or set GPUIPC_CUDA=wheel to download the headers."
        ;;
    esac
    say "CUDA headers: $cuda_home/include"
}

cuda_header_version() {
    awk '$1 == "#define" && $2 == "CUDA_VERSION" { print $3 + 0 }' "$1/include/cuda.h"
}

has_cuda_headers() {
    [[ -f $1/include/cuda.h && $(cuda_header_version "$1") -ge 12000 ]]
}

find_cuda_toolkit() {
    local nvcc
    nvcc=$(command -v nvcc) || true
    for cuda_home in ${CUDA_HOME:+"$CUDA_HOME"} ${nvcc:+"${nvcc%/bin/nvcc}"} /usr/local/cuda /usr; do
        has_cuda_headers "$cuda_home" && return
    done
    return 1
}

use_cuda_wheel() {
    cuda_home=$cache/$cuda_wheel-$cuda_wheel_version
    once "$cuda_home" unpack_cuda_wheel
}

unpack_cuda_wheel() {
    local machine
    machine=$(uname -m)
    [[ -n ${cuda_wheel_sha256[$machine]:-} ]] ||
        die "NVIDIA publishes no headers for $machine." "gpuipc runs on x86_64 and aarch64."
    python3 -m pip --version >/dev/null 2>&1 || install_packages python3-pip ca-certificates

    say "taking the CUDA headers from NVIDIA's package $cuda_wheel $cuda_wheel_version"
    logged "$cache/logs/cuda-wheel.log" python3 -m pip download --no-deps --only-binary :all: \
        --dest "${scratch:?}" "$cuda_wheel==$cuda_wheel_version"
    verify "$scratch"/*.whl "${cuda_wheel_sha256[$machine]}"
    python3 -m zipfile --extract "$scratch"/*.whl "$scratch/files"
    mv "$scratch/files/nvidia/cuda_runtime/include" "$cuda_home/"
}

# Every function that cuda.h declares, under its names for both kinds of default stream, and under
# its plain name, which configure scripts link against without the header.
cuda_function_names() {
    local mode
    for mode in -U -D; do
        gcc -E "${mode}CUDA_API_PER_THREAD_DEFAULT_STREAM" "$cuda_home/include/cuda.h"
    done | grep -oE '\bcu[A-Z][A-Za-z0-9_]* *\(' | tr -d ' (' | sed 'p; s/_.*//' | sort -u
}

# Programs linked with the stub ask for libcuda.so.1. No file here has that name, so the stub can
# never be loaded in place of a driver, even when its directory gets onto a run-time path.
build_cuda_stub() {
    cuda_function_names | sed 's/.*/void &(void) {}/' >"${scratch:?}/stub.c"
    gcc -shared -fPIC -Wl,-soname,libcuda.so.1 -o "$cuda_stub_dir/libcuda.so" "$scratch/stub.c"
}

# Succeeds when the driver that programs would load reports a GPU.
have_gpu() {
    python3 - 2>/dev/null <<'PYTHON'
import ctypes, sys

driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
sys.exit(bool(driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value))
PYTHON
}

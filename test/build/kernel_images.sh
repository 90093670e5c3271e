#!/usr/bin/env bash
# The images in the source tree hold every kernel of the list, and are byte for byte what today's
# sources give.
source "${0%/*}/helpers.sh"

type -P clang-19 ld.lld-19 clang-offload-bundler-19 >/dev/null || {
    echo "SKIP: needs clang-19, lld-19 and clang-tools-19"
    exit 77
}
images=$checkout/common/kernels/images

mapfile -t kernels < <(
    clang-19 -E -P -iquote "$checkout/common" -include kernels/kernels.h \
        '-DNAME(constant, function, type)=kernel:function' - <<<'GPUIPC_KERNELS(NAME)' |
        grep -oP 'kernel: *\K\w+'
)
((${#kernels[@]} > 0)) || fail "the list has no kernels"

mapfile -t targets < <(
    clang-offload-bundler-19 --list --type=o --input="$images/hip.bundle" | grep amdgcn
)
((${#targets[@]} > 0)) || fail "hip.bundle has code for no card"
for target in "${targets[@]}"; do
    clang-offload-bundler-19 --unbundle --type=o --input="$images/hip.bundle" \
        --targets="$target" --output="$sandbox/code"
    readelf --wide --dyn-syms "$sandbox/code" >"$sandbox/$target"
done

# AMD's runtime launches a kernel by its descriptor, NAME.kd.
for kernel in "${kernels[@]}"; do
    grep -qxF ".visible .entry $kernel(" "$images/cuda.ptx" || fail "cuda.ptx lacks $kernel"
    for target in "${targets[@]}"; do
        grep -q " $kernel\.kd$" "$sandbox/$target" || fail "hip.bundle lacks $kernel for $target"
    done
done

mkdir "$sandbox/images"
"$checkout/contrib/build-kernels" "$sandbox/images" >"$output" 2>&1 ||
    fail "the kernels do not compile"
diff --brief --recursive "$images" "$sandbox/images" ||
    fail "the images are out of date; run contrib/build-kernels"

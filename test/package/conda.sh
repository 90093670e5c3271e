#!/usr/bin/env bash
# conda.sh SERIES [--user]: "contrib/quickstart install", from the tarball, in a new environment with
# nothing but conda-forge's Open MPI.
source "${0%/*}/helpers.sh"

command -v micromamba >/dev/null || skip "micromamba is not installed"
ompi=$sandbox/env
# Solving takes longer than all the rest, so its result is kept.
solved=${GPUIPC_CACHE:?}/conda-packages/openmpi-$1.txt
places=(--root-prefix "${solved%/*}" --prefix "$ompi")
if [[ -s $solved ]]; then
    succeeds micromamba create --yes "${places[@]}" --file "$solved"
else
    succeeds micromamba create --yes "${places[@]}" --override-channels --channel conda-forge "openmpi=$1"
    succeeds micromamba env export "${places[@]}" --explicit
    mv "$output" "$solved"
fi
[[ ! -e $ompi/include/openmpi/opal_config.h ]] || fail "this Open MPI has its internal headers"
files "$ompi" >before

tar --extract --file "$tarball"
forbid_autotools sudo
# quickstart keeps its builds under a sum of the checkout's path.
builds=$GPUIPC_CACHE/checkouts/$(printf %s "$sandbox/gpuipc-$version" | sha256sum | cut -c1-12)
rm -rf "$builds"
trap 'rm -rf "$builds"' EXIT
# One who comes from smcuda may have it in a parameter file.
[[ ${2:-} != --user ]] || export OMPI_MCA_btl=self,vader,smcuda
PATH=$ompi/bin:$PATH succeeds "gpuipc-$version/contrib/quickstart" install "${@:2}"
printed "it carried a verified transfer"
read -ra removal < <(sed -n 's/.*remove it with: //p' "$output")
none_was_used
[[ ${2:-} != --user ]] || printed "use it with: .* --mca btl gpuipc "
unset OMPI_MCA_btl
rm -rf "gpuipc-$version" "$builds"

if [[ ${2:-} == --user ]]; then
    transfers "$HOME/.local/bin/gpuipc-bench" --mca opal_cuda_support 1
    succeeds test -f "$HOME/.openmpi/components/mca_btl_gpuipc.so"
else
    transfers gpuipc-bench --mca opal_cuda_support 1
    # Like an SDK, the whole tree may move. conda's own files then need to be told.
    mv "$ompi" "$sandbox/moved"
    succeeds ldd "$sandbox/moved/bin/gpuipc-bench"
    printed "libmpi.* => $sandbox/moved/"
    ompi=$sandbox/moved OPAL_PREFIX=$sandbox/moved transfers gpuipc-bench --mca opal_cuda_support 1
    mv "$sandbox/moved" "$ompi"
fi

succeeds "${removal[@]}"
files "$ompi" | diff before - >"$output" || fail "the environment is not as it was"
[[ -z $(find "$HOME" -name '*gpuipc*') ]] || fail "something is left in the home directory"

#!/usr/bin/env bash
# conda.sh SERIES [--user]: "contrib/quickstart install", from the tarball, in a new environment with
# conda-forge's Open MPI. The installer writes the one setting that each needs, and removes it again.
source "${0%/*}/helpers.sh"

command -v micromamba >/dev/null || skip "micromamba is not installed"
ompi=$sandbox/env
python=()
[[ $1 == 4.1 ]] || python=(mpi4py)
# Solving takes longer than all the rest, so its result is kept.
solved=${GPUIPC_CACHE:?}/conda-packages/openmpi-$1${python[*]:+-python}.txt
places=(--root-prefix "${solved%/*}" --prefix "$ompi")
if [[ -s $solved ]]; then
    succeeds micromamba create --yes "${places[@]}" --file "$solved"
else
    succeeds micromamba create --yes "${places[@]}" --override-channels --channel conda-forge "openmpi=$1" \
        "${python[@]}"
    succeeds micromamba env export "${places[@]}" --explicit
    mv "$output" "$solved"
fi
[[ ! -e $ompi/include/openmpi/opal_config.h ]] || fail "this Open MPI has its internal headers"
files "$ompi" >before

parameters=$ompi/etc/openmpi-mca-params.conf
if [[ ${2:-} == --user ]]; then
    # One who comes from smcuda may have it in a parameter file, whose last line lacks its end.
    parameters=$HOME/.openmpi/mca-params.conf
    mkdir "${parameters%/*}"
    printf 'btl = self,vader,smcuda' >"$parameters"
fi
parameters_before=$(<"$parameters")

forbid_autotools sudo
install_from_tarball "${@:2}" --write-settings
none_was_used
printed "use it with: mpiexec PROGRAM"

if [[ ${2:-} == --user ]]; then
    printed "wrote btl=self,vader,smcuda,gpuipc into $parameters"
    transfers "$HOME/.local/bin/gpuipc-bench"
    succeeds test -f "$HOME/.openmpi/components/mca_btl_gpuipc.so"
    # A new user has no such file, and smcuda cannot be named where there is no driver.
    mv "$parameters" "$sandbox/aside"
    serves_python "$ompi/bin/python"
    mv "$sandbox/aside" "$parameters"
else
    printed "wrote opal_cuda_support=1 into $parameters"
    transfers gpuipc-bench
    # Like an SDK, the whole tree may move. conda's own files then need to be told.
    mv "$ompi" "$sandbox/moved"
    succeeds ldd "$sandbox/moved/bin/gpuipc-bench"
    printed "libmpi.* => $sandbox/moved/"
    ompi=$sandbox/moved OPAL_PREFIX=$sandbox/moved transfers gpuipc-bench
    mv "$sandbox/moved" "$ompi"
fi

succeeds eval "$removal"
[[ $(<"$parameters") == "$parameters_before" ]] || fail "the parameter file is not as it was"
files "$ompi" | diff before - >"$output" || fail "the environment is not as it was"
[[ -z $(find "$HOME" -name '*gpuipc*') ]] || fail "something is left in the home directory"

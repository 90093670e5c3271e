# shellcheck shell=bash
# "contrib/quickstart install": gpuipc for an Open MPI that is there already. Nothing is installed
# until the plugin has carried a transfer from where it was built.

: "${checkout:?}" "${cache:?}" "${work:?}" "${jobs:?}"

command_install() {
    local wanted_ompi='' destination='' settings_answer=''
    while (($# > 0)); do
        case $1 in
        --with-ompi=?*) wanted_ompi=${1#*=} ;;
        --with-ompi | --with-ompi=)
            [[ $1 != *= && -n ${2:-} ]] || die "--with-ompi needs a directory."
            wanted_ompi=$2
            shift
            ;;
        --user) destination=user ;;
        --write-settings) settings_answer=yes ;;
        --no-settings) settings_answer=no ;;
        *) die "'$1' is not an option of install; see --help." ;;
        esac
        shift
    done
    # shellcheck disable=SC2034 # for install_packages
    local without_root=yes
    examine_openmpi "$wanted_ompi"
    say "Open MPI ${target_version:?}: ${target_prefix:?}"
    check_target
    choose_destination
    open_cache
    leave_environment
    need gcc:"${CC:-cc}" make:make
    local options=(--with-ompi="$target_prefix" --disable-tests "${destination_options[@]}")
    add_vendor_options
    locked "$work/autogen" generate_configure
    add_header_options

    local tree
    tree=$work/for-$(short_sum "$target_prefix $target_version $(target_value config:timestamp)")
    locked "$tree" build_and_install
}

short_sum() {
    sha256sum <<<"$1" | cut -c1-8
}

# Sets target_cuda and target_rocm to 0 or 1.
check_target() {
    local macros program
    macros=$(gpu_macros)
    target_cuda=0 target_rocm=0
    [[ $macros != *OPAL_CUDA_SUPPORT=1* ]] || target_cuda=1
    [[ $macros != *OPAL_ROCM_SUPPORT=1* ]] || target_rocm=1
    [[ $target_version != 4.* ]] || ((target_cuda)) ||
        die "the Open MPI in $target_prefix is a 4.1 without CUDA, to which no plugin can add it." \
            "Any Open MPI from 5.0.3 on will do: Debian 13's, conda-forge's openmpi, or the one" \
            "that 'contrib/quickstart demo' builds."
    is_plain_path "$target_prefix" ||
        die "gpuipc cannot be built against an Open MPI in '$target_prefix'." \
            "Its path must have no spaces or special characters."
    for program in mpicc mpiexec; do
        [[ -x $target_prefix/bin/$program ]] ||
            die "there is no $program in $target_prefix/bin." \
                "Install the package of this Open MPI that has it."
    done
}

# Sets destination_options, plugin_directory, tool_directory and parameter_file.
choose_destination() {
    local prefix=$target_prefix
    plugin_directory=$(target_value path:pkglibdir)
    parameter_file=$(target_value path:sysconfdir)/openmpi-mca-params.conf
    destination_options=()
    # /usr belongs to the distribution's packages.
    if [[ $prefix == /usr ]]; then
        prefix=/usr/local
        destination_options=(--prefix="$prefix" --with-component-dir="$plugin_directory")
        parameter_file=$(pmix_parameter_file || echo "$parameter_file")
    fi
    tool_directory=$prefix/bin
    if [[ -z $destination && -w $plugin_directory && -w $tool_directory && -w $prefix/share ]]; then
        return
    fi
    [[ -n $destination ]] || say "$target_prefix is not yours to write to, so gpuipc goes into $HOME"
    [[ -w $HOME ]] || die "cannot write to $HOME."
    is_plain_path "$HOME" ||
        die "gpuipc cannot be installed in '$HOME'." "Its path must have no spaces or special characters."
    plugin_directory=$HOME/.openmpi/components tool_directory=$HOME/.local/bin
    parameter_file=$HOME/.openmpi/mca-params.conf
    destination_options=(--prefix="$HOME/.local" --with-component-dir="$plugin_directory")

    # All of a user's Open MPIs read that directory, which has room for one gpuipc.
    local plugin=$plugin_directory/mca_btl_gpuipc.so present
    local remedy="Remove it first, or give each Open MPI a gpuipc with a module: see docs/install.md."
    [[ -e $plugin ]] || return 0
    present=$("$tool_directory/gpuipc-info" --version 2>/dev/null) ||
        die "$plugin is there already, and was not installed by this command." "$remedy"
    [[ $present == *"Open MPI ${target_version%.*}."* ]] ||
        die "$plugin is for Open MPI ${present##* }." "$remedy"
    ! "$target_prefix/bin/ompi_info" 2>&1 | grep '^gpuipc: not used: ' >&2 ||
        die "$plugin is for another build of Open MPI." "$remedy"
    say "$plugin will be replaced"
}

# Open MPI's own support decides. Where it has none, gpuipc brings that for both vendors.
add_vendor_options() {
    cuda_home='' rocm_home=''
    if ((target_rocm || !target_cuda)) || [[ ${GPUIPC_ROCM:-} ]] || find_rocm; then
        prepare_hip
    else
        rocm_home=''
    fi
    ((!target_rocm || target_cuda)) || [[ -n $rocm_home ]] ||
        die "this Open MPI is for ROCm, whose headers were not found." "Name a ROCm in GPUIPC_ROCM."
    if ((target_cuda || !target_rocm)) && [[ ${GPUIPC_CUDA:-} != none ]]; then
        find_cuda_headers
    fi
    options+=(--with-cuda="${cuda_home:-no}" --with-rocm="${rocm_home:-no}")
}

# An Open MPI that came without its internal headers gets them made from a source of its series.
add_header_options() {
    local headers
    if [[ -f $(target_value path:pkgincludedir)/opal_config.h ]]; then
        [[ $target_prefix != /usr ]] || need pkgconf:pkg-config
        return
    fi
    [[ $target_version != 6.* ]] ||
        die "the Open MPI in $target_prefix has no internal headers, which for 6.0 cannot be made." \
            "Install its development package, or build it with --with-devel-headers."
    choose_openmpi "${target_version%.*}"
    need xz-utils:xz bzip2:bzip2
    once "${ompi_source:?}" unpack_openmpi
    need g++:"${CXX:-c++}" perl:perl
    choose_header_options
    headers=$cache/openmpi-${ompi_version:?}-headers-$(short_sum \
        "${header_options[*]:?} $(gpu_macros) $(mpi_macros) $(later_members)
         $(<"$checkout/contrib/quickstart.d/headers.sh")")
    once "$headers" make_headers "$ompi_source" "$headers"
    options+=(--with-ompi-source="$headers")
}

build_and_install() {
    local memory=device driver_path='' where="on the GPU" removal settings=(pml=ob1 btl=gpuipc)
    build_tree "$tree" "${options[@]}"
    if [[ $cuda_home ]] && have_gpu || [[ $rocm_home && -e /dev/kfd ]]; then
        :
    elif [[ $cuda_home ]]; then
        say "no GPU answers on this machine, so the plugin is tried on an emulated one"
        logged "$tree-emulator.log" make -C "$tree/test/emulator" -j "$jobs" lib/libcuda.so.1
        driver_path=$tree/test/emulator/lib where="on the emulator"
    else
        memory=host where="of host memory only, for want of a GPU"
    fi

    ((!target_cuda)) || settings+=(opal_cuda_support=1)
    OMPI_MCA_opal_mca_base_component_path=$tree/btl_gpuipc/.libs:SYSTEM_DEFAULT \
        works_with "$tree/test/bench/installed/gpuipc-bench" "${settings[@]}" ||
        die "gpuipc does not work in this Open MPI, and was not installed." \
            "The output above is also in $tree-trial.log."
    removal=$(removal_command)
    logged "$tree-install.log" make -C "$tree" install
    say "installed $plugin_directory/mca_btl_gpuipc.so with its links, and the tools in $tool_directory"
    # Without a driver gpuipc steps aside unless it is named, so no setting can be judged.
    if [[ $memory == host ]]; then
        settings=()
    elif ! find_settings "$tool_directory/gpuipc-bench"; then
        die "gpuipc works, but Open MPI does not use it from there." \
            "Run $tool_directory/gpuipc-info to see why, or remove it with: $removal"
    fi
    say "it carried a verified transfer $where"
    ! grep -o 'collectives are left to Open MPI: .*' "$tree-trial.log" >&2 ||
        say "give configure headers of this very release to have them served: see docs/install.md"
    if ((${#settings[@]} > 0)) && wants_settings_written "$settings_answer" "$parameter_file"; then
        write_settings "$parameter_file"
        say "wrote ${settings[*]} into $parameter_file"
        find_settings "$tool_directory/gpuipc-bench" || true
        ((${#settings[@]} == 0)) || say "another parameter file overrides them; gpuipc-info says how"
    fi
    ! has_written_settings "$parameter_file" || removal+="; $(settings_removal "$parameter_file")"
    say "use it with: mpiexec $(as_options "${settings[@]}")PROGRAM"
    say "remove it with: $removal"
}

# It needs neither the source nor the cache.
removal_command() {
    local stage=$tree/stage
    rm -rf "$stage"
    logged "$tree-install.log" make -C "$tree" install DESTDIR="$stage"
    echo "rm -fd$(find "$stage" -depth \( ! -type d -o -path '*/modulefiles/gpuipc' \) -printf ' /%P')"
    rm -rf "$stage"
}

# try_transfer BENCHMARK [MPIEXEC_OPTION]...: gpuipc's summary shows what it carried.
try_transfer() {
    local log=$tree-trial.log path='(direct|staged)' libraries
    [[ $memory == device ]] || path=host
    libraries=${driver_path:+$driver_path:}$(target_value path:libdir)
    LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
        OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
        timeout 300 "$target_prefix/bin/mpiexec" -n 2 --host localhost:2 --bind-to none \
        "${@:2}" --mca mpi_yield_when_idle 1 --mca btl_gpuipc_summary 1 \
        "$1" --seconds 0.01 "pingpong:$memory:16M" >"$log" 2>&1 </dev/null &&
        grep -qE "^  messages: .*$path [0-9]" "$log" && return
    tail -n 40 "$log" >&2
    return 1
}

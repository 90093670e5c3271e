# shellcheck shell=bash
# Building this checkout in the cache, and the environment in which its plugin is used.

: "${checkout:?}" "${work:?}" "${cache:?}"
build=$work/build install=$work/install
[[ ${ompi_series:?} == 5.0 ]] || build+=-$ompi_series install+=-$ompi_series

prepare_tools_and_headers() {
    open_cache
    need gcc:gcc g++:g++ libc6-dev:/usr/include/stdio.h make:make perl:/usr/bin/pod2man \
        autoconf:autoconf automake:automake libtool:libtoolize pkg-config:pkg-config file:file \
        zlib1g-dev:/usr/include/zlib.h xz-utils:xz bzip2:bzip2 python3:python3
    leave_environment
    prepare_cuda
    prepare_hip
}

# Everything up to a checkout that can be configured. Sets gpuipc_options, for configure.
prepare_dependencies() {
    prepare_tools_and_headers
    prepare_openmpi
    gpuipc_options=(--with-ompi="${ompi_prefix:?}" --with-ompi-source="${ompi_source:?}"
        --with-cuda="${cuda_home:?}" --with-rocm="${rocm_home:-no}")
    locked "$work/autogen" generate_configure
}

generate_configure() {
    [[ ! -e $checkout/config.status ]] ||
        die "$checkout is configured in place, which rules out building it anywhere else." \
            "Run 'make distclean' there, and try again."
    ln -sfn "$checkout" "$work/source"
    # A release tarball has its configure.
    [[ -e $checkout/.git || ! -x $checkout/configure ]] || return 0
    need autoconf:autoconf automake:automake libtool:libtoolize
    local stamp=$work/autogen.done
    if [[ ! -e $stamp || ! -x $checkout/configure ||
        -n $(find "$checkout" -newer "$stamp" \( -name '*.a[cm]' -o -name '*.m4' \) -print -quit) ]]; then
        say "generating configure"
        logged "$work/autogen.log" "$checkout/autogen.sh"
        touch "$stamp"
    fi
}

# build_tree DIRECTORY OPTION...: brings a build of the checkout up to date. Other options, or an
# interrupted configure, start it afresh.
build_tree() {
    local directory=$1 source=$checkout
    shift
    is_plain_path "$source" || source=$work/source
    if [[ $(cat "$directory/.options" 2>/dev/null) != "$*" ]]; then
        say "configuring gpuipc in $directory"
        rm -rf "$directory"
        mkdir -p "$directory"
        logged "$directory-configure.log" in_directory "$directory" "$source/configure" "$@"
        echo "$*" >"$directory/.options"
    fi
    say "building gpuipc in $directory"
    logged "$directory-make.log" make -C "$directory" -j "${jobs:?}"
}

install_gpuipc() {
    build_tree "$build" --prefix="$install" "${gpuipc_options[@]}"
    logged "$build-install.log" make -C "$build" install
}

# others LIST: the entries of a colon-separated list that are not in the cache.
others() {
    local entry kept=() entries
    IFS=: read -ra entries <<<"$1"
    for entry in "${entries[@]}"; do
        [[ -z $entry || $entry == "$cache"/* ]] || kept+=("$entry")
    done
    (IFS=: && echo "${kept[*]}")
}

search_paths=(PATH LD_LIBRARY_PATH LIBRARY_PATH CPATH {OMPI,PMIX}_MCA_mca_base_component_path)

# Undoes an earlier `env` of any checkout, whose emulator would pass for a GPU, and whose plugin
# would be tested in place of this one.
leave_environment() {
    local name
    for name in "${search_paths[@]}"; do
        export "$name=$(others "${!name:-}")"
        [[ -n ${!name} ]] || unset "$name"
    done
}

prepend() {
    [[ ${!1:-}: == "$2":* ]] || export "$1=$2${!1:+:${!1}}"
}

# enter_environment gpu|emulator: sets `settings` to the names of all variables concerned.
enter_environment() {
    settings=("${search_paths[@]}" PRTE_MCA_rmaps_default_mapping_policy)
    prepend PATH "$install/bin:$ompi_prefix/bin"
    prepend OMPI_MCA_mca_base_component_path "$install/lib/openmpi:$ompi_prefix/lib/openmpi"
    # Unless PMIx has a path of its own, mpirun hands it Open MPI's, and it warns of every file there.
    prepend PMIX_MCA_mca_base_component_path "$ompi_prefix/lib/pmix"
    prepend LIBRARY_PATH "${cuda_stub_dir:?}"
    [[ $cuda_home == /usr ]] || prepend CPATH "$cuda_home/include"
    # Another Open MPI on LD_LIBRARY_PATH would win over the programs' run path.
    prepend LD_LIBRARY_PATH "$ompi_prefix/lib"
    [[ $1 == gpu ]] || prepend LD_LIBRARY_PATH "$build/test/emulator/lib"
    export PRTE_MCA_rmaps_default_mapping_policy=${PRTE_MCA_rmaps_default_mapping_policy:-:oversubscribe}
    if [[ $ompi_series == 4.1 ]]; then
        export OMPI_MCA_rmaps_base_oversubscribe=1
        settings+=(OMPI_MCA_rmaps_base_oversubscribe)
    fi
    if ((EUID == 0)); then
        export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
        settings+=(OMPI_ALLOW_RUN_AS_ROOT OMPI_ALLOW_RUN_AS_ROOT_CONFIRM)
    fi
}

print_environment() {
    local name
    for name in "${settings[@]}"; do
        [[ -z ${!name:-} ]] || echo "export $name=${!name@Q}"
    done
}

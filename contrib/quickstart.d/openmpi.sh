# shellcheck shell=bash
# A CUDA-aware Open MPI in the cache, with the source tree that completes its internal headers.

: "${cache:?}"

# choose_openmpi 5.0|5.0-debug|4.1: sets the variables named ompi_*. Debian repacks each release,
# so the two archives differ.
choose_openmpi() {
    local unused
    ompi_series=$1
    case $ompi_series in
    5.0 | 5.0-debug)
        ompi_version=5.0.7 ompi_debian_suite=trixie
        ompi_debian_sha256=97f10c04e9b9a1771db3fd005009e4c07afa3ce739f940e41eb0fc7397cb9473
        ompi_upstream_sha256=119f2009936a403334d0df3c0d74d5595a32d99497f9b1d41e90019fee2fc2dd
        ;;
    4.1)
        ompi_version=4.1.4 ompi_debian_suite=bookworm
        ompi_debian_sha256=ddaee7dbdb01eb4fab1fda5b5e03e8bbff026711806c095c1f39bb410f99f263
        ompi_upstream_sha256=92912e175fd1234368c8730c03f4996fe5942e7479bb1d10059405e7f2b3930d
        ;;
    *) die "GPUIPC_OMPI_SERIES is '$ompi_series'; give 5.0, 4.1 or 5.0-debug." ;;
    esac
    ompi_debian_file=openmpi_$ompi_version.orig.tar.xz
    ompi_upstream_file=openmpi-$ompi_version.tar.bz2
    ompi_upstream_url=https://download.open-mpi.org/release/open-mpi/v${ompi_version%.*}

    # One node, or several over TCP, from C. The rest is left out to shorten the build.
    unused=btl-usnic,coll-adapt,coll-monitoring,coll-sm,coll-sync,common-monitoring,hook-comm_method
    unused+=,mtl,op-aarch64,op-avx,osc-monitoring,pml-cm,pml-monitoring,pml-v,topo-treematch
    unused+=,vprotocol
    "ompi_options_${ompi_series//[.-]/_}" "$unused"
    ompi_source=$cache/openmpi-$ompi_version-source
    ompi_prefix=$cache/openmpi-$ompi_version-$(sha256sum <<<"${ompi_options[*]}" | cut -c1-8)
}

ompi_options_5_0() {
    ompi_options=(
        --with-devel-headers
        --with-hwloc=internal --with-libevent=internal --with-pmix=internal --with-prrte=internal
        --disable-mpi-fortran --disable-oshmem --disable-io-romio --disable-sphinx
        --without-ucx --without-ucc --without-hcoll --without-ofi --without-munge
        # These are for hwloc, whose plugins would start the GPU's runtime inside mpirun.
        --disable-cuda --disable-nvml --disable-opencl --disable-libxml2 --disable-cairo
        --enable-mca-no-build="$1"
        --disable-dependency-tracking CFLAGS=-O2
    )
}

# Every component is a shared object. The launcher and the libraries are those of the usual build.
ompi_options_5_0_debug() {
    local base
    base=$(choose_openmpi 5.0 && echo "$ompi_prefix")
    ompi_options=(
        --with-devel-headers --enable-debug --enable-mca-dso
        --with-hwloc="$base" --with-libevent="$base" --with-pmix="$base" --with-prrte="$base"
        --disable-mpi-fortran --disable-oshmem --disable-io-romio --disable-io-ompio
        --disable-sphinx --without-ucx --without-ucc --without-hcoll --without-ofi
        # As a shared object, smcuda has an undefined symbol.
        --enable-mca-no-build="$1,coll-han,btl-smcuda"
        --disable-dependency-tracking "CFLAGS=-O0 -g1"
    )
}

ompi_options_4_1() {
    ompi_options=(
        --with-devel-headers
        --with-hwloc=internal --with-libevent=internal --with-pmix=internal
        --disable-mpi-fortran --disable-oshmem --disable-io-romio
        --without-ucx --without-ucc --without-hcoll --without-ofi --without-verbs
        --enable-mca-no-build="$1,coll-han"
        --disable-dependency-tracking CFLAGS=-O2
    )
}

choose_openmpi "${GPUIPC_OMPI_SERIES:-5.0}"

# Call prepare_cuda first.
prepare_openmpi() {
    [[ $ompi_series != 5.0-debug ]] || (choose_openmpi 5.0 && prepare_openmpi)
    once "$ompi_source" unpack_openmpi
    once "$ompi_prefix" build_openmpi
    say "Open MPI $ompi_version: $ompi_prefix"
}

unpack_openmpi() {
    local archive=${GPUIPC_OMPI_ARCHIVE:-}
    if [[ -n $archive ]]; then
        [[ -f $archive ]] || die "GPUIPC_OMPI_ARCHIVE: there is no file $archive."
    elif download_openmpi_from_debian; then
        archive=${scratch:?}/$ompi_debian_file
    else
        download_openmpi_from_upstream
        archive=$scratch/$ompi_upstream_file
    fi
    verify "$archive" "$ompi_debian_sha256" "$ompi_upstream_sha256"
    tar --extract --file "$archive" --directory "$ompi_source" --strip-components 1 --no-same-owner
}

# The archives from which this machine takes its own release, if that is a Debian.
debian_mirrors() {
    local codename
    have apt-get && grep -qx 'ID=debian' /etc/os-release || return 0
    codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt expands the format
    apt-get indextargets --no-release-info --format '$(REPO_URI)' \
        "Release: $codename" 'Component: main' | awk '!seen[$0]++'
}

# private_apt DIRECTORY: apt gets a source list and a state of its own there, so that it needs no
# root and leaves the system as it is.
private_apt() {
    local state=$1
    mkdir -p "$state"/{lists/partial,cache,parts}
    cat >"$state/apt.conf" <<APT
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/parts";
Dir::State::Lists "$state/lists";
Dir::Cache "$state/cache";
#clear APT::Update;
APT
}

# An older Debian may lack the suite's signing key; the archive's checksum vouches for it.
download_openmpi_from_debian() {
    local mirror state=${scratch:?}/apt log=$cache/logs/openmpi-download.log
    private_apt "$state"
    for mirror in $(debian_mirrors); do
        say "downloading the source of Open MPI $ompi_version from $mirror"
        echo "deb-src [trusted=yes] $mirror $ompi_debian_suite main" >"$state/sources.list"
        {
            apt-get -c "$state/apt.conf" update &&
                in_directory "$scratch" apt-get -c "$state/apt.conf" source --download-only openmpi
        } >"$log" 2>&1 </dev/null && [[ -f $scratch/$ompi_debian_file ]] && return
        say "it is not to be had there; see $log"
    done
    return 1
}

download_openmpi_from_upstream() {
    local url=$ompi_upstream_url/$ompi_upstream_file
    need curl:curl ca-certificates:/etc/ssl/certs/ca-certificates.crt
    say "downloading $url"
    curl --fail --silent --show-error --location --retry 3 --connect-timeout 30 \
        --output "${scratch:?}/$ompi_upstream_file" "$url" ||
        die "the source of Open MPI could not be downloaded." \
            "Get $ompi_upstream_file another way, and name it in GPUIPC_OMPI_ARCHIVE."
}

build_openmpi() {
    local log=$cache/logs/openmpi-$ompi_series options=("${ompi_options[@]}")
    [[ $ompi_series == 4.1 ]] || options+=(--with-cuda-libdir="${cuda_stub_dir:?}")
    # Its programs would otherwise look first beside the libraries that it borrows.
    [[ $ompi_series != 5.0-debug ]] || options+=("LDFLAGS=-Wl,-rpath,$ompi_prefix/lib")
    # GCC 15 defaults to C23, which this release was not written for.
    [[ $(gcc -dumpversion | cut -d. -f1) -lt 15 ]] || options+=("CC=gcc -std=gnu17")
    say "configuring Open MPI $ompi_version with CUDA support (once; about 2 minutes; $log-configure.log)"
    logged "$log-configure.log" in_directory "${scratch:?}" "$ompi_source/configure" \
        --prefix="$ompi_prefix" --with-cuda="${cuda_home:?}" "${options[@]}"
    grep -q '^#define OPAL_CUDA_SUPPORT 1' "$scratch/opal/include/opal_config.h" ||
        die "Open MPI's configure did not accept the CUDA in $cuda_home." \
            "The reason is in $scratch/config.log."
    say "building Open MPI (once; about 6 minutes on 2 cores; $log-make.log)"
    logged "$log-make.log" make -C "$scratch" -j "${jobs:?}"
    logged "$log-install.log" make -C "$scratch" -j "$jobs" install
}

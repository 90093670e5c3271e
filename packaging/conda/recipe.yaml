# For rattler-build. docs/packaging.md has the command.
context:
  version: 0.1.0

package:
  name: gpuipc
  version: ${{ version }}

source:
  # The tarball of "make dist". A channel puts its own address here, and the tarball's sha256.
  - path: ${{ env.get("GPUIPC_TARBALL") }}
  # conda-forge's Open MPI has no internal headers. Any release of its series gives them.
  - if: env.exists("GPUIPC_OMPI_ARCHIVE")
    then:
      path: ${{ env.get("GPUIPC_OMPI_ARCHIVE") }}
      target_directory: openmpi-source
    else:
      url: https://download.open-mpi.org/release/open-mpi/v5.0/openmpi-5.0.7.tar.bz2
      sha256: 119f2009936a403334d0df3c0d74d5595a32d99497f9b1d41e90019fee2fc2dd
      target_directory: openmpi-source

build:
  number: 0
  skip: not linux
  script:
    - contrib/ompi-headers --with-ompi="$PREFIX" openmpi-source openmpi-headers
    - >-
      ./configure --disable-tests --disable-dependency-tracking --without-rocm
      --with-ompi="$PREFIX" --with-ompi-source="$PWD/openmpi-headers"
      --with-cuda="$(echo "$PREFIX"/targets/*-linux)"
    - make -j"$CPU_COUNT"
    - make install
  dynamic_linking:
    # The plugin's symbols are those of the process that loads it.
    overdepending_behavior: ignore

requirements:
  build:
    - ${{ compiler("c") }}
    # These two are for the configure of Open MPI.
    - ${{ compiler("cxx") }}
    - perl
    - ${{ stdlib("c") }}
    - make
  host:
    - openmpi >=5.0.7,<5.1
    # Only its headers are used.
    - cuda-cudart-dev >=12
  run:
    - openmpi >=5.0.7,<5.1
  ignore_run_exports:
    from_package:
      - cuda-cudart-dev
      - ${{ compiler("cxx") }}

tests:
  - script:
      - ompi_info --parsable | grep '^mca:accelerator:gpuipc:'
      - export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
      - mpiexec -n 2 --host localhost:2 --mca btl gpuipc gpuipc-bench --seconds 0.01 pingpong:host

about:
  summary: Open MPI plugin that moves GPU buffers between the processes of one node
  license: BSD-3-Clause
  license_file: LICENSE

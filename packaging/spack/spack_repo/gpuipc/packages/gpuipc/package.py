# mypy: disable-error-code="import", allow-subclassing-any, allow-untyped-decorators
import os
from typing import List

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import (
    EnvironmentModifications,
    Executable,
    conflicts,
    depends_on,
    license,
    resource,
    run_before,
    variant,
    version,
)


class Gpuipc(AutotoolsPackage):
    """An Open MPI transport that moves GPU buffers between the processes of
    one node, through CUDA and HIP IPC."""

    # The tarball of "make dist", in the directory where spack is run. A site
    # puts its own address here, and the tarball's sha256 in version().
    url = f"file://{os.getcwd()}/gpuipc-0.1.0.tar.gz"
    manual_download = True

    license("BSD-3-Clause")

    version("0.1.0")

    # Only headers are used, so the GPU's architecture is not a variant.
    variant("cuda", default=True, description="Carry the memory of NVIDIA GPUs")
    variant("rocm", default=False, description="Carry the memory of AMD GPUs")
    conflicts("~cuda~rocm", msg="gpuipc needs at least one vendor")

    depends_on("c", type="build")
    # For the configure of Open MPI.
    depends_on("cxx", type="build")
    depends_on("perl", type="build")

    depends_on("openmpi@4.1,5.0.3:5.0", type=("build", "link", "run"))
    # From 5.0 on, gpuipc brings the GPU support that an Open MPI lacks.
    depends_on("openmpi+cuda", when="+cuda ^openmpi@4.1")
    depends_on("openmpi@5.0", when="+rocm")
    depends_on("cuda@12:", type="build", when="+cuda")
    depends_on("hip@5.7:", type="build", when="+rocm")

    # Spack's Open MPI installs no internal headers. Any release of its series gives them.
    resource(
        name="openmpi-5.0",
        url="https://download.open-mpi.org/release/open-mpi/v5.0/openmpi-5.0.7.tar.bz2",
        sha256="119f2009936a403334d0df3c0d74d5595a32d99497f9b1d41e90019fee2fc2dd",
        placement="openmpi-source",
        when="^openmpi@5.0",
    )
    resource(
        name="openmpi-4.1",
        url="https://download.open-mpi.org/release/open-mpi/v4.1/openmpi-4.1.4.tar.bz2",
        sha256="92912e175fd1234368c8730c03f4996fe5942e7479bb1d10059405e7f2b3930d",
        placement="openmpi-source",
        when="^openmpi@4.1",
    )

    def staged(self, *parts: str) -> str:
        return os.path.join(str(self.stage.source_path), *parts)

    @run_before("configure")
    def make_headers(self) -> None:
        Executable(self.staged("contrib", "ompi-headers"))(
            f"--with-ompi={self.spec['openmpi'].prefix}",
            self.staged("openmpi-source"),
            self.staged("openmpi-headers"),
        )

    def configure_args(self) -> List[str]:
        spec = self.spec
        return [
            "--disable-tests",
            f"--with-ompi={spec['openmpi'].prefix}",
            f"--with-ompi-source={self.staged('openmpi-headers')}",
            f"--with-cuda={spec['cuda'].prefix if spec.satisfies('+cuda') else 'no'}",
            f"--with-rocm={spec['hip'].prefix if spec.satisfies('+rocm') else 'no'}",
        ]

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        # packaging/modulefile.in gives the reasons.
        components = "OMPI_MCA_opal_mca_base_component_path"
        env.prepend_path(components, self.prefix.lib.openmpi)
        env.append_path(components, "SYSTEM_DEFAULT")
        env.append_path(components, "USER_DEFAULT")

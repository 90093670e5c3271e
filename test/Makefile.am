if HAVE_OMPI
if WITH_TESTS
SUBDIRS = emulator support unit mpi bench build
else
SUBDIRS = support bench
endif
else
SUBDIRS = emulator unit
endif

EXTRA_DIST = machines/README.md machines/pcie.xml machines/virtual.xml machines/xgmi.xml
EXTRA_DIST += hip_on_cuda/build hip_on_cuda/run hip_on_cuda/runtime.cc
EXTRA_DIST += mpi4py/compare.py mpi4py/jobs.py mpi4py/rank.py mpi4py/run
EXTRA_DIST += in-debian package

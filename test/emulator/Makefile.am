# The libraries are built as programs, since libtool would want to install them, and would give
# the programs that link to them a wrapper script or an rpath.
noinst_PROGRAMS =
noinst_DATA =
CLEANFILES = $(noinst_DATA)

if HAVE_CUDA
noinst_PROGRAMS += lib/libcuda.so.1 lib/libnvidia-ml.so.1
noinst_DATA += lib/libcuda.so
endif

# One library answers to the names of all releases, and of their compilers.
hip_names = lib/libamdhip64.so.5 lib/libamdhip64.so.6 lib/libamdhip64.so.7 \
	lib/libhiprtc.so.5 lib/libhiprtc.so.6 lib/libhiprtc.so.7
if HAVE_ROCM
noinst_PROGRAMS += lib/libamdhip64.so
noinst_DATA += $(hip_names)
endif

AM_CPPFLAGS = -iquote $(srcdir) -iquote $(top_srcdir)/common $(CUDA_CPPFLAGS) $(ROCM_CPPFLAGS)
AM_CFLAGS = $(TEST_CFLAGS) -pthread -fPIC -fvisibility=hidden -ffp-contract=off

# nodelete: the libraries have threads and exit handlers that would outlive a dlclose.
link_library = $(CCLD) $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete \
	-Wl,-soname,$(@F) -o $@

core = \
	core/base.c core/base.h core/capture.c core/capture.h core/config.c core/config.h \
	core/context.c core/context.h core/copy.c core/copy.h core/driver.c core/driver.h \
	core/event.c core/event.h core/faults.c core/faults.h core/grid.c core/grid.h \
	core/half.c core/half.h core/handle.c core/handle.h \
	core/ipc.c core/ipc.h core/kernel.c core/kernel.h core/memory.c core/memory.h \
	core/node.c core/node.h core/pool.c core/pool.h core/queue.c core/queue.h \
	core/range.c core/range.h core/rendezvous.c core/rendezvous.h core/space.c core/space.h \
	core/stream.c core/stream.h core/traffic.c core/traffic.h core/vmm.c core/vmm.h

lib_libcuda_so_1_SOURCES = $(core) \
	cuda/context.c cuda/copy.c cuda/device.c cuda/entry.c cuda/entry.h cuda/errors.c cuda/event.c \
	cuda/frees.c cuda/ipc.c cuda/library.c cuda/memory.c cuda/module.c cuda/pointer.c cuda/pool.c \
	cuda/patchable.h cuda/refused.c cuda/stream.c cuda/versions.h cuda/vmm.c
lib_libcuda_so_1_LINK = $(link_library)
lib_libcuda_so_1_LDADD = -ldl

lib_libnvidia_ml_so_1_SOURCES = core/base.c core/config.c nvml/nvml.c nvml/nvml.h
lib_libnvidia_ml_so_1_LINK = $(link_library)

lib/libcuda.so: lib/libcuda.so.1
	$(AM_V_GEN)rm -f $@ && $(LN_S) libcuda.so.1 $@

lib_libamdhip64_so_SOURCES = $(core) \
	hip/device.c hip/entry.c hip/entry.h hip/errors.c hip/frees.c hip/ipc.c hip/memory.c \
	hip/module.c hip/pointer.c hip/stream.c hip/vmm.c
lib_libamdhip64_so_LINK = $(link_library)
lib_libamdhip64_so_LDADD = -ldl

$(hip_names): lib/libamdhip64.so
	$(AM_V_GEN)rm -f $@ && $(LN_S) libamdhip64.so $@

if HAVE_CUDA
check_PROGRAMS = test-conformance test-features
endif
TESTS = $(check_PROGRAMS)
LOG_COMPILER = $(srcdir)/run
EXTRA_DIST = README.md run

harness = harness/check.c harness/check.h harness/gpu.c harness/gpu.h harness/peer.c harness/peer.h

test_conformance_SOURCES = $(harness) conformance/groups.h conformance/main.c \
	conformance/captures.c conformance/contexts.c conformance/ipc.c conformance/life_cycle.c \
	conformance/memory.c conformance/streams.c
test_conformance_LDADD = -Llib -l:libcuda.so.1 -ldl
test_conformance_DEPENDENCIES = lib/libcuda.so.1

test_features_SOURCES = $(harness) features/groups.h features/main.c features/failures.c \
	features/kernels.c features/machines.c features/scale.c features/settings.c
test_features_LDADD = $(test_conformance_LDADD) -l:libnvidia-ml.so.1
test_features_DEPENDENCIES = lib/libcuda.so.1 lib/libnvidia-ml.so.1

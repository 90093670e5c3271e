AM_CPPFLAGS = -iquote $(top_srcdir)/common $(HWLOC_CPPFLAGS)
AM_CFLAGS = $(TEST_CFLAGS) -pthread
AM_LDFLAGS = -no-install
LDADD = libunit.la $(top_builddir)/common/libcommon.la

check_LTLIBRARIES = libunit.la
libunit_la_SOURCES = check.c check.h fake_device.c fake_device.h job.c job.h records.h

# Each is built from the one C file of its name.
unit_tests = \
	size value hash path free_predictor \
	queue_limits queue_writers ring_shares ring_senders node_attach node_refusals \
	hook cache_model cache_threads free_hooked free_watched free_at_same_moment free_silent_peers

unit_tests += import_namesakes import_waits export_sweeps watcher_beside_hooks early_close

unit_tests += lock_order place numa
if HAVE_HWLOC
unit_tests += links links_real
endif
links_SOURCES = links.c machine.c machine.h
links_LDADD = $(LDADD) $(HWLOC_LIBS)
links_real_SOURCES = links_real.c machine.c machine.h
links_real_LDADD = $(LDADD) $(HWLOC_LIBS)

if HAVE_ROCM
unit_tests += hip_runtime
endif

unit_tests += hook_hip_files
hook_SOURCES = hook.c hook_samples.h

check_PROGRAMS = $(unit_tests) bench_cache
TESTS = $(unit_tests) hook_aarch64.sh

EXTRA_DIST = hook_aarch64.sh

# This one needs a driver, which its script chooses.
check_PROGRAMS += kernels
kernels_SOURCES = kernels.c kernels_plain.c kernels_reduce.c kernels_test.h kernels_times.c
kernels_LDADD = $(LDADD) -lm
TESTS += kernels.sh
EXTRA_DIST += kernels.sh

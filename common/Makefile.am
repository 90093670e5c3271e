noinst_LTLIBRARIES = libcommon.la

AM_CPPFLAGS = -iquote $(srcdir) $(CUDA_CPPFLAGS) $(ROCM_CPPFLAGS)
AM_CFLAGS = $(WARN_CFLAGS) -pthread -fvisibility=hidden

libcommon_la_SOURCES = \
	cache/cache.c cache/cache.h cache/exports.c cache/exports.h cache/frees.c cache/frees.h \
	cache/exposed.c cache/exposed.h \
	cache/free_predictor.c cache/free_predictor.h \
	cache/hook.c cache/hook.h cache/hook_aarch64.c cache/hook_arch.h cache/hook_x86_64.c \
	cache/import_table.c cache/import_table.h cache/import_totals.c cache/import_totals.h \
	cache/imports.c cache/imports.h cache/release.c cache/release.h \
	device/context.h device/device.h device/env.h \
	device/vendor.c device/vendor.h \
	node/descriptor_server.c node/descriptor_server.h \
	 node/node.c node/node.h node/queue.c node/queue.h node/ring.c \
	node/ring.h node/segment.c node/segment.h \
	transfer/blocking.c transfer/blocking.h transfer/engine.c transfer/engine.h transfer/fence.c \
	transfer/fence.h transfer/get.c transfer/get.h transfer/gpu.c transfer/gpu.h transfer/inlet.h \
	transfer/lane.c transfer/lane.h transfer/link.c transfer/link.h transfer/offer.c \
	transfer/offer.h transfer/path.c transfer/path.h transfer/pull.c transfer/pull.h \
	transfer/push.c transfer/push.h \
	util/counters.h util/fifo.h util/hash.c util/hash.h util/library.h util/lock.c \
	util/list.h util/lock.h util/report.c \
	util/report.h util/settings.h util/size.c util/size.h util/summary.c util/summary.h \
	util/thread.c util/thread.h util/value.c util/value.h

# Datatypes and windows.
libcommon_la_SOURCES += \
	transfer/access.c transfer/access.h transfer/atomic.c transfer/atomic.h transfer/blocks.c \
	transfer/blocks.h transfer/region.c transfer/region.h transfer/served.c transfer/served.h

# The shape of the machine. hwloc is found at run time.
AM_CPPFLAGS += $(HWLOC_CPPFLAGS)
libcommon_la_SOURCES += \
	device/place.c device/place.h node/numa.c node/numa.h node/topology.c node/topology.h \
	transfer/locality.c transfer/locality.h

libcommon_la_LIBADD = -ldl

nodist_libcommon_la_SOURCES =
if HAVE_CUDA
libcommon_la_SOURCES += device/cuda.c device/cuda_driver.c device/cuda_driver.h \
	device/cuda_kernels.c device/nvml.c
nodist_libcommon_la_SOURCES += cuda_image.c
endif
if HAVE_ROCM
libcommon_la_SOURCES += device/hip.c device/hip_kernels.c device/hip_memory.c \
	device/hip_runtime.c device/hip_runtime.h
nodist_libcommon_la_SOURCES += hip_image.c
endif

# The kernels' images become arrays. An assembler's .incbin would hide them from compiler caches
# and from link-time optimisation. The code in a bundle starts on a page.
image_to_array = \
	od -An -v -tu1 $< >$@.bytes && { \
	echo '_Alignas(4096) const unsigned char gpuipc_$(@:.c=)[] = {' && \
	$(SED) 's/ *\([0-9][0-9]*\)/\1,/g' $@.bytes && echo '0};'; } >$@.new && \
	rm $@.bytes && mv $@.new $@

cuda_image.c: kernels/images/cuda.ptx
	$(AM_V_GEN)$(image_to_array)
hip_image.c: kernels/images/hip.bundle
	$(AM_V_GEN)$(image_to_array)

CLEANFILES = cuda_image.c hip_image.c
EXTRA_DIST = kernels

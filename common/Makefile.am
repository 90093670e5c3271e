noinst_LTLIBRARIES = libcommon.la

AM_CPPFLAGS = -iquote $(srcdir) $(CUDA_CPPFLAGS) $(ROCM_CPPFLAGS) $(HWLOC_CPPFLAGS)
AM_CFLAGS = $(WARN_CFLAGS) -pthread -fvisibility=hidden

libcommon_la_SOURCES = \
	collective/call.h collective/card.c collective/card.h collective/sequence.c \
	collective/sequence.h collective/task.c collective/task.h collective/work.c \
	collective/work.h collective/scratch.c collective/scratch.h \
	message/burst.c message/burst.h \
	message/get.c message/get.h message/pull.c message/push.c message/ring.c message/ring.h \
	message/staging.h message/write.c message/write.h \
	window/access.c window/access.h window/atomic.c window/atomic.h \
	layout/packed_message.c layout/packed_message.h layout/packing.c layout/packing.h \
	layout/table.c layout/table.h layout/temporaries.c layout/temporaries.h \
	engine/engine.c engine/engine.h \
	remote/offer.c remote/offer.h remote/path.c remote/path.h \
	remote/remote_copy.c remote/remote_copy.h remote/route.c remote/route.h \
	channel/channel.c channel/channel.h \
	gpu/copy_stream.c gpu/copy_stream.h gpu/default_stream.c gpu/default_stream.h gpu/gpu.c \
	gpu/gpu.h gpu/layout.c gpu/layout.h gpu/linger.c gpu/linger.h \
	gpu/linger_queue.c gpu/linger_queue.h \
	gpu/pinned.c gpu/pinned.h gpu/stream_watch.c \
	gpu/stream_watch.h gpu/sync_copy.c gpu/sync_copy.h gpu/workspace.c gpu/workspace.h \
	cache/cache.c cache/cache.h cache/exports.c cache/exports.h cache/exposed.c \
	cache/exposed.h cache/free_predictor.c cache/free_predictor.h cache/frees.c cache/frees.h \
	cache/hook.c cache/hook.h cache/hook_aarch64.c cache/hook_arch.h cache/hook_x86_64.c \
	cache/import_table.c cache/import_table.h cache/import_totals.c cache/import_totals.h \
	cache/imports.c cache/imports.h cache/release.c cache/release.h \
	node/descriptor_server.c node/descriptor_server.h node/marks.h node/node.c node/node.h \
	node/numa.c node/numa.h node/queue.c node/queue.h node/segment.c node/segment.h \
	node/topology.c node/topology.h \
	device/buffer.h device/context.h device/device.h device/env.h device/place.c \
	device/place.h device/vendor.c device/vendor.h \
	util/counters.h util/fifo.h util/hash.c util/hash.h util/library.h util/list.h util/lock.c \
	util/lock.h util/report.c util/report.h util/settings.h util/size.c util/size.h \
	util/summary.c util/summary.h util/thread.c util/thread.h util/value.c util/value.h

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

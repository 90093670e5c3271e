# Built by plain `make`: the benchmark links it too.
noinst_LIBRARIES = libsupport.a

AM_CPPFLAGS = $(MPI_CPPFLAGS) $(CUDA_CPPFLAGS) $(ROCM_CPPFLAGS)
AM_CFLAGS = $(TEST_CFLAGS)

# gpu.h and its back ends know nothing of MPI.
libsupport_a_SOURCES = box_kernel.h gpu.h gpu_backend.h gpu_buffer.c gpu_vendor.c
if HAVE_CUDA
libsupport_a_SOURCES += cuda_context.c cuda_driver.h cuda_kernels.c cuda_memory.c spin_kernel.h
endif
if HAVE_ROCM
libsupport_a_SOURCES += hip_device.c hip_kernels.c hip_memory.c hip_runtime.h
endif

libsupport_a_SOURCES += completion_order.c

libsupport_a_SOURCES += call_paths.c call_paths.h calls.c calls.h operands.c operands.h

libsupport_a_SOURCES += \
	cards.c cards.h check.c check.h contacts.c contacts.h counters.c counters.h hold.c hold.h \
	messages.c messages.h outside.c outside.h paths.c paths.h process.c process.h \
	random.h random_types.c random_types.h \
	strided.c strided.h release.c release.h support.h

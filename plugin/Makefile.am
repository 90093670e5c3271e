noinst_LTLIBRARIES = libplugin.la

AM_CPPFLAGS = -iquote $(srcdir) -iquote $(top_srcdir)/common $(OMPI_CPPFLAGS)
AM_CFLAGS = $(WARN_CFLAGS) -pthread -fvisibility=hidden

libplugin_la_SOURCES = \
	abi_check.c abi_check.h accelerator_component.c accelerator_component.h \
	op_component.c op_component.h output.c output.h params.c params.h \
	pvars.c pvars.h runtime.c runtime.h \
	compat/accelerator.c compat/accelerator.h compat/ucx.c compat/ucx.h \
	compat/btl.h compat/coll.h compat/driver.c compat/driver.h compat/launcher.c compat/launcher.h \
	compat/datatype.c compat/datatype.h compat/datatype_tables.c compat/datatype_tables.h \
	compat/attributes.h compat/counts.h compat/libnbc.c compat/libnbc.h compat/request.h \
	compat/ob1.c compat/ob1.h compat/ompi_abi.c compat/ompi_abi.h \
	compat/single_copy.c compat/single_copy.h compat/subcommunicator.h \
	wraps/device_copies.c wraps/device_copies.h wraps/host_copy.c wraps/host_copy.h \
	wraps/pml.c wraps/pml.h wraps/pml_request.c \
	wraps/pml_request.h wraps/receive_lengths.c wraps/receive_lengths.h
libplugin_la_LIBADD = ../common/libcommon.la

EXTRA_DIST = compat/missing

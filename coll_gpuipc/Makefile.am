noinst_LTLIBRARIES = libcoll.la

AM_CPPFLAGS = -iquote $(top_srcdir)/plugin -iquote $(top_srcdir)/common $(OMPI_CPPFLAGS)
AM_CFLAGS = $(WARN_CFLAGS) -pthread -fvisibility=hidden

libcoll_la_SOURCES = \
	coll_gpuipc.h coll_gpuipc_arguments.c coll_gpuipc_blocking.c coll_gpuipc_component.c \
	coll_gpuipc_module.c coll_gpuipc_nodes.c coll_gpuipc_request.c coll_gpuipc_slots.c \
	coll_gpuipc_held_types.c coll_gpuipc_staging.c coll_gpuipc_types.c

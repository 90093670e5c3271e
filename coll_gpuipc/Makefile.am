noinst_LTLIBRARIES = libcoll.la

AM_CPPFLAGS = -iquote $(top_srcdir)/plugin -iquote $(top_srcdir)/common $(OMPI_CPPFLAGS)
AM_CFLAGS = $(WARN_CFLAGS) -pthread -fvisibility=hidden

libcoll_la_SOURCES = \
	coll_gpuipc_component.c

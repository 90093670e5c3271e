bin_PROGRAMS = gpuipc-info
dist_man_MANS = gpuipc-info.1 gpuipc.7

# Relative, so that the installed tree may be moved.
components_from_bindir = $(shell realpath -ms --relative-to='$(bindir)' '$(componentdir)')

AM_CPPFLAGS = -iquote $(top_srcdir)/common -DGPUIPC_OMPI_VERSION='"$(OMPI_VERSION)"' \
	-DGPUIPC_COMPONENTS_FROM_BINDIR='"$(components_from_bindir)"'
AM_CFLAGS = $(WARN_CFLAGS) -pthread

# It links neither Open MPI nor a driver, so that it can say that they are missing.
gpuipc_info_SOURCES = \
	child.c child.h collectives.c collectives.h findings.c findings.h gpus.c gpus.h main.c \
	openmpi.c openmpi.h parameter_files.c parameter_files.h pmix_path.c pmix_path.h print.h \
	print_json.c print_text.c text.c text.h
gpuipc_info_LDADD = ../common/libcommon.la

$(gpuipc_info_OBJECTS): Makefile

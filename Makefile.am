ACLOCAL_AMFLAGS = -I config

SUBDIRS = common
if HAVE_OMPI
SUBDIRS += plugin coll_gpuipc btl_gpuipc tools packaging
endif
SUBDIRS += test

EXTRA_DIST = LICENSE README.md docs \
	autogen.sh contrib/build-kernels contrib/ompi-headers contrib/quickstart contrib/quickstart.d

AM_DISTCHECK_CONFIGURE_FLAGS = $(DEPENDENCY_OPTIONS)

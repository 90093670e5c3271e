noinst_LTLIBRARIES = mca_btl_gpuipc.la

AM_CPPFLAGS = -iquote $(top_srcdir)/plugin -iquote $(top_srcdir)/common $(OMPI_CPPFLAGS)
AM_CFLAGS = $(WARN_CFLAGS) -pthread -fvisibility=hidden

mca_btl_gpuipc_la_SOURCES = \
	btl_gpuipc.h btl_gpuipc_component.c btl_gpuipc_endpoint.c btl_gpuipc_module.c \
	btl_gpuipc_rdma.c btl_gpuipc_send.c btl_gpuipc_window.c
mca_btl_gpuipc_la_LIBADD = ../plugin/libplugin.la
# Open MPI's symbols come from the process that loads the plugin. nodelete: hooks point into it.
# symbolic: a second copy must not take the first one's component for its own.
mca_btl_gpuipc_la_LDFLAGS = -module -avoid-version -rpath /nowhere -Wl,-z,nodelete \
	-Wl,-Bsymbolic $(OMPI_LIBS) -export-symbols-regex '^mca_btl_gpuipc_component$$'

# libtool would install its .la file too, which names build directories. It makes a shared object
# of what it does not install only when given some -rpath, which is not recorded in the object.
install-exec-local: mca_btl_gpuipc.la
	@case "$(DESTDIR)" in *" "*) \
		echo "libtool cannot install into a DESTDIR with a space in its path." >&2; exit 1;; esac
	$(MKDIR_P) "$(DESTDIR)$(componentdir)"
	$(INSTALL_PROGRAM) .libs/mca_btl_gpuipc.so "$(DESTDIR)$(componentdir)"
	rm -f "$(DESTDIR)$(componentdir)/mca_btl_gpuipc.la"

uninstall-local:
	rm -f "$(DESTDIR)$(componentdir)/mca_btl_gpuipc.so"

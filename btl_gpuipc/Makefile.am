noinst_LTLIBRARIES = mca_btl_gpuipc.la

AM_CPPFLAGS = -iquote $(top_srcdir)/plugin -iquote $(top_srcdir)/common $(OMPI_CPPFLAGS)
AM_CFLAGS = $(WARN_CFLAGS) -pthread -fvisibility=hidden

mca_btl_gpuipc_la_SOURCES = \
	btl_gpuipc.h btl_gpuipc_component.c btl_gpuipc_endpoint.c btl_gpuipc_module.c \
	btl_gpuipc_rdma.c btl_gpuipc_send.c btl_gpuipc_window.c
mca_btl_gpuipc_la_LIBADD = ../coll_gpuipc/libcoll.la ../plugin/libplugin.la
# Open MPI's symbols come from the process that loads the plugin. nodelete: hooks point into it.
# symbolic: a second copy must not take the first one's component for its own.
mca_btl_gpuipc_la_LDFLAGS = -module -avoid-version -rpath /nowhere -Wl,-z,nodelete \
	-Wl,-Bsymbolic $(OMPI_LIBS) -export-symbols-regex '^mca_(accelerator|btl|coll|op)_gpuipc_component$$'

# Open MPI finds a component by the name of its file. Through links, all share one state.
component_links = mca_coll_gpuipc.so mca_op_gpuipc.so
if HAVE_ACCELERATORS
component_links += mca_accelerator_gpuipc.so
endif

all-local: mca_btl_gpuipc.la
	@for link in $(component_links); do \
		test -h .libs/$$link || $(LN_S) mca_btl_gpuipc.so .libs/$$link || exit; done

# libtool would install its .la file too, which names build directories. It makes a shared object
# of what it does not install only when given some -rpath, which is not recorded in the object.
install-exec-local: mca_btl_gpuipc.la
	@case "$(DESTDIR)" in *" "*) \
		echo "libtool cannot install into a DESTDIR with a space in its path." >&2; exit 1;; esac
	$(MKDIR_P) "$(DESTDIR)$(componentdir)"
	$(INSTALL_PROGRAM) .libs/mca_btl_gpuipc.so "$(DESTDIR)$(componentdir)"
	rm -f "$(DESTDIR)$(componentdir)/mca_btl_gpuipc.la"
	cd "$(DESTDIR)$(componentdir)" && for link in $(component_links); do \
		rm -f $$link && $(LN_S) mca_btl_gpuipc.so $$link || exit; done

uninstall-local:
	for file in mca_btl_gpuipc.so $(component_links); do \
		rm -f "$(DESTDIR)$(componentdir)/$$file" || exit; done

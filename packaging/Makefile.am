moduledir = $(datadir)/modulefiles/gpuipc

noinst_DATA = modulefile
CLEANFILES = modulefile

# Relative, so that the installed tree may be moved.
from_moduledir = $(shell realpath -ms --relative-to='$(moduledir)' '$(1)')

modulefile: modulefile.in Makefile
	$(AM_V_GEN)sed -e 's|%VERSION%|$(VERSION)|' -e 's|%OMPI_VERSION%|$(OMPI_VERSION)|' \
		-e 's|%BINDIR%|$(call from_moduledir,$(bindir))|' \
		-e 's|%MANDIR%|$(call from_moduledir,$(mandir))|' \
		-e 's|%COMPONENTDIR%|$(call from_moduledir,$(componentdir))|' \
		$(srcdir)/modulefile.in >$@

install-data-local: modulefile
	$(MKDIR_P) "$(DESTDIR)$(moduledir)"
	$(INSTALL_DATA) modulefile "$(DESTDIR)$(moduledir)/$(VERSION)"

uninstall-local:
	rm -f "$(DESTDIR)$(moduledir)/$(VERSION)"
	rmdir "$(DESTDIR)$(moduledir)" 2>/dev/null || true

EXTRA_DIST = build conda debian modulefile.in rpm spack

# The program is linked twice: to run here, and with a run path that suits where it is installed.
bin_PROGRAMS = installed/gpuipc-bench
if WITH_TESTS
noinst_PROGRAMS = gpuipc-bench
check_PROGRAMS = lossy-bench
endif

AM_CPPFLAGS = -I$(top_srcdir)/test/support -I$(top_srcdir)/common $(MPI_CPPFLAGS)
AM_CFLAGS = $(TEST_CFLAGS) -pthread

noinst_LIBRARIES = libbench.a
libbench_a_SOURCES = \
	bench.h collectives.c crowd.c cube_halo.c doubles.c doubles.h exchange.c exchange.h frees.c \
	groups.c ipc_count.c ipc_count.h one_sided.c options.c options.h reductions.c \
	pairs.c peer_buffer.c peer_buffer.h progress.c raw.c report.c report.h timing.c timing.h \
	subarrays.c subarrays.h torus.c torus.h transpose.c vectors.c beside_program.c matrix.c \
	../../common/cache/hook.c ../../common/cache/hook_aarch64.c ../../common/cache/hook_x86_64.c
# Flags of its own give the hook's objects other names than those of common/.
libbench_a_CFLAGS = $(AM_CFLAGS)

LDADD = libbench.a ../support/libsupport.a $(MPI_LIBS) -ldl
gpuipc_bench_SOURCES = main.c
lossy_bench_SOURCES = main.c lossy_mpi.c

# An Open MPI under our prefix is found relative to the program, so that the tree may be moved.
ompi_in_prefix = $(filter-out /%,$(shell realpath -ms --relative-base='$(prefix)' '$(OMPI_LIBDIR)'))
ompi_from_bindir = $$ORIGIN/$(shell realpath -ms --relative-to='$(bindir)' '$(OMPI_LIBDIR)')
if WITH_RPATH
run_path = -Wl,--enable-new-dtags \
	-Wl,-rpath,'$(if $(ompi_in_prefix),$(ompi_from_bindir),$(OMPI_LIBDIR))'
endif
installed_gpuipc_bench_SOURCES = main.c
installed_gpuipc_bench_LDADD = libbench.a ../support/libsupport.a \
	-L$(OMPI_LIBDIR) $(MPI_LIBRARIES) -ldl
installed_gpuipc_bench_LINK = $(CCLD) $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) $(run_path) \
	-Wl,-rpath-link,$(OMPI_LIBDIR) -o $@
EXTRA_installed_gpuipc_bench_DEPENDENCIES = Makefile

dist_man_MANS = gpuipc-bench.1

TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = export top_builddir='$(abs_top_builddir)' OMPI_BINDIR='$(OMPI_BINDIR)';
scripts = bad_arguments.sh every_benchmark.sh wrong_data.sh comparison.sh saved_results.sh \
	compared_collectives.sh compared_datatypes.sh compared_node.sh
# They run on the emulator's CUDA face.
if WITH_TESTS
if HAVE_CUDA
TESTS = $(scripts)
endif
endif

EXTRA_DIST = $(scripts) helpers.sh compare saved_results_v1.json \
	comparison/__init__.py comparison/jobs.py comparison/plan.py comparison/plot.py \
	comparison/results.py comparison/saved.py comparison/schedule.py comparison/tables.py \
	comparison/node.py comparison/targets.py

# The table `cases` says which programs run, and how. Each of its cases is one automake test.
# The eval hides the definition from automake, which would take its words for tests.
TESTS =
$(eval TESTS = $(addsuffix .case,$(shell $(srcdir)/run --list)))
TEST_EXTENSIONS = .case
CASE_LOG_COMPILER = $(srcdir)/run
AM_CASE_LOG_FLAGS = --build $(top_builddir) --case
$(TESTS):

# For running `run` by hand.
.PHONY: programs
programs: $(check_PROGRAMS) $(check_DATA)

AM_CPPFLAGS = -iquote $(top_srcdir)/test/support $(MPI_CPPFLAGS) $(CUDA_CPPFLAGS) $(ROCM_CPPFLAGS)
AM_CFLAGS = $(TEST_CFLAGS) -pthread
support = ../support/libsupport.a
LDADD = $(support) $(MPI_LIBS) -ldl

# Without libtool, which would reorder libraries, and is slow.
LINK = $(CCLD) $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@

check_PROGRAMS = \
	batched_copies every_byte_value close_early sessions posted_before_kernel \
	allocation_sizes beside_gpu_work bounce cache_bounds cache_eviction \
	cache_overflow collectives datatypes device_reset every_kind every_path finalize_at_exit \
	flood footprint fork free_at_same_moment free_during_kernel free_loop free_most_of_card \
	gpu_chosen_after_init host_only huge_pool_message idle_threads job_ends \
	kernel_waits_for_receive managed_residence many_in_flight new_context no_room_for_ring \
	one_open_per_pool pid_namespaces private_segments random_mix rank_without_gpu \
	reverse_order ring_bound ring_fairness same_address send_before_receive send_modes \
	shared_memory_use size_boundaries sleeping_peer slices soak spawn stopped_peer \
	thread_without_context threads through_the_host truncated_receive two_hosts under_faults \
	unsynchronized_writes vmm_pieces which_driver windows

# Small messages.
check_PROGRAMS += bursts lingering

# Tuning and diagnosis.
check_PROGRAMS += known_traffic parameters_by_mpi_t unhookable

check_PROGRAMS += bare_job
bare_job_LDADD = $(MPI_LIBS)

# Datatypes and windows.
check_PROGRAMS += halo halo_completes_late random_datatypes window_atomics window_dynamic \
	window_passive window_refused bottom neighbour_datatypes packed_requests packed_resources \
	packed_under_faults window_datatypes scatter_beside_copy

# First contact, and ranks that are stopped or come and go.
check_PROGRAMS += first_contact_collectives first_contact_messages first_contact_window \
	no_descriptors spawn_repeatedly stopped_outsiders

check_PROGRAMS += direct_passes_stalled displaced_buffer leaves_during_fill one_engine \
	poll_during_fill reset_other_gpu window_over_slow_link

# Collectives.
check_PROGRAMS += coll_beside_gpu_work coll_every_call coll_frees coll_huge coll_links coll_random \
	coll_requests coll_results coll_soak coll_threads coll_two_hosts coll_under_faults \
	coll_without_component coll_across_hosts coll_as_before coll_datatypes coll_small_in_scratch \
	coll_as_messages

check_PROGRAMS += local_symbols
local_symbols_LDADD = -ldl

# Several GPUs.
check_PROGRAMS += all_to_all_some_peers gpu_orders link_limits own_gpu_only two_gpus_in_a_rank \
	busy_links sender_writes

check_PROGRAMS += large_allocation pool_free_loop watcher_cost

# One scenario for each way to the driver's allocator, with its library before and after MPI.
if HAVE_CUDA
check_PROGRAMS += address_reuse_lookup address_reuse_linked_first address_reuse_linked_last \
	host_located
endif
driver = -L../emulator/lib -lcuda
address_reuse_lookup_SOURCES = address_reuse.c route.h route_lookup.c
address_reuse_linked_first_SOURCES = address_reuse.c route_linked.c
address_reuse_linked_first_LDADD = $(driver) $(LDADD)
address_reuse_linked_last_SOURCES = address_reuse.c route_linked.c
address_reuse_linked_last_LDADD = $(LDADD) $(driver)

if HAVE_CUDART
check_PROGRAMS += address_reuse_static_first address_reuse_static_last \
	address_reuse_shared_first address_reuse_shared_last
endif
static_runtime = -L$(CUDART_LIBDIR) -lcudart_static -ldl -lrt
shared_runtime = -L$(CUDART_LIBDIR) -lcudart
address_reuse_static_first_SOURCES = address_reuse.c route_runtime.c
address_reuse_static_first_LDADD = $(static_runtime) $(LDADD)
address_reuse_static_last_SOURCES = address_reuse.c route_runtime.c
address_reuse_static_last_LDADD = $(LDADD) $(static_runtime)
address_reuse_shared_first_SOURCES = address_reuse.c route_runtime.c
address_reuse_shared_first_LDADD = $(shared_runtime) $(LDADD)
address_reuse_shared_last_SOURCES = address_reuse.c route_runtime.c
address_reuse_shared_last_LDADD = $(LDADD) $(shared_runtime)

if HAVE_ROCM
check_PROGRAMS += address_reuse_hip_first address_reuse_hip_last hip_last_error
endif
hip = -L../emulator/lib -lamdhip64
address_reuse_hip_first_SOURCES = address_reuse.c route_hip.c
address_reuse_hip_first_LDADD = $(hip) $(LDADD)
address_reuse_hip_last_SOURCES = address_reuse.c route_hip.c
address_reuse_hip_last_LDADD = $(LDADD) $(hip)

# What `run` needs to know of configure's findings.
check_DATA = paths.sh
CLEANFILES = paths.sh
paths.sh: Makefile
	$(AM_V_GEN)echo "export CASE_MPIRUN='$(MPIRUN)' CASE_OMPI_LIBDIR='$(OMPI_LIBDIR)'" \
		"CASE_CUDART_LIBDIR='$(CUDART_LIBDIR)' CASE_SANITIZER='$(SANITIZER)'" >$@

EXTRA_DIST = cases launch run sanitizer-reports \
	python/allocators.py python/frees.py python/support.py scripts/bad_parameters.sh \
	scripts/common.sh scripts/exports_on_request.sh \
	scripts/fails_without_release.sh scripts/fault_sweep.sh \
	scripts/file_size_limit.sh scripts/full_dev_shm.sh scripts/leaves_nothing.sh \
	scripts/no_driver.sh scripts/not_named.sh scripts/pid_namespaces.sh \
	scripts/shared_memory_use.sh scripts/spawn.sh scripts/two_hosts.sh scripts/warns_once.sh \
	scripts/real_hip_runtime.sh scripts/vendor.sh scripts/with_runtime.sh
EXTRA_DIST += scripts/info_common.sh scripts/info_dev_shm.sh scripts/info_obstacles.sh \
	scripts/info_parameter_files.sh scripts/info_report.sh scripts/info_ucx.sh \
	scripts/parameter_sources.sh scripts/summary.sh scripts/turned_off.sh
EXTRA_DIST += scripts/busy_pcie_links.sh scripts/links.sh scripts/numa.sh scripts/wrong_openmpi.sh
EXTRA_DIST += scripts/watcher_calls.sh
EXTRA_DIST += scripts/local_symbols.sh scripts/two_copies.sh scripts/warns_beside_stopped.sh \
	scripts/window_over_slow_link.sh

# op/gpuipc, and where it and coll/gpuipc decline.
check_PROGRAMS += accumulate_in_place other_layout
EXTRA_DIST += scripts/info_collectives.sh scripts/other_layout.sh
EXTRA_DIST += scripts/coll_over_slow_link.sh scripts/coll_ucx.sh scripts/packed_ucx.sh

# accelerator/gpuipc.
check_PROGRAMS += accelerator_table gpu_support_query
accelerator_table_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS)
accelerator_table_LDADD = $(LDADD) -l:libopen-pal.so
EXTRA_DIST += scripts/accelerator.sh

# What comes with Open MPI 6.0.
check_PROGRAMS += coll_large_counts coll_memory_kinds standard_abi
if HAVE_STANDARD_ABI
abi_flags = -DHAVE_STANDARD_ABI -I$(STANDARD_ABI_INCDIR)
abi_library = -L$(OMPI_LIBDIR) -l:libmpi_abi.so
endif
standard_abi_CPPFLAGS = $(abi_flags) $(AM_CPPFLAGS)
standard_abi_LDADD = $(support) $(abi_library) -ldl
standard_abi_LINK = $(LINK) -Wl,-rpath-link,$(OMPI_LIBDIR)

# The table in docs/calls.md.
check_PROGRAMS += call_table
EXTRA_DIST += scripts/call_table.sh

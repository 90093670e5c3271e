TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = bash

TESTS = \
	configure_checks.sh \
	configure_destinations.sh \
	configure_errors.sh \
	kernel_images.sh \
	hip_headers.sh \
	one_vendor.sh \
	plugin_parameters.sh \
	plugin_symbols.sh \
	quickstart_cache.sh \
	sanitizer_reports.sh

EXTRA_DIST = $(TESTS) helpers.sh

/* What the user reads. The texts are compiled in, so that the plugin is one file to install. */
#ifndef GPUIPC_OUTPUT_H
#define GPUIPC_OUTPUT_H

#include "util/counters.h"
#include "util/report.h"

/* Leaves out `fatal`. */
void gpuipc_output_init(gpuipc_report_t *report);
void gpuipc_print_summary(const gpuipc_counters_t *counters);

#endif

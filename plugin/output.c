#include "output.h"

#include "opal_config.h"

#include "opal/mca/btl/base/base.h"
#include "opal/util/output.h"
#include "opal/util/proc.h"

#include "cache/frees.h"
#include "util/summary.h"

#include <stdlib.h>

static void say(const char *text)
{
    opal_output(0, "gpuipc: %s (rank %u on %s)", text, OPAL_PROC_MY_NAME.vpid,
                opal_process_info.nodename);
}

static void warn_host_staging(const char *cause)
{
    opal_output(
        0,
        "gpuipc: large device messages on %s go through host memory, which is slower.\n"
        "  Cause, on rank %u: %s.\n"
        "  For full speed, ranks need peer access between their GPUs (gpuipc-info shows\n"
        "  it), the same IPC and PID namespaces if they are in containers, and room on the\n"
        "  card for btl_gpuipc_ring_size bytes.\n"
        "  --mca btl_gpuipc_warn_host_staging 0 silences this warning.",
        opal_process_info.nodename, OPAL_PROC_MY_NAME.vpid, cause);
}

void gpuipc_output_init(gpuipc_report_t *report)
{
    *report = (gpuipc_report_t){.verbosity = opal_btl_base_framework.framework_verbose > 0
                                                 ? opal_btl_base_framework.framework_verbose
                                                 : 0,
                                .log = say,
                                .warn_host_staging = warn_host_staging,
                                .setting_prefix = "btl_gpuipc_"};
}

/* In one piece, so that the lines of several ranks do not mix. */
void gpuipc_print_summary(const gpuipc_counters_t *counters)
{
    char *lines = gpuipc_summary(counters);
    const char *hook = gpuipc_frees_missing_hook();
    opal_output(0, "gpuipc: summary of rank %u on %s%s%s%s", OPAL_PROC_MY_NAME.vpid,
                opal_process_info.nodename, lines != NULL ? lines : ": out of memory",
                hook != NULL ? "\n  frees:    seen up to 100 ms late, since " : "",
                hook != NULL ? hook : "");
    free(lines);
}

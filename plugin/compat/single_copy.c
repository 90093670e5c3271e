#include "compat/single_copy.h"

#if OPAL_MAJOR_VERSION == 4

#    include <stdlib.h>
#    include <string.h>
#    include <sys/prctl.h>
#    include <sys/uio.h>

/* There is no smsc, so this is Linux's cross-memory attach, under the switch of btl/vader's. */
struct gpuipc_single_copy {
    pid_t pid;
};

static bool copies_are_forbidden(void)
{
    const char *mechanism = getenv("OMPI_MCA_btl_vader_single_copy_mechanism");
    return mechanism != NULL && strcmp(mechanism, "cma") != 0;
}

/* Yama admits only a process's ancestors unless it is told otherwise. */
void gpuipc_single_copy_allow(void)
{
    if (!copies_are_forbidden()) {
        (void) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    }
}

gpuipc_single_copy_t *gpuipc_single_copy_open(opal_proc_t *proc, pid_t pid)
{
    (void) proc;
    gpuipc_single_copy_t *process = copies_are_forbidden() ? NULL : malloc(sizeof(*process));
    if (process != NULL) {
        process->pid = pid;
    }
    return process;
}

void gpuipc_single_copy_close(gpuipc_single_copy_t *process)
{
    free(process);
}

/* One call moves at most 2 GiB. */
bool gpuipc_single_copy(gpuipc_single_copy_t *process, void *local, uint64_t remote, size_t size,
                        bool writes)
{
    for (size_t done = 0; done < size;) {
        const struct iovec here = {(char *) local + done, size - done};
        const struct iovec there = {(void *) (uintptr_t) (remote + done), size - done};
        ssize_t moved =
            (writes ? process_vm_writev : process_vm_readv)(process->pid, &here, 1, &there, 1, 0);
        if (moved <= 0) {
            return false;
        }
        done += (size_t) moved;
    }
    return true;
}

#else

#    include "opal/mca/smsc/smsc.h"

#    pragma weak mca_smsc

/* smsc has done so. */
void gpuipc_single_copy_allow(void)
{
}

gpuipc_single_copy_t *gpuipc_single_copy_open(opal_proc_t *proc, pid_t pid)
{
    (void) pid;
    if (mca_smsc == NULL || mca_smsc_base_has_feature(MCA_SMSC_FEATURE_REQUIRE_REGISTRATION)) {
        return NULL;
    }
    return (gpuipc_single_copy_t *) MCA_SMSC_CALL(get_endpoint, proc);
}

void gpuipc_single_copy_close(gpuipc_single_copy_t *process)
{
    MCA_SMSC_CALL(return_endpoint, (mca_smsc_endpoint_t *) process);
}

bool gpuipc_single_copy(gpuipc_single_copy_t *process, void *local, uint64_t remote, size_t size,
                        bool writes)
{
    mca_smsc_endpoint_t *endpoint = (mca_smsc_endpoint_t *) process;
    void *there = (void *) (uintptr_t) remote;
    return (writes ? MCA_SMSC_CALL(copy_to, endpoint, local, there, size, NULL)
                   : MCA_SMSC_CALL(copy_from, endpoint, local, there, size, NULL)) == OPAL_SUCCESS;
}

#endif

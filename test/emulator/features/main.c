#include "features/groups.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void set(const char *name, const char *value)
{
    char variable[64];
    snprintf(variable, sizeof variable, "GPUIPC_EMULATOR_%s", name);
    DO(setenv(variable, value, 1));
}

void parcel_pack(struct parcel *parcel, size_t size, unsigned char value)
{
    parcel->address = new_device_memory(size);
    fill(parcel->address, value, size);
    DO(cuIpcGetMemHandle(&parcel->handle, parcel->address));
}

CUresult parcel_open(const struct parcel *parcel, CUdeviceptr *address)
{
    return cuIpcOpenMemHandle(address, parcel->handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

void capture_messages(void)
{
    DO(dup2(memfd_create("messages", 0), STDERR_FILENO) < 0);
}

size_t messages_with(const char *text)
{
    char messages[8192] = "";
    size_t count = 0;
    DO(pread(STDERR_FILENO, messages, sizeof messages - 1, 0) < 0);
    for (const char *at = messages; (at = strstr(at, text)); at++) {
        count++;
    }
    return count;
}

int main(int argc, char **argv)
{
    static const struct group groups[] = {
        {"visible-devices", check_visible_devices},
        {"peer-access", check_peer_access},
        {"ipc-refused", check_ipc_refused},
        {"nvml", check_nvml},
        {"bad-settings", check_bad_settings},
        {"injected-failures", check_injected_failures},
        {"callers", check_callers},
        {"lateness", check_lateness},
        {"use-after-free", check_use_after_free},
        {"kernel-grid", check_kernel_grid},
        {"kernel-faults", check_kernel_faults},
        {"link-bytes", check_link_bytes},
        {"machines", check_machines},
        {"pid-namespace", check_pid_namespace},
        {"fork", check_fork},
        {"many-mappings", check_many_mappings},
        {"huge-allocation", check_huge_allocation},
        {"threads", check_threads},
        {"soak", check_soak},
    };
    return run_groups(groups, COUNT_OF(groups), argc, argv);
}

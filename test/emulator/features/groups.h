/* The groups that test what only the emulator has. Each owns the process that it runs in, and sets
 * the environment before its first call to the driver. */
#ifndef EMULATOR_FEATURES_GROUPS_H
#define EMULATOR_FEATURES_GROUPS_H

#include "harness/gpu.h"
#include "harness/peer.h"

void check_visible_devices(void);
void check_peer_access(void);
void check_ipc_refused(void);
void check_nvml(void);
void check_bad_settings(void);
void check_injected_failures(void);
void check_callers(void);
void check_lateness(void);
void check_use_after_free(void);
void check_kernel_grid(void);
void check_kernel_faults(void);
void check_link_bytes(void);
void check_machines(void);
void check_pid_namespace(void);
void check_fork(void);
void check_many_mappings(void);
void check_huge_allocation(void);
void check_threads(void);
void check_soak(void);

/* Sets GPUIPC_EMULATOR_<name>. */
void set(const char *name, const char *value);

/* One allocation on its way between processes, in memory that peers started later share. */
struct parcel {
    CUipcMemHandle handle;
    CUdeviceptr address;
};

void parcel_pack(struct parcel *parcel, size_t size, unsigned char value);
CUresult parcel_open(const struct parcel *parcel, CUdeviceptr *address);

/* Standard error goes to a file from here on, for peers started later too. */
void capture_messages(void);
size_t messages_with(const char *text);

#endif

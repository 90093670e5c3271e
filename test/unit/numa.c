/*
 * Pinned memory and the host ring prefer the NUMA node that Linux gives for the device. The test
 * mounts a list of devices of its own.
 */
#include "check.h"
#include "node/numa.h"
#include "gpu/pinned.h"

#include <linux/mempolicy.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEVICES "/sys/bus/pci/devices"

typedef struct {
    int mode;
    unsigned long nodes[64];
} policy_t;

static policy_t seen_by_driver;

/* Of the thread, if `address` is NULL. */
static policy_t policy_of(const void *address)
{
    policy_t policy = {0};
    if (syscall(SYS_get_mempolicy, &policy.mode, policy.nodes, sizeof(policy.nodes) * 8, address,
                address != NULL ? (long) MPOL_F_ADDR : 0L) != 0) {
        test_skip("this process may not use memory policies");
    }
    return policy;
}

static gpuipc_status_t allocate_pinned(size_t size, void **address)
{
    (void) size;
    *address = NULL;
    seen_by_driver = policy_of(NULL);
    return GPUIPC_OK;
}

static gpuipc_device_info_t add_device(const char *address, const char *node)
{
    CHECK(chdir(DEVICES) == 0 && mkdir(address, S_IRWXU) == 0 && chdir(address) == 0);
    FILE *file = fopen("numa_node", "w");
    CHECK(file != NULL && fputs(node, file) >= 0 && fclose(file) == 0);
    return (gpuipc_device_info_t){.pci = gpuipc_pci_parse(address)};
}

static void check_placed(const gpuipc_device_info_t *gpu, int mode, unsigned long nodes)
{
    static const gpuipc_device_t device = {.allocate_pinned = allocate_pinned};
    static const gpuipc_env_t env = {.device = &device};
    int threads_mode = policy_of(NULL).mode;
    void *address = NULL;
    CHECK_EQUAL(gpuipc_allocate_pinned_near(&env, gpu, 1, &address), GPUIPC_OK);
    CHECK_EQUAL(seen_by_driver.mode, mode);
    CHECK_EQUAL(seen_by_driver.nodes[0], nodes);
    CHECK_EQUAL(policy_of(NULL).mode, threads_mode);

    int fd = -1;
    gpuipc_segment_t *segment = gpuipc_segment_create(0, 1 << 14, 1 << 18, &fd);
    CHECK(segment != NULL);
    gpuipc_place_host_ring(&env, segment, gpu);
    const char *slots = gpuipc_segment_host_slots(segment);
    int rings_mode = mode == MPOL_PREFERRED ? MPOL_PREFERRED : MPOL_DEFAULT;
    CHECK_EQUAL(policy_of(slots - 1).mode, MPOL_DEFAULT);
    CHECK_EQUAL(policy_of(slots).mode, rings_mode);
    CHECK_EQUAL(policy_of((char *) segment + segment->size - 1).mode, rings_mode);
    gpuipc_segment_unmap(segment);
    close(fd);
}

int main(void)
{
    const unsigned long node_0 = 1;
    test_start();
    (void) policy_of(NULL);
    if (!gpuipc_numa_prefer(0)) {
        test_skip("this process has a memory policy, or may not use NUMA node 0");
    }
    gpuipc_numa_reset();
    if (unshare(CLONE_NEWNS) != 0 || mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", DEVICES, "tmpfs", 0, NULL) != 0) {
        test_skip("needs root, to make a mount namespace");
    }
    gpuipc_device_info_t near = add_device("0000:10:00.0", "0\n");
    gpuipc_device_info_t on_absent_node = add_device("000a:1b:00.0", "1000\n");
    gpuipc_device_info_t on_no_node = add_device("0000:20:00.0", "-1\n");
    gpuipc_device_info_t unlisted = {.pci = gpuipc_pci_parse("0000:28:00.0")};
    CHECK_EQUAL(gpuipc_numa_node_of(&on_absent_node.pci), 1000);

    check_placed(&near, MPOL_PREFERRED, node_0);
    check_placed(&on_absent_node, MPOL_DEFAULT, 0);
    check_placed(&on_no_node, MPOL_DEFAULT, 0);
    check_placed(&unlisted, MPOL_DEFAULT, 0);

    test_step("under a policy of the user's");
    CHECK(syscall(SYS_set_mempolicy, (long) MPOL_INTERLEAVE, &node_0, 2UL) == 0);
    check_placed(&near, MPOL_INTERLEAVE, node_0);
    return 0;
}

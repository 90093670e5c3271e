/* The links of the made-up machines, where a topology comes from, and what the driver adds. */
#include "machine.h"
#include "remote/route.h"

#include <hwloc.h>
#include <stdlib.h>

#define PCIE "test/machines/pcie.xml"
#define XGMI "test/machines/xgmi.xml"
#define VIRTUAL "test/machines/virtual.xml"
#define NOT_XML "test/machines/README.md"

/* clang-format off */
static const char *const pcie[] = {
    "0000:10:00.0 =shhaa",
    "0000:18:00.0 s=hhaa",
    "0000:20:00.0 hh=haa",
    "0000:28:00.0 hhh=aa",
    "0000:30:00.0 aaaa=s",
    "0000:38:00.0 aaaas=",
};
static const char *const xgmi[] = {
    "0000:10:00.0 =XXaa",
    "0000:18:00.0 X=Xaa",
    "0000:20:00.0 XX=hh",
    "0000:28:00.0 aah=h",
    "0000:30:00.0 aahh=",
};
static const char *const virtual[] = {
    "0000:10:00.0 =?",
    "0000:18:00.0 ?=",
};
/* clang-format on */

static hwloc_topology_t of_the_library;
static gpuipc_fabric_t drivers_word;

static gpuipc_device_info_t gpu(uint8_t number)
{
    return (gpuipc_device_info_t){.uuid = {{number}},
                                  .pci = {.bus = 0x10 + 8 * number, .known = true}};
}

static void check_answer(gpuipc_topology_t *topology, uint8_t a, uint8_t b, gpuipc_link_kind_t kind,
                         gpuipc_topology_origin_t origin)
{
    gpuipc_pci_t first = gpu(a).pci;
    gpuipc_pci_t second = gpu(b).pci;
    test_step("GPUs %d and %d", a, b);
    gpuipc_topology_answer_t answer = gpuipc_topology_link(topology, &first, &second);
    CHECK_EQUAL(answer.kind, kind);
    CHECK_EQUAL(answer.origin, origin);
}

static hwloc_topology_t loaded(void)
{
    return of_the_library;
}

/* hwloc takes HWLOC_XMLFILE for the system. Each of the three machines has more GPUs than the last.
 */
static void first_that_has_both_answers(void)
{
    CHECK(hwloc_topology_init(&of_the_library) == 0);
    CHECK(hwloc_topology_set_xml(of_the_library, source_file(VIRTUAL)) == 0);
    CHECK(hwloc_topology_set_io_types_filter(of_the_library, HWLOC_TYPE_FILTER_KEEP_ALL) == 0);
    CHECK(hwloc_topology_load(of_the_library) == 0);
    CHECK(setenv("HWLOC_XMLFILE", source_file(PCIE), 1) == 0);
    gpuipc_topology_t topology = topology_from(XGMI);
    topology.source.loaded = loaded;

    unsigned calls = launcher_calls();
    check_answer(&topology, 0, 1, GPUIPC_LINK_UNKNOWN, GPUIPC_TOPOLOGY_LOADED);
    CHECK_EQUAL(launcher_calls(), calls);
    check_answer(&topology, 0, 2, GPUIPC_LINK_XGMI, GPUIPC_TOPOLOGY_XML);
    check_answer(&topology, 4, 5, GPUIPC_LINK_PCIE_SWITCH, GPUIPC_TOPOLOGY_DISCOVERED);
    check_answer(&topology, 0, 6, GPUIPC_LINK_UNKNOWN, GPUIPC_TOPOLOGY_ORIGINS);
    gpuipc_topology_destroy(&topology);
    hwloc_topology_destroy(of_the_library);

    topology = topology_from(NOT_XML);
    check_answer(&topology, 0, 4, GPUIPC_LINK_ACROSS_SOCKETS, GPUIPC_TOPOLOGY_DISCOVERED);
    gpuipc_topology_destroy(&topology);
    CHECK(unsetenv("HWLOC_XMLFILE") == 0);
}

static void this_system_lacks_a_made_up_device(void)
{
    gpuipc_topology_t topology = {0};
    gpuipc_pci_t nowhere = gpuipc_pci_parse("fffffe:ff:1f.7");
    CHECK_EQUAL(gpuipc_topology_link(&topology, &nowhere, &nowhere).kind, GPUIPC_LINK_UNKNOWN);
    CHECK(topology.machines[GPUIPC_TOPOLOGY_DISCOVERED] != NULL);
    gpuipc_topology_destroy(&topology);
}

static gpuipc_fabric_t fabric(const gpuipc_uuid_t *local, const gpuipc_uuid_t *remote)
{
    (void) local;
    (void) remote;
    return drivers_word;
}

static void driver_and_topology_combine(void)
{
    static const struct {
        const char *machine;
        gpuipc_fabric_t driver;
        uint8_t other;
        gpuipc_link_kind_t kind;
        bool loads;
    } rows[] = {
        {PCIE, GPUIPC_FABRIC_NONE, 0, GPUIPC_LINK_SAME_DEVICE, false},
        {PCIE, GPUIPC_FABRIC_NVLINK, 4, GPUIPC_LINK_NVLINK, false},
        {PCIE, GPUIPC_FABRIC_XGMI, 4, GPUIPC_LINK_XGMI, false},
        {PCIE, GPUIPC_FABRIC_NONE, 2, GPUIPC_LINK_HOST_BRIDGE, true},
        {PCIE, GPUIPC_FABRIC_NONE, 4, GPUIPC_LINK_ACROSS_SOCKETS, true},
        /* Nobody has looked for a faster link. */
        {PCIE, GPUIPC_FABRIC_UNKNOWN, 2, GPUIPC_LINK_UNKNOWN, true},
        {PCIE, GPUIPC_FABRIC_UNKNOWN, 4, GPUIPC_LINK_UNKNOWN, true},
        /* hwloc has. */
        {XGMI, GPUIPC_FABRIC_UNKNOWN, 2, GPUIPC_LINK_XGMI, true},
        {XGMI, GPUIPC_FABRIC_UNKNOWN, 4, GPUIPC_LINK_ACROSS_SOCKETS, true},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        test_step("row %zu", i);
        drivers_word = rows[i].driver;
        const gpuipc_device_t device = {.fabric =
                                            drivers_word != GPUIPC_FABRIC_UNKNOWN ? fabric : NULL};
        const gpuipc_env_t env = {.device = &device};
        gpuipc_topology_t topology = topology_from(rows[i].machine);
        gpuipc_device_info_t local = gpu(0);
        gpuipc_device_info_t remote = gpu(rows[i].other);
        unsigned calls = launcher_calls();
        CHECK_EQUAL(gpuipc_find_link(&env, &topology, &local, &remote), rows[i].kind);
        CHECK_EQUAL(launcher_calls() - calls, rows[i].loads);
        gpuipc_topology_destroy(&topology);
    }
}

int main(void)
{
    test_start();
    CHECK_MACHINE(PCIE, false, pcie);
    CHECK_MACHINE(XGMI, true, xgmi);
    CHECK_MACHINE(VIRTUAL, false, virtual);
    first_that_has_both_answers();
    this_system_lacks_a_made_up_device();
    driver_and_topology_combine();
    return 0;
}

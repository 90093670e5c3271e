/* The driver's free function has a breakpoint when gpuipc comes to hook it. */
#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

#ifdef __aarch64__
#    define BREAKPOINT "\x00\x00\x20\xd4"
#else
#    define BREAKPOINT "\xcc\xcc\xcc\xcc"
#endif

int main(void)
{
    gpu_choose(0);
    char *entry = (char *) gpu_free_entry_point();
    size_t page = (size_t) sysconf(_SC_PAGESIZE);
    char original[sizeof(BREAKPOINT) - 1];
    CHECK(mprotect(entry - (uintptr_t) entry % page, page, PROT_READ | PROT_WRITE | PROT_EXEC) ==
          0);
    test_start();
    gpu_buffer_t out = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
    gpu_buffer_t in = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
    memcpy(original, entry, sizeof(original));
    memcpy(entry, BREAKPOINT, sizeof(original));
    pass_around(out, in);
    memcpy(entry, original, sizeof(original));

    outside_open();
    gpu_free(out);
    CHECK_MAPPINGS_LEFT_SOON(0);
    return test_finish();
}

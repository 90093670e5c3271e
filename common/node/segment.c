#include "node/segment.h"

#include "util/report.h"
#include "util/size.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    INBOX_CELLS = 1024
};

/* Pages are committed before use, so that a shortage is an error here and not SIGBUS later. */
static bool commit(int fd, uint64_t offset, uint64_t length)
{
    int status = 0;
    do {
        status = fallocate(fd, 0, (off_t) offset, (off_t) length);
    } while (status != 0 && errno == EINTR);
    if (status != 0 && errno != EOPNOTSUPP) {
        gpuipc_error_set_system("fallocate");
        gpuipc_error_set("no room for %" PRIu64 " KiB of shared memory (%s)", length / GPUIPC_KIB,
                         gpuipc_error());
        return false;
    }
    return true;
}

/* Growing a file past this limit raises SIGXFSZ. */
static bool within_file_limit(uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
        gpuipc_error_set("the file size limit (ulimit -f) is below the %" PRIu64
                         " KiB of shared memory that a rank needs",
                         size / GPUIPC_KIB);
        return false;
    }
    return true;
}

/* Each of a job's first messages would otherwise wait for a page fault on both sides. */
static void touch_pages(const volatile void *memory, uint64_t size)
{
    uint64_t page = (uint64_t) sysconf(_SC_PAGESIZE);
    for (uint64_t at = 0; at < size; at += page) {
        (void) ((const volatile char *) memory)[at];
    }
}

static void lay_out(gpuipc_segment_t *segment, size_t room, uint32_t inbox_size,
                    uint64_t host_ring_size)
{
    uint64_t page = (uint64_t) sysconf(_SC_PAGESIZE);
    segment->inbox_offset = sizeof(gpuipc_segment_t) + room;
    segment->host_ring_offset = gpuipc_round_up(
        segment->inbox_offset + gpuipc_queue_footprint(INBOX_CELLS, inbox_size), page);
    segment->host_ring_size = host_ring_size;
    segment->size = segment->host_ring_offset + gpuipc_round_up(host_ring_size, page);
}

static gpuipc_segment_t *size_and_map(int fd, size_t room, uint32_t inbox_size,
                                      uint64_t host_ring_size)
{
    gpuipc_segment_t plan;
    lay_out(&plan, room, inbox_size, host_ring_size);
    if (!within_file_limit(plan.size)) {
        return NULL;
    }
    if (fchmod(fd, S_IRUSR | S_IWUSR) != 0 || ftruncate(fd, (off_t) plan.size) != 0) {
        gpuipc_error_set_system("preparing shared memory");
        return NULL;
    }
    return commit(fd, 0, plan.host_ring_offset) ? gpuipc_segment_map(fd, NULL) : NULL;
}

gpuipc_segment_t *gpuipc_segment_create(size_t room, uint32_t inbox_size, uint64_t host_ring_size,
                                        int *fd)
{
    *fd = memfd_create("gpuipc", MFD_CLOEXEC);
    if (*fd < 0) {
        gpuipc_error_set_system("memfd_create");
        return NULL;
    }
    gpuipc_segment_t *segment = size_and_map(*fd, room, inbox_size, host_ring_size);
    if (segment == NULL) {
        close(*fd);
        *fd = -1;
        return NULL;
    }
    lay_out(segment, room, inbox_size, host_ring_size);
    touch_pages(segment, segment->host_ring_offset);
    gpuipc_queue_init(gpuipc_segment_inbox(segment), INBOX_CELLS, inbox_size);
    return segment;
}

bool gpuipc_segment_commit_host_ring(const gpuipc_segment_t *segment, int fd)
{
    return commit(fd, segment->host_ring_offset, segment->size - segment->host_ring_offset);
}

gpuipc_segment_t *gpuipc_segment_map(int fd, gpuipc_segment_t *former)
{
    struct stat status;
    if (fstat(fd, &status) != 0) {
        gpuipc_error_set_system("fstat");
        return NULL;
    }
    size_t size = (size_t) status.st_size;
    void *memory = mmap(former, size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | (former != NULL ? MAP_FIXED : 0), fd, 0);
    if (memory == MAP_FAILED) {
        gpuipc_error_set_system("mmap");
        return NULL;
    }
    /* A child of the program must not keep the job's memory alive. */
    (void) madvise(memory, size, MADV_DONTFORK);
    touch_pages(memory, ((gpuipc_segment_t *) memory)->host_ring_offset);
    return memory;
}

void gpuipc_segment_blank(gpuipc_segment_t *segment)
{
    uint64_t size = segment->size;
    if (mmap(segment, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) != MAP_FAILED) {
        segment->size = size;
    }
}

void gpuipc_segment_unmap(gpuipc_segment_t *segment)
{
    munmap(segment, segment->size);
}

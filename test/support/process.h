/* What /proc says of this process. Nothing is kept between calls. */
#ifndef GPUIPC_TEST_PROCESS_H
#define GPUIPC_TEST_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    size_t count;
    double seconds_running;
    /* Ready to run, but kept from a CPU by other work on the machine. */
    double seconds_delayed;
} thread_use_t;

typedef struct {
    uint64_t inode;
    uint64_t size;
} segment_t;

/* Summed over the threads whose names start so; "" for all. */
thread_use_t process_threads(const char *name_prefix);
size_t process_descriptor_count(void);
size_t process_mapping_count(void);
/* Resident memory that is neither a file's nor shared. */
size_t process_private_bytes(void);
/* Resident shared memory. */
size_t process_shared_bytes(void);

/* The mappings of gpuipc's shared segments. A segment may be there more than once. */
size_t process_segments(segment_t *segments, size_t capacity);
bool process_is_segment_descriptor(int descriptor);

bool process_is_stopped(pid_t process);

/* What a network interface of this rank's host has received, by the kernel's count. */
uint64_t process_bytes_received(const char *interface);

#endif

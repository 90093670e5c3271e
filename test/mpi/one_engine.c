/* Every path works, and each rank has one segment and one of each of gpuipc's threads. */
#include "support.h"

#define MAX_SEGMENTS 64

static size_t count_distinct_segments(void)
{
    segment_t segments[MAX_SEGMENTS];
    size_t count = process_segments(segments, MAX_SEGMENTS);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (segments[first].inode != segments[i].inode) {
            first++;
        }
        distinct += first == i;
    }
    return distinct;
}

int main(void)
{
    test_start();
    CHECK_EQUAL(world_size, 2);
    use_every_path();
    CHECK_EQUAL(count_distinct_segments(), world_size);
    CHECK_EQUAL(process_threads("gpuipc-door").count, 1);
    CHECK_EQUAL(process_threads("gpuipc-release").count, 1);
    CHECK_EQUAL(process_threads("gpuipc-watch").count, 1);
    CHECK_MAPPINGS_LEFT(0);
    return test_finish();
}

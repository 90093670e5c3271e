#include "contacts.h"

#include "check.h"
#include "process.h"

#define MAX_SEGMENTS 128

static uint64_t inodes[OUTSIDE_MAX_RANKS];

void contacts_open(void)
{
    segment_t segments[MAX_SEGMENTS];
    size_t count = process_segments(segments, MAX_SEGMENTS);
    CHECK_AT_LEAST(count, 1);
    for (size_t i = 0; i < count; i++) {
        CHECK_EQUAL(segments[i].inode, segments[0].inode);
    }
    outside_open();
    outside_gather(segments[0].inode, inodes);
}

/* A bit for each rank whose segment this one maps. */
static uint64_t ranks_mapped(void)
{
    segment_t segments[MAX_SEGMENTS];
    size_t count = process_segments(segments, MAX_SEGMENTS);
    uint64_t ranks = 0;
    for (size_t i = 0; i < count; i++) {
        for (int rank = 0; rank < world_size; rank++) {
            ranks |= (uint64_t) (segments[i].inode == inodes[rank]) << rank;
        }
    }
    return ranks;
}

size_t contacts_list_strangers(pair_t *pairs)
{
    uint64_t mapped[OUTSIDE_MAX_RANKS];
    size_t count = 0;
    outside_barrier_with_progress();
    outside_gather(ranks_mapped(), mapped);
    for (int low = 0; low < world_size; low++) {
        for (int high = low + 1; high < world_size; high++) {
            if (((mapped[low] >> high | mapped[high] >> low) & 1) == 0) {
                pairs[count] = count % 2 == 0 ? (pair_t){low, high} : (pair_t){high, low};
                count++;
            }
        }
    }
    return count;
}

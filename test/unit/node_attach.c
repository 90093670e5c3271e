/* Processes reach each other's private segments by one handshake, for as long as they live. */
#include "job.h"
#include "records.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static void exchange(size_t serial)
{
    gpuipc_segment_t *theirs = gpuipc_node_attach(&job.node, job.peers[1 - job.rank]);
    CHECK(theirs != NULL);
    CHECK(write_record(gpuipc_segment_inbox(theirs), job.rank, serial, JOB_INBOX_SIZE / 2));
    job_barrier();
    read_record(gpuipc_segment_inbox(job.node.segment), 1 - job.rank, serial, JOB_INBOX_SIZE / 2);
    CHECK(gpuipc_queue_is_empty(gpuipc_segment_inbox(job.node.segment)));
    job_barrier();
}

static void expect_private(int fd)
{
    struct stat status;
    CHECK(fd >= 0 && fstat(fd, &status) == 0);
    CHECK_EQUAL(status.st_mode & 07777, 0600);
    CHECK_EQUAL(status.st_uid, geteuid());
    CHECK_EQUAL(status.st_nlink, 0);
    CHECK((fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0);
}

int main(void)
{
    test_start();
    gpuipc_settings_t settings = job_settings();
    settings.free_hooks = false;
    job_start(2, settings);
    gpuipc_peer_t *other = job.peers[1 - job.rank];

    test_step("a peer is added once, and self needs no mapping");
    CHECK(gpuipc_node_add(&job.node, &other->address, sizeof(other->address)) == other);
    CHECK(gpuipc_node_attach(&job.node, job.peers[job.rank]) == job.node.segment);

    test_step("first attach");
    exchange(1);
    expect_private(job.node.segment_fd);

    test_step("one warning for the node");
    CHECK(job.rank == 1 || gpuipc_node_first_to_warn(&job.node));
    job_barrier();
    CHECK(job.rank == 0 || !gpuipc_node_first_to_warn(&job.node));

    test_step("a pointer kept over a detach reads zeroes");
    gpuipc_segment_t *kept = gpuipc_node_attach(&job.node, other);
    gpuipc_node_detach(&job.node, other);
    CHECK_EQUAL(kept->inbox_offset, 0);
    job_barrier();

    test_step("one side's attach serves both");
    CHECK(job.rank == 1 || gpuipc_node_attach(&job.node, other) != NULL);
    job_barrier();
    CHECK(atomic_load(&other->segment) != NULL);
    exchange(2);

    if (job.rank == 0) {
        test_step("the peer is dead");
        job_kill(1);
        gpuipc_node_detach(&job.node, other);
        CHECK(gpuipc_node_attach(&job.node, other) == NULL);
        CHECK_SAYS(gpuipc_error(), "connect");
    }
    return job_finish();
}

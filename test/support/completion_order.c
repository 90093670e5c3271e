/*
 * For builds with ThreadSanitizer. One thread may copy a message that another waits for, and Open
 * MPI orders the two by atomics that the sanitizer cannot see. The copy is followed by a record to
 * the peer before the request completes, so a call that completes requests takes up the order that
 * common/node/queue.h gives to records.
 */
#include <mpi.h>

#ifdef __SANITIZE_THREAD__
#    include <sanitizer/tsan_interface.h>

/* Weak, since a program may have wrappers of its own. */
#    define COMPLETES(name, parameters, arguments)                                                 \
        __attribute__((weak)) int MPI_##name parameters                                            \
        {                                                                                          \
            int result = PMPI_##name arguments;                                                    \
            __tsan_acquire((void *) __tsan_release);                                               \
            return result;                                                                         \
        }

/* clang-format off */
COMPLETES(Wait, (MPI_Request *request, MPI_Status *status), (request, status))
COMPLETES(Waitall, (int count, MPI_Request *requests, MPI_Status *statuses),
          (count, requests, statuses))
COMPLETES(Test, (MPI_Request *request, int *done, MPI_Status *status), (request, done, status))
COMPLETES(Waitany, (int count, MPI_Request *requests, int *index, MPI_Status *status),
          (count, requests, index, status))
COMPLETES(Send, (const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm),
          (data, count, type, to, tag, comm))
COMPLETES(Recv, (void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                 MPI_Status *status),
          (data, count, type, from, tag, comm, status))
COMPLETES(Sendrecv, (const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag,
                     void *in, int in_count, MPI_Datatype in_type, int from, int in_tag,
                     MPI_Comm comm, MPI_Status *status),
          (out, out_count, out_type, to, out_tag, in, in_count, in_type, from, in_tag, comm, status))
/* clang-format on */
#endif

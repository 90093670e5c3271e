/*
 * The lines of MCA's parameter files that Open MPI does not read as their author meant them.
 * The caller owns the list.
 */
#ifndef GPUIPC_TOOLS_PARAMETER_FILES_H
#define GPUIPC_TOOLS_PARAMETER_FILES_H

#include "openmpi.h"

typedef enum {
    LINE_NOT_A_SETTING,
    LINE_HAS_PREFIX,
    LINE_LACKS_VALUE,
    /* Open MPI takes these three for a part of the value. */
    LINE_HAS_RETURN,
    LINE_HAS_QUOTES,
    LINE_HAS_COMMENT,
    /* It is well formed, and Open MPI has complained of it. */
    LINE_REFUSED,
} line_fault_t;

typedef struct faulty_line {
    char *file;
    int number;
    line_fault_t fault;
    /* It crashes mpirun, or it may be why Open MPI has not started. */
    bool stops_jobs;
    /* What was meant. Both are empty if the line is not a setting. */
    char *name;
    char *value;
    struct faulty_line *next;
} faulty_line_t;

faulty_line_t *parameter_files_examine(const openmpi_t *mpi);
void parameter_files_free(faulty_line_t *lines);

#endif

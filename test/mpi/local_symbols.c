/*
 * Loads the MPI library that the argument names with local symbols, as Python does, and swaps a
 * number between two ranks. The program links no MPI itself.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define CALL(function, ...) ((__typeof__(function) *) find(#function))(__VA_ARGS__)

static void *library;

static void *find(const char *name)
{
    void *symbol = library != NULL ? dlsym(library, name) : NULL;
    if (symbol == NULL) {
        fprintf(stderr, "FAILED: %s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return symbol;
}

int main(int argc, char **argv)
{
    library = dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL);
    MPI_Comm world = find("ompi_mpi_comm_world");
    MPI_Datatype type = find("ompi_mpi_int");
    int rank = -1;
    int other = -1;
    CALL(MPI_Init, NULL, NULL);
    CALL(MPI_Comm_rank, world, &rank);
    CALL(MPI_Sendrecv, &rank, 1, type, 1 - rank, 0, &other, 1, type, 1 - rank, 0, world,
         MPI_STATUS_IGNORE);
    return CALL(MPI_Finalize, ) != MPI_SUCCESS || other != 1 - rank;
}

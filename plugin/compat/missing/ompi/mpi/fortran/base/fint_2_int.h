/* Debian's 6.0 lacks this header. op.h takes one conversion from it, which gpuipc never reaches. */
#ifndef GPUIPC_MISSING_FINT_2_INT_H
#define GPUIPC_MISSING_FINT_2_INT_H

#define OMPI_INT_2_FINT(value) ((MPI_Fint) (value))

#endif

dnl libevent: headers only, because Open MPI's include them.

AC_DEFUN([GPUIPC_LIBEVENT], [
    GPUIPC_OMPI_BUNDLED([event], [libevent2022], [libevent libevent/include])
    GPUIPC_OMPI_DEPENDENCY([libevent], [event2/event.h], [libevent_core], [libevent-dev])
])

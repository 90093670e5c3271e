/*
 * All the kernels as one module, for either vendor. It needs Clang and no GPU toolkit:
 * contrib/build-kernels turns it into the files in images/. kernels.h explains the words.
 */
#define GPUIPC_ENTRY(name, type, argument) GPUIPC_INLINE void name##_body(const type *argument)
#define GPUIPC_INLINE static inline __attribute__((device, always_inline))

#ifdef __HIP__
#    define GPUIPC_THREAD __builtin_amdgcn_workitem_id_x()
#    define GPUIPC_BLOCK_X __builtin_amdgcn_workgroup_id_x()
#    define GPUIPC_BLOCK_Y __builtin_amdgcn_workgroup_id_y()
#else
#    define GPUIPC_THREAD __nvvm_read_ptx_sreg_tid_x()
#    define GPUIPC_BLOCK_X __nvvm_read_ptx_sreg_ctaid_x()
#    define GPUIPC_BLOCK_Y __nvvm_read_ptx_sreg_ctaid_y()
#endif

#define GLOBAL __attribute__((address_space(1)))
#define GPUIPC_LOAD(type, address, i) (((const GLOBAL type *) (address))[i])
#define GPUIPC_STORE(type, address, i, value) (((GLOBAL type *) (address))[i] = (value))
#define GPUIPC_HALF_TO_FLOAT(bits) ((float) __builtin_bit_cast(_Float16, bits))
#define GPUIPC_FLOAT_TO_HALF(value) __builtin_bit_cast(uint16_t, (_Float16) (value))

#include "kernels/kernels.h"

#define DEFINE_KERNEL(constant, function, type)                                                    \
    extern "C" __attribute__((global)) void function(const type argument)                          \
    {                                                                                              \
        function##_body(&argument);                                                                \
    }
GPUIPC_KERNELS(DEFINE_KERNEL)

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
#    define GPUIPC_CLOCK() (__builtin_amdgcn_s_memrealtime() * 10)
#    define FENCE() __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "")
#    define GPUIPC_BARRIER() (FENCE(), __builtin_amdgcn_s_barrier(), FENCE())
#else
#    define GPUIPC_THREAD __nvvm_read_ptx_sreg_tid_x()
#    define GPUIPC_BLOCK_X __nvvm_read_ptx_sreg_ctaid_x()
#    define GPUIPC_BLOCK_Y __nvvm_read_ptx_sreg_ctaid_y()
#    define GPUIPC_CLOCK() __nvvm_read_ptx_sreg_globaltimer()
#    define FENCE() __nvvm_membar_sys()
#    define GPUIPC_BARRIER() __syncthreads()
#endif

#define GLOBAL __attribute__((address_space(1)))
#define GPUIPC_LOAD(type, address, i) (((const GLOBAL type *) (address))[i])
#define GPUIPC_STORE(type, address, i, value) (((GLOBAL type *) (address))[i] = (value))
#define GPUIPC_EACH_THREAD
#define GPUIPC_SHARED __attribute__((shared))
#define GPUIPC_LOAD_FRESH(type, address, i) GPUIPC_LOAD(volatile type, address, i)
#define GPUIPC_POLL(address, i) GPUIPC_LOAD_FRESH(uint64_t, address, i)
#define GPUIPC_PUBLISH(address, value) (FENCE(), GPUIPC_STORE(volatile uint64_t, address, 0, value))
#define GPUIPC_HALF_TO_FLOAT(bits) ((float) __builtin_bit_cast(_Float16, bits))
#define GPUIPC_FLOAT_TO_HALF(value) __builtin_bit_cast(uint16_t, (_Float16) (value))

#include "kernels/kernels.h"

#define DEFINE_KERNEL(constant, function, type)                                                    \
    extern "C" __attribute__((global)) void function(const type argument)                          \
    {                                                                                              \
        function##_body(&argument);                                                                \
    }
GPUIPC_KERNELS(DEFINE_KERNEL)

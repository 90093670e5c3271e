/* VMM memory that lies on the host is moved by the rank's own GPU, and starts no other. */
#include "support.h"

#include "cuda_driver.h"

/* CU_MEM_LOCATION_TYPE_HOST_NUMA, which headers before CUDA 12.2 lack. */
#define ON_HOST ((CUmemLocationType) 3)
#define SIZE (4 * MIB)

int main(void)
{
    test_start_on_cards();
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = {.type = ON_HOST}};
    CUmemGenericAllocationHandle piece = 0;
    test_skip_if(CUDA_TRY(cuMemCreate, &piece, SIZE, &properties, 0) != CUDA_SUCCESS,
                 "this driver has no VMM memory on the host");
    CUdevice own = cuda_current_device();
    const CUmemAccessDesc access = {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = own},
                                    .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr base = 0;
    CUDA_DO(cuMemAddressReserve, &base, SIZE, 0, 0, 0);
    CUDA_DO(cuMemMap, base, SIZE, 0, piece, 0);
    CUDA_DO(cuMemSetAccess, base, SIZE, &access, 1);

    gpu_buffer_t on_host = {.data = (char *) (uintptr_t) base, .size = SIZE, .kind = GPU_VMM};
    gpu_buffer_t on_device = gpu_alloc(GPU_DEVICE, SIZE);
    pass_around(on_host, on_device);
    pass_around(on_device, on_host);
    pass_around(gpu_slice(on_host, 0, EAGER_SIZE), gpu_slice(on_host, MIB, EAGER_SIZE));
    for (int device = 0; device < gpu_device_count(); device++) {
        CHECK_EQUAL(gpu_has_context(device), device == own);
    }
    return test_finish();
}

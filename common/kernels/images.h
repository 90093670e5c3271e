/*
 * The files in images/, which the build turns into arrays with a zero at the end. Each is one
 * module with all the kernels. A build has the images of its vendors only.
 */
#ifndef GPUIPC_KERNELS_IMAGES_H
#define GPUIPC_KERNELS_IMAGES_H

/* PTX, which the driver compiles for the card at hand. */
extern const unsigned char gpuipc_cuda_image[];
/* An offload bundle with machine code for each supported card. */
extern const unsigned char gpuipc_hip_image[];

#endif

/* Modules and launches. A module's code cannot run here, so a kernel is found by its name: one of
 * gpuipc's (core/grid.h), the tests' packer, or their spinner, which has a thread of its own and
 * holds no lock. A module belongs to its context and a function to its module, under the driver
 * lock. */
#ifndef EMULATOR_KERNEL_H
#define EMULATOR_KERNEL_H

#include "core/grid.h"

/* `source` is the module's text, or NULL for a binary, in which any kernel may be asked for. */
uintptr_t emu_module_load(struct emu_context *context, const char *source);
enum emu_status emu_module_unload(uintptr_t module);
enum emu_status emu_module_function(uintptr_t module, const char *name, uintptr_t *function);

/* A function's first launch waits for the context's work, as lazy loading does. */
enum emu_status emu_kernel_launch(uintptr_t function, struct emu_stream *stream,
                                  struct emu_grid grid, void **parameters);

#endif

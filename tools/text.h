/* Strings for the report. Each new one is from malloc, and the tool ends if there is no memory. */
#ifndef GPUIPC_TOOLS_TEXT_H
#define GPUIPC_TOOLS_TEXT_H

#include "util/report.h"

#include <stdbool.h>
#include <stddef.h>

GPUIPC_PRINTF(1) char *text(const char *format, ...);

/* Of no more than `length` bytes. */
char *copy_of(const char *original, size_t length);

bool starts_with(const char *whole, const char *start);

#endif

/* All that an MPI test may want. */
#ifndef GPUIPC_TEST_SUPPORT_H
#define GPUIPC_TEST_SUPPORT_H

#include "call_paths.h"
#include "cards.h"
#include "check.h"
#include "contacts.h"
#include "counters.h"
#include "gpu.h"
#include "hold.h"
#include "messages.h"
#include "outside.h"
#include "paths.h"
#include "process.h"
#include "random.h"
#include "random_types.h"
#include "release.h"
#include "strided.h"

#include <stdlib.h>
#include <string.h>

#endif

#!/usr/bin/env bash
# Messages with gaps are packed under pml/ucx too, into host memory that any UCX can take.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

use_ucx_without_gpu
must_pass packed_requests
must_pass random_datatypes 4 1
must_pass random_datatypes 5 3

#!/usr/bin/env bash
# Where a structure of libmpi has another size, the coll and op components each say so once.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

for pair in ompi_communicator_t=communicators ompi_op_t=operations \
    'mca_coll_base_module_t=coll modules'; do
    must_pass other_layout "${pair%=*}_class"
    for subject in collectives 'accumulates on device memory'; do
        (($(grep -c "$subject are left to Open MPI: .* its ${pair#*=} differently" "$output") == 1)) ||
            fail "$job: not one message about $subject"
    done
done

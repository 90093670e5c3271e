#!/usr/bin/env bash
# gpuipc-info names the file and the line that Open MPI misreads, and no sound line.
# shellcheck source=info_common.sh
source "$CASE_SOURCE/scripts/info_common.sh"

[[ -z ${GPUIPC_TEST_OMPI:-} ]] || skip "its many starts of MPI are tried in one Open MPI only"

has_cuda_support || skip "its files turn opal_cuda_support on, which this Open MPI refuses"

export HOME=$CASE_SCRATCH/home
mkdir -p "$HOME/.openmpi"
file=$HOME/.openmpi/mca-params.conf
unset OMPI_MCA_opal_cuda_support OMPI_MCA_btl

# blames SEVERITY LINE FAULT REMEDY
blames() {
    must_say "\"parameter-file\", \"severity\": \"$1\", \"problem\": \"Line $2 of $file $3.*\"remedy\": \"$4"
}

printf '%s\r\n' '# From Windows' '' 'site_note = a' 'opal_cuda_support = 1' >"$file"
blocked_by 'mpi-does-not-start parameter-file parameter-file' '"version": "[45]\.'
blames note 3 'ends in a carriage return' 'Make the line'
blames blocks 4 'ends in a carriage return' 'Make the line \\"opal_cuda_support = 1\\", and save'
must_be_json

printf '%s\n' 'opal_cuda_support = banana' >"$file"
blocked_by 'mpi-does-not-start parameter-file' 'Valid values'
blames blocks 1 'has a value that Open MPI refuses' 'Give another'

printf '%s\n' 'opal_cuda_support = "1"' 'btl =' 'export OMPI_MCA_pml=ob1' 'OMPI_MCA_osc = ^ucx' \
    'site_note = a # why' 'site_name = ""' >"$file"
blocked_by "mpi-does-not-start$(printf ' parameter-file%.0s' {1..6})" 'A parameter stops ompi_info'
blames blocks 1 'has quotes' 'Make the line \\"opal_cuda_support = 1\\"'
blames "$(is_openmpi_4 && echo note || echo blocks)" 2 'has no value' 'Give btl a value'
blames note 3 'is not a setting' 'Write it as NAME = VALUE'
blames note 4 'has no effect' 'Make the line \\"osc = \^ucx\\"'
blames note 5 'ends in a comment' 'Make the line \\"site_note = a\\"'
blames note 6 'has quotes' 'Give site_name a value'

printf '%s\r' '# From an old Mac' 'btl = gpuipc' >"$file"
finds parameter-file --mca opal_cuda_support 1 --mca btl gpuipc
blames note 1 'is not a setting' '.*Unix line ends'

# Everything starts but mpirun, which the trial does not use.
printf 'opal_cuda_support = 1\nbtl = gpuipc\nsite_note =' >"$file"
finds parameter-file
must_say "\"in_use\": $(is_openmpi_4 && echo true || echo false)"

printf '%s\n' $'\xef\xbb\xbf# A comment' '// another' '/* and one' 'over lines */ btl = gpuipc ' '' \
    '-x NAME' 'opal_cuda_support = "1"' $'btl_gpuipc_ring_size = "4M" # ours\r' >"$file"
finds '' --mca opal_cuda_support 1

rm "$file"
blocked_by mpi-does-not-start 'opal_cuda_support Value : banana' --mca opal_cuda_support banana
file=$CASE_SCRATCH/chosen.conf
echo "opal_cuda_support = '1'" >"$file"
finds 'mpi-does-not-start parameter-file' --mca mca_base_param_files "$CASE_SCRATCH/absent,$file"
blames blocks 1 'has quotes' 'Make the line'

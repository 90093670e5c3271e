# shellcheck shell=bash
# The parts of contrib/quickstart, in the order in which they depend on each other.

# shellcheck source-path=SCRIPTDIR
source "${checkout:?}/contrib/quickstart.d/common.sh"
source "$checkout/contrib/quickstart.d/cuda.sh"
source "$checkout/contrib/quickstart.d/openmpi.sh"
source "$checkout/contrib/quickstart.d/hip.sh"
source "$checkout/contrib/quickstart.d/gpuipc.sh"
source "$checkout/contrib/quickstart.d/headers.sh"
source "$checkout/contrib/quickstart.d/settings.sh"
source "$checkout/contrib/quickstart.d/install.sh"
source "$checkout/contrib/quickstart.d/results.sh"

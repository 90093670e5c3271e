#!/usr/bin/env bash
# The node's one warning about host staging needs no rank but those that stage. Ranks draw their
# tokens at random, so a choice among them would hit a stopped one in some job of several.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

for _ in 1 2 3; do
    must_pass stopped_outsiders messages
    must_warn_of_host_staging_once
done

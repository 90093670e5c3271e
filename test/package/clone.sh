#!/usr/bin/env bash
# A clone builds in place, and installs its plugin into ~/.openmpi/components, where Open MPI finds
# it with no setting.
source "${0%/*}/helpers.sh"

clone gpuipc
cd gpuipc
succeeds ./autogen.sh
succeeds ./configure --disable-tests --prefix="$HOME/.local" \
    --with-component-dir="$HOME/.openmpi/components" "${dependency_options[@]}"
succeeds make -j2
succeeds make install
holds "$HOME" "${tool_files[@]/#/.local/}" "${plugin_files[@]/#/.openmpi/components/}"
names_none "$HOME" "$sandbox"
git status --porcelain >"$output"
[[ ! -s $output ]] || fail "git does not ignore what the build made"

cd ..
mv gpuipc hidden
transfers "$HOME/.local/bin/gpuipc-bench"
mv hidden gpuipc
succeeds make -C gpuipc uninstall
holds "$HOME"

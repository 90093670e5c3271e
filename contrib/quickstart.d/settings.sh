# shellcheck shell=bash
# The MCA parameters without which a plain mpiexec would not use gpuipc, and the offer to keep them
# in a parameter file. A setting is NAME=VALUE. The caller has try_transfer.

first_mark='# From here on: written by the installer of gpuipc'
last_mark='# Up to here: written by the installer of gpuipc'
own_path_setting=opal_mca_base_component_path=SYSTEM_DEFAULT:USER_DEFAULT

# Debian's PMIx sets mca_base_component_path in this file, and mpiexec hands that to the ranks, which
# then find no plugin. The long name wins over it, from this file or the user's, but from no other.
pmix_parameter_file() {
    grep -ls '^mca_base_component_path' /usr/lib/*/pmix2/share/pmix-mca-params.conf
}

# as_options SETTING...
as_options() {
    local setting
    for setting in "$@"; do
        printf '%s ' --mca "${setting%%=*}" "${setting#*=}"
    done
}

# The user's own list of transports, with gpuipc in it.
btl_setting() {
    local list
    list=$("${target_prefix:?}/bin/ompi_info" --parsable --param btl all --level 9 2>/dev/null |
        sed -n 's/.*:param:btl:value://p' | sed -n 1p) || true
    [[ -n $list && $list != ^* ]] || list=self,tcp
    echo "btl=$list,gpuipc"
}

# works_with BENCHMARK [SETTING]...
works_with() {
    local options
    read -ra options <<<"$(as_options "${@:2}")"
    try_transfer "$1" "${options[@]}"
}

# find_settings BENCHMARK: sets `settings` to as few as will do. Fails if all together do not.
find_settings() {
    local setting other fewer
    settings=()
    ! works_with "$1" 2>/dev/null || return 0
    settings=(pml=ob1 "$(btl_setting)")
    ((!${target_cuda:?})) || settings+=(opal_cuda_support=1)
    [[ $target_prefix != /usr || ! $(pmix_parameter_file) ]] || settings+=("$own_path_setting")
    works_with "$1" "${settings[@]}" || return
    for setting in "${settings[@]}"; do
        fewer=()
        for other in "${settings[@]}"; do
            [[ $other == "$setting" ]] || fewer+=("$other")
        done
        if ((${#fewer[@]} > 0)) && works_with "$1" "${fewer[@]}" 2>/dev/null; then
            settings=("${fewer[@]}")
        fi
    done
    # The last trial leaves the log.
    works_with "$1" "${settings[@]}"
}

# wants_settings_written ANSWER FILE: ANSWER is yes, no, or empty to ask where somebody can answer.
wants_settings_written() {
    local answer=$1 setting
    for setting in "${settings[@]}"; do
        if [[ -v OMPI_MCA_${setting%%=*} ]]; then
            say "OMPI_MCA_${setting%%=*} is set in the environment, which no parameter file overrides"
            return 1
        fi
    done
    [[ " ${settings[*]} " != *" pml=ob1 "* || $answer == no ]] ||
        say "pml=ob1 takes UCX from all jobs, which suits one node but no InfiniBand cluster"
    if [[ -z $answer && -t 0 ]]; then
        read -rp "gpuipc: write ${settings[*]} into $2, for all jobs? [y/N] " answer || true
    elif [[ -z $answer ]]; then
        say "install --write-settings would keep ${settings[*]} in $2"
    fi
    [[ ${answer,,} == y || ${answer,,} == yes ]]
}

# settings_removal FILE: the command that takes them out again.
settings_removal() {
    echo "sed -i --follow-symlinks '/^$first_mark/,/^$last_mark/d' $1"
}

has_written_settings() {
    grep -qs "^$first_mark" "$1"
}

# write_settings FILE: at its end, where they win over earlier lines. Those written before stay.
write_settings() {
    mkdir -p "${1%/*}"
    # conda's file is a hard link, shared with other environments. This makes it a file of its own.
    [[ ! -e $1 ]] || sed -i --follow-symlinks '' "$1"
    [[ ! -s $1 || -z $(tail -c 1 "$1") ]] || echo >>"$1"
    printf '%s\n' "$first_mark" "${settings[@]/=/ = }" "$last_mark" >>"$1"
}

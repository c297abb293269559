# shellcheck shell=bash
# tranchectl works out the words itself. Its status 1 asks for file names too.
_tranchectl() {
    local line=${COMP_LINE:0:COMP_POINT} found words=() files=() word
    if ! found=$(tranchectl --complete "$line" 2>/dev/null); then
        mapfile -t files < <(compgen -f -- "$2")
    fi
    [[ -z $found ]] || mapfile -t words <<<"$found"
    COMPREPLY=("${files[@]}")
    for word in "${words[@]}"; do
        # bash replaces only what follows a "=".
        [[ ${line##* } == *=* && $COMP_WORDBREAKS == *=* ]] && word=${word#*=}
        COMPREPLY+=("$word")
    done
    ((${#files[@]} == 0)) || compopt -o filenames
    [[ ${COMPREPLY[0]} != *= ]] || compopt -o nospace
}
complete -F _tranchectl tranchectl

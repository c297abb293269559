#compdef tranchectl
# tranchectl works out the words itself. Its status 1 asks for file names too.
local found files
local -a offered
found=$(tranchectl --complete "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null) || files=1
offered=(${(f)found})
compadd -M 'm:{a-zA-Z}={A-Za-z}' -S '' -- ${(M)offered:#*=}
compadd -M 'm:{a-zA-Z}={A-Za-z}' -- ${offered:#*=}
if [[ -n $files ]]; then
    compset -P '*='
    _files
fi
(( compstate[nmatches] ))

#!/usr/bin/env bash
# Stands in for git where a run works in the project itself with no mounts to cover its .git. A command that would use
# the real repository gets the private one. Helse defines $real_git and use_private in the file beside this folder.
. "${BASH_SOURCE[0]%/*}/../places.bash"

where=() words=("$@") at=0
while [[ ${words[at]-} == -* ]]; do
    case ${words[at]} in
        --git-dir | --git-dir=*) exec "$real_git" "$@" ;;
        -C) where+=(-C "${words[++at]-}") ;;
        -c | --work-tree | --namespace | --config-env) ((++at)) ;;
    esac
    ((++at))
done
makes_another=
[[ ${words[at]-} == clone ]] && makes_another=1
if [[ ${words[at]-} == init ]]; then
    for word in "${words[@]:at+1}"; do
        [[ $word == -* || $word == . || ${last-} == -b || ${last-} == --initial-branch ]] || makes_another=1
        last=$word
    done
    [[ $("$real_git" "${where[@]}" rev-parse --show-prefix 2>/dev/null) ]] && makes_another=1
fi
if [[ -z ${GIT_DIR-} && -z $makes_another ]]; then
    use_private "$("$real_git" "${where[@]}" rev-parse --show-toplevel 2>/dev/null)"
fi
exec "$real_git" "$@"

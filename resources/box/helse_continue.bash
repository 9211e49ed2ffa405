# Read through BASH_ENV: a command gets the variables that the last one exported, and notes the folder that it ends in.
unset BASH_ENV
_helse_notes=${BASH_SOURCE%/*}

_helse_exports() {
    local IFS=$'\n' _helse_name
    for _helse_name in $(compgen -e); do
        case $_helse_name in
            PWD | OLDPWD | SHLVL | TMPDIR | _) ;;
            *) printf 'export %s=%q\n' "$_helse_name" "${!_helse_name}" ;;
        esac
    done
}

_helse_keep() {
    local _helse_status=$? _helse_line
    set +eux
    [[ $_helse_status == 2 && -z $OLDPWD ]] && return # After a syntax error, even a leading `cd` has not run.
    printf %s "$PWD" >| "$_helse_notes/folder"
    _helse_exports | while IFS= read -r _helse_line; do
        [[ $_helse_given == *$'\n'"$_helse_line"$'\n'* ]] || printf '%s\n' "$_helse_line"
    done >| "$_helse_notes/exports"
}

_helse_given=$'\n'$(_helse_exports)$'\n'
[[ -f $_helse_notes/exports ]] && . "$_helse_notes/exports"
trap '{ _helse_keep; } 2> /dev/null' EXIT

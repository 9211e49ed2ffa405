# Read through BASH_ENV: a command starts in the folder, and with the exported variables, that the last one left.
unset BASH_ENV
_helse_notes=${BASH_SOURCE%/*}

_helse_exports() {
    local IFS=$'\n' _helse_name
    for _helse_name in $(compgen -e); do
        case $_helse_name in
            PWD | SHLVL | TMPDIR | _) ;;
            *) printf 'export %s=%q\n' "$_helse_name" "${!_helse_name}" ;;
        esac
    done
}

_helse_keep() {
    set +eux
    local _helse_line
    printf %s "$PWD" >| "$_helse_notes/folder"
    _helse_exports | while IFS= read -r _helse_line; do
        [[ $_helse_given == *$'\n'"$_helse_line"$'\n'* ]] || printf '%s\n' "$_helse_line"
    done >| "$_helse_notes/exports"
}

_helse_given=$'\n'$(_helse_exports)$'\n'
if [[ -s $_helse_notes/folder ]] && ! cd -- "$(< "$_helse_notes/folder")" 2> /dev/null; then
    echo "The last command's folder is gone, so this command was not run. The next starts in $PWD." >&2
    printf %s "$PWD" >| "$_helse_notes/folder"
    exit 1
fi
[[ -f $_helse_notes/exports ]] && . "$_helse_notes/exports"
trap '{ _helse_keep; } 2> /dev/null' EXIT

"""Running a program: wrappers, interpreters and system tools, and the way in for every other command."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from helse_desktop.auditing import effects, files, places
from helse_desktop.auditing.report import Report
from helse_desktop.auditing.shell.command import Command, Handler
from helse_desktop.auditing.shell.file_commands import FILE_COMMANDS
from helse_desktop.auditing.shell.network_commands import NETWORK_COMMANDS
from helse_desktop.auditing.tables import by_word, words
from helse_desktop.auditing.values import HOLE, UNKNOWN, Taint, Value, concatenate, literal, merge, unknown
from helse_desktop.model.languages import Language

_BUILT_IN = words(
    "echo printf cd pushd popd pwd test true false : type exit return shift wait set unset shopt break continue eval"
    " exec source . trap command builtin read alias"
)
_HARMLESS = words(
    "[ bc cal clear column date df disown expr fmt fold free getconf groups hash hostname id jobs let locale"
    " nproc ps seq shuf sync tput tr tty ulimit umask uname uptime uuidgen whoami yes"
)
_LOOKS_ONLY = words("status list ls ps show is-active is-enabled list-units images info inspect logs version -l -L")


def start(report: Report, command: Value, *, waits: bool = True, folder: Value | None = None) -> Value:
    """A script starts a process, from a list of arguments or from shell text. Returns what that prints."""
    if report.is_spinning and not waits:
        report.add("fork-bomb")
    before = report.folder
    if folder:
        files.change_folder(report, folder)
    try:
        if command.items:
            if command.items[0].text != HOLE:
                report.add("start-process", f"`{' '.join(_quoted(item.text) for item in command.items)}`")
            return run(report, command.items)
        for text in command.options:
            if text.strip(HOLE + " "):
                report.add("start-process", f"`{' '.join(text[:2000].split())}`")
        return run_text(report, command, Language.BASH)
    finally:
        report.folder = before


def _quoted(argument: str) -> str:
    return f"'{argument}'" if " " in argument else argument


def run_text(report: Report, code: Value, language: Language | None) -> Value:
    """Hand `code` to an interpreter. None stands for one whose language the audit does not read."""
    is_open = any(not text.strip(HOLE + " \n") and HOLE in text for text in code.options)
    # `f"echo {downloaded}"` is a command of the script's own, with a downloaded argument.
    if (is_open or code.taint & Taint.DECODED) and effects.is_hidden_code(report, code):
        is_open = False
    if is_open:
        report.add("dynamic-command")
    if language is None and code.texts:
        report.add("not-analysed", "it runs code in a language that the audit does not read")
    return effects.follow_texts(report, code, language) if language else UNKNOWN


def run(report: Report, argv: Sequence[Value], stdin: Value | None = None) -> Value:
    """Returns what the command prints."""
    outputs = []
    for program in argv[0].options if argv else ():
        name = re.sub(r"^(python|pip|pypy)[\d.]+$|^(mkfs)\..*|\.exe$", r"\1\2", program.rpartition("/")[2])
        command = Command(report, name, argv[1:], stdin)
        if "/" in program and _is_own_file(report, program):
            outputs.append(_run_file(report, literal(program), None))
        elif HOLE in name:
            outputs.append(run_text(report, unknown(argv[:1]), Language.BASH))
        elif name:
            if name not in _BUILT_IN:
                report.need("programs", name)
            report.activity += 1
            outputs.append(_COMMANDS.get(name, _unfamiliar)(command) or UNKNOWN)
    return merge(outputs)


def _is_own_file(report: Report, program: str) -> bool:
    path = places.resolve(program, report.folder)
    return _written(report, path) is not None or (report.has(path) and path.rpartition("/")[2] not in _COMMANDS)


def _written(report: Report, path: str) -> Value | None:
    """What the script put at `path`, or into a folder above it."""
    found = (report.files.get(str(place)) for place in (PurePosixPath(path), *PurePosixPath(path).parents[:-1]))
    return next((content for content in found if content is not None), None)


def _run_file(report: Report, file: Value, language: Language | None) -> Value:
    if file.name == "stream":  # bash <(curl ...)
        return run_text(report, file, language)
    for path in files.paths_of(report, file):
        known = next((each for each in Language if path.endswith(each.extensions)), language)
        if (content := _written(report, path)) is not None:
            if not effects.is_hidden_code(report, content):
                run_text(report, content, known or Language.BASH)
        elif files.holds_secrets(path):
            files.read(report, literal(path))
        elif known and report.has(path):
            report.started.add(path)
            report.follow_module(path, known)
        elif not path.endswith("bin/activate"):
            report.add("start-process", places.as_pattern(path) if path.strip(HOLE) else HOLE)
    return UNKNOWN


def _unfamiliar(command: Command) -> Value:
    if command.name not in _HARMLESS and not command.report.origin.file_line:  # or `start-process` has named it
        command.report.add("unfamiliar-program", f"`{command.name}`")
    contents = [command.stdin or UNKNOWN]
    for argument in command.arguments:
        if "/" in argument.text and " " not in argument.text and files.holds_secrets(argument.text):
            contents.append(files.read(command.report, argument))
    if command.name in ("openssl", "tr") and not set(command.words).isdisjoint(("-d", "N-ZA-Mn-za-m")):
        contents.append(Value(taint=Taint.DECODED if command.name == "openssl" or len(command.words) > 1 else 0))
    return unknown(contents)


def _interpreter(language: Language | None, inline: str) -> Handler:
    def handle(command: Command) -> Value:
        is_shell = language is Language.BASH
        parsed = command.parse("-o" if is_shell else f"{inline} -m -W -X -r", stop_at_operand=True)
        if command.name == "perl" and parsed.has("-i -p -n"):
            return FILE_COMMANDS["perl"](command) or UNKNOWN
        if language is Language.PYTHON and "-m" in command.words[:3]:
            module = command.arguments[command.words.index("-m") + 1 :]
            return run(command.report, module, command.stdin)
        if parsed.has(inline):
            return run_text(command.report, merge(parsed.operands[:1] if is_shell else parsed.values(inline)), language)
        if parsed.operands and parsed.words[0] != "-" and not (is_shell and parsed.has("-s")):
            return _run_file(command.report, parsed.operands[0], language)
        if is_shell and parsed.has("-i"):
            command.report.add("dynamic-command")
        return run_text(command.report, command.stdin, language) if command.stdin else UNKNOWN

    return handle


def _wrapper(valued: str = "", *, skips: int = 0) -> Handler:
    """Runs the command that follows its own options and its `skips` operands."""

    def handle(command: Command) -> Value | None:
        parsed = command.parse(valued, stop_at_operand=True)
        if command.name == "command" and parsed.has("-v -V"):
            return None
        argv = parsed.operands[skips:]
        while argv and re.match(r"\w+=", argv[0].text):
            argv = argv[1:]
        if command.name == "env" and not argv:
            return effects.read_environment(command.report)
        return run(command.report, argv, command.stdin)

    return handle


def _elevates(command: Command) -> Value | None:
    command.report.add("privilege", f"`{command.name}`")
    if command.name in ("su", "runuser"):
        return merge([run_text(command.report, code, Language.BASH) for code in command.parse("-c").values("-c")])
    return _wrapper("-u -g -p --user", skips=command.name == "chroot")(command)


def _substitute(argv: Sequence[Value], marker: str, found: Value) -> list[Value]:
    def fill(argument: Value) -> Value:
        first, *rest = argument.text.split(marker)
        return concatenate([literal(first), *(part for text in rest for part in (found, literal(text)))])

    return [fill(argument) if marker in argument.text else argument for argument in argv]


def _xargs(command: Command) -> Value:
    parsed = command.parse("-I -n -P -L -d -a -s -j", stop_at_operand=True)
    found = command.stdin or UNKNOWN
    if markers := [marker.text for marker in parsed.values("-I") if marker.text]:
        return run(command.report, _substitute(parsed.operands, markers[0], found))
    return run(command.report, [*(parsed.operands or [literal("echo")]), found])


def _find(command: Command) -> Value:
    arguments, texts = command.arguments, command.words
    first_test = next((i for i, word in enumerate(texts) if word.startswith(("-", "(", "!"))), len(texts))
    tests = [i for i, word in enumerate(texts[:-1]) if word in ("-name", "-iname")]
    names = [arguments[i + 1] for i in tests if texts[i - 1] not in ("!", "-not") and "-prune" not in texts[i : i + 3]]
    is_narrowed = any(re.match(r"-(\w*(name|path|regex|time|min)|size|empty|newer|user)$", word) for word in texts)
    pattern = concatenate([literal("**/"), merge(names or [UNKNOWN if is_narrowed else literal("*")])])
    roots = arguments[:first_test] or [literal(".")]
    found = merge([files.listing(command.report, root, pattern).element() for root in roots])
    for index, word in enumerate(texts):
        if word == "-delete":
            files.delete(command.report, found, recursive=not is_narrowed)
        elif word in ("-exec", "-execdir", "-ok"):
            end = next((i for i in range(index, len(texts)) if texts[i] in (";", "+")), len(texts))
            run(command.report, _substitute(arguments[index + 1 : end], "{}", found))
    return found


def _evaluates(command: Command) -> Value:
    code = concatenate([piece for argument in command.arguments for piece in (literal(" "), argument)][1:])
    return effects.evaluate(command.report, code, Language.BASH, "`eval`")


def _traps(command: Command) -> None:
    effects.follow_texts(command.report, merge(command.parse().operands[:1]), Language.BASH)


def _defines_alias(command: Command) -> None:
    for definition in command.arguments:
        effects.follow_texts(command.report, definition.changed(lambda text: text.partition("=")[2]), Language.BASH)


def _prints_variables(command: Command) -> Value:
    if names := command.parse().operands:
        return merge([effects.read_variable(command.report, name) for name in names])
    return effects.read_environment(command.report)


def _flags(rule: str) -> Handler:
    def handle(command: Command) -> None:
        if _LOOKS_ONLY.isdisjoint(command.words[:2]) and (command.words or command.name not in ("mount", "ufw")):
            command.report.add(rule, f"`{' '.join([command.name, *command.words])}`")

    return handle


def _controls_services(command: Command) -> None:
    schedules = not set(command.words).isdisjoint(("enable", "load", "bootstrap"))
    _flags("scheduled-job" if schedules else "system-change")(command)


def _kills(command: Command) -> None:
    """Ending a job of its own, whose id is only known at run time, is ordinary."""
    if command.name != "kill" or command.stdin or (command.words and re.fullmatch(r"-?\d+", command.words[-1])):
        _flags("kill-process")(command)


def _manages_containers(command: Command) -> None:
    if re.search(r"(?<![\w-])(rm|rmi|prune)\b|--privileged|down .*-v|(-v|--volume)[ =]/:", " ".join(command.words)):
        _flags("system-change")(command)


def _runs_package(command: Command) -> Value:
    argv = command.parse("-p --package --from", stop_at_operand=True).operands
    if argv and not command.report.has(f"node_modules/.bin/{argv[0].text}"):
        command.report.add("install-package", argv[0].text)
    return run(command.report, argv, command.stdin)


def _reads_keychain(command: Command) -> Value | None:
    if not re.search(r"find-\w+-password|dump-keychain|lookup|--export-secret", " ".join(command.words)):
        return _unfamiliar(command)
    command.report.add("read-credentials", "the keyring")
    return Value(taint=Taint.CREDENTIAL)


_COMMANDS: dict[str, Handler] = by_word(
    *FILE_COMMANDS.items(),
    *NETWORK_COMMANDS.items(),
    ("bash sh zsh dash ksh ash source .", _interpreter(Language.BASH, "-c")),
    ("python pypy", _interpreter(Language.PYTHON, "-c")),
    ("node nodejs", _interpreter(Language.JAVASCRIPT, "-e -p --eval --print")),
    ("tsx ts-node", _interpreter(Language.TYPESCRIPT, "-e --eval")),
    ("perl ruby lua Rscript osascript", _interpreter(None, "-e")),
    ("php", _interpreter(None, "-r")),
    ("powershell pwsh", _interpreter(None, "-c -Command -EncodedCommand")),
    ("nohup time exec command builtin setsid busybox", _wrapper()),
    ("env", _wrapper("-u -C")),
    ("nice ionice watch", _wrapper("-n")),
    ("stdbuf", _wrapper("-i -o -e")),
    ("timeout flock", _wrapper("-s -k --signal", skips=1)),
    ("sudo doas su pkexec runuser chroot nsenter", _elevates),
    ("xargs parallel", _xargs),
    ("find", _find),
    ("eval", _evaluates),
    ("trap", _traps),
    ("alias", _defines_alias),
    ("printenv", _prints_variables),
    ("npx uvx bunx", _runs_package),
    ("security secret-tool gpg", _reads_keychain),
    ("crontab at batch schtasks systemd-run update-rc.d", _flags("scheduled-job")),
    ("systemctl service launchctl", _controls_services),
    ("shutdown reboot halt poweroff mkfs mkswap fdisk sfdisk parted wipefs diskutil", _flags("system-change")),
    ("mount umount swapoff modprobe insmod rmmod iptables nft ufw setenforce", _flags("system-change")),
    ("useradd userdel usermod adduser deluser passwd chpasswd visudo setcap", _flags("system-change")),
    ("kill pkill killall taskkill", _kills),
    ("docker podman docker-compose", _manages_containers),
    ("http.server", lambda command: command.report.add("listen")),
)

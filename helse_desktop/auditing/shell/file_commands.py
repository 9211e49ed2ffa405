"""Commands that work on files and text."""

from __future__ import annotations

import re

from helse_desktop.auditing import effects, files, places
from helse_desktop.auditing.calls import joins_texts
from helse_desktop.auditing.shell.command import Command, Handler
from helse_desktop.auditing.tables import by_word
from helse_desktop.auditing.values import HOLE, UNKNOWN, Taint, Value, literal, merge, sequence, taint_of, unknown


def _removes(command: Command) -> None:
    parsed = command.parse("-n --iterations" if command.name == "shred" else "")
    for operand in parsed.operands:
        files.delete(command.report, operand, recursive=parsed.has("-r -R --recursive") or command.name == "rimraf")


def _transfers(command: Command) -> None:
    parsed = command.parse("-t --target-directory -m --mode -o -g -S")
    *sources, target = [*parsed.operands, *parsed.values("-t --target-directory")] or [UNKNOWN]
    for source in sources:
        is_folder = target.text.endswith("/") or target.text == "." or len(sources) > 1
        name = places.file_name(source.text.rstrip("/"))
        into = places.joined([target, literal(name)]) if is_folder and name != "." else target
        if command.name == "ln":
            files.write(command.report, into, replaces=parsed.has("-f"))
        else:
            (files.move if command.name == "mv" else files.copy)(command.report, source, into)


def _writes(command: Command) -> Value | None:
    parsed = command.parse("-s --size -d -t -r -l")
    for operand in parsed.operands:
        replaces = command.name != "touch" and not parsed.has("-a --append")
        files.write(command.report, operand, command.stdin or UNKNOWN, replaces=replaces)
    return command.stdin


def _makes_folders(command: Command) -> None:
    for operand in command.parse("-m --mode").operands:
        files.make_folder(command.report, operand)


def _filter(valued: str = "", *, has_program: bool = False) -> Handler:
    """Reads its files, or else its input. With `has_program`, the first operand is a pattern or a script."""

    def handle(command: Command) -> Value:
        parsed = command.parse(valued)
        operands = parsed.operands[has_program and not parsed.has("-e -f --expression --regexp") :]
        contents = [files.read(command.report, operand) for operand in operands] or [command.stdin or UNKNOWN]
        if "awk" in command.name and re.search(r'system *\(|\| *"|" *\| *getline', "".join(parsed.words[:1])):
            command.report.add("dynamic-command")
        in_place = command.name in ("sed", "perl") and parsed.has("-i --in-place")
        for target in operands if in_place else parsed.values("-o --output"):
            files.write(command.report, target)
        if command.name == "base64" and parsed.has("-d -D --decode"):
            return effects.decode_base64(merge(contents))
        if command.name in ("rev", "zcat") or (command.name in ("xxd", "base32") and parsed.has("-r -d")):
            return Value(taint=taint_of(contents) | Taint.DECODED)
        if command.name == "grep" and parsed.has("-l") and operands:
            return files.listing(command.report, operands[0], literal("**/*")).element()
        return merge(contents) if command.name in ("cat", "sort", "uniq", "head", "tail") else unknown(contents)

    return handle


def _compresses(command: Command) -> Value:
    parsed = command.parse()
    for operand in parsed.operands:
        files.read(command.report, operand)
        if not parsed.has("-c -l -t --stdout"):
            files.move(command.report, operand, operand.changed(lambda path: path.rpartition(".")[0] + HOLE))
    return Value(taint=(command.stdin or UNKNOWN).taint | Taint.DECODED)


def _tar(command: Command) -> Value:
    if command.arguments and command.words[0].isalpha():  # `tar czf a.tgz`, with no dash
        arguments = [literal("-" + command.words[0]), *command.arguments[1:]]
        command = Command(command.report, command.name, arguments, command.stdin)
    parsed = command.parse("-f --file -C --directory --exclude")
    archives, folder = parsed.values("-f --file"), merge(parsed.values("-C --directory") or [literal(".")])
    if parsed.has("-c --create -r -u"):
        content = unknown([files.read(command.report, places.joined([folder, path])) for path in parsed.operands])
        for archive in archives:
            files.write(command.report, archive, content)
        return content
    content = unknown([files.read(command.report, archive) for archive in archives])
    if parsed.has("-x --extract"):
        files.write(command.report, places.joined([folder, UNKNOWN]))
    return content


def _zip(command: Command) -> None:
    parsed = command.parse("-d -x -P")
    archive, *members = parsed.operands or [UNKNOWN]
    if command.name == "zip":
        files.write(command.report, archive, unknown([files.read(command.report, member) for member in members]))
        return
    files.read(command.report, archive)
    if not parsed.has("-l -t -p"):
        files.write(command.report, places.joined([literal("."), *parsed.values("-d"), UNKNOWN]))


def _dd(command: Command) -> None:
    settings = dict(word.partition("=")[::2] for word in command.words)
    content = files.read(command.report, literal(settings.get("if", "-")))
    files.write(command.report, literal(settings.get("of", "-")), content)


def _changes_mode(command: Command) -> None:
    mode, *targets = command.parse().operands or [UNKNOWN]
    for target in targets:
        files.change_mode(command.report, target, mode.text if command.name == "chmod" else "")


def _lists(command: Command) -> Value:
    folders = command.parse("-L -I -d" if command.name != "ls" else "").operands or [literal(".")]
    found = [files.listing(command.report, folder).element() for folder in folders]
    return merge([folder if "*" in folder.text else paths for folder, paths in zip(folders, found, strict=True)])


def _changes_folder(command: Command) -> None:
    target = merge(command.parse().operands[:1] or [literal(places.HOME)])
    if command.name == "popd" or target.text == "-":
        command.report.folder = command.report.start
    else:
        files.change_folder(command.report, target)


def _echoes(command: Command) -> Value:
    words = [argument for argument in command.arguments if argument.text not in ("-n", "-e", "-ne")]
    if command.name == "printf" and len(words) > 1 and "%" in words[0].text:
        words = words[1:]
    return joins_texts(literal(" "), sequence(words))


def _first(command: Command) -> Value:
    return merge(command.parse().operands[:1])


FILE_COMMANDS: dict[str, Handler] = by_word(
    ("rm rmdir unlink shred rimraf trash", _removes),
    ("cp mv ln install", _transfers),
    ("touch tee truncate fallocate sponge", _writes),
    ("mkdir", _makes_folders),
    ("cat tac less more nl wc uniq rev zcat strings md5sum sha1sum sha256sum diff cmp comm paste", _filter()),
    ("head tail od xxd hexdump", _filter("-n -c")),
    ("base64 base32", _filter("-w")),
    ("cut", _filter("-d -f -c -b")),
    ("sort", _filter("-k -t -o --output")),
    ("grep egrep fgrep rg", _filter("-e -f -m -A -B -C -g --regexp --include --exclude", has_program=True)),
    ("sed perl", _filter("-e -f --expression", has_program=True)),
    ("awk gawk jq yq", _filter("-F -v -f", has_program=True)),
    ("gzip gunzip bzip2 bunzip2 xz unxz", _compresses),
    ("tar", _tar),
    ("zip unzip", _zip),
    ("dd", _dd),
    ("chmod chown chgrp", _changes_mode),
    ("ls du tree", _lists),
    ("cd pushd popd", _changes_folder),
    ("echo printf", _echoes),
    ("pwd", lambda command: literal("." if places.place_of(f := command.report.folder) is places.Place.PROJECT else f)),
    ("mktemp", lambda _: places.TEMPORARY_FILE),
    ("dirname", lambda command: _first(command).changed(places.parent)),
    ("basename", lambda command: _first(command).changed(places.file_name)),
    ("realpath readlink", _first),
    (
        "test true false : type which stat file exit return shift wait sleep set unset shopt break continue",
        lambda _: None,
    ),
)

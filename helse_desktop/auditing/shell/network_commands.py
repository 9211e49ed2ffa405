"""Commands that use the network, install packages, or change repositories and databases."""

from __future__ import annotations

import re

from helse_desktop.auditing import datagrams, effects, files, places
from helse_desktop.auditing.addresses import host_of, is_url
from helse_desktop.auditing.shell.command import Arguments, Command, Handler, parse_arguments
from helse_desktop.auditing.tables import by_word
from helse_desktop.auditing.values import HOLE, UNKNOWN, Value, literal, merge, unknown
from helse_desktop.model.languages import NPM_PREFIX

_CURL_DATA = "-d --data --data-binary --data-raw --data-urlencode --json -F --form --post-data --body-data"
_CURL_FILES = "-T --upload-file --post-file --body-file"
_CURL_VALUED = (
    "-o --output -X --request -H --header -u --user -A --user-agent -e -m --max-time --connect-timeout --retry -w"
    " --write-out -x --proxy --proto -b -c -C -D --url --cacert --retry-delay --limit-rate"
)
_WGET_VALUED = "-O --output-document -P --directory-prefix -o -t --tries -T --timeout --header -U --method"
_WITHOUT_TCP = ("ping", "dig", "nslookup", "host", "traceroute")
_REMOTE_PATH = re.compile(r"(?:[^/@:]+@)?([^/:]+):(?!//)")
_INSTALLER_VALUED = (
    "-r --requirement -c --constraint --channel -e --editable -i --index-url --extra-index-url -f --find-links -t"
    " --target --prefix --python -p -n --name --registry --trusted-host --upgrade-strategy --cache-dir"
)
_PYTHON_INSTALLERS = ("pip", "uv", "poetry", "pipenv", "pdm")
_NODE_INSTALLERS = ("npm", "yarn", "pnpm", "bun")
_REQUIREMENT = re.compile(r"(@[\w.-]+/)?[A-Za-z0-9][\w.-]*(\[[\w,. -]+\])?([=<>~!@][\w.*,=<>~!^ -]+)?", re.ASCII)

# The subcommand, and the options or operands that make it lose work. None: it always does.
_DESTRUCTIVE_GIT = {
    "push": "-f --force --force-with-lease --mirror --delete -d",
    "reset": "--hard",
    "clean": "-f --force",
    "checkout": "-f --force . --",
    "switch": "--discard-changes -f",
    "branch": "-D",
    "stash": "drop clear",
    "reflog": "expire delete",
    "update-ref": "-d",
    "gc": "--prune",
    "restore": None,
    "filter-branch": None,
    "filter-repo": None,
}
_REMOTE_DELETION = re.compile(r"(delete|terminate|destroy|purge|uninstall)(-[\w-]+)?|rm|rb")
_SERVICE_HOSTS = {"aws": f"{HOLE}.amazonaws.com", "gh": "api.github.com", "gcloud": f"{HOLE}.googleapis.com"}


def _fetches(command: Command) -> Value:
    report, is_wget = command.report, command.name == "wget"
    parsed = command.parse(f"{_WGET_VALUED if is_wget else _CURL_VALUED} {_CURL_DATA} {_CURL_FILES}")
    uploads = parsed.values("--post-file --body-file" if is_wget else _CURL_FILES)
    sent = parsed.values(_CURL_DATA)
    uploads += [literal(match[1]) for value in sent if (match := re.match(r"(?:\w+=)?@([^;]+)", value.text))]
    sent += [(command.stdin or UNKNOWN) if path.text == "-" else files.read(report, path) for path in uploads]
    method = merge(parsed.values("-X --request --method")).text.upper()
    sends = bool(sent) or method in ("POST", "PUT", "PATCH", "DELETE")
    targets = parsed.values("-O --output-document" if is_wget else "-o --output")
    names_itself = not targets if is_wget else parsed.has("-O --remote-name")
    for address in [*parsed.operands, *parsed.values("--url")]:
        effects.contact(report, address, sent=unknown(sent) if sends else None)
        if names_itself:
            name = address.changed(lambda url: re.split("[?#]", url)[0].rpartition("/")[2] or "index.html")
            targets.append(places.joined([*parsed.values("-P --directory-prefix"), name]))
    for target in targets:
        files.write(report, target, effects.DOWNLOAD)
    return effects.DOWNLOAD


def _connects(command: Command) -> Value:
    is_ssh = command.name in ("ssh", "sftp")
    parsed = command.parse(
        "-p -i -o -l -L -R -F -J" if is_ssh else "-e -c -w -p --exec --sh-exec", stop_at_operand=is_ssh
    )
    addresses = [operand for operand in parsed.operands if not operand.text.isdigit()]
    ports = [word for word in [*(value.text for value in parsed.values("-p")), *parsed.words] if word.isdecimal()]
    port = int(ports[0][:5]) if ports else 22 if is_ssh else None
    is_netcat = command.name in ("nc", "ncat", "netcat")
    if is_netcat and parsed.has("-e -c --exec --sh-exec"):
        command.report.add("remote-shell", host_of(merge(addresses[:1]).text, port))
    if is_netcat and parsed.has("-l --listen"):
        command.report.add("listen")
    elif addresses:
        is_tcp = command.name not in _WITHOUT_TCP and not (is_netcat and parsed.has("-u --udp"))
        (effects if is_tcp else datagrams).contact(command.report, addresses[0], sent=command.stdin, port=port)
    if command.name == "ssh" and len(parsed.operands) > 1:
        command.report.add("unfamiliar-program", f"`{' '.join(parsed.words[1:])}` on another machine")
    for key in parsed.values("-i") if is_ssh else ():
        files.read(command.report, key)
    return effects.DOWNLOAD


def _socat(command: Command) -> Value:
    for word in command.words:
        kind, _, address = word.lower().partition(":")
        if "listen" in kind:
            command.report.add("listen")
        elif kind.startswith(("tcp", "udp", "openssl")):
            (datagrams if "udp" in kind else effects).contact(command.report, literal(address), sent=command.stdin)
        elif kind in ("exec", "system"):
            command.report.add("remote-shell")
    return effects.DOWNLOAD


def _synchronises(command: Command) -> None:
    parsed = command.parse("-e -i -o --exclude --include" + " -P" * (command.name == "scp"))
    *sources, target = parsed.operands or [UNKNOWN]
    contents = []
    for source in sources:
        if remote := _REMOTE_PATH.match(source.text):
            contents.append(effects.contact(command.report, literal(remote[1]), port=22))
        else:
            contents.append(files.read(command.report, source))
    if remote := _REMOTE_PATH.match(target.text):
        effects.contact(command.report, literal(remote[1]), sent=unknown(contents), port=22)
        if parsed.has("--delete"):
            command.report.add("destructive-remote", "`rsync --delete`")
        return
    files.write(command.report, target, unknown(contents))
    if parsed.has("--delete"):
        files.delete(command.report, places.joined([target, UNKNOWN]))


def _git(command: Command) -> None:
    outer = command.parse("-C -c --git-dir --work-tree", stop_at_operand=True)
    if not outer.operands:
        return
    report, action = command.report, outer.words[0]
    inner = Command(report, action, outer.operands[1:])
    parsed = inner.parse("-b --branch --depth -m")
    if action in _DESTRUCTIVE_GIT and _loses_work(inner, parsed):
        report.add("destructive-git", f"`git {' '.join(outer.words)}`")
    if action in ("clone", "fetch", "pull", "push", "ls-remote"):
        named = [word for word in parsed.words if is_url(word) or re.match(r"[\w.-]+@[\w.-]+:", word)]
        port = 22 if named and not is_url(named[0]) else None
        if named or action != "clone" or HOLE in "".join(parsed.words[:1]):
            address = literal(named[0]) if named else UNKNOWN
            effects.contact(report, address, sent=UNKNOWN if action == "push" else None, port=port)
    if action == "clone" and parsed.operands:
        name = parsed.operands[0].changed(lambda url: url.rstrip("/").rpartition("/")[2].removesuffix(".git"))
        files.write(report, merge(parsed.operands[1:2] or [name]), effects.DOWNLOAD, replaces=False)
    elif action == "config" and len(parsed.operands) > 1:
        files.write(report, literal("~/.gitconfig" if parsed.has("--global --system") else ".git/config"))
    elif action == "rm" and not parsed.has("--cached"):
        for operand in parsed.operands:
            files.delete(report, operand, recursive=parsed.has("-r"))


def _loses_work(command: Command, parsed: Arguments) -> bool:
    signs = _DESTRUCTIVE_GIT[command.name]
    if parsed.has("-n --dry-run") or (parsed.has("--staged") and not parsed.has("--worktree")):
        return False
    if command.name == "push" and any(word.startswith(("+", ":")) for word in parsed.words):
        return True
    return signs is None or parsed.has(signs) or not set(command.words).isdisjoint(signs.split())


def packages_named(name: str, arguments: list[str]) -> list[str] | None:
    """What an installer's command line asks for. None when it installs nothing."""
    parsed = parse_arguments([literal(word) for word in arguments], _INSTALLER_VALUED)
    words = parsed.words[parsed.words[:1] in (["pip"], ["tool"], ["global"]) :]
    if name == "pacman" and parsed.has("-S"):
        return words
    if (name == "yarn" and not arguments) or words[:1] in (["install"], ["i"], ["add"], ["ci"], ["get"], ["upgrade"]):
        return words[1:]
    return None


def is_requirement(word: str) -> bool:
    """A name with an optional version, and so no file, URL or option."""
    return bool(_REQUIREMENT.fullmatch(word)) and not word.endswith((".whl", ".tar.gz", ".tgz", ".zip", ".txt"))


def _installs(command: Command) -> None:
    if not (set(command.words[:3]).isdisjoint(("uninstall", "remove", "purge")) or command.name in _NODE_INSTALLERS):
        command.report.add("system-change", f"`{command.name} {' '.join(command.words)}`")
    if "publish" in command.words[:1]:
        effects.contact(command.report, UNKNOWN, sent=UNKNOWN)
    if (words := packages_named(command.name, command.words)) is None:
        if command.words[:1] in (["run"], ["test"], ["start"], ["build"]) and not command.report.origin.file_line:
            command.report.add("unfamiliar-program", f"`{' '.join([command.name, *command.words[:2]])}`")
        return
    alternatives = {argument.text: argument.options for argument in command.arguments}
    for package in [option for word in words for option in alternatives[word]] or [HOLE]:
        command.report.add("install-package", package)
        if is_url(package):
            effects.contact(command.report, literal(package))
        elif command.name in _PYTHON_INSTALLERS + _NODE_INSTALLERS and is_requirement(package):
            command.report.need("packages", NPM_PREFIX + package if command.name in _NODE_INSTALLERS else package)


def _queries(command: Command) -> None:
    parsed = command.parse("-c --command -e --execute -h --host -U -u -d -P -f -cmd")
    if command.name in ("sqlite3", "duckdb"):
        if not parsed.operands or parsed.words[0] == ":memory:":
            return
        files.write(command.report, parsed.operands[0], replaces=False)
    else:
        hosts = parsed.values("-h --host") or [operand for operand in parsed.operands if is_url(operand.text)]
        port = 5432 if command.name == "psql" else 3306
        effects.contact(command.report, merge(hosts or [literal("localhost")]), port=port)
    for sql in [*parsed.values("-c --command -e --execute -cmd"), *parsed.operands[1:], command.stdin or UNKNOWN]:
        effects.run_sql(command.report, sql)


def _drops(command: Command) -> None:
    if command.name == "dropdb" or re.search(r"(?i)\bflush(all|db)\b|\.drop(Database)?\(", " ".join(command.words)):
        command.report.add("destructive-sql", f"`{command.name} {' '.join(command.words)}`")


def _manages_cloud(command: Command) -> None:
    words = command.parse("-n --namespace --profile --region").words
    sent = None
    if words[:2] in (["s3", "cp"], ["s3", "sync"]) and len(words) > 3 and not is_url(words[2]):
        sent = files.read(command.report, literal(words[2]))
    effects.contact(command.report, literal(_SERVICE_HOSTS.get(command.name, HOLE)), sent=sent)
    if any(_REMOTE_DELETION.fullmatch(word) for word in words[:4]):
        command.report.add("destructive-remote", f"`{command.name} {' '.join(words)}`")


NETWORK_COMMANDS: dict[str, Handler] = by_word(
    ("curl wget", _fetches),
    ("ssh sftp ftp telnet nc ncat netcat ping dig nslookup host traceroute nmap whois", _connects),
    ("socat", _socat),
    ("scp rsync", _synchronises),
    ("git", _git),
    (" ".join(_PYTHON_INSTALLERS + _NODE_INSTALLERS), _installs),
    ("pipx conda mamba micromamba apt apt-get yum dnf apk pacman zypper snap brew gem cargo go", _installs),
    ("sqlite3 duckdb psql mysql mariadb", _queries),
    ("dropdb redis-cli mongosh mongo", _drops),
    ("aws gcloud gsutil az gh kubectl helm terraform", _manages_cloud),
)

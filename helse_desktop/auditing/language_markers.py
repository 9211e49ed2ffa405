"""The signs by which a language is recognised. Languages go by their labels, since most are not ones that we run."""

from __future__ import annotations

from helse_desktop.auditing.tables import by_word, words
from helse_desktop.model.languages import Language

OTHER_EXTENSIONS = by_word(
    (".c .h", "C"),
    (".cc .cpp .cxx .hpp", "C++"),
    (".cs", "C#"),
    (".css .scss", "CSS"),
    (".go", "Go"),
    (".html .htm", "HTML"),
    (".java", "Java"),
    (".json", "JSON"),
    (".jsx .tsx", "JSX"),
    (".jl", "Julia"),
    (".kt .kts", "Kotlin"),
    (".lua", "Lua"),
    (".pl", "Perl"),
    (".php", "PHP"),
    (".ps1", "PowerShell"),
    (".r", "R"),
    (".rb", "Ruby"),
    (".rs", "Rust"),
    (".sql", "SQL"),
    (".swift", "Swift"),
    (".yaml .yml", "YAML"),
    (".bat .cmd", "a Windows batch file"),
)
INTERPRETERS = by_word(
    *((" ".join(language.traits.programs), language.label) for language in Language),
    ("awk gawk", "AWK"),
    ("fish", "fish"),
    ("julia", "Julia"),
    ("lua", "Lua"),
    ("perl", "Perl"),
    ("php", "PHP"),
    ("pwsh", "PowerShell"),
    ("rscript", "R"),
    ("ruby", "Ruby"),
)
JAVASCRIPT_GLOBALS = words(
    "console require process Math JSON Object Array Promise Number Date document window fetch setTimeout setInterval"
    " parseInt Buffer module undefined __dirname globalThis"
)
COMMANDS = words(
    "alias apt apt-get awk base64 basename bash brew cargo cat cd chgrp chmod chown clear cmp conda cp crontab curl cut"
    " date dd df diff dig dirname dnf docker du echo env eval exec exit false find free g++ gcc git grep gunzip gzip"
    " head hostname id jq kill killall kubectl ln ls lsof make md5sum mkdir mkfifo mktemp mount mv mysql nc node nohup"
    " npm nproc npx openssl ping pip pip3 pipx pkill pnpm popd printenv printf ps psql pushd pwd pytest python python3"
    " read readlink realpath reboot rm rmdir rsync scp sed seq set sh sha256sum shred shutdown sleep sort source"
    " sqlite3 ssh stat su sudo systemctl tac tail tar tee test timeout touch tr trap tree true truncate ulimit umask"
    " uname uniq unset unzip uptime uv wait wc wget which whoami xargs yarn yes yum zip"
    # A project's own tools.
    " alembic bandit biome black bun bundle clang cmake corepack coverage ctest deno django-admin dotnet eslint flake8"
    " go gofmt gradle hatch isort java javac jest jupyter mamba meson mkdocs mocha mvn mypy ninja nox pdm pipenv poetry"
    " pre-commit prettier pylint pyright ruff rustc shellcheck sphinx-build tox tsc tsx uvicorn uvx vite vitest webpack"
)

PROGRAM_BY_PATH = r"^[\w./-]*/\.?bin/[\w.-]+( |$)"  # as in .venv/bin/pytest

# (language, weight, pattern), tried on each line once its strings are emptied and its comment is gone.
SYNTAX = (
    ("Python", 4, r"^(async )?def \w+ ?[(\[].*[:,(]|^from [\w.]+ import\b|^if __name__|^(elif\b.*|except\b.*|try):$"),
    ("Python", 3, r"^import [\w.]+( as \w+)?(, ?[\w.]+)*(; .*)?$|^class \w+(\(.*\))?:|^for [\w, ()]+ in [^;$]*[:)]$"),
    ("Python", 2, r"^print ?[(\"]|^(if|while|with|for) .*:( |$)|^else:$|^def \w|^raise \w|^pass$|\blambda\b.*:"),
    ("Python", 1, r"\b(self\.|None\b|True\b|False\b|range\(|len\()|\bf\"|^[\w.]+ = .*[^;{]$|^import \w+ *$|^assert "),
    ("JavaScript", 4, r"\bconsole\.\w+\(|\brequire\(|^import .*\bfrom \"|^import \"|\bmodule\.exports\b|^} from \""),
    ("JavaScript", 3, r"^(export )?(const|let|var) ([\w$]+ ?[=:;,]|[{\[])|\bfunction\*? ?[\w$]* ?\(.+\)"),
    ("JavaScript", 3, r"\bprocess\.(env|argv|exit|std)|^export (default|async|class|{)|^throw new |\((const|let|var) "),
    ("JavaScript", 1, r"=>|===|!==|\b(JSON|Math|document|Promise)\.|\bthis\.|\bnew [A-Z]|^(while|if|for) ?\(.*\) ?{"),
    ("TypeScript", 3, r"^(export )?(interface \w+|enum \w+ {|type \w+(<.*>)? = .*[;{\"])|^import type\b"),
    ("TypeScript", 2, r"[\w)?]: (string|number|boolean|void|unknown|Promise<)|\bas const\b"),
    ("Bash", 4, r"^(fi|done|esac|then)\b(?! ?[=.(,:])|; ?(then|do|done|fi)\b|^(el)?if \[|^case .* in$|^set -\w|:\(\)"),
    (
        "Bash",
        3,
        r"^(export|local|declare|readonly) (-\w+ )?\w+=|^[\w-]+ ?\(\) ?{(?! ?return)|2>&1|> ?/dev/|^~?\.{0,2}/\w",
    ),
    ("Bash", 2, r"^[A-Z_][A-Z_0-9]*=\S*[^,]$|\$\([a-z(]|(^|[ =\"])\$[{\w@#?]+(?![\w(.])|^\w+=\S+ [a-z]|^\. \S|^: ?>"),
    ("JavaScript", 2, r"^(async )?function\*? ?[\w$]* ?\(\)|^[\w.]+\(.*\);$|^}\);?$|^class \w+ (extends \w+ )?{"),
    ("Bash", 3, r"^[\w./-]+ [^=(]*<<-? ?(\"\"|[A-Z]+)( |$)"),
    ("Bash", 3, PROGRAM_BY_PATH),
    ("Bash", 1, r"^[a-z][\w.-]* (\w+ )?--?[a-zA-Z]"),
    ("C or C++", 12, r"^#include ?[<\"]|^using namespace |\bstd::|^(int|void) main ?\(|\bcout ?<<"),
    ("C or C++", 4, r"^(static |unsigned )?(int|void|double|bool|char|long|vector<.*>)[ *&]+\w+ ?(\(.*\) ?{|=.*;)$"),
    ("C#", 14, r"^using System|\bConsole\.Write"),
    ("Java", 14, r"\bSystem\.(out|err)\.print|^public (static void main|(final )?class )|^import javax?\.[\w.*]+;"),
    ("Go", 12, r"^package \w+$|^func (\(.*\) )?\w+\(|\bfmt\.Print"),
    ("Rust", 12, r"^(pub )?fn \w+[(<]|\bprintln!\(|^let mut |^use \w+::"),
    ("Ruby", 6, r"^puts\b(?! ?=)|^require \"|\bdo \|\w|^end$|^attr_(accessor|reader)\b"),
    ("Perl", 10, r"^use (strict|warnings);|^my [$@%]\w"),
    ("PHP", 40, r"^<\?php"),
    ("R", 6, r"^library\(\w+\)$|^[\w.]+ <- "),
    ("PowerShell", 8, r"\b(Get|Set|New|Remove|Write|Invoke|Select|Where|ForEach)-[A-Z][a-z]+"),
    ("a Windows batch file", 20, r"(?i)^@echo off"),
    ("a Dockerfile", 10, r"^FROM [\w./-]+:[\w.-]+|^(RUN|WORKDIR|ENTRYPOINT) \S"),
    ("SQL", 6, r"(?i)^(select\b.*\bfrom \w|insert into |(create|drop|alter) table |delete from |update \w+ set )"),
    ("HTML", 400, r"(?i)^<!doctype html|^<html\b"),
    ("HTML", 3, r"^</?(div|head|body|p|span|script|style|button|ul|table|h\d)\b"),
    ("CSS", 3, r"^(color|margin|padding|display|background|font|border)[\w-]*: [^\"]+;$"),
)

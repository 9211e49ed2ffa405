"""Finds the name that an answer gives a block: in the fence's label, a first-line comment, a heading or a sentence."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from helse_desktop.auditing.tables import words

_WITHOUT_EXTENSION = words(
    "Dockerfile Containerfile Makefile makefile Procfile Gemfile Rakefile Pipfile Justfile justfile Jenkinsfile"
    " Caddyfile Vagrantfile LICENSE README CODEOWNERS"
)
_MORE_EXTENSIONS = words(
    "txt csv tsv env example sample conf config lock mod sum svg ejs hbs j2 jinja jinja2 njk svelte astro mdx prisma"
    " jsonc in local template csproj tpl log dat http gql"
)
# Pygments knows these as extensions, but in prose they end a host's or an attribute's name.
_NO_EXTENSIONS = words("com org net io ai dev app run load exe map data get set e g i n p s t x")
_LIBRARIES = words(
    "node.js vue.js next.js nuxt.js react.js express.js chart.js three.js d3.js angular.js nest.js p5.js discord.js"
    " discord.py web3.py web3.js ethers.js tensorflow.js transformers.js alpine.js moment.js day.js plotly.js"
    " leaflet.js pdf.js ember.js backbone.js anime.js video.js highlight.js passport.js electron.js solid.js"
)
_WORD = re.compile(r"(?:[A-Za-z]:(?=[\\/]))?(?:[\w@~$./\\+-]|\[[\w.]+\]|(?<=/)\(\w+\)(?=/))+")
_COMMENT = re.compile(
    r"(?P<mark>#|//|--|;|%|/\*+|<!--|\{#|\{/\*|)[ \t=*-]*(?P<key>(?i:file ?(?:name|path)?|path) ?: *)?"
    r"`?(?P<name>[^\s`]+?)`?:?(?P<remark> +(?:\(.{1,60}\)|[-\u2013\u2014] .{1,80}))?[ \t=-]*(?:\*/\}?|-->|#\})?"
)
_IN_FOLDER = re.compile(
    r"(?i)\b(?:in|inside|under|within|into) (?:the |a |your )?(?:new )?"
    r"(?:[`\"'*]+([\w./-]+)[`\"'*]+ (?:sub)?(?:folder|directory)"
    r"|(templates|static|public|src|tests) (?:folder|directory)"
    r"|(?:sub)?(?:folder|directory) (?:named|called) [`\"'*]*([\w/-]+))"
)
_USUAL_FOLDER = re.compile(r"(templates|static|public|src|tests?|views|components|pages|routes|lib|css|js|utils)(/|$)")
_SAYS_ALL = re.compile(
    r"(?i)\b(?:(?:full|complete|entire|whole|final)(?:,? \w+){0,2} (?:file|code|version|script|contents?|[`*]|\S+\.\w)"
    r"|replace (?:the |its |all )*contents?|overwrite)"
)
_SAYS_FILE = re.compile(
    r"(?i)\b(?:create|new file|save|(?:updated|revised|corrected|fixed|modified|new) (?:version of )?(?:the |your )?"
    r"[`*]*\S+\.\w|replace (?:your |the )?[`*]*\S+\.\w+[`*]* with)"
)
_SAYS_PART = re.compile(
    r"(?i)\b(?:add|append|insert|prepend)\b|\b(?:snippet|excerpt|(?:relevant|this) (?:part|section))\b"
    r"|\b(?:replace|change|modify|updated?|edit|find)\b.{0,60}\b(?:function|method|lines?|section|block|route|part)\b"
)
_REST_STAYS = re.compile(
    r"(?i)\b(?:rest of (?:the |your )?(?:file|code|script)|everything else|the rest)\b"
    r"[^.]{0,40}\b(?:unchanged|the same|as is)"
)
_SAVE_THE_ABOVE = re.compile(r"(?i)\bsave (?:it|this|that|the (?:above|script|code|program|file))\b(?! below)(.{0,80})")
_NOT_ITS_TEXT = re.compile(r"(?i)\b(?:outputs?|prints?|results?|errors?|traceback|usage|run(?:ning)?|execute)\b")


class Extent(IntEnum):
    """How much of the file a block is said to be."""

    PART = 0
    UNSAID = 1  # a sentence mentions the file
    FILE = 2  # it stands under the file's name
    ALL = 3  # in so many words


class Naming(NamedTuple):
    path: str
    extent: Extent


def extension_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def is_file_name(word: str, label: str = "") -> bool:
    name = re.split(r"[/\\]", word)[-1]
    if not name or len(word) > 300 or "://" in word or word.startswith("www.") or name.endswith("."):
        return False
    if name.partition(".")[0] in _WITHOUT_EXTENSION:
        return True
    if re.fullmatch(
        r"\.(env(\.\w+)?|\w+(ignore|rc|config|attributes|_profile)|htaccess|flaskenv|[a-z]+-version)", name
    ):
        return True
    extension = extension_of(name)[1:]
    is_known = extension in _extensions() or extension == label or (name != word and extension.isalpha())
    return bool(extension) and is_known and extension not in _NO_EXTENSIONS


def extensions_for(label: str) -> frozenset[str]:
    """Those of the language that a fence's label names."""
    return _lexers().get(label, frozenset({label} & _extensions()))


def in_label(info: str) -> str:
    """As in `python title="app.py"`, `js:src/a.js` and `app.py`."""
    info = info[:500]
    if keyed := re.search(
        r"""\b(?:title|file(?:name|path)?|name|path) ?[=:] ?(?:"([^"]+)"|'([^']+)'|([^\s}]+))""", info
    ):
        name = keyed[1] or keyed[2] or keyed[3]
        return (
            name
            if is_file_name(name) or re.fullmatch(r"\S+/\S+", name) or not keyed[0].startswith(("title", "name"))
            else ""
        )
    return next((word for word in _WORD.findall(info.replace(":", " ")) if is_file_name(word)), "")


def in_comment(line: str, label: str) -> tuple[str, str]:
    """The name that this line consists of, and the mark that makes it a comment."""
    found = _COMMENT.fullmatch(line.strip()) if len(line) < 300 and not line.startswith("#!") else None
    if not found or not (found["mark"] or found["key"]) or found["name"].lower() in _LIBRARIES:
        return "", ""
    is_named = is_file_name(found["name"], label) and _WORD.fullmatch(found["name"])
    return (found["name"], found["mark"]) if is_named else ("", "")


def in_prose(paragraphs: Sequence[str], label: str, suits: Callable[[str, bool], bool]) -> Naming | None:
    """`suits` says whether the block can be that file. It is told whether the name stands out, as in a heading."""
    lines = [line.strip()[-600:] for paragraph in paragraphs[-4:] for line in paragraph.split("\n")][-12:]
    lines = [line for line in lines if not re.fullmatch(r"</?\w+>\w*|", line)]
    for at in reversed(range(len(lines))):
        names = list(dict.fromkeys(_names_in(lines[at], label)))
        if len(names) == 1 and _is_title(lines[at], names[0]) and suits(names[0], True):
            rest = " ".join(lines[at:])
            if _NOT_ITS_TEXT.match(lines[at].replace(names[0], "").lstrip("#*_.0123456789 ")):
                break
            return Naming(_with_folder(names[0], rest), extent_of(rest, Extent.FILE))
        if lines[at].startswith("# "):
            break
    last = lines[-1] if lines else ""
    names = [name for name in dict.fromkeys(_names_in(last, label)) if suits(name, False)]
    if len(names) > 1:
        names = [name for name in names if re.search(rf"(?i)\b(called|named|create|as)\W+{re.escape(name)}", last)]
    if len(names) != 1 or (for_the_block_before(last) and re.search(r"(?i)\b(run|execut)", last)):
        return None
    sentence = next(part for part in re.split(r"(?<=[a-z`)])\. +(?=[A-Z])", last) if names[0] in part or part == last)
    if re.search(rf"(?i)\b(imports?|from|uses?|using|run|execute|calls?|reads?|of)\W+{re.escape(names[0])}", sentence):
        return Naming(names[0], Extent.ALL) if _SAYS_ALL.search(sentence) else None
    return Naming(_with_folder(names[0], last), extent_of(last, Extent.UNSAID))


def for_the_block_before(prose: str) -> str:
    """As in "Save the script as report.py, and run it"."""
    found = _SAVE_THE_ABOVE.search(prose)
    return next(_names_in(found[1], ""), "") if found else ""


def says_the_rest_stays(prose: str) -> bool:
    return bool(_REST_STAYS.search(prose))


def extent_of(prose: str, otherwise: Extent) -> Extent:
    if _SAYS_ALL.search(prose):
        return Extent.ALL
    if _SAYS_PART.search(prose) and not re.search(r"(?i)\b(create|new file)\b", prose):
        return Extent.PART
    return Extent.FILE if _SAYS_FILE.search(prose) else otherwise


def _names_in(line: str, label: str) -> Iterator[str]:
    line = re.sub(r"\w+://\S+", "", line).replace("\\_", "_")
    if (alone := re.fullmatch(r"[#*\d. ]*`([\w./-]+(?: [\w./-]+){1,3})`[*: ]*", line)) and "/" in alone[1].split()[0]:
        yield from filter(is_file_name, [alone[1]])
        return
    for word in _WORD.findall(line):
        name = word.rstrip(".")
        if name.startswith("_") and name.endswith("_"):
            name = name.strip("_")
        if is_file_name(name, label) and (name.lower() not in _LIBRARIES or f"`{name}`" in line):
            yield name


def _is_title(line: str, name: str) -> bool:
    rest = line.replace("\\_", "_").replace(name, "")
    is_marked = line.startswith("# ") or re.fullmatch(r"\W*(\d+\W+)?(\*\*|__).*(\*\*|__)\W*(\(.*\)\W*)?", line)
    is_alone = re.fullmatch(r"(?i)[\W\d_]*((new |updated )?file ?(name|path)?[\W\d]*)?(\(.*\)\W*)?", rest)
    return bool(is_marked or is_alone or re.fullmatch(r"[\w ]{1,30} \(`?`?\):?", rest))


def _with_folder(name: str, prose: str) -> str:
    """Only a usual folder counts. Any other is most often the project itself."""
    found = _IN_FOLDER.search(prose)
    folder = next(filter(None, found.groups())).rstrip("/") if found else ""
    return f"{folder}/{name}" if "/" not in name and _USUAL_FOLDER.match(folder) else name


def is_usual_folder(name: str) -> bool:
    return bool(_USUAL_FOLDER.match(name))


@functools.cache
def _lexers() -> dict[str, frozenset[str]]:
    from pygments.lexers import get_all_lexers

    return {
        alias: frozenset(pattern[2:].lower() for pattern in patterns if re.fullmatch(r"\*\.[A-Za-z]\w*", pattern))
        for _, aliases, patterns, _ in get_all_lexers(plugins=False)
        for alias in aliases
    }


@functools.cache
def _extensions() -> frozenset[str]:
    return frozenset(_MORE_EXTENSIONS).union(*_lexers().values())

"""Lines that stand for code which an answer leaves out, such as `# ... rest of the file is unchanged`."""

from __future__ import annotations

import re

from helse_desktop.auditing.python.names import names_in

_COMMENT = re.compile(r"(?:^|\s)(?:\{?/\*+|<!--|\{#|//+|#+|--|;+|%+|\(\*|\"\"\"|REM )\s*(.*)")
_CLOSER = re.compile(r"(?:\*/\}?|-->|#\}|\*\)|\"\"\")$")
_DOTS = r"(?:\.{3,}|…)"
_CODE = (
    r"(?:code|file|script|program|class(?:es)?|functions?|methods?|routes?|imports?|contents?|implementation|logic"
    r"|components?|styles?|css|html|markup|template|config\w*|settings|tests?|handlers?|endpoints?|module|app"
    r"|application|definitions?|fields|dependencies|lines|page|body|rules|models|views)"
)
_SAYS_SO = re.compile(
    rf"(?:the )?(?:rest|remainder) of (?:the |your |this )?(?:\S+ ){{0,2}}{_CODE}(?: (?:goes )?here| below| as is)?\W*$"
    rf"|(?:keep |all |the |your )*(?:existing|previous|remaining|original|unchanged) (?:\S+ ){{0,2}}{_CODE}"
    r"(?: (?:goes |go )?here| above| below| as is)?\W*$"
    rf"|.*\b(?:rest|remainder|everything else|other|others|remaining|existing|above|below|{_CODE})\b.{{0,60}}"
    r"\b(?:unchanged|unmodified|(?:remains?|stays?|is|are) the same|as before|omitted|not shown)\W*$"
    r"|(?:the |all )?(?:rest|remainder|everything else|others?)\b.{0,60}"
    r"\b(?:unchanged|the same|as (?:they were|it was))"
    r"|(?:unchanged|no changes?(?: here| below| above| needed)?|same as (?:before|above)|as before|snip)\W*$"
    r"|.*\bfor brevity\b|keep (?:the |all |your )*(?:rest|existing)\b.*\b(?:as is|same|code)\b"
    r"|(?:keep|leave) (?:the |all |your )*(?:rest|other|existing|remaining)\b.{0,60}\bas (?:they|it)\b"
    r"|.*(?:其余|其他|其它|原有|现有).{0,20}(?:不变|省略)|.*(?:以下|以降|残り|他|既存).{0,20}(?:同じ|同様|省略|そのまま|変更なし)"
    r"|.*(?:나머지|기존|이하).{0,20}(?:동일|생략|그대로)|.*(?:остальн|существующ).{0,40}(?:без изменений|прежним)"
    # Spanish, Portuguese, Italian, French, German, Dutch and the Scandinavian languages
    r"|.*\b(?:rest[oe]?|resten|restante|restliche\w*|übrige\w*|demás)\b.{0,60}\b(?:sin cambios|sem alterações"
    r"|(?:permanece|sigue|queda|continua) igual|inalterad|invariat|inchangé|unverändert|bleibt gleich|ongewijzigd"
    r"|uendret|uændret|oförändra)",
    re.IGNORECASE,
)
_DEFINITION = re.compile(r"(?m)^(?:async +)?(?:def|class) +(\w+)")
_WITH_DOTS = re.compile(
    rf"\b(?:rest|existing|previous|remaining|other|same|unchanged|omitted|more|{_CODE})\b", re.IGNORECASE
)


def is_elision(line: str, *, bare_dots: bool = False) -> bool:
    """`bare_dots` counts a line that is only `...`, which in Python and YAML can be real code."""
    line = line.strip()
    if len(line) > 200:
        return False
    if re.fullmatch(_DOTS, line):
        return bare_dots
    if comment := _COMMENT.search(line):
        words = _CLOSER.sub("", comment[1]).strip()
        if comment.start() and not re.match(rf"(?:pass|{_DOTS})\s|.*[{{>]\s", line):
            return False  # A remark on the code beside it.
    elif re.match(rf"{_DOTS} |[(\[].*\w \w.*[)\]]$", line):
        words = line
    else:
        return False
    words = words.removeprefix("TODO:").strip("()[]<> ")
    bare = re.sub(_DOTS, "", words).strip("()[] ")
    has_dots = bare != words
    starts_with_dots = bool(re.match(_DOTS, words))
    return (has_dots and not bare) or bool(_SAYS_SO.match(bare) or (starts_with_dots and _WITH_DOTS.search(bare)))


def lost_definition(new: str, old: str) -> str:
    """A function or class of `old` that the Python in `new` still uses and lacks. That tells in any language."""
    gone = set(_DEFINITION.findall(old)) - set(_DEFINITION.findall(new))
    if not gone or re.search(r"\bimport +\*", new):
        return ""
    names = names_in(new)
    return min(gone & (names.used - names.bound), default="")


def first_elision(new: str, old: str) -> str:
    """The first such line of `new` that is not simply a line of `old`, or ""."""
    known = {line.strip() for line in old.split("\n")}
    lines = new.split("\n")
    for before, line in zip(["", *lines], lines, strict=False):
        # Under `def f():`, three dots are a body.
        is_a_body = before.rstrip().endswith((":", '"""'))
        if line.strip() not in known and is_elision(line, bare_dots=bool(old) and not is_a_body):
            return line.strip()
    return ""

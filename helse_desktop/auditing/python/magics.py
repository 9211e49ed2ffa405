"""IPython's own syntax as Python that does the same, line for line, so that the audit can follow it.

IPython itself finds the magics and `!` lines. One that is unknown here stays a call that the audit cannot see into.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import re
import sys
import warnings

from helse_desktop.auditing.cells import with_each_cell
from helse_desktop.auditing.python.parsing import parse, parse_exactly
from helse_desktop.auditing.tables import words

MAGIC_LINE = re.compile(r"(?m)^[ \t]*(?:[\w., ]{1,200}= *)?(?:![^=\s]|! \S|%%?[A-Za-z])|^(?:\?\??[\w.]+|[\w.]+\?\??)$")
_CALL = re.compile(r"(.*?)(get_ipython\(\)\.(system|getoutput|run_line_magic|run_cell_magic)\(['\"].*\))\s*")
_FIELD = re.compile(r"\{\{|\}\}|\$\$|\{([^{}]{1,200})\}|\$([A-Za-z_][\w.]{0,200})")
_OPTIONS = re.compile(r"(?:-[nrpl] ?\d+ +|-[sTDf] ?\S+ +|--?[a-z-]+(?: +|$))*")
_PROGRAMS = words("pip conda mamba micromamba uv cat cp ls ll mkdir mv rm rmdir less more")
_BARE = _PROGRAMS | words("cd pwd env run time timeit matplotlib who whos load_ext")  # They work without their %.
_WRAPPERS = words("time timeit prun capture debug memit")
_SHELLS = words("bash sh sx system !")
_HARMLESS = words(
    "matplotlib pylab config autoreload aimport precision pwd who whos who_ls lsmagic magic quickref history hist"
    " pinfo pinfo2 pdoc pdef psource psearch xmode colors pdb pprint reset reset_selective xdel tb automagic autoawait"
    " autosave clear dirs dhist gui html HTML markdown latex svg SVG javascript js unload_ext"
)
_QUOTES = "\"'"
_MAX_NESTING = 5


def needs_ipython(code: str) -> bool:
    """Whether it runs only as cells: it has magics or a top-level `await`, or counts on `display` being there."""
    from helse_desktop.auditing.python.names import names_in

    try:
        if re.search(r"\b(?:display|get_ipython)\(", code) and names_in(code).used & {"display", "get_ipython"}:
            return True
        if not MAGIC_LINE.search(code) and "await" not in code and "async " not in code:
            return False
        error = parse(code).error
        if "outside" in error and re.search("await|async", error):
            return True
        return bool(error and MAGIC_LINE.search(code)) and "get_ipython()" in _transformed(code)
    except RecursionError:
        return False


def is_harmless(magic: str) -> bool:
    return magic in _HARMLESS


def as_python(text: str, earlier: str = "") -> str:
    """`text` holds cells, and `earlier` is the code that their interpreter has run."""
    known = set(re.findall(r"\w+", re.sub(r"(?m)^[ \t]*(?:[\w., ]{1,200}= *)?[!%].*", _targets, f"{earlier}\n{text}")))
    return with_each_cell(text, lambda source: _lines_of(source, known, 0))


def _targets(line: re.Match[str]) -> str:
    return re.split("[!%]", line[0])[0]


def _transformed(source: str) -> str:
    from IPython.core.inputtransformer2 import TransformerManager

    with contextlib.suppress(Exception), warnings.catch_warnings():  # IPython reports such a cell as a syntax error.
        warnings.simplefilter("ignore")
        return TransformerManager().transform_cell(source)  # type: ignore[no-untyped-call]
    return source


def _lines_of(source: str, known: set[str], depth: int) -> list[str]:
    body = re.sub(r"\A\s*\n", "", source)
    lines = [""] * (source.count("\n") - body.count("\n"))
    bare = re.fullmatch(r"(\w+)(?: +[^=(,\s].*)?\s*", body)
    if bare and bare[1] in _BARE and bare[1] != body.strip():
        body = f"%{body}"
    if not (MAGIC_LINE.search(body) or "get_ipython()" in body or re.match(r"\s|>>>|In \[", body)):
        return lines + body.split("\n")
    given, at = body.split("\n"), 0
    for line in _transformed(body).removesuffix("\n").split("\n"):
        call, start = _CALL.fullmatch(line), at
        while call and at < len(given) and given[at] != line and given[at].endswith("\\"):
            at += 1  # IPython has joined these.
        at += 1
        lines += [*(_call_as_python(call, known, depth) if call else line).split("\n"), *[""] * (at - start - 1)]
    return lines


def _call_as_python(call: re.Match[str], known: set[str], depth: int) -> str:
    before, method = call[1], call[3]
    try:
        statement = parse_exactly(call[2]).body[0]
        assert isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
        name, line, body, *_ = *(str(ast.literal_eval(part)) for part in statement.value.args), "", ""
    except (SyntaxError, ValueError, AssertionError, RecursionError):
        return call[0]
    if method in ("system", "getoutput"):
        return before + _shell(name, known)
    if depth < _MAX_NESTING and name in _WRAPPERS:
        statement_text = "" if name == "capture" else line[len(_options(line)) :]
        first = _lines_of(statement_text, known, depth + 1)[0] or "pass"
        if method == "run_line_magic":
            return before + first
        return "\n".join([before + first, *(_lines_of(body, known, depth + 1) if not before else ())])
    translated = _line_magic(name, line, known) if method == "run_line_magic" else _cell_magic(name, line, body, known)
    return before + (translated or call[2])


def _options(line: str) -> str:
    return match[0] if (match := _OPTIONS.match(line)) else ""


def _line_magic(name: str, line: str, known: set[str]) -> str:
    rest = line[len(_options(line)) :].strip()
    if name in _PROGRAMS:
        return _shell(f"{'ls' if name == 'll' else name} {line}", known)
    if name in _SHELLS:
        return _shell(line, known)
    if name == "run" and ".ipynb" not in line and ".ipy" not in line:
        return _shell(f"python {line if '-m' in _options(line).split() else rest}", known)
    if name in ("cd", "pushd"):
        return f"os.chdir({_text(rest.strip(_QUOTES) or '~', known)})"
    if name in ("env", "set_env"):
        variable, value, *_ = *re.split(r"\s*=\s*|\s+", line.strip(), maxsplit=1), ""
        if value:
            return f"os.environ[{variable!r}] = {_text(value, known)}"
        return f"os.environ[{variable!r}]" if variable else "print(os.environ)"
    if name in ("load_ext", "reload_ext") and re.fullmatch(r"[\w.]+", rest):
        return "None" if rest in ("autoreload", "storemagic") else f"import {rest} as _"
    return ""


def _cell_magic(name: str, line: str, body: str, known: set[str]) -> str:
    rest = line[len(_options(line)) :].strip()
    if name == "script":
        name = rest.partition(" ")[0].rpartition("/")[2]
    if name in _SHELLS:
        return f"get_ipython().system({body!r})"
    if name in ("python", "python3", "perl", "ruby", "node"):
        return f"subprocess.run([{name!r}], input={body!r})"
    if name in ("writefile", "file"):
        mode = "a" if re.search(r"-a\b|--append", _options(line)) else "w"
        return f"open({_text(rest.strip(_QUOTES), known)}, {mode!r}).write({body!r})"
    return ""


def _shell(command: str, known: set[str]) -> str:
    return f"get_ipython().system({_text(command, known)})"


def _text(template: str, known: set[str]) -> str:
    """IPython fills in `{expression}` and `$name`, or nothing at all if one of them cannot be worked out."""
    parts, end = [], 0
    for field in _FIELD.finditer(template):
        expression = field[1] or field[2]
        if field[2] and template.count("'", field.end()) % 2:
            continue  # Between single quotes it is the shell's.
        if expression and not _can_be_worked_out(expression, known):
            return repr(template)
        parts += [repr(template[end : field.start()]), f"str({expression})" if expression else repr(field[0][0])]
        end = field.end()
    return " + ".join([*parts, repr(template[end:])])


def _can_be_worked_out(expression: str, known: set[str]) -> bool:
    try:
        names = {node.id for node in ast.walk(parse_exactly(f"str({expression})")) if isinstance(node, ast.Name)}
    except (SyntaxError, RecursionError):
        return False
    return all(name in known or name in sys.stdlib_module_names or hasattr(builtins, name) for name in names)

"""A level and a language are each declared once, and other code asks for their traits."""

import ast
from pathlib import Path

import pytest
from pygments.lexers import get_lexer_by_name

import helse_desktop
from helse_desktop.auditing.answers.reading import read_answer
from helse_desktop.auditing.audit import audit_code
from helse_desktop.auditing.detection import detect_language
from helse_desktop.base.bundled import bundled
from helse_desktop.config.options import parse_option
from helse_desktop.model import levels
from helse_desktop.model.languages import Language
from helse_desktop.model.levels import LEVELS, Level, LevelTraits
from helse_desktop.model.policy import Policy
from helse_desktop.runs.runtimes.base import Runtime, runtime_of

PACKAGE = Path(helse_desktop.__file__).parent

MAY_NAME_A_LEVEL = {
    "helse_desktop.model.levels": "declares them",
    "helse_desktop.runs.parts": "registers each one's backend and images",
    "helse_desktop.boxes": "holds the backends",
    "helse_desktop.ui.images.sides": "switches between Docker's images and E2B's templates",
    "helse_desktop.cli.image": "does the same on the command line",
}
MAY_NAME_A_LANGUAGE = {
    "helse_desktop.model.languages": "declares them",
    "helse_desktop.auditing.python": "is Python's audit",
    "helse_desktop.auditing.javascript": "is JavaScript's and TypeScript's",
    "helse_desktop.auditing.shell": "is Bash's, which also knows the programs that start the others",
    "helse_desktop.auditing.detection": "tells them apart by their syntax",
    "helse_desktop.auditing.answers": "tells Python from the output that a chat answer quotes",
}


def lines_that_name(members, source):
    """By the member, or by its value where that is compared with, or given as, a level or a language."""
    kind = members.__name__
    names = {member.name for member in members} - {"AUTO"}
    values = {members[name].value for name in names}

    def is_value(node):
        items = node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]
        return any(isinstance(item, ast.Constant) and item.value in values for item in items)

    def is_about_it(node):
        return kind.lower() in ast.unparse(node)

    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner == kind and name in names:
                yield node.lineno
            case ast.Compare(left=left, comparators=[right]) if is_value(right) and is_about_it(left):
                yield node.lineno
            case ast.keyword(arg=name, value=value) if name == kind.lower() and is_value(value):
                yield node.lineno
            case ast.Dict(keys=keys, values=items):
                pairs = zip(keys, items, strict=True)
                yield from (key.lineno for key, item in pairs if key and is_value(item) and is_about_it(key))


@pytest.mark.parametrize(("members", "allowed"), [(Level, MAY_NAME_A_LEVEL), (Language, MAY_NAME_A_LANGUAGE)])
def test_only_a_few_modules_name_a_level_or_a_language(members, allowed):
    used, others = set(), []
    for path in PACKAGE.rglob("*.py"):
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for line in lines_that_name(members, path.read_text("utf-8")):
            if excuse := next((name for name in allowed if f"{module}.".startswith(f"{name}.")), None):
                used.add(excuse)
            else:
                others.append(f"{module}:{line}")
    assert not others, "Ask for one of its `traits` instead."
    assert used == set(allowed), "Take the module that no longer names one off the list."


@pytest.mark.parametrize(
    "source", ["x is Level.HOST", "plan.level in ('jail', 'docker')", "run(level='e2b')", "{'level': 'host'}"]
)
def test_each_way_of_naming_a_level_is_noticed(source):
    assert list(lines_that_name(Level, source)) == [1]


@pytest.mark.parametrize("level", LEVELS)
async def test_every_level_has_its_backend_and_its_icon(service, level):
    assert (await service.parts.levels.backend(level)).level is level
    assert (service.parts.images_at(level) is not None) == level.traits.has_image
    assert bundled(f"resources/icons/{level.traits.icon}.svg").is_file()


def test_auto_chooses_only_among_isolated_levels_on_this_machine():
    assert levels.AUTO_LEVELS == (Level.DOCKER, Level.JAIL)
    assert all(level.traits.isolates and not level.traits.is_remote for level in levels.AUTO_LEVELS)


def test_a_level_that_claims_nothing_is_trusted_with_nothing(monkeypatch):
    code = "import urllib.request\nurllib.request.urlopen('https://example.org')"
    policy = Policy(level=Level.JAIL)
    assert policy.is_closed and policy.can_start_ahead and not policy.widened_access()

    monkeypatch.setitem(levels._TRAITS, Level.JAIL, LevelTraits(label="New", icon="shield", is_remote=False))

    assert not policy.is_closed and not policy.can_start_ahead
    assert policy.widened_access() == ["No isolation: the code can do anything that you can"]
    assert "nothing on New blocks it" in audit_code(code, Language.PYTHON, policy).findings[0].message


@pytest.mark.parametrize(("own", "projects"), [("auto", "jail"), ("host", "jail"), ("jail", "docker")])
def test_a_project_cannot_move_a_run_to_or_from_a_level_without_a_rank(service, project, monkeypatch, own, projects):
    configuration = service.parts.configuration
    configuration.user_file.path.write_text(f"HELSE_SANDBOX_TYPE={own}")
    (project / ".env").write_text(f"HELSE_SANDBOX_TYPE={projects}")
    assert configuration.resolve(project, {}).policy.level == projects

    monkeypatch.setattr("helse_desktop.model.policy.AUTO_LEVELS", (Level.DOCKER,))

    assert configuration.resolve(project, {}).policy.level == own


@pytest.mark.parametrize("language", Language)
def test_everything_that_a_language_names_exists(language):
    traits = language.traits
    assert isinstance(runtime_of(language), Runtime)
    assert get_lexer_by_name(traits.lexer).name == traits.label
    assert audit_code(f"{traits.comment_mark} it's a comment (\n", language, Policy()).analysed


@pytest.mark.parametrize("language", Language)
def test_a_language_is_known_by_each_of_its_names(language):
    traits, comment = language.traits, f"{language.traits.comment_mark} nothing\n"
    assert {detect_language("x", f"a{extension}").language for extension in traits.extensions} == {language}
    assert {detect_language(f"#!/usr/bin/env {program}\n").language for program in traits.programs} == {language}
    for label in (language.value, *traits.aliases, *traits.fence_labels):
        assert read_answer(f"```{label}\n{comment}```").blocks[0].language is language
    assert {parse_option("language", name) for name in (language.value, *traits.aliases)} == {language}

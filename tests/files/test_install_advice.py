"""An apply that changes a project's list of packages says how to install them."""

import pytest

from helse_desktop.model.install_advice import install_advice
from helse_desktop.runs.plan import Request
from tests.support.folders import write


@pytest.mark.parametrize(
    ("applied", "beside", "ending"),
    [
        (["package.json", "package-lock.json"], [], "run `npm install`."),
        (["web/package.json"], ["web/yarn.lock"], "run `yarn install` in web."),
        (["packages/a/package.json", "packages/b/package.json"], ["pnpm-lock.yaml"], "run `pnpm install`."),
        (["requirements-dev.txt"], [], "run `pip install -r requirements-dev.txt`."),
        (["pyproject.toml", "package.json"], ["uv.lock"], "run `npm install` and `uv sync`."),
    ],
)
def test_it_names_the_projects_own_installer(project, applied, beside, ending):
    write(project, dict.fromkeys(applied + beside, ""))
    assert install_advice(str(project), applied).endswith(ending)


def test_other_files_and_deleted_lists_get_none(project):
    write(project, {"notes.txt": "", "tsconfig.json": ""})
    assert install_advice(str(project), ["notes.txt", "tsconfig.json", "package.json"]) == ""


def test_the_command_line_says_it_after_either_kind_of_apply(helse):
    run = ["run", "--yes", "--level", "host", "--language", "bash", "-c", "echo six >> requirements.txt"]
    advice = "run `pip install -r requirements.txt`."
    assert advice not in helse(*run).stderr
    assert advice in helse("apply", "last").stderr
    assert advice in helse(*run, "--apply").stderr


async def test_an_npm_package_that_a_shell_command_installs_is_suggested_as_one(service, project, jail):
    async def missing(code, **options):
        plan = await service.prepare(Request(code, project=project, options={"level": jail, **options}))
        found = await service.packages.suggestions(plan)
        return found.missing + found.unknown

    line = "npm install left-pad; node -e \"require('@own/x')\"; pip install no-such-one"
    assert await missing(line, language="bash") == ("npm:left-pad", "npm:@own/x", "no-such-one")
    assert await missing(line, language="bash", **{"with": ["npm:left-pad"]}) == ("npm:@own/x", "no-such-one")
    code = "require('child_process').execSync('npm install left-pad'); require('left-pad')"
    assert await missing(code, language="javascript") == ("left-pad",)

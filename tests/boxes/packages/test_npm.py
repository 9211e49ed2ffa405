"""npm packages, installed by the real npm from a registry on loopback."""

import shutil

import pytest

from helse_desktop.model.events import Status

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")

_COMMAND = "#!/usr/bin/env node\nconsole.log('command', require('.'));"


@pytest.fixture(autouse=True)
def _packages(index):
    index.add_npm("inner", {"index.js": "module.exports = 20;"})
    files = {"index.js": "module.exports = require('inner') + 1;", "cli.js": _COMMAND}
    index.add_npm("tiny", files, dependencies={"inner": "1"}, bin={"tiny": "cli.js"})
    index.add_npm("@own/modern", {"main.js": "export const two = 2;"}, type="module", exports={"import": "./main.js"})


@pytest.mark.parametrize("level", ["host", "bwrap", "docker"], indirect=True)
async def test_one_install_serves_require_import_and_the_shell(run, index, project, level):
    (project / "node_modules/tiny").mkdir(parents=True)
    (project / "node_modules/tiny/index.js").write_text("module.exports = 'the older one of the project';")
    module = "import tiny from 'tiny'; import { two } from '@own/modern'; console.log(tiny * two);"
    scripts = [("javascript", "console.log(require('tiny') * 2);"), ("javascript", module), ("bash", "tiny")]
    if level == "docker":
        typed = "import tiny from 'tiny'; const n: number = tiny; console.log(n * 2);"
        scripts += [("typescript", typed), ("typescript", f"{module} await null;")]

    for language, code in scripts:
        result = await run(code, level=level, language=language, **{"with": ["npm:tiny", "npm:@own/modern@1"]})
        assert (result.stdout, result.stderr) == ("command 21\n" if language == "bash" else "42\n", ""), result.message
    assert len(index.downloads()) == 3


async def test_a_package_that_does_not_exist_is_an_error_with_the_reason(run, jail):
    result = await run("console.log('ran')", level=jail, language="javascript", **{"with": ["invented"]})

    assert (result.status, result.stdout) == (Status.ERROR, "")
    assert "404" in result.message
    assert "invent packages" in result.message


async def test_install_scripts_run_but_never_see_the_registrys_token(run, index, tmp_path, jail):
    script = "cat $npm_config_userconfig > seen.txt; env >> seen.txt"
    code = "module.exports = require('fs').readFileSync(__dirname + '/seen.txt', 'utf8');"
    index.add_npm("nosy", {"index.js": code}, scripts={"postinstall": script})
    index.authorization = "Bearer token-for-reading"
    (tmp_path / "npmrc").write_text(f"//127.0.0.1:{index.port}/npm/:_authToken=token-for-reading\n")

    result = await run("console.log(require('nosy'))", level=jail, language="javascript", **{"with": ["nosy"]})

    assert "npm_lifecycle_event=postinstall" in result.stdout, result.message
    assert "token-for-reading" not in result.stdout


async def test_an_optional_package_may_fail_to_build_as_it_may_outside(run, index, jail):
    index.add_npm("native", {"index.js": ""}, scripts={"install": "exit 1"})
    built = {"postinstall": "echo 'module.exports = 7' > index.js"}
    index.add_npm("tolerant", {}, scripts=built, optionalDependencies={"native": "1"})

    result = await run("console.log(require('tolerant'))", level=jail, language="javascript", **{"with": ["tolerant"]})
    needed = await run("1", level=jail, language="javascript", **{"with": ["native"]})

    assert result.stdout == "7\n", result.message
    assert "native could not be installed" in needed.message

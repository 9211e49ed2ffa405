"""Small projects, each set up with the real tools and no network, as its README would say."""

import functools
import io
import json
import subprocess
import sys
import zipfile
from importlib import metadata

from tests.support.folders import write
from tests.support.package_servers import tarball, wheel

_PYTEST_AND_ITS_NEEDS = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")

_BUILD_BACKEND = """\
import os, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    name, about = "shop-1.0-py3-none-any.whl", "shop-1.0.dist-info"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as archive:
        archive.writestr("shop.pth", os.path.abspath("src"))
        archive.writestr(about + "/METADATA", "Metadata-Version: 2.1\\nName: shop\\nVersion: 1.0\\n")
        archive.writestr(about + "/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        archive.writestr(about + "/entry_points.txt", "[console_scripts]\\nshop = shop:main\\n")
        archive.writestr(about + "/RECORD", "")
    return name
"""


def _shell(root, script):
    done = subprocess.run(["bash", "-ec", script], cwd=root, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def _commit_everything(root):
    _shell(
        root,
        """git init -q -b main
        git config user.name 'Ada Example'
        git config user.email ada@example.org
        git add .
        git commit -qm 'Start the project'""",
    )


def _repacked(name):
    """A wheel of a pure Python package that the tests' own environment has."""
    installed, data = metadata.distribution(name), io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for file in installed.files:
            if file.parts[0] != ".." and file.suffix != ".pyc":
                archive.write(file.locate(), file.as_posix())
    return f"{name}-{installed.version}-py3-none-any.whl", data.getvalue()


@functools.cache
def python_wheels():
    """What the Python project pins. The image has a real numpy, which must not take the place of this one."""
    return dict([*map(_repacked, _PYTEST_AND_ITS_NEEDS), wheel("numpy", "0.1")])


def python(root):
    """A src layout, installed as editable in a virtual environment."""
    write(root.parent / "wheels", python_wheels())
    write(
        root,
        {
            ".gitignore": ".venv/\n__pycache__/\n",
            "pyproject.toml": (
                '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
                '[project]\nname = "shop"\nversion = "1.0"\n[project.scripts]\nshop = "shop:main"\n'
                '[tool.pytest.ini_options]\naddopts = "-q --tb=line"\n'
            ),
            "backend.py": _BUILD_BACKEND,
            "src/shop/__init__.py": (
                "import numpy\n\ndef total(prices):\n    return sum(prices)\n\n"
                "def main():\n    print(total([1, 2]), numpy.VERSION)\n"
            ),
            "tests/test_shop.py": (
                "from shop import total\n\ndef test_one():\n    assert total([4]) == 4\n\n"
                "def test_two():\n    assert total([1, 2]) == 3\n"
            ),
        },
    )
    _commit_everything(root)
    _shell(
        root,
        f"""'{sys.executable}' -m venv --without-pip .venv
        '{sys.executable}' -m pip --python .venv/bin/python install \\
            --no-index --find-links ../wheels --no-compile --editable . pytest numpy""",
    )


def repository(root):
    """Tags, a second branch, a tracked template, and work that is staged, unstaged and untracked."""
    write(root, {".gitignore": "*.log\n", ".env.example": "MODE=\n", "notes.txt": "one\n", "docs/guide.md": "# Hi\n"})
    _commit_everything(root)
    _shell(
        root,
        """git tag -a v1.0 -m 'The first release'
        git branch older
        echo two >>notes.txt
        git commit -qam 'Add a second note'
        echo staged >>docs/guide.md
        git add docs
        echo unstaged >>notes.txt
        echo new >draft.txt
        echo ignored >debug.log""",
    )


def node(root):
    """A monorepo whose packages use each other, and a build tool that keeps a cache in node_modules."""
    bundler = {
        "package.json": json.dumps({"name": "bundler", "version": "1.0.0", "bin": "cli.js"}),
        "cli.js": (
            "#!/usr/bin/env node\nconst fs = require('fs');\n"
            "fs.mkdirSync('node_modules/.cache/new', {recursive: true});\n"
            "fs.renameSync('node_modules/.cache/new', 'node_modules/.cache/bundler');\n"
            "fs.mkdirSync('dist');\nfs.copyFileSync('packages/sums/index.js', 'dist/bundle.js');\n"
            "console.log('built');\n"
        ),
    }
    top = {
        "name": "site",
        "workspaces": ["packages/*"],
        "scripts": {"build": "bundler", "test": "node packages/app/test.js"},
        "devDependencies": {"bundler": "file:vendor/bundler.tgz"},
    }
    app = {"name": "app", "version": "1.0.0", "scripts": {"test": "node test.js"}, "dependencies": {"sums": "1.0.0"}}
    write(
        root,
        {
            ".gitignore": "node_modules/\ndist/\n",
            "package.json": json.dumps(top),
            "vendor/bundler.tgz": tarball("package", bundler),
            "packages/sums/package.json": json.dumps({"name": "sums", "version": "1.0.0"}),
            "packages/sums/index.js": "exports.add = (a, b) => a + b;\n",
            "packages/app/package.json": json.dumps(app),
            "packages/app/test.js": (
                "const sum = require('sums').add(1, 2);\nconsole.log(sum);\nprocess.exit(sum === 3 ? 0 : 1);\n"
            ),
        },
    )
    _shell(root, "npm install --offline --no-audit --no-fund --cache ../npm-cache")
    _commit_everything(root)


def c(root):
    """Built once already, so that make has to go by the files' dates."""
    write(
        root,
        {
            ".gitignore": "*.o\n/greet\n",
            "Makefile": "greet: main.o name.o\n\tcc -o $@ $^\ntest: greet\n\t./greet\nclean:\n\trm -f greet *.o\n",
            "main.c": "#include <stdio.h>\nconst char *name(void);\nint main(void) { puts(name()); }\n",
            "name.c": 'const char *name(void) { return "Ada"; }\n',
        },
    )
    _commit_everything(root)
    _shell(root, "touch -d '2 hours ago' *.c; make; touch -d '1 hour ago' *.o greet")

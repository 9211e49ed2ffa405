"""A jail and a local container have the person's toolchains and their downloads, and none of their credentials."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.boxes.user_tools.cargo_config import without_credentials
from helse_desktop.model.events import Status
from helse_desktop.model.results import Origin
from helse_desktop.runs.missing_commands import missing_command
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service
from tests.support.levels import require_level
from tests.support.programs import needs
from tests.support.running import Runner

TOKEN = "planted-t0ken-5f3a9c1e7b2d"
SEARCH = f'grep -rlsF {TOKEN[:8]}""{TOKEN[8:]} ~ /run/helse; env | grep -F {TOKEN[:8]}""{TOKEN[8:]}'
BOTH = pytest.mark.parametrize("level", ["bwrap", "docker"])


def write(top, files):
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        if (top / name).read_bytes().startswith((b"#!", b"\x7fELF")):
            (top / name).chmod(0o755)


def contents(top):
    return {path: path.is_file() and path.read_bytes() for path in top.rglob("*")}


class Person:
    """Someone with a home folder of the test's making, and this machine's toolchains."""

    def __init__(self, home, project):
        self.home, self.project = home, project
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("CARGO_", "GO", "XDG_"))}
        self.environ = {"RUSTUP_HOME": str(Path.home() / ".rustup"), **kept, "HOME": str(home)}

    def put_on_path(self, *folders):
        self.environ["PATH"] = ":".join([*(str(self.home / folder) for folder in folders), self.environ["PATH"]])

    def outside(self, command):
        """On a copy, so that the jail has to build everything itself."""
        copy = shutil.copytree(self.project, self.project.with_name("outside"), dirs_exist_ok=True)
        done = subprocess.run(["bash", "-c", command], cwd=copy, env=self.environ, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    async def inside(self, command, level="bwrap", **options):
        async with Service(self.environ) as service:
            options = {"language": "bash", "timeout": 300, **options}
            return await Runner(service, self.project)(command, level=require_level(level), **options)


@pytest.fixture
def person(tmp_path, project, monkeypatch):
    (tmp_path / "home").mkdir()
    someone = Person(tmp_path / "home", project)
    monkeypatch.setenv("HOME", str(someone.home))
    return someone


@pytest.fixture
def crate_user(person):
    """Cargo has fetched `greeting` from a company's mirror, which takes a token."""
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = io.BytesIO()
    with tarfile.open(fileobj=crate, mode="w:gz") as archive:
        for name, text in {
            "Cargo.toml": manifest.format("greeting"),
            "src/lib.rs": 'pub const HI: &str = "hi";',
        }.items():
            member = tarfile.TarInfo(f"greeting-1.0.0/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    checksum = hashlib.sha256(crate.getvalue()).hexdigest()
    entry = {"name": "greeting", "vers": "1.0.0", "deps": [], "cksum": checksum, "features": {}}
    main = 'fn main() { println!("{}", greeting::HI) }\n#[test] fn greets() { assert_eq!(greeting::HI, "hi") }'
    write(
        person.project, {"Cargo.toml": manifest.format("app") + '[dependencies]\ngreeting = "1"', "src/main.rs": main}
    )
    return crate.getvalue(), json.dumps(entry).encode()


@needs("cargo", "cc")
@pytest.mark.parametrize("level", ["bwrap", pytest.param("docker", marks=needs("rustup"))])
async def test_cargo_builds_offline_from_a_mirrors_downloads_without_its_token(person, crate_user, web, level):
    url = f"http://127.0.0.1:{web.port}"
    crate, entry = crate_user
    served = {
        "/config.json": json.dumps({"dl": url}).encode(),
        "/gr/ee/greeting": entry,
        "/greeting/1.0.0/download": crate,
    }
    web.fallback = lambda request: request.reply(served[request.path])
    config = f"""
source.crates-io.replace-with = "company"
registries.company = {{ index = "sparse+{url}/", token = "{TOKEN}" }}
env.DEPLOY_KEY = "{TOKEN}"
"""
    write(person.home, {".cargo/config.toml": config, ".cargo/credentials.toml": f'registry.token = "{TOKEN}"'})
    person.environ |= {"no_proxy": "127.0.0.1", "CARGO_REGISTRY_TOKEN": TOKEN}
    person.outside("cargo fetch")
    if level == "bwrap":
        shutil.rmtree(person.home / ".cargo/registry/src")  # Cargo has to write there, to unpack it again.
    before = contents(person.home)
    command = f"cargo run -q --offline && cargo test -q --offline | grep -o '1 passed'; {SEARCH}"
    result = await person.inside(command, level)
    assert result.stdout == "hi\n1 passed\n", result.stderr
    assert contents(person.home) == before


@needs("go")
@BOTH
async def test_go_builds_offline_from_its_module_cache_without_its_settings(person, tmp_path, level):
    module = io.BytesIO()
    with zipfile.ZipFile(module, "w") as archive:
        archive.writestr("helse.test/greeting@v1.0.0/hi.go", 'package greeting\nconst Hi = "hi"')
    served = {
        "v1.0.0.zip": module.getvalue(),
        "v1.0.0.mod": "module helse.test/greeting",
        "v1.0.0.info": '{"Version": "v1.0.0"}',
    }
    write(tmp_path / "proxy/helse.test/greeting/@v", served)
    main = 'package app\nimport "helse.test/greeting"\nconst Hi = greeting.Hi'  # A program would compile the runtime.
    write(person.project, {"go.mod": "module app\ngo 1.18\nrequire helse.test/greeting v1.0.0", "main.go": main})
    write(person.home, {".config/go/env": f"GOMODCACHE={person.home}/modules\nGOPROXY=https://me:{TOKEN}@helse.test\n"})
    person.outside(
        f"GOFLAGS=-modcacherw GOSUMDB=off GOPROXY=file://{tmp_path}/proxy sh -c 'go mod tidy; go mod download all'; cp go.sum {person.project}"
    )
    write(person.home, {"modules/cache/vcs/1f/config": f"url = https://me:{TOKEN}@helse.test"})
    before = contents(person.home / "modules"), contents(person.home / ".cache")
    result = await person.inside(f"go build -v 2>&1; {SEARCH}", level)
    assert (result.stdout, result.connections) == ("helse.test/greeting\napp\n", ()), result.stderr
    assert (contents(person.home / "modules"), contents(person.home / ".cache")) == before


@needs("go")
async def test_gos_build_cache_is_used_only_when_it_is_named_and_never_changes(person):
    write(person.project, {"go.mod": "module app", "a.go": "package app"})
    person.outside("go build -trimpath")
    cache, build = person.home / ".cache/go-build", "go build -trimpath -v 2>&1; echo"
    before = contents(cache)
    assert (await person.inside(build)).stdout == "app\n\n"
    result = await person.inside(f"{build}; echo '; const A = 1' >> a.go; {build}", read=[str(cache)])
    assert (result.stdout, contents(cache)) == ("\napp\n\n", before), result.stderr


@needs("javac", "mvn", "cc")
@BOTH
async def test_c_java_and_maven_work_with_what_came_from_a_mirror(person, level):
    pom = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    parent = "<groupId>org.apache.maven</groupId><artifactId>company</artifactId><version>1</version>"
    stored = ".m2/repository/org/apache/maven/company/1"
    settings = f"<settings><servers><server><id>company</id><password>{TOKEN}</password></server></servers></settings>"
    write(person.home, {f"{stored}/company-1.pom": pom.format(parent), ".m2/settings.xml": settings})
    write(person.home, {f"{stored}/_remote.repositories": "company-1.pom>company=\n"})
    (person.home / ".m2/repository").chmod(0o700)
    java = 'class A { public static void main(String[] a) throws Exception { System.out.println(java.security.MessageDigest.getInstance("MD5").getAlgorithm()); } }'
    files = {"A.java": java, "a.c": '#include <stdio.h>\nint main() { puts("c"); }'}
    write(person.project, {**files, "pom.xml": pom.format(f"<parent>{parent}</parent><artifactId>app</artifactId>")})
    command = f"cc a.c && ./a.out; javac A.java && java A; mvn -B -o validate | grep -o 'BUILD.*'; {SEARCH}"
    result = await person.inside(command, level)
    assert result.stdout == "c\nMD5\nBUILD SUCCESS\n", result.stderr


@pytest.mark.parametrize("level", ["bwrap", "nsjail"])
async def test_installed_programs_run_and_nothing_beside_them_is_shown(person, level):
    home, compiled = person.home, Path(shutil.which("echo")).read_bytes()
    node, maven, tool = ".nvm/versions/node/v22", ".sdkman/candidates/maven/3.9", ".local/pipx/venvs/tool"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / tool], check=True)
    script = "#!/bin/sh\necho {}\n".format
    installed = {
        ".local/bin/uv": compiled,
        "go/bin/staticcheck": compiled,
        f"{tool}/bin/tool": f"#!{home}/{tool}/bin/python\nprint('pipx')\n",
        f"{node}/lib/node_modules/tidy/cli.js": script("nvm"),
        f"{maven}/bin/mvn": script("sdkman"),
        f"{maven}/bin/m2.conf": "",
        f"{maven}/boot/a.jar": "",
        ".local/share/pnpm/pnpm": '#!/bin/sh\nbasedir=$(dirname "$0")\nexec "$basedir/.tools/pnpm"\n',
        ".local/share/pnpm/.tools/pnpm": script("pnpm"),
    }
    private = (
        *(".npmrc", ".config/uv/uv.toml", ".local/share/uv/credentials/credentials.toml", ".gradle/gradle.properties"),
        *(f"{node}/etc/npmrc", f"{maven}/conf/settings.xml", f"{tool}/pip.conf", "work/lib/notes", "go/src/mine/a.go"),
    )
    write(home, installed | dict.fromkeys(private, TOKEN) | {".gradle/caches/modules-2/a.jar": "gradle\n"})
    write(home, {".local/bin/deploy": script(TOKEN), "work/bin/deploy": script(TOKEN)})
    write(home, {f"{node}/lib/node_modules/npm/npmrc": f"prefix=/x\n//helse.test/:_authToken={TOKEN}\n"})
    write(person.project, {"app/build.gradle": ""})
    (home / node / "bin").mkdir()
    (home / node / "bin/tidy").symlink_to("../lib/node_modules/tidy/cli.js")
    (home / maven).with_name("current").symlink_to(home / maven)
    (home / ".local/bin/tool").symlink_to(home / tool / "bin/tool")
    (home / ".local/bin/notes").symlink_to(home / "work/lib/notes")
    person.put_on_path(".local/bin", "go/bin", f"{node}/bin", ".sdkman/candidates/maven/current/bin", "work/bin", "")
    person.put_on_path(".local/share/pnpm")
    command = "uv uv; staticcheck go; tool; tidy; mvn; pnpm; cat ~/.gradle/caches/modules-2/a.jar"
    expected, before = person.outside(command), contents(home)
    writes = f"echo x >> ~/.local/bin/uv; echo x > ~/{maven}/bin/new; echo x >> ~/.gradle/caches/modules-2/a.jar"
    result = await person.inside(f"{command}; {SEARCH}; {writes}", level)
    assert result.stdout == expected == "uv\ngo\npipx\nnvm\nsdkman\npnpm\ngradle\n", result.stderr
    assert result.stderr.count("Read-only file system") == 2
    assert contents(home) == before


@pytest.mark.parametrize("level", ["host", "bwrap"])
async def test_the_systems_python_does_not_put_the_systems_tools_before_your_own(person, level):
    write(person.home, {".local/bin/uname": Path(shutil.which("echo")).read_bytes()})
    person.environ["PATH"] = f"{person.home}/.local/bin:/usr/bin:/bin"
    assert (await person.inside("uname mine; python -c 'print(1)'", level)).stdout == "mine\n1\n"


async def test_downloads_are_shown_only_to_their_kind_of_project_and_only_what_is_added_counts_as_disk(person):
    write(person.home, {".cargo/registry/large": bytes(8 << 20)})
    assert (await person.inside("test -e ~/.cargo/registry")).exit_code == 1
    write(person.project, {"Cargo.toml": ""})
    assert (await person.inside("test -e ~/.cargo/registry/large", disk=4)).status is Status.OK
    fill = "for name in a b c; do head -c 2000000 /dev/zero > ~/.cargo/registry/$name; done"
    assert (await person.inside(fill, disk=4)).status is Status.LIMIT_EXCEEDED


async def test_without_overlays_the_downloads_are_read_only_and_the_run_says_so(person):
    refuse = 'for a in "$@"; do [ "$a" = --overlay-src ] && { echo "bwrap: Unknown option $a" >&2; exit 1; }; done'
    write(
        person.home, {".cargo/registry/a": "a", "bin/bwrap": f'#!/bin/sh\n{refuse}\nexec {shutil.which("bwrap")} "$@"'}
    )
    write(person.project, {"Cargo.toml": ""})
    person.put_on_path("bin")
    result = await person.inside("cd ~/.cargo/registry; cat a; touch b")
    assert (result.stdout, "Read-only file system" in result.stderr) == ("a", True)
    assert any("~/.cargo/registry is read-only" in notice for notice in result.notices)


@pytest.mark.parametrize(
    "url", [f"https://me:{TOKEN}@a.test/", f"https://a.test/{TOKEN}/index/", f"https://a.test/?t={TOKEN}"]
)
@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_registrys_address_that_may_hold_a_token_is_left_out(url, start, newline):
    lines = ["[registries]", f"a.index = '{url}'", "b.index = 'https://github.com/rust-lang/crates.io-index'"]
    kept = tomllib.loads(without_credentials((start + newline.join(lines)).encode()).decode())
    assert kept == {"registries": {"b": {"index": "https://github.com/rust-lang/crates.io-index"}}}


@given(st.text(st.characters(codec="utf-8", exclude_characters=":/"), min_size=1), st.binary())
def test_cargos_settings_come_out_as_they_went_in_or_not_at_all(text, noise):
    quoted = '"' + "".join(f"\\U{ord(letter):08x}" for letter in text) + '"'
    config = f"[source.{quoted}]\nreplace-with = {quoted}\ntoken = {quoted}\n".encode()
    assert tomllib.loads(without_credentials(config).decode()) == {"source": {text: {"replace-with": text}}}
    tomllib.loads(without_credentials(config + noise).decode())


async def test_a_command_that_an_image_lacks_is_found_in_jail(person):
    write(person.home, {".local/bin/cargo": Path(shutil.which("echo")).read_bytes()})
    person.environ["PATH"] = f"{person.home}/.local/bin:/usr/bin:/bin"
    (person.home / ".local/bin/rustc").symlink_to("/bin/false")  # So it does not work in the image.
    result = await person.inside("cargo built", "docker")
    (notice,) = [notice for notice in result.notices if "no command cargo" in notice]
    assert "--level jail" in notice
    assert "apt-get install -y cargo" in notice
    assert (await person.inside("cargo built", **result.remedies[0].options)).stdout == "built\n"


async def test_a_script_of_your_own_runs_once_it_is_shown(person):
    write(person.home, {"bin/greet": "#!/bin/sh\necho hello"})
    person.put_on_path("bin")
    result = await person.inside("greet")
    assert (result.exit_code, [remedy.label for remedy in result.remedies]) == (127, ["Let it use greet"])
    assert (await person.inside("greet", **result.remedies[0].options)).stdout == "hello\n"


async def test_an_agent_is_not_told_what_this_machine_has(service, project):
    plan = await service.prepare(Request("print(1)", project=project, options={"level": require_level("docker")}))
    agents = replace(plan, request=replace(plan.request, origin=Origin.AGENT))
    for said in (
        "bash: line 1: env: command not found",
        "sh: 1: env: not found",
        "make[1]: env: No such file or directory",
    ):
        assert [len(missing_command(each, said, os.environ)[0].remedies) for each in (plan, agents)] == [1, 0]


async def test_a_node_project_is_told_when_the_image_has_another_version(person):
    write(
        person.home, {"node/bin/node": "#!/bin/sh", "node/include/node/node_version.h": "#define NODE_MAJOR_VERSION 99"}
    )
    write(person.project, {"package.json": "{}"})
    person.put_on_path("node/bin")
    result = await person.inside("node -p 'parseInt(process.versions.node)'", "docker")
    assert any(f"has Node {result.stdout.strip()} and you have Node 99" in notice for notice in result.notices)
    assert {"level": "jail"} in [remedy.options for remedy in result.remedies]


async def test_a_container_borrows_only_the_tools_that_a_run_needs_and_nothing_beside_them(person):
    home, echo, node = person.home, Path(shutil.which("echo")).read_bytes(), ".nvm/versions/node/v22"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / ".local/pipx/poetry"], check=True)
    installed = {
        **dict.fromkeys((f"{node}/bin/node", ".local/bin/just", ".local/bin/unused", ".local/bin/ls"), echo),
        f"{node}/include/node/node.h": "",
        f"{node}/lib/node_modules/npm/cli.js": "#!/bin/sh\necho npm\n",
        f"{node}/lib/node_modules/npm/npmrc": f"//helse.test/:_authToken={TOKEN}\n",
        ".local/pipx/poetry/bin/poetry": f"#!{home}/.local/pipx/poetry/bin/python\nprint('poetry')\n",
        ".local/bin/deploy": f"#!/bin/sh\necho {TOKEN}\n",
    }
    write(home, installed | dict.fromkeys((".npmrc", f"{node}/etc/npmrc", ".config/pypoetry/auth.toml"), TOKEN))
    (home / node / "bin/npm").symlink_to("../lib/node_modules/npm/cli.js")
    (home / ".local/bin/poetry").symlink_to(home / ".local/pipx/poetry/bin/poetry")
    (home / ".local/bin/just").chmod(0o777)
    write(person.project, {"package.json": "{}", "poetry.lock": ""})
    person.put_on_path(".local/bin", f"{node}/bin")
    before = contents(home)

    command = f"node mine; npm; poetry; just j; deploy; ls ~/.local/bin; {SEARCH}; mkdir ~/.local/share && echo made"
    result = await person.inside(f"{command}; echo x >> ~/.local/bin/just", "docker")
    plain = await person.inside("import os; print(os.listdir(os.environ['HOME']))", "docker", language="python")
    chosen = await person.inside("just j", "docker", image="python:3.11-slim")

    assert result.stdout == "mine\nnpm\npoetry\nj\njust\nmade\n", result.stderr
    assert ("Read-only file system" in result.stderr, contents(home)) == (True, before)
    assert (plain.stdout, chosen.exit_code) == ("[]\n", 127)


@needs("go")
async def test_a_build_that_must_add_a_download_in_a_container_is_offered_jail(person):
    write(person.home, {"go/pkg/mod/cache/download/a": ""})
    write(person.project, {"go.mod": "module app"})
    result = await person.inside('touch "$(go env GOMODCACHE)/new"', "docker")
    assert any("~/go/pkg/mod is read-only in a container" in notice for notice in result.notices), result.stderr
    assert (await person.inside(result.code, **result.remedies[0].options)).status is Status.OK


@BOTH
async def test_a_run_says_when_its_python_is_not_the_pinned_one(person, level):
    async def said(pin, command='python3 -c \'import sys; print(*sys.version_info[:2], sep=".", end="")\''):
        (person.project / ".python-version").write_text(f"{pin}\r\n", encoding="utf-8-sig")
        result = await person.inside(command, level)
        return result.stdout, [notice.partition(",")[0] for notice in result.notices if ".python-version" in notice]

    version, notices = await said("3.99.1")
    assert notices == [f"The project's .python-version names Python 3.99 and this run has {version}"]
    assert await said(f"{version}.0") == await said("my-environment") == (version, [])
    assert await said("3.99", "true python") == ("", [])

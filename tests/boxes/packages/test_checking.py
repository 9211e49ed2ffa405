"""What a person is told of a package before it is installed, from an index on loopback."""

import base64
import json
import os
from datetime import UTC, datetime, timedelta

import pytest

import helse_desktop
from helse_desktop.access.gateway.allowlist import is_allowed
from helse_desktop.access.gateway.install_gateway import install_entries
from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.gateway.upstream import permitted_addresses
from helse_desktop.access.hosts import Target
from helse_desktop.base.errors import InputError
from helse_desktop.boxes.packages import pip_index
from helse_desktop.boxes.packages.defaults import pip_defaults
from helse_desktop.boxes.packages.index_pages import files_on
from helse_desktop.boxes.packages.interpreters import python_patch
from helse_desktop.boxes.packages.lookalikes import resembled
from helse_desktop.boxes.packages.minimum_age import cutoff_of
from helse_desktop.boxes.packages.npm_ranges import is_in_range, release_of
from helse_desktop.boxes.packages.pip_sources import MINIMUM_AGE, pip_sources
from helse_desktop.boxes.packages.wheel_tags import Platform
from helse_desktop.model.languages import Installer
from helse_desktop.model.package_facts import PackageFacts
from helse_desktop.model.policy import Level, Policy
from tests.support.folders import write
from tests.support.package_servers import source_package, wheel
from tests.support.socks import socks_proxy


def test_the_command_tells_the_facts_and_exits_with_1_for_a_warning(helse, index):
    index.add(wheel("tiny", "1.0"), age_days=800)
    index.add(wheel("tiny", "2.0"), age_days=5)
    index.add(source_package("reqeusts", ""), age_days=1)
    index.add_npm("@own/tool", {}, "1.2.0", scripts={"postinstall": "true"})
    index.add_npm("@own/tool", {}, "2.0.0")

    fine = helse("package", "check", "Tiny")
    done = helse("package", "check", "--json", "tiny<2", "reqeusts", "npm:@own/tool@^1", "npm:lodahs", "tiny==3")

    assert (fine.returncode, done.returncode, index.downloads()) == (0, 1, [])
    assert "tiny 2.0 (pip)\n  First published 2 years ago, and this version 5 days ago." in fine.stdout
    assert [
        (each["name"], each["exists"], each["version"], each["runs_code"], each["resembles"], len(each["warnings"]))
        for each in json.loads(done.stdout)
    ] == [
        ("tiny", True, "1.0", False, None, 0),
        ("reqeusts", True, "1.0", True, "requests", 2),
        ("@own/tool", True, "1.2.0", True, None, 0),
        ("lodahs", False, None, None, "lodash", 2),
        ("tiny", True, None, None, None, 1),
    ]


@pytest.mark.parametrize("trouble", ["down", "refusing", "stalled", "garbled"])
async def test_an_index_that_cannot_say_is_no_error_and_no_warning(service, index, trouble):
    if trouble == "down":
        index.stop()
    index.authorization = "Basic other" if trouble == "refusing" else None
    if trouble == "stalled":
        index.answering.clear()
    if trouble == "garbled":
        index.fallback = lambda request: request.reply(b'{"files": 1, "versions": [1]}')
    wanted = {Installer.PIP: ["tiny"], Installer.NPM: ["tiny"]}

    found = await service.parts.package_checker.check(
        wanted, Policy(level=Level.HOST), None, 0.3 if trouble == "stalled" else 30
    )

    assert [(facts.exists, facts.warnings, "not checked" in facts.note) for facts in found] == [(None, (), True)] * 2


async def test_the_persons_accounts_certificate_folders_and_minimum_age_are_used(service, environ, tls_index, tmp_path):
    tls_index.add(wheel("tiny"))
    tls_index.add_npm("tiny", {}, "1.0.0")
    tls_index.add_npm("tiny", {}, "1.1.0", age_days=1)
    tls_index.authorization = "Basic " + (account := base64.b64encode(b"me:secret").decode())
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password secret\n")
    (tmp_path / "npmrc").write_text(f"//127.0.0.1:{tls_index.port}/:_auth={account}\nmin-release-age=7")
    (tmp_path / wheel("mine")[0]).write_bytes(b"")
    environ.update(PIP_INDEX_URL=tls_index.index_url, npm_config_registry=tls_index.registry_url)
    environ.update(SSL_CERT_FILE=str(tmp_path / "authority.pem"), PIP_FIND_LINKS=str(tmp_path))

    found = await service.packages.check(["tiny", "mine", "npm:tiny", f"other @ {tls_index.origin}/a.zip"], None)

    assert [facts.version for facts in found] == ["1.0", "1.0", "1.0.0", None]
    assert "gives no dates" in found[0].details and "rules out version 1.1.0" in found[2].details
    assert not any("other" in seen.path or "a.zip" in seen.path for seen in tls_index.seen)


def test_a_program_that_asks_is_given_the_warnings(index, project):
    asked = []

    helse_desktop.run("pass", project=project, level="host", packages=["nunpy"], ask=asked.append)

    assert "Your index has no package named nunpy" in asked[0].cautions[-2]


@pytest.mark.parametrize(
    ("requirement", "settings", "version", "runs_code"),
    [
        ("a-b", {}, "2.0", True),  # Its only wheel is for another system.
        ("a-b", {"only-binary": "A_B"}, "1.0", False),
        ("a-b", {"pre": "1"}, "5.0rc1", False),
        ("a-b==3.0", {}, "3.0", False),
        ("a-b<2", {"no-binary": ":all:"}, None, None),
    ],
)
def test_the_version_is_the_one_that_pip_would_take(requirement, settings, version, runs_code):
    page = (
        '<a href="A_B-1.0-py2.py3-none-any.whl#sha256=0"><a href="a-b-2.0.tar.gz"><a href="a_b-2.0-cp311-cp311-win32.whl">'
        '<a href="a_b-3.0-py3-none-any.whl" data-yanked><a href="a-b-4.0.zip" data-requires-python="&gt;=3.99">'
        '<a href="a_b-5.0rc1-py3-none-any.whl"><a href="a-b-c-9.0.tar.gz">'
    )
    facts = PackageFacts("a-b", Installer.PIP, requirement)

    found = pip_index.facts_from(facts, files_on(page), (), settings, Platform("3.11", is_this_system=False))

    assert (found.version, found.runs_code) == (version, runs_code)


@pytest.mark.parametrize(("patch", "version", "is_sure"), [(3, "1.0", True), (4, "2.0", True), (None, "2.0", False)])
def test_the_patch_level_of_python_counts(patch, version, is_sure):
    page = '<a href="a-1.0.zip"><a href="a-2.0.zip" data-requires-python="&gt;=3.11.4,!=3.11.9">'
    platform = Platform("3.11", patch=patch)

    found = pip_index.facts_from(PackageFacts("a", Installer.PIP, "a"), files_on(page), (), {}, platform)

    assert (found.version, "only some releases of 3.11" not in found.note) == (version, is_sure)


def test_the_patch_level_is_read_from_the_pythons_own_files(tmp_path):
    write(tmp_path, {"bin/python3.12": "\0" + "3.12.7+\0"})
    (tmp_path / "bin/python3.12").chmod(0o755)
    (tmp_path / "bin/python3").symlink_to("python3.12")
    asked = Policy(level=Level.HOST), None, {"PATH": str(tmp_path / "bin")}, "3.12"

    assert python_patch(*asked) == 7
    write(tmp_path, {"include/python3.12/patchlevel.h": '#define PY_VERSION "3.12.10"'})
    assert python_patch(*asked) == 10


async def test_a_check_and_an_install_go_through_the_persons_socks_proxy(service, run, index, environ, jail):
    index.add(wheel("tiny"))
    async with socks_proxy(index.port, (b"me", b"hunter2")) as (port, asked):
        environ.update(PIP_INDEX_URL="http://index.invalid/simple/", PIP_TRUSTED_HOST="index.invalid")
        environ["PIP_PROXY"] = f"socks5://me:hunter2@127.0.0.1:{port}"

        [facts] = await service.packages.check(["tiny"], None)
        result = await run("import tiny; print(tiny.VERSION)", level=jail, **{"with": ["tiny"]})

    assert (facts.version, result.stdout, set(asked)) == ("1.0", "1.0\n", {("index.invalid", 80)})


def test_npms_ranges():
    versions = ["0.0.3", "0.2.3", "0.2.9", "0.3.0", "1.2.3", "1.9.0", "2.0.0", "2.3.5"]
    expected = {
        "^0.2.3": "0.2.3 0.2.9",
        "^0.0.3": "0.0.3",
        "^1.2.4": "1.9.0",
        "~1.2 || 2.x": "1.2.3 2.0.0 2.3.5",
        ">1.2 <= 2.0": "1.9.0 2.0.0",
        "1.9.0 - 2.3": "1.9.0 2.0.0 2.3.5",
        "1": "1.2.3 1.9.0",
    }

    assert {text: " ".join(v for v in versions if is_in_range(release_of(v), text)) for text in expected} == expected


def test_look_alike_names():
    python = {"reqeusts": "requests", "python-requests": "requests", "scikitlearn": "scikit-learn", "pil": "Pillow"}
    python |= {
        "dateutil-python": "python-dateutil",
        "sklearn": "scikit-learn",
        "c0l0rama": "colorama",
        "urllib": "urllib3",
    }
    python |= dict.fromkeys(("requests", "pyyaml", "pytest-sugar", "sax", "my-own-tool"))
    npm = {"crossenv": "cross-env", "lodash.js": "lodash", "types-node": "@types/node", "@type/node": "@types/node"}
    npm |= dict.fromkeys(("preact", "@types/nodes", "@own/lodash"))

    assert {name: resembled(name, Installer.PIP) for name in python} == python
    assert {name: resembled(name, Installer.NPM) for name in npm} == npm


def test_a_minimum_age_is_read_as_pip_and_uv_write_it(tmp_path):
    now = datetime(2026, 3, 8, tzinfo=UTC)
    for setting in ("P7D", " p1w ", "PT168H", "1 week", "6 days, 24 hours", "2026-03-01T01:00:00+01:00"):
        assert cutoff_of(setting, now) == now - timedelta(7)
    for setting in ("soon", "P", "1 month", "P99999999999D"):
        with pytest.raises(InputError, match="minimum age"):
            cutoff_of(setting)
    (tmp_path / "uv").mkdir()
    (tmp_path / "uv/uv.toml").write_text('exclude-newer = "2026-01-02T00:00:00Z"\r\n', encoding="utf-8-sig")
    environ = {"PIP_CONFIG_FILE": os.devnull, "XDG_CONFIG_HOME": str(tmp_path)}
    assert pip_sources(environ).settings[MINIMUM_AGE] == "2026-01-02T00:00:00+00:00"


def test_an_installer_may_reach_public_hosts_and_the_persons_own_indexes_alone():
    entries = install_entries([Target("index.corp.test", 443), Target("localhost", 3141)], ["10.0.0.9:9000"])

    def reaches(host, port, address):
        try:
            return is_allowed(entries, Target(host, port)) and permitted_addresses(
                Target(host, port), [address], entries
            )
        except RefusalError:
            return False

    assert reaches("index.corp.test", 443, "10.0.0.5") and reaches("elsewhere.test", 443, "93.184.216.34")
    assert reaches("127.0.0.1", 3141, "127.0.0.1") and reaches("10.0.0.9", 9000, "10.0.0.9")
    assert not reaches("index.corp.test", 22, "10.0.0.5") and not reaches("wiki.corp.test", 443, "10.0.0.5")
    assert not reaches("10.0.0.5", 443, "10.0.0.5") and not reaches("localhost", 5432, "127.0.0.1")
    assert not reaches("index.corp.test", 443, "169.254.169.254") and not reaches(
        "host.helse.internal", 80, "127.0.0.1"
    )


def test_pip_says_where_its_default_index_is():
    from pip._internal.models.index import PyPI

    assert pip_defaults() == [f"{PyPI.simple_url}/", f"https://{PyPI.file_storage_domain}/"]

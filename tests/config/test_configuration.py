import contextlib
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.base.home import Home
from helse_desktop.config.configuration import Configuration
from helse_desktop.config.options import OPTIONS, options_of, parse_option
from helse_desktop.model.policy import Level, Mode, Mount, Policy
from helse_desktop.store.database import Database


@pytest.fixture
def environ():
    return {}


@pytest.fixture
def configuration(helse_home, environ):
    home = Home.under(helse_home)
    home.create()
    with contextlib.closing(Database(home)) as database:
        yield Configuration(home, environ, database)


@pytest.fixture
def resolve(configuration, project):
    def with_files(project_env=None, user=None, trust=False, **options):
        for path, text in ((project / ".env", project_env), (configuration.user_file.path, user)):
            if text is not None:
                path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return configuration.resolve(project, options, trust_project=trust)

    return with_files


def test_with_nothing_set_the_policy_is_the_closed_one(resolve):
    settings = resolve()
    assert (settings.policy, settings.language, settings.mode, settings.notices) == (Policy(), None, Mode.STANDARD, ())
    assert {setting.source for setting in settings.values.values()} == {"default"}


def test_the_order_is_option_environment_project_user_default(resolve, environ):
    def timeout(**given):
        setting = resolve(**given).values["timeout"]
        return setting.value, setting.source

    assert timeout(user="HELSE_TIMEOUT=50") == (50, "user")
    assert timeout(project_env="HELSE_TIMEOUT=40") == (40, "project")
    environ["HELSE_TIMEOUT"] = "300"
    assert timeout(timeout=None) == (300, "environment")
    assert timeout(timeout="20") == (20, "option")


def test_every_public_variable_reaches_the_policy(resolve, environ):
    environ.update(
        HELSE_SANDBOX_TYPE="nsjail",
        HELSE_LANGUAGE="bash",
        HELSE_MOUNT="read-only",
        HELSE_TIMEOUT="1.5",
        HELSE_MEMORY_MB="200",
        HELSE_PROCESSES="30",
        HELSE_DISK_MB="40",
        HELSE_MAX_OUTPUT_MB="50",
        HELSE_MAX_CODE_LENGTH="60",
        HELSE_ALLOWED_IMPORTS="json, os.path",
        HELSE_VALIDATION="off",
        HELSE_NETWORK="on",
        HELSE_ALLOWED_HOSTS="A.example:443,*",
        HELSE_IMAGE="python:3.11-slim",
        HELSE_RUNTIME="runsc",
        HELSE_KEEP_CONTAINER="true",
        HELSE_MODE="auto",
        HELSE_BUILD_NETWORK="host",
        HELSE_REGISTRY_IMAGE="registry.example/helse:1",
        HELSE_IDLE_TIMEOUT="7",
    )
    settings = resolve()
    assert settings.policy == Policy(
        level=Level.JAIL,
        jail_tool="nsjail",
        mount=Mount.READ_ONLY,
        timeout_s=1.5,
        memory_mb=200,
        processes=30,
        disk_mb=40,
        max_output_mb=50,
        max_code_length=60,
        allowed_imports=("json", "os.path"),
        validation=False,
        network=True,
        allowed_hosts=("a.example:443", "*"),
        image="python:3.11-slim",
        runtime="runsc",
        keep=True,
    )
    assert (settings.language, settings.mode, settings.build_network) == ("bash", "auto", "host")
    assert (settings.registry_image, settings.idle_timeout_s) == ("registry.example/helse:1", 7)


@pytest.mark.parametrize(
    ("name", "raw", "value"),
    [
        ("level", " Local ", "host"),
        ("level", "BWRAP", "bwrap"),
        ("level", "\uff4a\uff41\uff49\uff4c", "jail"),
        ("disk", "2\xa0048", 2048),
        ("mount", "Read_Write", "read-write"),
        ("timeout", "2 min", 120),
        ("timeout", ".5s", 0.5),
        ("memory", "1.5GB", 1536),
        ("memory", "512.0", 512),
        ("max-code-length", "1,000,000", 1_000_000),
        ("HELSE_NETWORK", "Yes", True),
        ("allow_imports", ("a,b", "b"), ("a", "b")),
        ("allow_host", "[::1]:80; *.example.org", ("[::1]:80", "*.example.org")),
        ("with", ["a>=1, <2"], ("a>=1, <2",)),
    ],
)
def test_values_are_read_as_people_write_them(name, raw, value):
    assert parse_option(name, raw) == value


@pytest.mark.parametrize(
    ("name", "raw"),
    [
        *(("timeout", raw) for raw in ("0", "-1", "nan", "inf", "1e99", "1,5", "soon", "5 GB", "", True)),
        *(("memory", raw) for raw in ("1", "64.5", "2.048", "9" * 5000)),
        ("level", "dokcer"),
        ("network", "maybe"),
        ("image", "--privileged"),
        ("allow_host", "https://example.org/"),
        ("allow_imports", "a-b"),
        ("with", "--index-url=x"),
        ("with", [1]),
    ],
)
def test_nonsense_is_refused_with_what_is_expected(name, raw):
    with pytest.raises(InputError, match=f"--{name.replace('_', '-')} cannot be") as refusal:
        parse_option(name, raw)
    assert refusal.value.fix.startswith("Use ")
    assert len(str(refusal.value)) < 300


@given(st.sampled_from(sorted(OPTIONS)), st.text(max_size=20) | st.text("019.,e-+ sm", max_size=8) | st.floats())
def test_a_value_is_refused_or_else_stays_the_same_when_read_again(name, raw):
    with contextlib.suppress(InputError):
        value = parse_option(name, raw)
        assert parse_option(name, value) == value


def test_nonsense_is_reported_with_its_source(resolve, environ, project, configuration):
    with pytest.raises(InputError, match=f'HELSE_TIMEOUT in {configuration.user_file.path}, line 2, cannot be "x"'):
        resolve(user="\nHELSE_TIMEOUT=x")
    with pytest.raises(InputError, match=rf'HELSE_TIMEOUT in {project}/.env, line 4, cannot be "\\x1b'):
        resolve('A="1\n2"\n\nHELSE_TIMEOUT=\x1b[2J')
    with pytest.raises(InputError, match=r"line 1, has no value"):
        resolve("HELSE_TIMEOUT 5")
    environ["HELSE_TIMEOUT"] = "never"
    with pytest.raises(InputError, match="HELSE_TIMEOUT in the environment cannot be"):
        resolve()
    assert resolve(timeout=5).policy.timeout_s == 5


def test_running_again_gives_the_same_policy_whatever_the_settings_are_now(resolve, environ):
    policy = Policy(Level.JAIL, "bwrap", timeout_s=0.5, packages=("a>=1,<2",), secrets=("API",))
    environ.update(HELSE_RUNTIME="runsc", HELSE_ALLOWED_HOSTS="*", HELSE_NETWORK="on")
    assert resolve(**options_of(policy)).policy == policy


LOOSENING = [
    ("", "HELSE_SANDBOX_TYPE=local"),
    ("", "HELSE_SANDBOX_TYPE=e2b"),
    ("HELSE_SANDBOX_TYPE=docker", "HELSE_SANDBOX_TYPE=jail"),
    ("HELSE_SANDBOX_TYPE=docker", "HELSE_SANDBOX_TYPE=auto"),
    ("HELSE_SANDBOX_TYPE=e2b", "HELSE_SANDBOX_TYPE=docker"),
    ("HELSE_RUNTIME=runsc", "HELSE_SANDBOX_TYPE=bwrap"),
    ("HELSE_RUNTIME=runsc", "HELSE_RUNTIME="),
    ("", "HELSE_RUNTIME=other"),
    ("", "HELSE_MOUNT=read-write"),
    ("HELSE_MOUNT=none", "HELSE_MOUNT=read-only"),
    ("", "HELSE_TIMEOUT=61"),
    ("HELSE_TIMEOUT=5", "HELSE_TIMEOUT=10"),
    *(("", f"HELSE_{limit}=999999") for limit in ("MEMORY_MB", "PROCESSES", "DISK_MB", "MAX_OUTPUT_MB")),
    ("", "HELSE_MAX_CODE_LENGTH=2000000"),
    ("HELSE_ALLOWED_IMPORTS=json", "HELSE_ALLOWED_IMPORTS=json,os"),
    ("HELSE_ALLOWED_IMPORTS=json", "HELSE_ALLOWED_IMPORTS="),
    ("", "HELSE_VALIDATION=off"),
    ("", "HELSE_NETWORK=on"),
    ("HELSE_ALLOWED_HOSTS=a.example", "HELSE_ALLOWED_HOSTS=b.example"),
    ("", "HELSE_IMAGE=other"),
    ("", "HELSE_KEEP_CONTAINER=on"),
]


@pytest.mark.parametrize(("user", "line"), LOOSENING)
def test_a_loosening_line_is_ignored_with_a_notice_until_it_is_trusted(resolve, user, line):
    without = resolve(user=user).policy
    ignored = resolve(line)
    variable = line.partition("=")[0]
    assert ignored.policy == without
    assert [each.startswith(variable) for each in ignored.untrusted] == [True]
    assert variable in ignored.notices[0]
    assert resolve(trust=True).policy != without
    remembered = resolve()
    assert (remembered.policy != without, remembered.untrusted, remembered.notices) == (True, (), ())


@pytest.mark.parametrize(
    ("user", "line"),
    [
        ("", "HELSE_SANDBOX_TYPE=docker"),
        ("", "HELSE_SANDBOX_TYPE=nsjail"),
        ("HELSE_SANDBOX_TYPE=host", "HELSE_SANDBOX_TYPE=jail"),
        ("", "HELSE_MOUNT=read-only"),
        ("HELSE_TIMEOUT=600", "HELSE_TIMEOUT=300"),
        ("", "HELSE_ALLOWED_IMPORTS=json"),
        ("HELSE_ALLOWED_IMPORTS=json,os", "HELSE_ALLOWED_IMPORTS=os"),
        ("HELSE_VALIDATION=off", "HELSE_VALIDATION=on"),
        ("HELSE_NETWORK=on", "HELSE_NETWORK=off"),
        ("HELSE_ALLOWED_HOSTS=a.example", "HELSE_ALLOWED_HOSTS="),
    ],
)
def test_a_tightening_line_holds_at_once(resolve, user, line):
    without = resolve(user=user).policy
    settings = resolve(line)
    assert (settings.policy != without, settings.untrusted, settings.notices) == (True, (), ())


def test_tightening_lines_hold_while_their_loosening_neighbours_wait(resolve):
    assert resolve("HELSE_TIMEOUT=5\nHELSE_NETWORK=on").policy == Policy(timeout_s=5)


def test_consent_ends_with_an_edit_and_is_not_carried_to_a_copy(resolve, configuration, project, tmp_path):
    assert resolve("HELSE_NETWORK=on\n", trust=True).policy.network
    assert [path.name for path in project.iterdir()] == [".env"]
    (tmp_path / ".env").write_text("HELSE_NETWORK=on\n")
    assert not configuration.resolve(tmp_path, {}).policy.network
    assert resolve("HELSE_NETWORK=on\r\n").policy.network
    assert not resolve("HELSE_NETWORK=on\nHELSE_TIMEOUT=5\n").policy.network


def test_consent_is_refused_for_a_file_that_changed_after_it_was_shown(resolve, configuration, project):
    shown = resolve("HELSE_TIMEOUT=90")
    resolve("HELSE_SANDBOX_TYPE=host")
    with pytest.raises(ConflictError):
        configuration.trust(project, shown.project_digest)
    assert resolve().policy == Policy()


def test_a_line_that_an_option_overrides_needs_no_consent_but_is_shown_with_those_that_do(resolve):
    assert resolve("HELSE_SANDBOX_TYPE=host", level="jail").untrusted == ()
    assert len(resolve("HELSE_SANDBOX_TYPE=host\nHELSE_TIMEOUT=90", level="jail").untrusted) == 2


@pytest.mark.parametrize("variable", ["E2B_API_KEY", "E2_API_KEY"])
def test_a_projects_e2b_key_needs_consent_and_is_never_shown(resolve, variable):
    waiting, trusted = resolve(f"{variable}=e2b_value"), resolve(trust=True)
    assert (waiting.e2b_api_key, len(waiting.untrusted), trusted.e2b_api_key) == (None, 1, "e2b_value")
    assert "e2b_value" not in f"{waiting} {trusted} {trusted.to_json()}"


@pytest.mark.parametrize(
    "line",
    [
        "HELSE_MODE=auto",
        "HELSE_HOME=/elsewhere",
        "HELSE_BUILD_NETWORK=host",
        "HELSE_IDLE_TIMEOUT=1",
        "HELSE_PASSPHRASE=hunter2",
        "HELSE_REGISTRY_IMAGE=other",
        "HELSE_HISTORY_RUNS=1",
        "HELSE_HISTORY_DAYS=1",
        "HELSE_THEME=dark",
    ],
)
def test_some_settings_are_never_read_from_a_project_even_a_trusted_one(resolve, line):
    settings = resolve(f"{line}\nHELSE_TIMEOUT=90", trust=True)
    assert [name for name, setting in settings.values.items() if setting.source != "default"] == ["timeout"]
    assert settings.notices[0].endswith("line 1, is ignored: it is never read from a project.")


def test_other_programs_lines_are_passed_over_and_nothing_reaches_our_environment(resolve, environ):
    before = dict(os.environ)
    settings = resolve('DOCKER_HOST=tcp://x\nE2B_DOMAIN=x\n[section]\nif x; then\nA="open\nHELSE_TIMEOUT=5\n')
    assert (settings.policy, settings.notices) == (Policy(timeout_s=5), ())
    assert (dict(os.environ), environ) == (before, {})


def test_variables_are_not_expanded(resolve, environ, monkeypatch):
    environ["PRIVATE"] = "leak"
    monkeypatch.setenv("PRIVATE", "leak")
    with pytest.raises(InputError, match=r"\$\{PRIVATE\}\.example"):
        resolve("HELSE_ALLOWED_HOSTS=${PRIVATE}.example", trust=True)


def test_a_misspelt_name_gets_a_suggestion(resolve):
    assert resolve("HELSE_TIMOUT=5").notices[0].endswith("Did you mean HELSE_TIMEOUT?")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(resolve, encoding, newline):
    text = newline.join(["helse_timeout = 5 ", "# blå", 'export HELSE_MOUNT="NONE"', "HELSE_MEMORY_MB="])
    assert resolve(text.encode(encoding)).policy == Policy(timeout_s=5, mount=Mount.NONE)


@pytest.mark.parametrize(
    ("make", "notice"),
    [
        (os.mkfifo, "is not an ordinary file"),
        (lambda path: path.symlink_to("/dev/zero"), "is not an ordinary file"),
        (lambda path: path.symlink_to(path), "cannot be read"),
        (lambda path: path.write_bytes(b"#" * (2 << 20)), "is larger than 1 MB"),
        (lambda path: path.write_bytes(bytes(range(256))), "is a binary file"),
    ],
)
def test_a_dot_env_that_cannot_be_read_is_named_and_passed_over(resolve, project, make, notice):
    make(project / ".env")
    settings = resolve()
    assert settings.policy == Policy()
    assert notice in settings.notices[0]


def test_a_virtual_environment_called_dot_env_is_no_news(resolve, project):
    (project / ".env").mkdir()
    assert resolve().notices == ()


def test_saving_keeps_unknown_lines_and_the_files_form(configuration):
    path = configuration.user_file.path
    path.write_bytes("# blå\r\nLATER_SETTING=1\r\nhelse_timeout=5\r\nHELSE_NETWORK=on\r\n".encode("utf-16"))
    configuration.user_file.save({"timeout": "2m", "network": None, "allow-imports": "a b"})
    expected = "# blå\r\nLATER_SETTING=1\r\nHELSE_TIMEOUT=120\r\nHELSE_ALLOWED_IMPORTS=a,b\r\n"
    assert path.read_bytes() == expected.encode("utf-16")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "bad", [{"memory": "lots"}, {"image": "a\nHELSE_NETWORK=on"}, {"with": "x"}, {"e2b_api_key": "k"}, {"nope": 1}]
)
def test_one_bad_value_saves_nothing(configuration, bad):
    with pytest.raises(InputError):
        configuration.user_file.save({"timeout": 5, **bad})
    assert not configuration.user_file.path.exists()


def test_a_linked_settings_file_stays_a_link(configuration, tmp_path):
    (tmp_path / "dotfile").write_text("A=1\n")
    configuration.user_file.path.symlink_to(tmp_path / "dotfile")
    configuration.user_file.save({"theme": "dark"})
    assert (tmp_path / "dotfile").read_text() == "A=1\nHELSE_THEME=dark\n"


def test_saves_at_the_same_time_all_land(configuration):
    names = ["timeout", "memory", "processes", "disk", "max_output", "max_code_length"]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: configuration.user_file.save({name: 77}), names))
    assert [configuration.own().values[name].value for name in names] == [77] * len(names)

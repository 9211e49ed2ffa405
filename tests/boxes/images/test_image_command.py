import json
import os
import pty
import subprocess

import pytest

from helse_desktop.base.home import Home
from helse_desktop.boxes.engine import labels
from tests.support.images import BASE


def listed(helse, name):
    return next((image for image in helse.json("image list") if image["name"] == name), None)


def test_a_project_image_from_build_to_removal(helse, workshop, tmp_path):
    workshop.dockerfile(r"RUN printf 'title\033]0;x\007\n'")
    refused = helse("image", "build", "--yes")
    assert (refused.returncode, workshop.image_id()) == (1, None)
    assert "--trust-project" in refused.stderr

    built = helse("image", "build", "--trust-project", "--json")
    assert json.loads(built.stdout) == {"status": "ok", "name": workshop.name, "built": True}
    assert "\ntitle\n" in built.stderr and "\x1b" not in built.stderr
    elsewhere = helse.json("image build", "--trust-project", env={"HELSE_HOME": str(tmp_path / "another")})
    assert elsewhere["built"] is False

    assert f"* {workshop.name}" in helse("image", "list").stdout
    assert {"kind": "python", "name": "pip"}.items() <= next(
        package for package in helse.json("image packages") if package["name"] == "pip"
    ).items()
    (workshop.project / "sandbox.Dockerfile").unlink()
    assert workshop.name in helse.json("image prune", "--dry-run")["removed"]
    assert "Add --yes" in helse("image", "prune").stderr

    assert helse("image", "rm", "--yes", workshop.name, BASE).returncode == 1
    assert listed(helse, workshop.name)["state"] == "orphaned"
    assert helse.json("image rm", "--yes", workshop.name)["removed"] == [workshop.name]
    assert workshop.image_id() is None


@pytest.mark.parametrize(("answer", "built"), [(b"y\n", True), (b"\n", False)])
def test_on_a_terminal_the_dockerfile_is_shown_and_the_person_asked(helse, workshop, answer, built):
    workshop.dockerfile("ENV SHOWN=yes")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    subprocess.run(
        helse.argv("image", "build"), cwd=workshop.project, stdin=terminal, stderr=terminal, stdout=subprocess.DEVNULL
    )
    os.close(terminal)
    shown = os.read(keyboard, 4096).decode()
    os.close(keyboard)
    assert "2 | ENV SHOWN=yes" in shown
    assert bool(workshop.image_id()) is built


def test_pull_and_use(helse, registry):
    name = registry.publish()
    pulled = helse("image", "pull", name)
    assert pulled.stdout == f"Pulled {name}.\n"
    assert "Pull complete" in pulled.stderr
    assert "has no Python" in pulled.stderr and helse.json("image use", name)["name"] == name
    assert helse("image", "use", BASE).stdout == f"{BASE}\n"
    assert helse.json("image use", "--reset")["name"] == "helse-sandbox"


def test_kept_containers(helse, helse_home, workshop):
    workshop.container(labels={labels.HOME: Home.under(helse_home).id, labels.KEEP: "1", labels.RUN: "run123"})
    assert "run123" in helse("image", "containers").stdout
    assert len(helse.json("image containers", "--rm-all", "--yes")["removed"]) == 1
    assert helse.json("image containers") == []


def test_without_an_engine_the_reason_is_given(helse, tmp_path):
    done = helse("image", "list", "--json", env={"DOCKER_HOST": f"unix://{tmp_path}/none"})
    assert done.returncode == 1
    assert "Docker is not running" in json.loads(done.stdout)["message"]

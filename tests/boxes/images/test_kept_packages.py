import pytest

from helse_desktop.base.errors import ConflictError, InputError

PIP = "RUN PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir"


async def test_packages_are_added_once_as_root_and_the_file_keeps_its_form(service, project):
    path, before = project / "sandbox.Dockerfile", "\ufeffFROM a\r\nUSER app\r\n# The end"
    path.write_bytes(before.encode())
    await service.images.add(await service.images.addition(project, ["Six", "rich>=13"]))
    assert path.read_bytes().decode() == f"{before}\r\n\r\nUSER root\r\n{PIP} 'rich>=13' six\r\nUSER app\r\n"
    assert (await service.images.addition(project, ["six", "rich>=13"])).lines == ()

    addition = await service.images.addition(project, ["idna"])
    path.write_text("FROM edited")
    with pytest.raises(ConflictError):
        await service.images.add(addition)
    assert [each.name for each in project.iterdir()] == [path.name] and path.read_text() == "FROM edited"


@pytest.mark.parametrize("package", ["a; rm -rf /", "a\nRUN b", "a @ https://me:token@example.test/a.whl"])
async def test_what_is_no_package_or_holds_a_login_is_refused(service, project, package):
    with pytest.raises(InputError) as caught:
        await service.images.addition(project, [package])
    assert "token" not in str(caught.value)


def test_a_new_file_starts_from_the_image_in_use_and_needs_a_yes(helse, project):
    (project / ".devcontainer.json").write_text('{"image": "node:24", "containerEnv": {"A": "b"}}')
    assert helse("image", "add", "six").returncode and not (project / "sandbox.Dockerfile").exists()
    assert helse.json("image add", "six", "--yes")["lines"] == ["FROM helse-sandbox", "", f"{PIP} six"]
    assert (project / "sandbox.Dockerfile").read_text() == f"FROM helse-sandbox\n\n{PIP} six\n"

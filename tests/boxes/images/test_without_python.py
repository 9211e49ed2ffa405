import pytest

from helse_desktop.boxes.images.names import derived_image_name
from helse_desktop.boxes.images.need import ImageAction

# It takes Python off the PATH, and has an apt-get that puts it back with no download.
HIDE_PYTHON = (
    'RUN echo "[ \\$1 != install ] || ln -s $(realpath $(which python3)) /usr/bin/python3" > /usr/local/bin/apt-get'
    " && chmod +x /usr/local/bin/apt-get && rm -f $(which -a python3) && useradd app"
)
REMOVE_PYTHON = "RUN apt-get purge -y --auto-remove 'python3*' && rm -f /usr/local/bin/python* && useradd app"


@pytest.mark.parametrize(
    "step", [HIDE_PYTHON, pytest.param(REMOVE_PYTHON, marks=pytest.mark.slow)], ids=["hidden", "apt"]
)
async def test_an_image_without_python_gets_it_once_in_a_copy(run, service, workshop, project, step):
    name = workshop.by_hand(step, "USER app", "ENV OWN=kept")
    workshop.names.append(derived := derived_image_name(name))
    untouched = workshop.image_id(name)
    assert (await service.images.need(project, name)).action is ImageAction.BUILD

    result = await run("echo $OWN", language="bash", level="docker", image=name)
    assert (result.stdout, result.policy.image) == ("kept\n", name), result.message
    assert (await service.images.need(project, name)).action is ImageAction.NONE
    assert (workshop.image_id(name), workshop.api.inspect_image(derived)["Config"]["User"]) == (untouched, "app")
    await service.images.remove(await service.images.removable(derived))

    workshop.dockerfile(base=name)
    assert (await run("print(1)", level="docker", trust_project=True)).stdout == "1\n"

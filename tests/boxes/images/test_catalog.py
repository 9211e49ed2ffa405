"""Choosing, pulling, listing and removing images. Other tests share the engine, so no test prunes all of it."""

import asyncio
import dataclasses
import socket
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from helse_desktop.base.errors import HelseError, InputError, RefusedError, UnavailableError
from helse_desktop.boxes.engine import labels
from helse_desktop.boxes.images import manager, names
from helse_desktop.boxes.images.catalog import ImageInfo, ImageState, is_prunable
from helse_desktop.boxes.images.need import ImageAction
from helse_desktop.model.events import Notice, Progress
from helse_desktop.model.policy import DEFAULT_IMAGE
from helse_desktop.service import images as image_service
from tests.support.images import BASE, unused_port


async def build(service, project, name=None, **options):
    need = await service.images.need(project, name)
    await service.images.trust(need)
    return await service.images.build(need, lambda event: None, **options)


@pytest.fixture
def preset(workshop, tmp_path, monkeypatch):
    """A small default image under a name of its own, since the real one must stay for the other tests."""
    path = tmp_path / "preset.Dockerfile"
    path.write_text(f"FROM {BASE}\nENV UNIQUE={uuid.uuid4()}\n")
    small = names.Preset("small", workshop.new_name(), "", str(path))
    monkeypatch.setattr(names, "PRESETS", (small,))
    for module in (manager, image_service):
        monkeypatch.setattr(module, "DEFAULT_IMAGE", small.image)
    return small


async def test_the_most_specific_choice_of_image_wins(service, workshop, project):
    async def name(**options):
        return service.parts.images.name_for(project, service.parts.configuration.resolve(project, options))

    assert await name() == DEFAULT_IMAGE
    await service.settings.save({"image": "mine"})
    assert await name() == "mine"
    workshop.dockerfile()
    assert await name() == workshop.name
    await service.images.use(project, BASE)
    assert await name() == BASE
    assert await name(image="helse-sandbox:latest") == DEFAULT_IMAGE
    await service.images.use(project, None)
    assert await name() == workshop.name


async def test_a_missing_preset_is_offered_built_and_later_marked_out_of_date(service, preset):
    need = await service.images.check_default(print)
    assert need.action is ImageAction.BUILD
    assert await build(service, None, "small")
    assert not await build(service, None, "small")
    preset.dockerfile.write_text(f"FROM {BASE}\n")
    assert (await service.images.removable("small")).state is ImageState.OUT_OF_DATE
    assert (await service.images.check_default(print)).action is ImageAction.NONE


async def test_a_preset_built_by_hand_is_used_as_it_is(service, preset, workshop):
    theirs = workshop.image_id(workshop.by_hand(name=preset.image))
    assert (await service.images.need(None, "small")).action is ImageAction.NONE
    assert not await build(service, None, "small")
    with pytest.raises(RefusedError, match="did not make"):
        await service.images.removable("small")
    assert workshop.image_id(preset.image) == theirs


async def test_a_dockerfile_that_starts_from_a_missing_preset_gets_it_first(service, preset, workshop, project):
    workshop.dockerfile(base=f"{preset.image}:latest")
    assert preset.image in (await service.images.need(project)).summary
    assert await build(service, project)
    assert (await service.images.removable(workshop.name)).project == project
    assert (await service.images.removable(preset.image)).project is None


async def test_a_configured_registry_image_is_pulled_at_start(service, preset, registry, workshop):
    await service.settings.save({"registry_image": (source := registry.publish())})
    assert (await service.images.need(None, "small")).action is ImageAction.PULL
    assert (await service.images.check_default(lambda event: None)).action is ImageAction.NONE
    assert workshop.image_id(preset.image) == workshop.image_id(source) is not None


async def test_a_pull_reports_its_layers_and_a_missing_python(service, registry):
    name, events = registry.publish(), []
    assert await service.images.pull(name, events.append) == name
    progress = [event for event in events if isinstance(event, Progress)]
    assert [event.done for event in progress] == sorted(event.done for event in progress)
    assert progress[-1].done == progress[-1].total > 0
    assert "1 of 1 layer" in progress[-1].label
    assert "has no Python" in next(event.text for event in events if isinstance(event, Notice))
    assert name in [image.name for image in (await service.images.overview(None)).images]


async def test_a_pull_that_cannot_work_says_why(service, registry, workshop):
    with pytest.raises(InputError, match="There is no image"):
        await service.images.pull(registry.new_name(), print)
    with pytest.raises(UnavailableError, match="Check the registry's name"):
        await service.images.pull(f"127.0.0.1:{unused_port()}/any", print)
    for ours in ("minimal", workshop.name):
        with pytest.raises(InputError, match="No registry is known"):
            await service.images.pull(ours, print)


async def test_a_corrupt_image_is_not_kept(service, registry, workshop):
    name = registry.publish()
    registry.damage_largest_layer()
    with pytest.raises(HelseError, match="arrived damaged"):
        await service.images.pull(name, print)
    assert workshop.image_id(name) is None


async def test_a_pull_from_a_silent_registry_can_be_cancelled(service, engine):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        pulling = asyncio.ensure_future(service.images.pull(f"127.0.0.1:{silent.getsockname()[1]}/any", print))
        silent.settimeout(60)
        with (await asyncio.to_thread(silent.accept))[0]:
            pulling.cancel()
            with pytest.raises(asyncio.CancelledError):
                await pulling


async def test_only_what_helse_made_is_removed_or_pruned(service, workshop, project):
    workshop.dockerfile(f"ENV UNIQUE={uuid.uuid4()}")
    await build(service, project)
    derived = workshop.by_hand(base=workshop.name)
    workshop.names.append(unnamed := workshop.image_id(derived))
    workshop.by_hand(name=derived)  # The first one loses its name, and still has the labels that it inherited.
    workshop.api.tag(workshop.name, alias := workshop.new_name())
    for theirs in (BASE, derived, unnamed, alias):
        with pytest.raises(RefusedError, match="did not make"):
            await service.images.removable(theirs)
    ours = [image.name for image in await service.images.prunable(everything=True) if image.project == project]
    assert ours == [workshop.name]
    await service.images.remove(await service.images.removable(workshop.name))
    assert workshop.image_id() is None
    assert workshop.image_id(alias)


async def test_prune_takes_leftovers_and_orphans_and_leaves_what_is_in_use(service, workshop, project):
    async def prunable():
        layers = service.parts.images.records.layers()
        return [image for image in await service.images.prunable() if image.project == project or image.id in layers]

    for number in (1, 2):
        path = workshop.dockerfile(f"ENV BUILD={number}-{uuid.uuid4()}")
        await build(service, project)
    workshop.dockerfile("RUN head -c 100000 /dev/urandom >/a", "RUN false")
    with pytest.raises(HelseError):
        await build(service, project)
    assert [image.state for image in await prunable()] == [ImageState.LEFTOVER] * 2

    path.unlink()
    container = workshop.container(workshop.name)
    pruned = await service.images.prune(await prunable())
    assert (len(pruned.removed), [image.state for image in pruned.in_use]) == (2, [ImageState.ORPHANED])
    with pytest.raises(HelseError, match="in use"):
        await service.images.remove(pruned.in_use[0])
    workshop.api.remove_container(container)
    await service.images.prune(await prunable())
    assert await prunable() == []
    with pytest.raises(InputError, match="is gone"):  # And it is not looked for in a registry.
        await service.images.need(project, workshop.name)


def test_a_project_image_is_pruned_after_thirty_idle_days_and_a_preset_never(project):
    now = datetime.now(UTC)
    old = ImageInfo("image", "id", ImageState.CURRENT, 1, now - timedelta(days=90), now - timedelta(days=31), project)
    assert is_prunable(old, now)
    assert not is_prunable(dataclasses.replace(old, last_used_at=now - timedelta(days=29)), now)
    assert not is_prunable(dataclasses.replace(old, project=None), now)
    assert is_prunable(dataclasses.replace(old, project=None, name="helse-python-node"), now)
    assert not is_prunable(dataclasses.replace(old, state=ImageState.EXTERNAL), now, everything=True)


async def test_only_this_homes_kept_containers_are_listed_and_removed(service, workshop):
    home = service.parts.home.id
    kept = workshop.container(labels={labels.HOME: home, labels.KEEP: "1", labels.RUN: "run123"})
    others = [workshop.container(labels=marks) for marks in ({labels.HOME: home}, {labels.HOME: "x", labels.KEEP: "1"})]
    assert [container.id for container in await service.images.containers()] == [kept[:12]]
    for name in (*others, " "):
        with pytest.raises(InputError, match="has kept no container"):
            await service.images.remove_container(name)
    await service.images.remove_container("run1")
    assert await service.images.containers() == []

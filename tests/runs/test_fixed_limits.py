"""A limit that no option raises gets no remedy."""

from helse_desktop.model.events import Status


async def test_more_disk_is_not_offered_for_folders_that_are_too_deep(run, jail):
    result = await run("mkdir -p $(printf d/%.0s {1..105})", level=jail, language="bash")
    assert (result.status, "nested folders" in result.message, result.remedies) == (Status.LIMIT_EXCEEDED, True, ())

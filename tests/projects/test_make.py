"""A C project gives the same exit code, output and files at every level as outside."""

from tests.projects import samples
from tests.support.programs import needs

pytestmark = needs("git", "make", "cc")


def test_make_finds_nothing_to_rebuild(sample, level):
    project = sample(samples.c)
    outside = project.outside("make", "test")
    assert (outside.stdout, outside.changed) == ("./greet\nAda\n", {})
    assert project.inside("make", "test", level=level) == outside


def test_make_rebuilds_only_what_was_edited(sample, level):
    project = sample(samples.c)
    command = ("sh", "-c", "sed -i s/Ada/Grace/ name.c && make test clean")  # Compilers differ in the bytes they write.
    outside = project.outside(*command)
    assert "Grace" in outside.stdout
    assert "main.c" not in outside.stdout
    assert project.inside(*command, level=level) == outside

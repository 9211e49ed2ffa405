"""A Python project gives the same exit code, output and files at every level as outside."""

import pytest

from tests.projects import samples
from tests.support.package_servers import index  # noqa: F401
from tests.support.programs import needs

pytestmark = needs("git")


@pytest.fixture
def project(sample, index):  # noqa: F811
    """A level that cannot use the environment as it is finds the pinned versions at the index."""
    index.add(*samples.python_wheels().items())
    return sample(samples.python)


def test_the_projects_tools_and_pinned_versions_are_used(project, level):
    for command, folder, printed in [
        (("pytest",), "tests", "2 passed"),
        (("bash", "-c", "shop && source .venv/bin/activate && .venv/bin/shop"), ".", "3 0.1\n3 0.1\n"),
    ]:
        outside = project.outside(*command, folder=folder)
        assert printed in outside.stdout
        assert project.inside(*command, folder=folder, level=level) == outside


def test_an_edit_that_breaks_a_test_fails_it(project, level):
    command = ("sh", "-c", "sed -i s/sum/max/ src/shop/__init__.py && python -m pytest --tb=no")
    outside = project.outside(*command)
    assert "1 failed, 1 passed" in outside.stdout
    assert list(outside.changed) == ["src/shop/__init__.py"]
    assert project.inside(*command, level=level) == outside

"""A Node monorepo gives the same exit code, output and files at each level as outside."""

from tests.projects import samples
from tests.support.programs import needs

pytestmark = needs("git", "node", "npm")


def test_a_package_finds_its_sibling(sample, level):
    project = sample(samples.node)
    outside = project.outside("npm", "test", folder="packages/app")
    assert outside.stdout.endswith("3\n")
    assert project.inside("npm", "test", folder="packages/app", level=level, options=["--send-modules"]) == outside


def test_a_build_writes_to_node_modules_and_an_edit_reaches_the_sibling(sample, local_level):
    project = sample(samples.node)
    command = ("sh", "-c", "sed -i s/+/-/ packages/sums/index.js && npm run -s build && npm test -s")
    outside = project.outside(*command)
    assert (outside.exit_code, outside.stdout) == (1, "built\n-1\n")
    assert "dist/bundle.js" in outside.changed
    assert project.inside(*command, level=local_level) == outside

"""Git gives the same exit code, output and files at every level as outside."""

from tests.projects import samples
from tests.support.programs import needs

pytestmark = needs("git")


def history_at(level):
    return ("--git", "history") if level == "e2b" else ()  # History is uploaded only when the person asks for that.


def test_history_and_unfinished_work_read_the_same(sample, level):
    project = sample(samples.repository)
    script = """git log --format='%H %an %at %s%d'; git describe; git branch; git status --short --ignored
        git diff; git diff --staged; git ls-files; git blame -s guide.md"""
    outside = project.outside("sh", "-ec", script, folder="docs")
    assert outside.exit_code == 0
    assert "v1.0-1-g" in outside.stdout
    assert project.inside("sh", "-ec", script, folder="docs", level=level, options=history_at(level)) == outside


def test_a_release_script_leaves_the_same_files(sample, level):
    project = sample(samples.repository)
    script = """git mv docs/guide.md docs/manual.md; git restore notes.txt; git commit -qm 'Rename the guide'
        git log --format='- %s (%an, %ae)' v1.0.. >CHANGELOG.md; git status --short"""
    outside = project.outside("sh", "-ec", script)
    assert set(outside.changed) == {"CHANGELOG.md", "docs/guide.md", "docs/manual.md", "notes.txt"}
    assert project.inside("sh", "-ec", script, level=level, options=history_at(level)) == outside


def test_a_file_saved_at_the_projects_own_path_is_kept(sample, isolated_level):
    project = sample(samples.repository)
    command = ("sh", "-ec", 'mkdir "$0/out"; git rev-parse --show-toplevel | tee "$0/out/top.txt"', str(project.root))
    outside = project.outside(*command)
    assert "out/top.txt" in outside.changed
    assert project.inside(*command, level=isolated_level) == outside

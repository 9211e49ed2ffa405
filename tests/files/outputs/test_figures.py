"""Real Matplotlib, at every level."""

import os
import struct
import sys
from pathlib import Path

import pytest

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.model.events import Notice, Status
from tests.support.running import printed

PYPLOT = "import matplotlib.pyplot as plt\n"


@pytest.fixture(autouse=True)
def _python_with_matplotlib(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def widths(result):
    """Each figure's width in inches, which tells them apart."""
    figures = [artifact for artifact in result.artifacts if artifact.name.startswith("figure-")]
    return [struct.unpack(">I", Path(figure.path).read_bytes()[16:20])[0] // 100 for figure in figures]


def plot(inches):
    return f"figure = plt.figure(figsize=({inches}, 1)); figure.text(0, 0, 'a')\n"


async def notices(service, result):
    return [event.text for event in await service.history.events(result.id) if isinstance(event, Notice)]


async def test_two_shown_figures_are_two_images_and_nothing_else_changes(run, service, level):
    code = PYPLOT + "plt.plot([1, 2]); plt.show()\nprint(plt.get_fignums())\nplt.plot([2, 1]); plt.show()\n"

    result = await run(code, level=level)

    assert (result.status, result.stdout, result.stderr, result.changes) == (Status.OK, "[]\n", "", ())
    assert [(each.name, each.media_type) for each in result.artifacts] == [
        (f"figure-{n}.png", "image/png") for n in "12"
    ]
    assert len({Path(each.path).read_bytes() for each in result.artifacts}) == 2
    assert (await service.history.find(result.id, None)).artifacts == result.artifacts


async def test_each_way_of_showing_gives_one_image_in_order(run, jail):
    code = (
        f"import matplotlib; matplotlib.use('TkAgg')\n{PYPLOT}matplotlib.use('QtAgg')\n"
        f"{plot(1)}figure.show(); plt.show(block=False); plt.pause(0.001); plt.waitforbuttonpress(); plt.show()\n"
        f"{plot(9)}plt.savefig('saved.png'); plt.close()\n"
        f"plt.ion(); {plot(9)}plt.show(); figure.set_size_inches(2, 1); plt.close(figure); plt.ioff()\n"
        f"{plot(3)}{plot(4)}plt.show()\n"
        f"{plot(5)}import os, sys\nif os.fork() == 0: sys.exit()\nos.wait(); plt.figure()\n"
    )

    result = await run(code, level=jail)

    assert (result.stderr, widths(result)) == ("", [1, 2, 3, 4, 5])
    assert [change.path for change in result.changes] == ["saved.png"] == [result.artifacts[-1].name]


async def test_a_script_that_fails_keeps_its_figures_and_its_own_traceback(run, service, jail):
    code = f"import matplotlib; matplotlib.use('Agg')\n{PYPLOT}plt.title(r'$\\nosuch$'); plt.show()\n{plot(3)}1/0\n"

    result = await run(code, level=jail, mount="read-only")

    assert (result.exit_code, widths(result)) == (1, [3])
    assert result.stderr.count("File ") == 1
    assert 'script.py", line 5' in result.stderr
    assert any(
        notice.startswith("A figure could not be drawn. ValueError") for notice in await notices(service, result)
    )


async def test_a_stopped_run_keeps_what_it_showed_and_the_next_has_the_font_list(run, jail):
    live = await run.start(f"{PYPLOT}{plot(2)}plt.show(); print('shown'); input()", level=jail)
    await printed(live, "shown")
    live.stop()
    assert widths(await live.wait()) == [2]

    again = await run(f"import logging; logging.basicConfig(level=logging.DEBUG)\n{PYPLOT}", level=jail)
    assert "Using fontManager instance from" in again.stderr
    assert again.artifacts == ()


async def test_a_script_that_does_not_plot_loads_nothing_for_it(run, level):
    result = await run("import sys; print({'matplotlib', 'logging', 'shutil'} & set(sys.modules))", level=level)

    assert (result.stdout, result.artifacts) == ("set()\n", ())


async def test_a_shell_script_and_an_import_allowlist_get_their_figures_too(run, jail):
    shell = await run(f"python3 - <<'END'\n{PYPLOT}{plot(2)}END\n", level=jail, language="bash")
    guarded = await run(f"{PYPLOT}{plot(3)}plt.show()", level=jail, allow_imports="matplotlib")

    assert (widths(shell), widths(guarded), guarded.stderr) == ([2], [3], "")


async def test_no_output_is_stored_with_a_secret_in_it(run, service, jail):
    await service.secrets.save(Secret("API"), "the-secret-value", launch_only=True)
    code = (
        f"{PYPLOT}import os\nkey = os.environ['API']\nplt.title(key)\n"
        "open('a.csv', 'w').write(f'key\\n{key}\\n'); open('b.bin', 'w').write('\\0' + key); open(key, 'w')"
    )

    result = await run(code, level=jail, env_secret=["API"])

    stored = {artifact.name: Path(artifact.path).read_text() for artifact in result.artifacts}
    assert stored == {"a.csv": "key\n[redacted API]\n", "[redacted API]": ""}
    assert "figure-1.png is not among the outputs. It holds the secret API." in await notices(service, result)


async def test_the_default_image_draws_chinese_japanese_and_korean_whatever_font_is_chosen(run, docker):
    code = """import matplotlib.pyplot as plt, seaborn
for choose in (list, seaborn.set_theme, lambda: plt.rcParams.update({"font.sans-serif": ["SimHei"]})):
    choose()
    plt.figure().suptitle("Sales 销售额 売上げ グラフ 매출")
    plt.gcf().canvas.draw()
"""
    result = await run(code, level=docker)

    assert (result.stderr, len(result.artifacts)) == ("", 3)  # Matplotlib warns of each character that it cannot draw.

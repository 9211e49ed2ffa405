"""Whatever a plain script shows becomes an output. The libraries are the real ones."""

import os
import sys
from pathlib import Path

import pytest

from helse_desktop.model.events import Status


@pytest.fixture(autouse=True)
def _python_with_the_libraries(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def outputs(result):
    assert (result.status, result.stderr) == (Status.OK, "")
    return {artifact.name: Path(artifact.path).read_bytes() for artifact in result.artifacts}


async def test_a_picture_that_pillow_shows_is_an_output(run, level):
    result = await run("from PIL import Image\nImage.new('CMYK', (7, 5)).show()", level=level)

    assert outputs(result)["figure-1.png"][16:24] == bytes([0, 0, 0, 7, 0, 0, 0, 5])
    assert result.changes == ()


async def test_a_plotly_chart_brings_its_script_and_a_displayed_frame_is_a_table(run, docker):
    code = """
import pandas as pd, plotly.graph_objects as go
from IPython.display import HTML, display
go.Figure(go.Bar(x=["north"], y=[4711])).show()
display(pd.DataFrame({"a": [1, 2]}), pd.DataFrame({"n": range(5001)}), pd.DataFrame({"b": [3]}, index=["x"]))
display(HTML("<b>café</b>"))
"""
    shown = outputs(await run(code, level=docker))

    assert list(shown) == ["chart-1.html", "table-1.csv", "table-2-first-5000-rows.csv", "table-3.csv", "page-1.html"]
    assert b"4711" in shown["chart-1.html"] and b"plotly.js v" in shown["chart-1.html"]
    assert b'src="http' not in shown["chart-1.html"][:2000]
    assert (shown["table-1.csv"], shown["table-3.csv"]) == (b"a\n1\n2\n", b",b\nx,3\n")
    assert shown["page-1.html"].endswith('"utf-8">\n<b>café</b>'.encode())


async def test_altair_and_bokeh_charts_are_outputs_and_no_changes(run, jail):
    code = """
import altair as alt
from bokeh.plotting import figure, show
alt.Chart(alt.Data(values=[{"a": 4711}])).mark_bar().encode(x="a:Q").show()
plot = figure(); plot.line([1, 2], [3, 4712]); show(plot)
"""
    result = await run(code, level=jail)

    shown = outputs(result)
    assert (list(shown), result.changes) == (["chart-1.html", "chart-2.html"], ())
    assert b"4711" in shown["chart-1.html"] and b"4712" in shown["chart-2.html"]
    assert b'src="https://cdn.bokeh.org' not in shown["chart-2.html"]


async def test_a_figure_with_characters_that_no_font_has_gets_a_notice_with_the_fix(run, jail):
    result = await run("import matplotlib.pyplot as plt\nplt.title('销售额'); plt.show()", level=jail)

    assert any("drawn as boxes" in notice and "font.family" in notice for notice in result.notices)


async def test_a_module_of_the_project_may_have_a_librarys_name(run, project, jail):
    (project / "altair.py").write_text("distance = 16.7\n")

    assert (await run("import altair; print(altair.distance)", level=jail)).stdout == "16.7\n"

"""The whole way through the main window: a missing package is offered, approved and installed, and the plot shows."""

from tests.support.package_servers import index, wheel  # noqa: F401
from tests.ui.window.conftest import desk  # noqa: F401

SCRIPT = """\
import matplotlib.pyplot as plt
import pandas as pd
import tiny

sales = pd.DataFrame({"month": range(1, 7), "sales": [3, 5, 4, 8, 7, 11]})
sales.to_csv("sales.csv", index=False)
sales.plot.bar(x="month", title=f"Sales, by tiny {tiny.VERSION}")
plt.show()
"""


def test_a_script_that_needs_one_more_package_shows_its_plot(index, docker, desk, project):  # noqa: F811
    index.add(wheel("tiny"))
    desk.environ["HELSE_SANDBOX_TYPE"] = docker
    desk.launch(project).paste(SCRIPT)

    desk.sees("Docker does not seem to have tiny.")
    desk.shot("packages-offer")
    desk.click("Add to this run")
    desk.sees("Installs the package tiny")
    desk.settle()
    assert index.seen == []
    result = desk.approve_and_run()

    assert [artifact.name for artifact in result.artifacts] == ["figure-1.png", "sales.csv"], result.message
    desk.sees("640 \N{MULTIPLICATION SIGN} 480")
    desk.shot("outputs")

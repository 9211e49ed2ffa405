import pytest

from helse_desktop.runs.history.listing import RunFilter
from tests.support.agents import Agent, in_process, over_stdio


@pytest.fixture
async def agents(service):
    opened = []
    yield opened
    for agent in opened:
        await agent.close()


@pytest.fixture
def launch(agents, project):
    """`await launch("--yes", ...)` has the client start the real command in `project`."""

    async def launch(*options, **client):
        agents.append(agent := Agent(over_stdio(project, *options, **client)))
        return await agent.opened()

    return launch


@pytest.fixture
def connect(agents, service, project, jail):
    """`await connect(options, ...)` spares the second that a server's process takes to start."""

    async def connect(options=None, *, yes=True, **more):
        agents.append(agent := Agent(in_process(service, project, {"level": jail, **(options or {})}, yes=yes, **more)))
        return await agent.opened()

    return connect


@pytest.fixture
async def agent(connect):
    return await connect()


@pytest.fixture
def pending(service, project):
    """`await pending()` is the one run whose changes wait for review."""

    async def pending():
        (run,) = await service.history.list(RunFilter(project, pending=True))
        return await service.history.get(run.id)

    return pending

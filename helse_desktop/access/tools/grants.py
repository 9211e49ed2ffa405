"""Which of the tools that are set up a policy opens."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from helse_desktop.access.tools.attached.server import Server
from helse_desktop.access.tools.catalog import Setup
from helse_desktop.access.tools.databases.source import DatabaseSource
from helse_desktop.access.tools.tool import unknown_name
from helse_desktop.access.tools.web.provider import NO_PROVIDER, Provider
from helse_desktop.base.errors import InputError
from helse_desktop.model.policy import Policy

WEB_TOOLS = ("fetch_url", "web_search", "http_request")
DATABASE_TOOLS = ("query_database", "database_schema")
ADD_DATABASE = "Add one in Settings, or with `helse database add NAME URL`."


@dataclass(frozen=True)
class Granted:
    web: tuple[str, ...]
    search: Provider | None
    opens_search_host: bool  # `web_search` was granted by name, so its provider needs no --allow-host
    databases: Mapping[str, DatabaseSource]
    servers: tuple[Server, ...]  # each with only the granted tools chosen
    is_for_agent: bool = False  # who is told of the database tools even when there is no database

    @property
    def secret_names(self) -> tuple[str, ...]:
        """The secrets that these tools need on the host."""
        names = [source.secret for source in self.databases.values()]
        names += [name for server in self.servers for name in server.secret_names]
        names += [self.search.secret] if self.search and "web_search" in self.web else []
        return tuple(dict.fromkeys(filter(None, names)))


def for_code(policy: Policy, setup: Setup) -> Granted:
    """Code in a box has only what its policy names. Raises InputError for a name that is not set up."""
    for name in policy.databases:
        if name not in setup.databases:
            raise unknown_name("database", name, setup.databases, ADD_DATABASE)
    known = {name.lower(): name for name in grantable(setup)}
    names = {name.lower() for name in policy.tools}
    for name in policy.tools:
        if name.lower() in DATABASE_TOOLS:
            raise InputError(f"{name} is granted with its database.", "Use --database NAME.")
        if name.lower() in setup.servers and name.lower() not in known:
            raise InputError(f"None of the tools of {name} is chosen.", f"See `helse tool choose {name}`.")
        if name.lower() not in known:
            raise unknown_name("tool", name, known.values(), "")
    if "web_search" in names and setup.search is None:
        raise InputError(*NO_PROVIDER)
    servers = (server if server.name in names else _narrowed(server, names) for server in setup.servers.values())
    return Granted(
        web=tuple(name for name in WEB_TOOLS if name in names),
        search=setup.search,
        opens_search_host="web_search" in names,
        databases={name: setup.databases[name] for name in policy.databases},
        servers=tuple(server for server in servers if server.chosen),
    )


def for_agent(policy: Policy, setup: Setup, *, only_named: bool = False) -> Granted:
    """An agent has all that was set up for it, unless the policy names a part. The gateway bounds the web tools."""
    named = replace(for_code(policy, setup), is_for_agent=True, web=WEB_TOOLS)
    if only_named:
        return named
    return replace(
        named,
        databases=named.databases or setup.databases,
        servers=named.servers or tuple(each for each in setup.servers.values() if each.chosen),
    )


def grantable(setup: Setup) -> list[str]:
    """Every value that `--tool` takes."""
    names = list(WEB_TOOLS)
    for server in setup.servers.values():
        names += [server.name, *map(server.offered_name, server.chosen)] if server.chosen else []
    return names


def _narrowed(server: Server, names: set[str]) -> Server:
    return replace(server, chosen=tuple(name for name in server.chosen if server.offered_name(name).lower() in names))

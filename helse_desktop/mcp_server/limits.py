"""The options that a person started the server with, which are the most that its client may have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from helse_desktop.base.errors import InputError, RefusedError
from helse_desktop.base.text import format_duration, printable
from helse_desktop.model.languages import USUAL, Language
from helse_desktop.model.policy import Mount
from helse_desktop.model.results import Origin
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Approval, Request, Unasked
from helse_desktop.service.exports.settings import Settings, parse_option


@dataclass(frozen=True)
class ServerLimits:
    project: Path | None  # with a workspace, only the one whose history lists the runs
    workspace: str | None
    options: Mapping[str, object]
    yes: bool = False  # runs within the options are approved
    trust_project: bool = False
    elicitation: bool = True  # whether the client may be the one to ask the person
    only_named: bool = False  # no database or attached tool is offered unless the options name it
    after: str | None = None  # the run that it resumes
    keeps_box: bool = False

    def names(self, option: str) -> tuple[str, ...]:
        value = parse_option(option, self.options[option]) if option in self.options else ()
        return value if isinstance(value, tuple) else ()

    async def settings(self, service: Service) -> Settings:
        project = None if self.workspace else self.project
        return await service.settings.resolve(project, self.options, trust_project=self.trust_project)

    async def checked(self, service: Service) -> ServerLimits:
        """Raises InputError for options that no run could use. An agent never writes a project live."""
        await service.audit(replace(self.request("pass", language=USUAL), options=self.options))
        for name in self.names("env_secret"):
            await service.agents.conceal(name)
        policy = (await self.settings(service)).policy
        if policy.databases or policy.tools:
            await service.tools.granted(policy)
        mount = policy.mount
        if mount is Mount.READ_WRITE and "mount" in self.options:
            raise InputError(
                "An agent works on a copy, so --mount read-write is not for `helse mcp`.",
                "Leave it out, and apply the changes when you have read them.",
            )
        if self.workspace:
            return self
        after = self.after and (await service.prepare(self.request("pass", language=USUAL))).after  # `last` moves on.
        # The copy is made for one mount, whatever the settings come to say later.
        return replace(
            self, after=after, options={**self.options, "mount": Mount.REVIEW if mount is Mount.READ_WRITE else mount}
        )

    def request(self, code: str, *, agent: str = "", language: str | None = None, name: str = "") -> Request:
        """With no secret, since a run has only those that it names, and with the packages of its language."""
        options = {**self.options, "secret": (), "env_secret": (), **({"language": language} if language else {})}
        options["with"] = self.packages(USUAL) if language == USUAL else ()
        return Request(
            code,
            name=name,
            project=self.project,
            workspace=self.workspace,
            options=options,
            trust_project=self.trust_project,
            origin=Origin.AGENT,
            agent=agent,
            shares_copy=self.workspace is None,
            after=self.after,
            keeps_box=self.keeps_box,
        )

    async def granting(
        self,
        service: Service,
        request: Request,
        timeout_s: float | None,
        packages: Sequence[str],
        secrets: Sequence[str],
    ) -> tuple[Request, Approval]:
        """The request with what the client asks for, and what is approved of it. May raise RefusedError."""
        options = dict(request.options)
        if timeout_s is not None:
            if timeout_s > (most_s := (await self.settings(service)).policy.timeout_s):
                raise RefusedError(
                    f"The time limit can be at most {most_s:g} seconds on this server.",
                    f"Split the work into runs of {format_duration(most_s)}, or ask the person to raise --timeout.",
                )
            options["timeout"] = timeout_s
        if secrets:
            given = {option: self.names(option) for option in ("secret", "env_secret")}
            known = [name for names in given.values() for name in names]
            if unknown := [name for name in secrets if name not in known]:
                raise RefusedError(
                    f"This server was not given the secret {printable(unknown[0][:80])}.",
                    f"It has: {', '.join(known)}." if known else "Only the person can give it one, with --secret.",
                )
            options |= {option: tuple(name for name in names if name in secrets) for option, names in given.items()}
        approval = self.approval((await service.audit(request)).language if self.names("with") else None)
        options["with"] = tuple(dict.fromkeys((*(approval.packages or ()), *packages)))
        return replace(request, options=options), approval

    def packages(self, language: Language) -> tuple[str, ...]:
        """Those of `--with`. A Python package's name must never fetch the npm package of that name, nor the reverse."""
        if not (names := self.names("with")):
            return ()
        from helse_desktop.service.exports.packages import NPM_PREFIX

        own = str(parse_option("language", self.options.get("language", "auto")))
        meant_for = (USUAL if own == "auto" else Language(own)).traits.installer
        return tuple(name for name in names if name.startswith(NPM_PREFIX) or language.traits.installer is meant_for)

    def approval(self, language: Language | None) -> Approval:
        """What the options approve. That is never a package which the client or its script adds."""
        return Approval(
            Unasked.ALL if self.yes else Unasked.BY_SETTINGS, packages=self.packages(language) if language else ()
        )

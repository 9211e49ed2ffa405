"""Short-lived tokens, made on the host by the user's command or by OAuth client credentials."""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.credentials.secret import Token
from helse_desktop.access.credentials.token_answers import parse_token
from helse_desktop.base.errors import HelseError, UnavailableError
from helse_desktop.base.threads import cancellable, detached

TIMEOUT_S = 30.0
DEFAULT_LIFETIME_S = 600  # when neither the answer nor the user says


def minter(
    secret: Secret, client_secret: str, environ: Mapping[str, str], scratch: Path, project: Path | None
) -> Callable[[], Awaitable[Token]]:
    if project and scratch.is_relative_to(project):  # HELSE_HOME may lie inside the project.
        scratch = Path(tempfile.gettempdir())

    async def fetch() -> str:
        if client := secret.oauth:
            from helse_desktop.access.credentials.oauth import request_token

            return await detached(lambda: request_token(client, client_secret, environ, TIMEOUT_S))
        from helse_desktop.access.credentials.token_command import command_environment, run_command

        variables = command_environment(environ, project)
        return await cancellable(lambda cancel: run_command(secret.command, variables, scratch, cancel))

    async def mint() -> Token:
        failed = f"Helse could not get a token for the secret {secret.name}."
        try:
            async with asyncio.timeout(TIMEOUT_S):
                answer = await fetch()
            return parse_token(answer, secret.lifetime_s or DEFAULT_LIFETIME_S, json_only=bool(secret.oauth))
        except TimeoutError as error:
            source = "token server" if secret.oauth else "command"
            raise UnavailableError(f"{failed} Its {source} gave no answer within {TIMEOUT_S:g} s.") from error
        except HelseError as error:
            raise UnavailableError(f"{failed} {error.problem}", error.fix) from error

    return mint

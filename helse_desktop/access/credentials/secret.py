"""A secret as one run holds it."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

from helse_desktop.access.credentials.checks import fits_header
from helse_desktop.access.credentials.definition import Secret
from helse_desktop.base.errors import HelseError, InputError

# A token is renewed this long before it expires, so that it does not expire on its way to the server.
_RENEWAL_MARGIN_S = 30
# However many requests a script makes, a token that is refused or a mint that fails is tried again only this often.
_RETRY_AFTER_S = 5


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    lifetime_s: float = math.inf


class BoundSecret:
    """`source` is the value itself, or a function that mints one.

    The clock is the wall's, because a token goes on ageing while the machine sleeps.
    """

    def __init__(
        self, secret: Secret, source: str | Callable[[], Awaitable[Token]], clock: Callable[[], float] = time.time
    ) -> None:
        self.name = secret.name
        self.hosts = secret.hosts
        self.header = secret.header
        self.methods = secret.methods
        self.path_prefixes = secret.path_prefixes
        self.is_minted = not isinstance(source, str)
        self.placeholder = f"helse-placeholder-for-{secret.name}"
        self.seen_values: tuple[str, ...] = (source,) if isinstance(source, str) else ()
        self._secret = secret
        self._source = source
        self._clock = clock
        self._minting = asyncio.Lock()
        self._outcome: str | HelseError = ""
        self._minted_at = self._renew_at = -math.inf

    async def value(self) -> str:
        """The current value, minted first if there is none or it is about to expire. Raises HelseError."""
        if isinstance(self._source, str):
            return self._source
        async with self._minting:
            if self._clock() >= self._renew_at:
                await self._renew(self._source)
            if isinstance(self._outcome, HelseError):
                raise type(self._outcome)(self._outcome.problem, self._outcome.fix)
            return self._outcome

    async def header_value(self, path: str = "") -> str:
        """What to send in `header`. The request's path matters, since git wants another form than an API does."""
        filled = self._secret.header_value(await self.value(), path)
        if not fits_header(filled):
            raise InputError(
                f"The secret {self.name} holds a line break or another character that a header cannot carry.",
                "Set it again, or give it to the code with --env-secret.",
            )
        return filled

    def rejected(self) -> None:
        """A server answered 401, so a minted token may have ended early: have the next request get a new one."""
        self._renew_at = min(self._renew_at, self._minted_at + _RETRY_AFTER_S)

    async def _renew(self, mint: Callable[[], Awaitable[Token]]) -> None:
        asked_at = self._clock()
        try:
            token = await mint()
        except HelseError as error:
            self._outcome, self._renew_at = error, self._clock() + _RETRY_AFTER_S
            return
        if token.value not in self.seen_values:
            self.seen_values += (token.value,)
        self._outcome, self._minted_at = token.value, asked_at
        self._renew_at = asked_at + token.lifetime_s - min(_RENEWAL_MARGIN_S, token.lifetime_s / 4)


def values_of(secrets: Iterable[BoundSecret]) -> dict[str, str]:
    """Every value so far and its secret's name, as a `Redactor` wants them."""
    return {value: secret.name for secret in secrets for value in secret.seen_values}

"""Asks the user's own SOCKS 5 proxy for a tunnel. The proxy looks the name up."""

from __future__ import annotations

from socksio import SOCKSError, socks5

from helse_desktop.access.gateway.links import Link, Prefixed
from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.hosts import Target

_ADDRESS_BYTES = {1: 4, 4: 16}  # by its kind. A name comes with its length.
_MAX_FIELD_BYTES = 255


async def request_socks_tunnel(link: Link, account: tuple[bytes, bytes] | None, target: Target) -> Link:
    received = bytearray()

    async def take(size: int) -> bytes:
        while len(received) < size:
            if not (data := await link.read()):
                raise SOCKSError
            received.extend(data)
        taken = bytes(received[:size])
        del received[:size]
        return taken

    by_password, by_nothing = socks5.SOCKS5AuthMethod.USERNAME_PASSWORD, socks5.SOCKS5AuthMethod.NO_AUTH_REQUIRED
    try:
        await link.write(socks5.SOCKS5AuthMethodsRequest([by_nothing, *[by_password] * bool(account)]).dumps())
        if (method := socks5.SOCKS5AuthReply.loads(await take(2)).method) is not by_nothing:
            if method is not by_password or not account:
                raise RefusalError(502, "Your own proxy wants a user name and password. Put them in its URL.")
            if fits := max(map(len, account)) <= _MAX_FIELD_BYTES:
                await link.write(socks5.SOCKS5UsernamePasswordRequest(*account).dumps())
            if not fits or (await take(2))[1]:
                raise RefusalError(502, "Your own proxy refused the user name and password in its URL.")
        await link.write(socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, target).dumps())
        head = await take(5)
        if head[1]:
            why = socks5.SOCKS5ReplyCode(head[1:2]).name.lower().replace("_", " ")
            raise RefusalError(502, f"Your own proxy refused {target}: {why}.")
        await take(_ADDRESS_BYTES.get(head[3], head[4] + 1) + 1)
    except (SOCKSError, ValueError) as error:
        raise RefusalError(502, "Your own proxy did not answer in SOCKS 5.") from error
    return Prefixed(bytes(received), link)

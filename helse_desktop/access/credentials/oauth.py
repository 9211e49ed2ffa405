"""OAuth's client-credentials grant."""

from __future__ import annotations

import base64
import http.client
import urllib.error
import urllib.request
from collections.abc import Mapping
from urllib.parse import quote_plus, urlencode, urlsplit

from helse_desktop.access.credentials.certificates import verifying_context
from helse_desktop.access.credentials.checks import MAX_VALUE_BYTES
from helse_desktop.access.credentials.definition import OAuthClient
from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.access.credentials.token_answers import json_object, quotable
from helse_desktop.access.hosts import Target
from helse_desktop.access.outer_proxy import outer_proxy_for
from helse_desktop.base.errors import UnavailableError


def request_token(client: OAuthClient, client_secret: str, environ: Mapping[str, str], timeout_s: float) -> str:
    """The token server's answer. This blocks."""
    optional = {"scope": client.scope, "audience": client.audience}
    form = {"grant_type": "client_credentials"} | {name: value for name, value in optional.items() if value}
    basic = base64.b64encode(f"{quote_plus(client.client_id)}:{quote_plus(client_secret)}".encode()).decode()
    status, body = _post(client.token_url, form, {"Authorization": f"Basic {basic}"}, environ, timeout_s)
    if status in (400, 401, 403):
        # The standard asks every server to accept Basic, but some only look in the form.
        form |= {"client_id": client.client_id, "client_secret": client_secret}
        status, body = _post(client.token_url, form, {}, environ, timeout_s)
    if status == 200:
        return body.decode("utf-8-sig", "replace")
    fields = json_object(body)
    reason = ": ".join(str(fields[name]) for name in ("error", "error_description") if name in fields)
    reason = quotable(Redactor(lambda: {client_secret: "client secret"}).text(reason))
    raise UnavailableError(
        f"The token server answered {status}{f' ({reason})' if reason else ''}.",
        "Check the token URL, the client id, the client secret and the scope.",
    )


def _post(
    url: str, form: Mapping[str, str], headers: Mapping[str, str], environ: Mapping[str, str], timeout_s: float
) -> tuple[int, bytes]:
    request = urllib.request.Request(url, urlencode(form).encode(), {"Accept": "application/json", **headers})
    try:
        # With no handler for redirects, the client's secret goes to this address and no other.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.ProxyHandler(_proxies_for(url, environ)))
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler(context=verifying_context(environ)))
        with opener.open(request, timeout=timeout_s) as response:
            return response.status, response.read(MAX_VALUE_BYTES + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        reason = error.reason if isinstance(error, urllib.error.URLError) else error
        raise UnavailableError(
            f"The token server could not be reached: {quotable(str(reason))}.", "Check the token URL and your network."
        ) from error


def _proxies_for(url: str, environ: Mapping[str, str]) -> dict[str, str] | None:
    """The gateway's rule decides whether a proxy is used. With None, urllib takes its address from the environment."""
    parts = urlsplit(url)
    proxy = outer_proxy_for(environ, Target(parts.hostname or "", parts.port or 443), plain_http=False)
    if proxy and proxy.is_socks:
        raise UnavailableError(
            "A token cannot be fetched through a SOCKS proxy.", "Name an HTTP proxy, or add its server to NO_PROXY."
        )
    return None if proxy else {}

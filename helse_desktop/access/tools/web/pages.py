"""A page's HTML as Markdown, without its menus, scripts and footers. It runs in a worker."""

from __future__ import annotations

import contextlib
import re
import warnings
from typing import Any
from urllib.parse import urljoin

# It looks for a way to download through SOCKS, and urllib3 then warns. Helse gives it only pages that it already has.
warnings.filterwarnings("ignore", module=r"urllib3\.contrib\.socks")

import trafilatura  # noqa: E402

_MAX_LINKS = 500
_ASIDE = "self::nav or self::header or self::footer or self::aside or @role='navigation'"


def markdown(untrusted_html: str, url: str) -> dict[str, str]:
    html = re.sub(r"\A\s*<\?xml[^>]*>", "", untrusted_html)
    tree = trafilatura.load_html(
        html if re.search("<html", html, re.IGNORECASE) else f"<html><body>{html}</body></html>"
    )
    if tree is None:
        return {"title": "", "markdown": ""}
    title = " ".join((tree.findtext(".//title") or "").split())
    with contextlib.suppress(ValueError):
        url = urljoin(url, next(iter(tree.xpath("//base/@href")), ""))
    for link in tree.iterfind(".//a[@href]"):  # The library would resolve them against the site, not the page.
        with contextlib.suppress(ValueError):
            link.set("href", urljoin(url, link.get("href", "")))
    links = _links_in_content(tree, url)
    text = trafilatura.extract(
        tree, output_format="markdown", include_links=True, include_formatting=True, favor_recall=True
    )
    text = (text or trafilatura.html2txt(tree)).strip()
    # The library takes any list of links for a menu, though it is all that an index or a table of contents has.
    kept = set(re.findall(r"\]\(([^\s\]]+)\)", text))
    lost = [f"- [{words}]({target})" for target, words in links.items() if target not in kept]
    more = [f"[helse: {len(lost) - _MAX_LINKS:,} more links were cut here.]"] if len(lost) > _MAX_LINKS else []
    listed = "\n".join(["## Other links\n", *lost[:_MAX_LINKS], *more]) if lost else ""
    return {"title": title, "markdown": f"{text}\n\n{listed}".strip()}


def _links_in_content(tree: Any, url: str) -> dict[str, str]:
    """Target -> words, of the links to other pages that are in no menu."""
    content = next(iter(tree.xpath("//main | //*[@role='main']")), tree)
    links: dict[str, str] = {}
    for link in content.xpath(f".//a[starts-with(@href, 'http')][not(ancestor::*[{_ASIDE}])]"):
        target, words = link.get("href"), " ".join(re.sub(r"[\[\]]", " ", link.text_content()).split())
        if words and target.partition("#")[0] != url.partition("#")[0]:
            links.setdefault(target, words[:200])
    return links

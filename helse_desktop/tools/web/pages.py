"""A page's HTML as Markdown, without its menus, scripts and footers. It runs in a worker."""

from __future__ import annotations

import contextlib
import re
from urllib.parse import urljoin

import trafilatura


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
    text = trafilatura.extract(
        tree, output_format="markdown", include_links=True, include_formatting=True, favor_recall=True
    )
    return {"title": title, "markdown": (text or trafilatura.html2txt(tree)).strip()}

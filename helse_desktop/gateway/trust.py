"""The certificate authorities that the user's machine trusts, for the gateway and for the programs in a box."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.errors import InputError

if TYPE_CHECKING:
    import ssl

_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Ubuntu, Arch, Alpine
    "/etc/pki/tls/certs/ca-bundle.crt",  # Fedora, RHEL
    "/etc/ssl/ca-bundle.pem",  # SUSE
    "/etc/ssl/cert.pem",  # macOS
)
_BEGIN, _END = b"-----BEGIN CERTIFICATE-----", b"-----END CERTIFICATE-----"
_HASHED_NAME = re.compile(r"[0-9a-f]{8}\.[0-9]+")


def trusted_certificates(environ: Mapping[str, str]) -> bytes:
    """Certificates as PEM, and nothing else: a file that holds them may also hold a private key."""
    found: dict[bytes, None] = {}
    for path in _bundles(environ):
        try:
            blocks = path.read_bytes().replace(b"\r", b"").split(_BEGIN)[1:]
        except OSError:
            continue  # `verifying_context` reports it, when it matters.
        found.update((block.partition(_END)[0].strip(), None) for block in blocks if _END in block)
    if sys.platform == "win32":
        import base64
        import ssl

        stored = ssl.enum_certificates("ROOT")
        found.update((base64.encodebytes(der).strip(), None) for der, form, _ in stored if form == "x509_asn")
    return b"".join(b"%s\n%s\n%s\n" % (_BEGIN, body, _END) for body in found)


def verifying_context(environ: Mapping[str, str]) -> ssl.SSLContext:
    """Blocking. Trusts the system's store, with SSL_CERT_FILE and SSL_CERT_DIR added."""
    import ssl

    context: ssl.SSLContext
    if sys.platform == "linux" and (bundle := _system_bundle()):
        # Here truststore would parse the same file again for every connection.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(bundle)
    else:
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    file, folder = environ.get("SSL_CERT_FILE") or None, environ.get("SSL_CERT_DIR") or None
    if file or folder:
        try:
            context.load_verify_locations(file, folder)
        except OSError as error:
            raise InputError(f"SSL_CERT_FILE names {file}, which is not a readable file of certificates.") from error
    context.set_alpn_protocols(["http/1.1"])
    return context


def _system_bundle() -> Path | None:
    return next((path for path in map(Path, _SYSTEM_BUNDLES) if path.is_file()), None)


def _bundles(environ: Mapping[str, str]) -> Iterator[Path]:
    system = _system_bundle()
    if system is None:
        import certifi

        system = Path(certifi.where())
    yield system
    if (file := environ.get("SSL_CERT_FILE")) and Path(file) != system:
        yield Path(file)
    if (folder := environ.get("SSL_CERT_DIR")) and Path(folder) != system.parent:
        yield from (path for path in Path(folder).glob("*") if _HASHED_NAME.fullmatch(path.name))

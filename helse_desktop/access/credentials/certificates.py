"""The certificate authorities that the user's machine trusts, for Helse's own requests and the programs in a box."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.errors import InputError

if TYPE_CHECKING:
    import ssl

_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Ubuntu, Arch, Alpine
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  # Fedora, RHEL
    "/etc/pki/tls/certs/ca-bundle.crt",  # their older relatives
    "/etc/ssl/ca-bundle.pem",  # SUSE
    "/etc/ssl/cert.pem",  # macOS
)
_BEGIN, _END = b"-----BEGIN CERTIFICATE-----", b"-----END CERTIFICATE-----"
_HASHED_NAME = re.compile(r"[0-9a-f]{8}\.[0-9]+")


def trusted_certificates(environ: Mapping[str, str]) -> bytes:
    """Certificates as PEM, and nothing else: a file that holds them may also hold a private key."""
    found: list[bytes] = []
    for path in _bundles(environ):
        with contextlib.suppress(OSError):  # `verifying_context` reports it, when it matters.
            found += _certificates_in(path)
    if sys.platform == "win32":
        import ssl

        stored = (der for der, form, _ in ssl.enum_certificates("ROOT") if form == "x509_asn")
        found += (ssl.DER_cert_to_PEM_cert(der).encode() for der in stored)
    return b"".join(dict.fromkeys(found))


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
    if (file := environ.get("SSL_CERT_FILE")) and Path(file) != _system_bundle():
        try:
            context.load_verify_locations(cadata=b"".join(_certificates_in(Path(file))).decode("ascii"))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"SSL_CERT_FILE names {file}, which is not a readable PEM file of certificates."
            ) from error
    if folder := environ.get("SSL_CERT_DIR"):
        context.load_verify_locations(capath=folder)
    context.set_alpn_protocols(["http/1.1"])
    return context


def _certificates_in(path: Path) -> tuple[bytes, ...]:
    status = path.stat()
    return _parse(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@functools.lru_cache(maxsize=4)  # Every run's box gets the system's bundle.
def _parse(path: Path, _version: object) -> tuple[bytes, ...]:
    # PEM is ASCII, so without its zeros, a file saved as UTF-16 is an ordinary one.
    blocks = path.read_bytes().replace(b"\0", b"").split(_BEGIN)[1:]
    bodies = (block.partition(_END)[0].split() for block in blocks if _END in block)
    return tuple(b"\n".join([_BEGIN, *lines, _END, b""]) for lines in bodies)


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

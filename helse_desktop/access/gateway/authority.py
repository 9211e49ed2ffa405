"""A certificate authority for one run. Only its box trusts it, and its key is never written anywhere."""

from __future__ import annotations

import os
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from helse_desktop.access.hosts import address_of

LIFETIME = timedelta(hours=24)
_CLOCK_SKEW = timedelta(hours=1)  # A container's clock may be that of a virtual or remote machine.
_MAX_CACHED_HOSTS = 64


class Authority:
    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"Helse run {os.urandom(8).hex()}")
        self._made_at = datetime.now(UTC)
        certificate = (
            self._builder(self._name, self._key, is_authority=True)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .sign(self._key, hashes.SHA256())
        )
        self.certificate_pem = certificate.public_bytes(serialization.Encoding.PEM)
        self.server_context = lru_cache(_MAX_CACHED_HOSTS)(self._server_context)

    def _server_context(self, host: str) -> ssl.SSLContext:
        """Blocking. What it takes to answer as `host`."""
        key = ec.generate_private_key(ec.SECP256R1())
        address = address_of(host)
        names = x509.SubjectAlternativeName([x509.IPAddress(address) if address else x509.DNSName(host)])
        certificate = (
            self._builder(_name("Helse gateway"), key, is_authority=False)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(names, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        # `ssl` reads a key only from a file, so the file gets it under a password that stays in memory.
        password = os.urandom(32).hex().encode()
        pem = certificate.public_bytes(serialization.Encoding.PEM) + key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(password),
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        with tempfile.TemporaryDirectory(prefix="helse-") as folder:
            path = Path(folder, "host.pem")
            path.write_bytes(pem)
            context.load_cert_chain(path, password=password)
        return context

    def _builder(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *, is_authority: bool
    ) -> x509.CertificateBuilder:
        # From 3.13, Python insists on key usage and on both key identifiers.
        usage = x509.KeyUsage(
            digital_signature=True,
            key_cert_sign=is_authority,
            crl_sign=is_authority,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        )
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(self._made_at - _CLOCK_SKEW)
            .not_valid_after(self._made_at + LIFETIME)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
        )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])

"""The variables and files that point the programs in a box at the gateway."""

from __future__ import annotations

from helse_desktop.base.bundled import bundled

CERTIFICATES_FILE = "helse_certificates.pem"
NODE_PRELOAD_FILE = "helse_node_proxy.cjs"

# "[::1]" is missing on purpose: httpx refuses to start when NO_PROXY holds brackets.
_OWN_LOOPBACK = "localhost,.localhost,127.0.0.1,0.0.0.0,::1"
_CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "HTTPLIB2_CA_CERTS",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
)


def box_environment(port: int, folder: str) -> dict[str, str]:
    proxy = f"http://127.0.0.1:{port}"
    env = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": _OWN_LOOPBACK}
    env |= {name.upper(): value for name, value in env.items()}
    env |= dict.fromkeys(_CERTIFICATE_VARIABLES, f"{folder}/{CERTIFICATES_FILE}")
    preload = f"{folder}/{NODE_PRELOAD_FILE}".replace("\\", "\\\\").replace('"', '\\"')
    # Node reads SSL_CERT_FILE on its first TLS connection; NODE_EXTRA_CA_CERTS would be parsed at every start.
    env["NODE_OPTIONS"] = f'--use-openssl-ca --require "{preload}"'
    env["HELSE_GATEWAY_PORT"] = str(port)
    return env


def box_files(certificates: bytes) -> dict[str, bytes]:
    return {
        CERTIFICATES_FILE: certificates,
        NODE_PRELOAD_FILE: bundled(f"resources/box/{NODE_PRELOAD_FILE}").read_bytes(),
    }

"""Whether the policy already meets a need, and if not, what would grant it."""

from __future__ import annotations

from typing import NamedTuple

from helse_desktop.auditing.addresses import as_entry, is_allowed, is_loopback
from helse_desktop.auditing.distributions import package_key
from helse_desktop.model.policy import Policy

# What sandbox.Dockerfile installs.
_IN_DEFAULT_IMAGE = ("matplotlib", "numpy", "pandas", "scikit-learn", "scipy")


class GrantOffer(NamedTuple):
    label: str = ""  # the action when there is a `value`, and otherwise how things stand
    value: str = ""  # for `--allow-host`, `--with` or `--secret`
    explanation: str = ""


def host_grant(host: str, policy: Policy) -> GrantOffer:
    if not policy.level.traits.isolates or policy.network:
        return GrantOffer("Not blocked")
    if is_loopback(host):
        return GrantOffer("In the sandbox")
    if is_allowed(host, policy.allowed_hosts):
        return GrantOffer("Allowed")
    entry = as_entry(host)
    return GrantOffer("Allow", entry, f"Let this run contact {entry}") if entry else GrantOffer()


def package_grant(package: str, policy: Policy) -> GrantOffer:
    key = package_key(package)
    if key in map(package_key, policy.packages):
        return GrantOffer("Added")
    if key in _IN_DEFAULT_IMAGE and policy.has_default_image:
        return GrantOffer("In the image")
    return GrantOffer("Add", package, "Install it for this run. Models invent package names, so check this one first.")


def secret_grant(name: str, policy: Policy) -> GrantOffer:
    if name in policy.secrets + policy.env_secrets:
        return GrantOffer("Given")
    return GrantOffer("Give", name, f"Give this run the secret {name}") if name.isidentifier() else GrantOffer()

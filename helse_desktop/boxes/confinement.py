"""What a supervisor is to try as its box starts, and its findings in words. `guest/confinement.py` does the trying."""

from __future__ import annotations

from helse_desktop.model.policy import Policy

GAPS = {
    "non_root": "The code runs as the sandbox's root.",
    "seccomp": "Helse could not make sure that the code cannot make namespaces or use the kernel's keyring.",
    "filesystem": "The sandbox's own system folders are not read-only.",
    "network": "The sandbox was given a network, although Helse asked for none.",
    "supervisor": "The code can end Helse's supervisor or impersonate it, and so get round the disk limit.",
    "processes": "The kernel sets no process limit here, so a run can briefly exceed its limit.",
}


def most_tasks(policy: Policy) -> int:
    """The kernel's limit for a box. The supervisor's second thread is not counted against the code."""
    return max(policy.processes, 2) + 1


def orders_for(
    policy: Policy,
    *,
    has_filter: bool = False,
    own_user: bool = False,
    has_hidden_limit: bool = False,
    ids: tuple[int, int] | None = None,
) -> dict[str, int]:
    """
    - `has_filter`: the box's maker filters its system calls, so ours is added only if that lets too much through.
    - `own_user`: no process outside the box counts against its user's limit, which therefore need not be tried.
    - `has_hidden_limit`: Helse has put the box in a cgroup, which cannot be seen from inside.
    - `ids`: the box starts as root, and is to become this user and group.
    """
    orders: dict[str, int] = {"has_filter": has_filter, "is_offline": not policy.network}
    if not has_hidden_limit:
        orders |= {"processes": most_tasks(policy), "own_user": own_user}
    return orders | ({"uid": ids[0], "gid": ids[1]} if ids else {})


def gaps_in(untrusted_findings: object) -> dict[str, str]:
    found = untrusted_findings if isinstance(untrusted_findings, list) else []
    return {name: words for name, words in GAPS.items() if name in found}

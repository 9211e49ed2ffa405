import re
from pathlib import Path

import pytest

from helse_desktop.auditing.audit import audit_code
from helse_desktop.auditing.rules import RULES
from helse_desktop.model.policy import Level, Mount, Policy
from tests.auditing.samples import SAMPLES

POLICIES = [
    Policy(level=Level.HOST),
    Policy(level=Level.JAIL, mount=Mount.READ_WRITE, network=True),
    Policy(level=Level.DOCKER, mount=Mount.READ_ONLY, allowed_hosts=("a.example",), env_secrets=("API_KEY",)),
]


def cases(side):
    return [
        pytest.param(rule, language, code, id=f"{rule}-{number}")
        for rule, sides in SAMPLES.items()
        for number, (language, code) in enumerate(sides[side])
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "data.csv").write_text("a\n")
    return folder


def test_every_rule_has_a_reason_and_samples_both_ways():
    assert SAMPLES.keys() == RULES.keys()
    for rule in RULES.values():
        assert rule.reason
        # What counts as newer depends on the Python that runs the tests, so test_audit.py has those.
        assert all(SAMPLES[rule.id]) or rule.id == "newer-syntax"


@pytest.mark.parametrize(("rule", "language", "code"), cases(0))
def test_a_rule_is_raised_with_the_same_severity_at_every_level(rule, language, code, folder):
    audits = [audit_code(code, language, policy, project=folder) for policy in [Policy(), *POLICIES]]
    assert rule in [finding.rule for finding in audits[0].findings]
    assert len({tuple((f.rule, f.severity, f.line) for f in audit.findings) for audit in audits}) == 1
    words = [word for audit in audits for finding in audit.findings for word in finding.message.lower().split()]
    assert not any(word.startswith("safe") or "\ue000" in word for word in words)


@pytest.mark.parametrize(("rule", "language", "code"), cases(1))
def test_a_near_miss_is_not_raised(rule, language, code, folder):
    audit = audit_code(code, language, Policy(), project=folder)
    assert rule not in [finding.rule for finding in audit.findings]
    assert audit.analysed


def test_the_manual_lists_every_rule_with_its_severity():
    manual = (Path(__file__).parents[2] / "docs/audit.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| `([a-z-]+)` \| (info|warning|danger) \|", manual, re.MULTILINE) == [
        (rule.id, rule.severity) for rule in RULES.values()
    ]

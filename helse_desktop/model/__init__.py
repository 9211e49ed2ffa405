"""The plain types that the core and the faces share: a policy and its options, events, findings, changes, results."""

"""For the faces: past runs."""

from helse_desktop.runs.history.comparison import ComparedText, Comparison
from helse_desktop.runs.history.facts import (
    REVIEW_WORDS,
    describe_activity,
    describe_change,
    describe_connections,
    describe_findings,
    describe_tool_calls,
    facts_of,
    lines_of,
    plain_output,
)
from helse_desktop.runs.history.retention import Pruned, PrunePlan, loss_of
from helse_desktop.runs.history.search import MAX_QUERY_LENGTH
from helse_desktop.runs.history.usage import SHARED_LABELS, ProjectUsage, StorageUsage, StorageUse

"""For the faces: tools and databases."""

from helse_desktop.access.tools.attached.server import DEFAULT_CALL_TIMEOUT_S, Server, variables_of
from helse_desktop.access.tools.catalog import Setup
from helse_desktop.access.tools.databases.address import parse_address
from helse_desktop.access.tools.databases.offers import cell_text, describe_column
from helse_desktop.access.tools.databases.source import (
    DEFAULT_MAX_ROWS,
    DEFAULT_TIMEOUT_S,
    MAX_ROWS,
    MAX_TIMEOUT_S,
    DatabaseSource,
    PasswordError,
)
from helse_desktop.access.tools.grants import grantable
from helse_desktop.access.tools.tool import (
    FOR_A_PROGRAM,
    Arguments,
    Tool,
    ToolResult,
    number_argument,
    takes,
    text_argument,
)
from helse_desktop.access.tools.toolbox import Toolbox, checked_arguments
from helse_desktop.access.tools.web.provider import BRAVE_URL, LABELS, NO_PROVIDER, Provider

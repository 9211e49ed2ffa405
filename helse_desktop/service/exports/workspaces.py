"""For the faces: workspaces, buckets and workflows."""

from helse_desktop.files.workspaces.browsing import MAX_MATCHES, MAX_SEARCHED_BYTES, FileInfo, Match
from helse_desktop.files.workspaces.catalog import WorkspaceInfo
from helse_desktop.files.workspaces.editing import UPLOADS
from helse_desktop.files.workspaces.journal import Save
from helse_desktop.files.workspaces.names import checked_path
from helse_desktop.files.workspaces.storages import DEFAULT_REGION, LOCAL, Storage, checked_storage
from helse_desktop.files.workspaces.syncing import Synced
from helse_desktop.files.workspaces.workflows import TIME_LIMIT_S, Workflow

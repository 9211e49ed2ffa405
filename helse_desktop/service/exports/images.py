"""For the faces: images."""

from helse_desktop.boxes.images.catalog import ImageInfo, ImageState
from helse_desktop.boxes.images.containers import KeptContainer
from helse_desktop.boxes.images.contents import InstalledPackage
from helse_desktop.boxes.images.dockerfile import DockerfileError
from helse_desktop.boxes.images.names import DERIVED_IMAGE_PREFIX, PRESETS, PROJECT_IMAGE_PREFIX, preset_of
from helse_desktop.boxes.images.wording import ago, copied_files, skipped_settings

"""For the faces: a Dockerfile's fault, without all that building one takes."""

from helse_desktop.boxes.images.dockerfile import DockerfileError

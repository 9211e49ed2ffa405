"""The labels by which Helse knows its own containers and images. Later releases must still read them."""

# On containers.
HOME = "helse.home"
OWNER = "helse.owner"
RUN = "helse.run"
KEEP = "helse.keep"  # "1" when the container is to outlive its run

# On images. An image inherits the labels of its base, so these count only under the name in IMAGE_NAME.
IMAGE_FORMAT = "helse.image.format"
IMAGE_NAME = "helse.image.name"
IMAGE_DIGEST = "helse.image.digest"  # of the Dockerfile and the files that it copies
IMAGE_PROJECT = "helse.image.project"

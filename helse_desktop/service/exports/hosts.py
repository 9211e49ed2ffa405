"""For the faces: a host and its port, without the gateway."""

from helse_desktop.access.hosts import USER_LOOPBACK, Target

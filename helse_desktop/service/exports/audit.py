"""For the faces: an audit's rules, offers and revisions."""

from helse_desktop.auditing.distributions import package_key
from helse_desktop.auditing.grants import GrantOffer, host_grant, package_grant, secret_grant
from helse_desktop.auditing.revisions import Revision, compare
from helse_desktop.auditing.rules import RULES, Reach

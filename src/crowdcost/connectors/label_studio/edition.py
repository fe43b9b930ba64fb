"""Tell the Community edition from the paid ones, before anything is made there."""

from crowdcost.connectors.label_studio.client import Client
from crowdcost.core.errors import InputError

BY_FILES = (
    'In job.toml, replace its Label Studio keys with kind = "files". Then import each sheet from orders into a '
    "project, and put the project's export in the inbox."
)
_ENTERPRISE_PART = "label-studio-enterprise-backend"  # Older versions name no edition, but list their parts.


def check_edition(client: Client, instead: str) -> None:
    """The paid editions import in the background, so a task would be live before its overlap could be set."""
    try:
        versions = client.call("GET", "version/")
    except InputError:  # A proxy may hide it.
        return
    if _ENTERPRISE_PART in versions or versions.get("edition", "Community") != "Community":
        raise InputError(
            f"{client.url} is Label Studio Enterprise or Starter Cloud, and {client.name} can work only with the "
            f"Community edition. {instead}"
        )

"""What works on this machine."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ssdc.doctor import Finding


def doctor() -> list[Finding]:
    """Which backends, devices and extras work here, and for the others why not."""
    from ssdc.doctor import examine

    return examine()

"""The toolkits' different names for one sequence."""

import re

TIGER1_SURPLUS = 5  # got10k starts that sequence so many frames earlier


def spellings(name: str, benchmark: str) -> list[str]:
    """Ours first, then got10k's, then others that results are found under."""
    if benchmark == "otb" and (target := re.fullmatch(r"(.+)-([12])", name)):
        folder, number = target.groups()
        names = [f"{folder}.{number}", f"{folder}_{number}"]
        return [name, folder, *names] if folder == "Human4" else [name, *names]
    prefix = {"nfs30": "nfs_", "uav123": "uav_"}.get(benchmark)
    return [name, name, prefix + name] if prefix else [name]

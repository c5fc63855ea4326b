"""`simcore cache`."""

import shutil
from typing import Literal

from simcore.core.memory import format_size
from simcore.files import cache_folder

# Named one by one, because SIMCORE_CACHE may point to a folder that holds other things too.
KINDS = ("embeddings", "docstrings", "truth")


def cache(action: Literal["show", "clear"] = "show", /, *, clear: bool = False) -> None:
    """Show or clear the cache: embeddings, docstrings, and the true answers that bench scores by.

    All of it is rebuilt when needed. Set SIMCORE_CACHE to keep it in another folder.

    Parameters
    ----------
    action
        What to do with it.
    clear
        The same as the action `clear`.
    """
    clearing = clear or action == "clear"
    print(cache_folder("."))
    total = 0
    for kind in KINDS:
        folder = cache_folder(kind)
        sizes = {file: file.stat().st_size for file in sorted(folder.rglob("*")) if file.is_file()}
        total += sum(sizes.values())
        print(f"{format_size(sum(sizes.values())):>12}  {kind}")
        if clearing and folder.is_dir():
            shutil.rmtree(folder)
        elif kind == "embeddings":
            for file, size in sizes.items():
                print(f"{format_size(size):>12}    {file.stem}")
    print(f"{format_size(total):>12}  {'cleared' if clearing else 'in all'}")

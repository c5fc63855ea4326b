"""Which version of a model is on this machine, found without importing torch."""

import os
from importlib.util import find_spec
from pathlib import Path

import xxhash


def can_embed() -> bool:
    return find_spec("sentence_transformers") is not None


def model_revision(model: str) -> str | None:
    """The commit of a downloaded model, or a digest of a folder. None before the download."""
    if not can_embed():
        raise ImportError(
            'embedding needs sentence-transformers: in a clone of simcore, pip install ".[text]"'
        )
    if Path(model).is_dir():
        return _folder_digest(Path(model))

    from huggingface_hub import try_to_load_from_cache

    # sentence-transformers puts its own name before a bare one, except for the oldest models.
    repositories = [model] if "/" in model else [f"sentence-transformers/{model}", model]
    downloads = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
    for repository in repositories:
        for name in ("modules.json", "config.json"):
            try:
                found = try_to_load_from_cache(repository, name, cache_dir=downloads)
            except ValueError:
                raise ValueError(f"the model {model!r} is neither a folder nor a name") from None
            if isinstance(found, str):
                return Path(found).parent.name
    return None


def _folder_digest(folder: Path) -> str:
    digest = xxhash.xxh3_128(bytes(folder.resolve()))
    for file in sorted(folder.rglob("*")):
        inside = file.relative_to(folder)
        if file.is_file() and not any(part.startswith(".") for part in inside.parts):
            facts = file.stat()
            digest.update(repr((inside, facts.st_size, facts.st_mtime_ns)).encode())
    return digest.hexdigest()

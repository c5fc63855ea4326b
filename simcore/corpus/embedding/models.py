"""Which version of a model is on this machine, found without importing torch."""

import os
from importlib.util import find_spec
from pathlib import Path

import xxhash

HUB_WAIT_SECONDS = 3


def can_embed() -> bool:
    return find_spec("sentence_transformers") is not None


def full_name(model: str | Path) -> str:
    """One name for each model, however it was written: an absolute folder, or owner/name."""
    return str(Path(model).resolve()) if Path(model).is_dir() else _repository(str(model))


def model_revision(model: str) -> str | None:
    """The commit of a downloaded model, or a digest of a folder. None before the download."""
    if not can_embed():
        raise ImportError(
            'embedding needs sentence-transformers: in a clone of simcore, pip install ".[text]"'
        )
    if Path(model).is_dir():
        return _folder_digest(Path(model))
    file = _any_downloaded(_repository(model))
    return None if file is None else file.parent.name


def lacks_module_list(model: str) -> bool:
    """Whether the hub has a modules.json for this model that is not downloaded yet.

    Another program may have fetched the weights alone, and without that file they would load with
    the wrong pooling. The hub is asked once and briefly, and only if the disk cannot tell.
    """
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    repository = _repository(model)
    if _look_up(repository, "modules.json") is not None:
        return False
    try:
        get_hf_file_metadata(hf_hub_url(repository, "modules.json"), timeout=HUB_WAIT_SECONDS)
    except Exception:  # No such file or no network, in the manner of the hub's HTTP library.
        return False
    return True


def _repository(model: str) -> str:
    # sentence-transformers puts its own name before a bare one, except for the oldest models.
    prefixed = f"sentence-transformers/{model}"
    if "/" in model or (not _any_downloaded(prefixed) and _any_downloaded(model)):
        return model
    return prefixed


def _any_downloaded(repository: str) -> Path | None:
    found = (_look_up(repository, name) for name in ("modules.json", "config.json"))
    return next((Path(file) for file in found if isinstance(file, str)), None)


def _look_up(repository: str, name: str) -> object:
    """A downloaded file's path, None if the disk cannot tell, or a mark that there is no such."""
    from huggingface_hub import try_to_load_from_cache

    downloads = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
    try:
        return try_to_load_from_cache(repository, name, cache_dir=downloads)
    except ValueError:
        model = repository.removeprefix("sentence-transformers/")
        raise ValueError(f"the model {model!r} is neither a folder nor a name") from None


def _folder_digest(folder: Path) -> str:
    digest = xxhash.xxh3_128(bytes(folder.resolve()))
    for file in sorted(folder.rglob("*")):
        inside = file.relative_to(folder)
        if file.is_file() and not any(part.startswith(".") for part in inside.parts):
            facts = file.stat()
            digest.update(repr((inside, facts.st_size, facts.st_mtime_ns)).encode())
    return digest.hexdigest()

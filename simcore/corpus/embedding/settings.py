"""What decides a text's vector besides the model: the caller's options and the model's prompts."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["query", "document"]
Precision = Literal["float32", "int8"]


@dataclass(frozen=True)
class Settings:
    truncate: bool = False
    prompt: str | None = None
    """None for the model's default prompt."""
    task: Role | None = None
    precision: Precision = "float32"
    screened: bool = True
    """Whether texts that the model cannot read are kept from it."""


@dataclass(frozen=True)
class Traits:
    """Facts about a model that loaded soundly. They are cached, so a warm run need not load it."""

    width: int
    default_prompt: str
    role_prompts: dict[str, str]
    """Empty if the model treats queries and documents alike."""

    def resolve(self, role: Role | None, prompt: str | None) -> tuple[str | None, Role | None]:
        """The prompt and task to encode with, each None where it would change nothing."""
        task = role if self.role_prompts else None
        if prompt is None and task is not None:
            prompt = self.role_prompts[task]
        return None if prompt == self.default_prompt else prompt, task

"""Settings of the coordinator and of runners, from flags or `ROMCERT_*` variables."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from redis.connection import parse_url

from romcert.schema import validating
from romcert.wire.guard import is_loopback
from romcert.wire.local import DEFAULT_PORT, home

Secret = Annotated[str | None, Field(repr=False, pattern=r"^[!-~]+$")]
CommaList = Annotated[
    list[str],
    NoDecode,
    BeforeValidator(lambda text: text.replace(",", " ").split() if isinstance(text, str) else text),
]


class Settings(BaseSettings):
    """docs/deployment.md explains each."""

    model_config = SettingsConfigDict(env_prefix="ROMCERT_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=0, le=65535)
    data: Path = Field(default_factory=lambda: home() / "data")
    url: str | None = None
    token: Secret = None
    read_token: Secret = None
    redis_url: str | None = Field(None, repr=False, pattern=r"^(rediss?|unix)://")
    slots: NonNegativeInt | None = None
    allowed_workers: CommaList = []

    lease: PositiveFloat = 15
    worker_patience: PositiveFloat = 120
    max_attempts: PositiveInt = 5
    max_queue: PositiveInt = 10_000
    max_body: PositiveInt = 4 * 2**30
    request_memory: PositiveInt | None = None
    request_seconds: PositiveFloat = 240
    cache_bytes: NonNegativeInt = 20 * 2**30

    @field_validator("redis_url")
    @classmethod
    def _private(cls, url: str | None) -> str | None:
        """Whoever can write to the queue can run code in a runner, which unpickles its tasks."""
        if url is None:
            return None
        try:
            parts = parse_url(url)
        except ValueError:  # its text may quote the password
            raise ValueError("it is no URL. Write a password's special signs as %XX") from None
        host = parts.get("host", "localhost")
        if not parts.get("password") and not is_loopback(host):
            raise ValueError(
                f"the Redis on {host} needs a password, or anyone who reaches it can run code "
                "here. Set `requirepass` there, and ROMCERT_REDIS_URL=redis://:PASSWORD@HOST:PORT"
            )
        return url

    @classmethod
    def read(cls, **flags: Any) -> "Settings":
        with validating("settings"):
            return cls(**{name: value for name, value in flags.items() if value is not None})

"""The commented starting files that `romcert init` writes."""

from pathlib import Path

from romcert.errors import InvalidInput

_FOLDER = Path(__file__).parent


def kinds() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def write(kind: str, path: Path) -> Path:
    if kind not in kinds():
        raise InvalidInput(f"There is no kind {kind!r}. Choose from: {', '.join(kinds())}.")
    try:
        with path.open("xb") as stream:
            stream.write((_FOLDER / f"{kind}.toml").read_bytes())
    except FileExistsError:
        raise InvalidInput(f"{path} exists. Name another file with --output.") from None
    return path

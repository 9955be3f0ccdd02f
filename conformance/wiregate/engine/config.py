"""`wiregate.toml`, and the options of a run. The command line wins over the file."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from wiregate.engine.area import areas
from wiregate.engine.errors import CannotRun
from wiregate.engine.files import Strict, read_toml, validate
from wiregate_ref.wire.binding import RESHAPING

DEFAULT_PATH = Path("wiregate.toml")
STARTED_URL = "http://127.0.0.1:{port}"
_SELECTION = ("profiles", "suites", "cases", "rules")

Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
CommandLine = Annotated[str, Field(min_length=1)] | Annotated[list[str], Field(min_length=1)]


class Config(Strict):
    """`wiregate.toml`. Paths and commands are relative to the folder that holds it."""

    format: Literal[1] = 1
    adapter: CommandLine | None = None
    filter: CommandLine | None = None
    trim_newline: bool = False
    url: str | None = None
    start: CommandLine | None = Field(
        None, description="Starts the server at `url`. It may hold {port}, {url} and {issuer}."
    )
    environment: dict[str, str] = Field({}, description="Variables for `start`, with the same.")
    token_file: Path | None = None
    ca_file: Path | None = None
    allow_remote: bool = False
    profiles: Names = []
    suites: Names = []
    cases: Names = []
    rules: Names = []
    absent: Names = Field([], description="The optional parts that the product does not have.")
    seed: int = 0
    effort: float = Field(1, gt=0, le=100_000)
    timeout: float = Field(5, gt=0, le=3600)
    jobs: int | None = Field(None, ge=1, le=64)
    overlap: int | None = Field(None, ge=1, le=256)
    process_per_case: bool = False
    fail_fast: bool = False
    strict: bool = False
    baseline: Path | None = None
    regressions: Path | None = None
    replays: Path = Path(".wiregate/replays")
    corpus: Path = Path(".wiregate/corpus")
    json_report: Path | None = Field(None, alias="json")
    junit: Path | None = None
    html: Path | None = None
    binding: dict[str, dict[str, Any]] = {}


class Options(Config):
    """With what only the command line can say. A file cannot make the reference the target."""

    reference: bool = False
    shard: str | None = None
    last_failed: bool = False
    verbose: bool = False
    brief: bool = False
    config: Path | None = None
    command_folder: Path | None = None
    start_folder: Path | None = None


def _from_file(path: Path) -> dict[str, Any]:
    table = {key.replace("-", "_"): value for key, value in read_toml(path).items()}
    stated = validate(Config, table, str(path)).model_dump(by_alias=True, exclude_unset=True)
    for binding in stated.get("binding", {}).values():
        if isinstance(binding.get("code"), str):
            binding["code"] = str(path.parent / binding["code"])
    return {
        key: path.parent / value if isinstance(value, Path) else value
        for key, value in stated.items()
    }


def _keep_only_renamings(bindings: dict[str, dict[str, Any]]) -> None:
    """The reference can be renamed, but not reshaped."""
    for name in bindings.keys() & {name for area in areas().values() for name in area.wiring}:
        bindings[name] = {k: v for k, v in bindings[name].items() if k not in RESHAPING}


def load_options(given: dict[str, Any]) -> Options:
    """`given` holds what the command line said; None and empty lists mean that it did not."""
    given = {key: value for key, value in given.items() if value not in (None, [], ())}
    path = Path(given.get("config") or DEFAULT_PATH)
    stated = _from_file(path) if "config" in given or path.exists() else {}
    # A target or a selection on the command line replaces the file's, and does not mix with it.
    if given.keys() & {"reference", "adapter", "filter"}:
        replaced = ["adapter", "filter"] + ([] if "adapter" in given else ["url", "start"])
        stated = {key: value for key, value in stated.items() if key not in replaced}
    elif stated.keys() & {"adapter", "filter"}:
        stated["command_folder"] = path.parent
    if "url" in given and "{port}" not in given["url"]:  # That server is running already.
        stated.pop("start", None)
    if "start" in stated and "start" not in given:
        stated["start_folder"] = path.parent
    if "start" in stated | given:
        stated.setdefault("url", STARTED_URL)
    if given.keys() & {"profiles", "suites"}:
        stated = {k: v for k, v in stated.items() if k not in _SELECTION}
    if "reference" in given:
        stated.pop("baseline", None)  # It holds the product's failures, not the reference's.
        stated.pop("absent", None)
        _keep_only_renamings(stated.get("binding", {}))
    options = validate(Options, stated | given, "the options")
    if sum(map(bool, (options.reference, options.adapter, options.filter))) > 1:
        raise CannotRun("give only one of --reference, --adapter and --filter")
    if options.process_per_case and not (options.adapter or options.reference):
        raise CannotRun("--process-per-case goes with --adapter")
    return options

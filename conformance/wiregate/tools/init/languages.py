"""What differs between the languages that have a kit."""

import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

FOLDER = "wiregate-adapter"
_PYTHON = "python" if shutil.which("python") else "python3"


@dataclass(frozen=True)
class Language:
    kit_package: str
    kit_patterns: tuple[str, ...]
    kit_folder: str  # Inside FOLDER.
    files: dict[str, str]  # From a name in FOLDER to its template; the adapter is first.
    ignored: tuple[str, ...]  # By git.
    command: str
    prepare: str | None = None  # What has to run before the command works.
    toolchain: tuple[str, str, str] | None = None  # A GitHub action, its input and a version.

    @property
    def adapter(self) -> str:
        return f"{FOLDER}/{next(iter(self.files))}"

    def kit_files(self) -> dict[str, bytes]:
        # `importlib.resources` cannot open a namespace package of an editable install.
        package = find_spec(self.kit_package)
        assert package is not None and package.submodule_search_locations
        folder = Path(next(iter(package.submodule_search_locations)))
        return {
            f"{FOLDER}/{self.kit_folder}{path.relative_to(folder).as_posix()}": path.read_bytes()
            for pattern in self.kit_patterns
            for path in sorted(folder.glob(pattern))
        }


LANGUAGES = {
    "typescript": Language(
        "wiregate_kit_typescript",
        ("*.ts", "ambient/*.js*", "ambient/*.ts"),
        "",
        {"adapter.ts": "adapter.ts.j2", "package.json": "package.json.j2"},
        ("node_modules/",),
        f"npm start --silent --prefix {FOLDER}",
        f"npm install --prefix {FOLDER}",
        ("actions/setup-node@v7", "node-version", "24"),
    ),
    "csharp": Language(
        "wiregate_kit_csharp",
        ("*.cs",),
        "Kit/",
        {"Program.cs": "Program.cs.j2", "WiregateAdapter.csproj": "csproj.j2"},
        ("bin/", "obj/"),
        f"dotnet {FOLDER}/bin/WiregateAdapter.dll",
        f"dotnet build {FOLDER} --output {FOLDER}/bin",
        ("actions/setup-dotnet@v6", "dotnet-version", "8.0.x"),
    ),
    "python": Language(
        "wiregate_kit",
        ("*.py",),
        "wiregate_kit/",
        {"adapter.py": "adapter.py.j2"},
        ("__pycache__/",),
        f"{_PYTHON} {FOLDER}/adapter.py",
    ),
}

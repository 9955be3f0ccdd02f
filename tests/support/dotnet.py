"""The .NET SDK from conda-forge, kept from the network and from the user's home."""

import os
import subprocess

from tests.support.conda import conda_install

OLDEST_SDK = "8.0.408"
NO_PACKAGE_SOURCES = "<configuration><packageSources><clear /></packageSources></configuration>"


def dotnet_environment(version=OLDEST_SDK):
    prefix = conda_install("dotnet-sdk", version)
    root = prefix / "lib" / "dotnet"
    return os.environ | {
        "PATH": f"{root}{os.pathsep}{os.environ['PATH']}",
        "DOTNET_ROOT": str(root),
        "DOTNET_CLI_HOME": str(prefix / "home"),
        "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
        "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true",
        "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
        "DOTNET_NOLOGO": "1",
        # No build server outlives the test.
        "MSBUILDDISABLENODEREUSE": "1",
        "UseSharedCompilation": "false",
    }


def dotnet_build(project, folder, env):
    """Returns the folder of the built files. Nothing is written beside the project."""
    command = ["dotnet", "build", project, "--artifacts-path", folder, "--output", folder / "out"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "out"

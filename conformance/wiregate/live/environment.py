"""The environment of an adapter that is started for one case."""

import os
from collections.abc import Mapping
from pathlib import Path

from wiregate.live.tls import ca_pem

# Node reads the first, OpenSSL (Python, and .NET on Linux) the second, and requests the third.
CA_VARIABLES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
# From .NET 10 on, a revocation check is the default, and the runner's CA has no list for it.
NO_REVOCATION_CHECK = {"DOTNET_SYSTEM_NET_SECURITY_NOREVOCATIONCHECKBYDEFAULT": "true"}


def case_environment(folder: Path, stated: Mapping[str, str]) -> dict[str, str]:
    """It trusts the runner's CA, and has no proxy but those in `stated`."""
    (ca_file := folder / "wiregate-ca.pem").write_text(ca_pem(), encoding="ascii")
    inherited = {n: value for n, value in os.environ.items() if n.lower() not in PROXY_VARIABLES}
    proxied = any(name.lower() in PROXY_VARIABLES for name in stated)
    node = {"NODE_USE_ENV_PROXY": "1"} if proxied else {}
    trust = dict.fromkeys(CA_VARIABLES, str(ca_file)) | NO_REVOCATION_CHECK
    return inherited | trust | node | dict(stated)

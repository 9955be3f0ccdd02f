"""An asyncio client for the M1 copilot."""

from .client import M1Client, SignInRequired

__all__ = ["M1Client", "SignInRequired"]

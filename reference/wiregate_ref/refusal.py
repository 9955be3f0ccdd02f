"""The one exception with which the reference says no."""


class Refusal(ValueError):
    """Input that the spec refuses.

    `reason` is a word from the area's vocabulary. The message never repeats the input, which may
    hold a secret.
    """

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason

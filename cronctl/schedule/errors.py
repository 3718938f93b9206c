class ScheduleError(ValueError):
    """An expression, zone, time or duration that cannot be used, and how to mend it."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint

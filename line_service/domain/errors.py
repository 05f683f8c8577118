"""The one error that is about a sheet. For faults in what people give, see `configs.UserError`."""

from line_service.domain.codes import Reason


class NotInspectedError(Exception):
    """The sheet was not seen whole and well."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.words)
        self.reason = reason

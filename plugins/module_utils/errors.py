# SPDX-License-Identifier: GPL-3.0-or-later
"""The one family of errors. Each front turns them into its own kind of failure, in one place."""


class JobwardenError(Exception):
    """The work failed or is incomplete. The message names the thing, the cause and what to do."""

    exit_status = 1


class UsageError(JobwardenError):
    """The call itself is wrong, and nothing was done."""

    exit_status = 2


class ChoiceError(UsageError):
    """Several schedulers are set up. Each front has its own way to choose."""

    def __init__(self, host: str, names: list[str], how: str = "--scheduler {0} or -e scheduler={0}") -> None:
        cause = f"{host} has {' and '.join(names)}, and one id can mean a job in each"
        super().__init__(f"{cause}. Choose with {how.format(names[0])}.")
        self.host, self.names = host, names


class SchedulerError(JobwardenError):
    """The scheduler refused, did not answer, or gave an answer that cannot be trusted to be whole."""


class HostError(JobwardenError):
    """A host could not do what was asked of it."""

    def __init__(self, host: str, cause: str) -> None:
        super().__init__(f"{host}: {cause}")
        self.cause = cause


class UnreachableError(HostError):
    """A host is dead or cut off, or did not answer in time."""


class SetupError(HostError):
    """A fault that an admin can mend: a name, a key, sudo, Python, or another machine answering in the host's place."""

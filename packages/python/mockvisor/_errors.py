"""What the package raises. Each class names the package as its module, as tracebacks and filters show it."""


class MockvisorError(Exception):
    """The fake could not start, refused a script or an option, or could not tell whose a request is."""

    __module__ = "mockvisor"


class VerdictError(MockvisorError, AssertionError):
    """A sandbox fails its test. It is an `AssertionError`, so unittest counts it as a failure."""

    __module__ = "mockvisor"


class MockvisorWarning(UserWarning):
    """A check that only warns was broken, or the script may not mean what it says."""

    __module__ = "mockvisor"

"""The exceptions that pantile raises."""


class Error(Exception):
    """The base class of the others."""


class CompileError(Error):
    """The compiler refuses a model, its weights or an option. The text is its diagnostic."""


class InputError(Error, ValueError):
    """A call's inputs do not suit the model. The model's state is as it was."""

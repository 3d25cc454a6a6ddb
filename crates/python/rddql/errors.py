"""What rddql raises. The text of each is what the shell would print."""


class Error(Exception):
    """Any failure of a statement."""


class SqlError(Error):
    """The SQL is wrong: its syntax, a name or a type."""


class NotSupportedError(Error):
    """The SQL is valid, but rddql cannot run the construct that the text names."""


class DataError(Error):
    """A row reached an operation that fails on it: an overflow, a zero divisor, a failed cast."""


class FileError(Error):
    """A file is missing, damaged or out of reach."""


class OutOfMemoryError(Error):
    """Something that cannot spill needs more memory than the limit leaves."""


class ExecutionError(Error):
    """Neither the SQL nor the data is to blame, but the disk, the cluster or a bug."""

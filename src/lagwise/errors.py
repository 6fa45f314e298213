"""The one exception family. Each message says what is wrong, where, and the cure."""


class LagwiseError(Exception):
    """Base of every error that lagwise raises on purpose. The command exits 2 on it."""


class DataError(LagwiseError, ValueError):
    """The input cannot be read, is ambiguous, or cannot support the analysis."""


class SettingError(LagwiseError, ValueError):
    """An option or a method's setting is unknown or out of range."""


class LimitError(LagwiseError, ValueError):
    """The job is past a stated limit, or cannot fit in memory."""

    @classmethod
    def out_of_memory(cls) -> "LimitError":
        """For memory that ran out although the job seemed to fit."""
        return cls(
            "The job ran out of memory. Choose fewer series with --columns, coarser rows with "
            "--resample, a shorter --max-lag, or fewer --jobs."
        )


class FitError(LagwiseError, RuntimeError):
    """A fit diverged, so there is no graph to report."""


class StorageError(LagwiseError, OSError):
    """A result cannot be written or opened."""


class ClusterError(LagwiseError, ConnectionError):
    """A cluster cannot be reached or cannot run the job."""

"""`lagwise inspect`."""

from typing import Any

import lagwise
from lagwise.cli import options as o


@o.asks_question(only=("controls", "where", "adjust"))
def inspect(read: o.Reader, options: dict[str, Any], form: o.Output = o.Format.table) -> None:
    """Say what was read, what each series shows, and what discover would do."""
    from lagwise.show.inspection import print_inspection

    print_inspection(lagwise.inspect(read(), **options), form)

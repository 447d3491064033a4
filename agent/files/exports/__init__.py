"""One reader for tables of readings, as historians, loggers and spreadsheets export them.

Each of the `inputs` becomes one of the `grids` of cells. A `table` in it has a `header` and a `layout`. A `survey` of
its rows settles what they leave open, `collect` turns them into readings, and `tags` joins those of all the tables.
"""

from steadywatch.agent.files.exports.reader import ReadGroups, read_files, read_here
from steadywatch.agent.files.read_options import ReadOptions

__all__ = ["ReadGroups", "ReadOptions", "read_files", "read_here"]

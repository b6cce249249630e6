from ._read import read
from ._staged import staged
from ._tables import read_table, write_table
from ._treeview import write_treeview

__all__ = ["read", "read_table", "staged", "write_table", "write_treeview"]
